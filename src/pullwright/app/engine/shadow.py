"""Shadow mode, in which reviews run and nothing is written to the forge."""

import re

from pullwright.app.engine.automatic_reviews import files_on
from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.requests import OutcomeRequest, ReviewRequest, Trigger, TurnRequest
from pullwright.app.repo_config import ConfigFiles, own_layer, with_extended
from pullwright.domain.configuration.schema import CONFIG_NAME
from pullwright.domain.errors import ConfigError, LimitError
from pullwright.domain.text import without_bom

IN_SHADOW = "shadow mode is on"
_SWITCHED_ON = re.compile(rb"""(?im)^["']?shadow["']? *: *["']?(?:true|yes|on)\b""")


def repository_wants_shadow(api: ThreadForge, config_name: str = CONFIG_NAME, *, did_before: bool = False) -> bool:
    """Whether the config on the default branch says `shadow: true`. `did_before` is the last known answer."""
    on_default_branch = files_on(api, "")
    contents: list[bytes | None] = []

    def remember(data: bytes | None) -> bytes | None:
        contents.append(data)
        return data

    files = ConfigFiles(
        read_own=lambda path: remember(on_default_branch.read_own(path)),
        read_shared=lambda repository, path: remember(on_default_branch.read_shared(repository, path)),
    )
    has_extends = False
    try:
        for layer in with_extended(own_layer(files, config_name), files):
            if "shadow" in layer.values:
                return bool(layer.values["shadow"])
            has_extends = True
    except (ConfigError, LimitError):
        # A typo in another key, or a shared file that has gone, must not end a quiet trial with a public error.
        if has_extends and did_before:
            return True
        return any(_SWITCHED_ON.search(without_bom(data)) for data in contents if data)
    return False


def runs_in_shadow(trigger: Trigger) -> bool:
    """Whether a job has a result that is worth having without being posted."""
    if isinstance(trigger.request, TurnRequest):
        return trigger.origin.is_private
    return isinstance(trigger.request, ReviewRequest | OutcomeRequest)
