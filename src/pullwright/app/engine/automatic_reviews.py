"""Deciding whether a new pull request or a push starts a review, before any commit is fetched."""

from functools import partial
from typing import Literal

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.pulls import is_by_writer
from pullwright.app.repo_config import ConfigFiles, own_layer, with_extended
from pullwright.domain.configuration.layers import merged
from pullwright.domain.configuration.schema import CONFIG_NAME, Config
from pullwright.domain.configuration.skipping import skipped_by
from pullwright.domain.errors import ConfigError, Forbidden, LimitError
from pullwright.domain.pulls import Pull, Skip


def files_on(api: ThreadForge, branch: str) -> ConfigFiles:
    """Return the config files of a branch, as the forge's API gives them. An empty `branch` is the default one."""
    return ConfigFiles(read_own=partial(api.file, branch=branch), read_shared=api.read_shared)


def config_on(api: ThreadForge, branch: str, name: str = CONFIG_NAME) -> Config | None:
    """Return a branch's config, or None if it is broken. The work then goes ahead, so that the check shows why."""
    files = files_on(api, branch)
    try:
        return merged(list(with_extended(own_layer(files, name), files))[::-1])
    except (ConfigError, Forbidden, LimitError):
        return None


def skipped_by_config(api: ThreadForge, config: Config | None, pull: Pull) -> Skip | None:
    """Return why the config's `skip` rules keep an automatic review from starting, if they do."""
    return skipped_by(config, pull, partial(is_by_writer, api, pull)) if config else None


def after_push(config: Config, pull: Pull) -> Literal["review", "recheck"] | Skip:
    """Return what a push gets under this config: a review, a recheck with no model, or nothing."""
    if config.gate.required:
        return "review"
    if pull.is_draft:
        return Skip("the pull request is a draft")
    return Skip("`on_push` is `none`") if config.on_push == "none" else config.on_push
