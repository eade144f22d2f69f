"""What a push to a pull request starts. It is decided before anything is fetched."""

from typing import Literal

from pullwright.app.engine.forge import ThreadForge
from pullwright.domain import yamlfile
from pullwright.domain.config import CONFIG_NAME, Config
from pullwright.domain.errors import ConfigError, Forbidden, LimitError
from pullwright.domain.pulls import Pull, Skip


def config_on(api: ThreadForge, branch: str, name: str = CONFIG_NAME) -> Config | None:
    """None if it is broken: the work then goes ahead, so that the error shows in the check."""
    try:
        return yamlfile.load(Config, api.file(name, branch), name=name)
    except (ConfigError, Forbidden, LimitError):
        return None


def after_push(config: Config, pull: Pull) -> Literal["review", "recheck"] | Skip:
    if config.gate.required:
        return "review"
    if pull.is_draft:
        return Skip("the pull request is a draft")
    return Skip("`on_push` is `none`") if config.on_push == "none" else config.on_push
