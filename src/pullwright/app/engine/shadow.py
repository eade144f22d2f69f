"""Shadow mode, in which reviews run and nothing is written to the forge."""

import re

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.requests import OutcomeRequest, ReviewRequest, Trigger, TurnRequest
from pullwright.domain import yamlfile
from pullwright.domain.config import CONFIG_NAME, Config
from pullwright.domain.errors import ConfigError, LimitError
from pullwright.domain.text import without_bom

IN_SHADOW = "shadow mode is on"
_SWITCHED_ON = re.compile(rb"""(?im)^["']?shadow["']? *: *["']?(?:true|yes|on)\b""")


def repository_wants_shadow(api: ThreadForge, config_name: str = CONFIG_NAME) -> bool:
    """Whether the config on the default branch says `shadow: true`."""
    data = api.file(config_name, "")
    try:
        return yamlfile.load(Config, data, name=config_name).shadow
    except (ConfigError, LimitError):
        # A typo in another key must not end a quiet trial with a public error.
        return bool(_SWITCHED_ON.search(without_bom(data)))


def runs_in_shadow(trigger: Trigger) -> bool:
    """Whether a job has a result that is worth having without being posted."""
    if isinstance(trigger.request, TurnRequest):
        return trigger.ask.is_private
    return isinstance(trigger.request, ReviewRequest | OutcomeRequest)
