"""The doctor's checks, in the order in which they are shown."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pullwright.app.connecting import shared_reader
from pullwright.app.doctor.check import DoctorCheck, problem, without_secrets
from pullwright.app.doctor.ping import ping
from pullwright.app.doctor.token import check_token
from pullwright.app.doctor.trial import try_models
from pullwright.app.jobs import Job, start_job
from pullwright.app.models import choose_models
from pullwright.app.repo_config import config_without_repository, load_config
from pullwright.app.settings import Settings, load_settings, settings_path
from pullwright.domain.configuration.schema import CONFIG_NAME, Config
from pullwright.domain.errors import PullwrightError, UsageError
from pullwright.domain.pulls import is_repository
from pullwright.git.checkout import Checkout
from pullwright.git.command import Git
from pullwright.review.result import NoModel
from pullwright.sandbox.bubblewrap import find_sandbox

_OLDEST_GIT = (2, 32)


def diagnose(
    folder: Path, environ: Mapping[str, str], *, deep: bool, repository: str | None, **flags: Any
) -> Iterator[DoctorCheck]:
    """Run the doctor's checks, and yield each as it ends, with secrets removed.

    With `deep`, the models review a sample. With `repository`, the GitHub token's permissions there are checked too.
    """
    if repository is not None and not is_repository(repository):
        raise UsageError("--repository must be written OWNER/REPO.")
    for check in _checks(folder, environ, deep=deep, repository=repository, **flags):
        yield without_secrets(check, environ)


def _checks(
    folder: Path, environ: Mapping[str, str], *, deep: bool, repository: str | None, **flags: Any
) -> Iterator[DoctorCheck]:
    yield _check_git()
    settings, has_settings = Settings(), False
    try:
        settings, has_settings = load_settings(environ, **flags), True
        path = settings_path()
        yield DoctorCheck(
            name="settings", state="ok", detail=f"{path}{'' if path.exists() else ' (not there; optional)'}"
        )
    except PullwrightError as error:
        yield problem("settings", error)
    yield _check_sandbox(settings)
    with start_job(settings, environ, lambda _: None) as job:
        config, check = _check_config(job, folder)
        yield check
        cache = job.install_cache()
        size = f"{cache.size() / 10**9:.1f} GB of installations"
        yield DoctorCheck(name="cache", state="ok", detail=f"{size}; to clear them, remove {cache.folder}")
        if has_settings:
            yield from _check_models(job, config, deep=deep)
        else:
            # The defaults could send a key to another server than the one that was meant.
            yield DoctorCheck(name="model", state="warning", detail="not tried until the settings are mended")
    if repository:
        yield from check_token(repository, environ)


def _check_git() -> DoctorCheck:
    """Check that git is installed and new enough."""
    try:
        version = Git(Path("/")).line("--version")
    except PullwrightError as error:
        return problem("git", error)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        return DoctorCheck(
            name="git", state="problem", detail=version, remedy="Install git {}.{} or later.".format(*_OLDEST_GIT)
        )
    return DoctorCheck(name="git", state="ok", detail=version)


def _check_sandbox(settings: Settings) -> DoctorCheck:
    if settings.sandbox == "none":
        return DoctorCheck(
            name="sandbox",
            state="warning",
            detail="switched off: reviewed code runs as you",
            remedy="Use `sandbox: auto`.",
        )
    try:
        return DoctorCheck(
            name="sandbox", state="ok", detail=f"{find_sandbox().program} hides files, processes and the network"
        )
    except PullwrightError as error:
        return problem("sandbox", error)


def _check_config(job: Job, folder: Path) -> tuple[Config, DoctorCheck]:
    """Check the working tree's config. Return it, or the defaults if it cannot be read, with the check."""
    defaults = config_without_repository(job.settings.model_copy(update={"config": None}))
    try:
        checkout = Checkout.find(folder)
    except PullwrightError as error:
        return defaults, DoctorCheck(name="config", state="warning", detail=error.cause, remedy=error.remedy)
    try:
        with checkout.objects(job.scratch / "git") as objects:
            tree = checkout.working_tree(objects)
            config = load_config(tree, job.settings, shared_reader(job, checkout))
            source = job.settings.config or (CONFIG_NAME if CONFIG_NAME in tree.entries else None)
    except PullwrightError as error:
        return defaults, problem("config", error)
    if source is None and (checkout.root / ".pullwright.yaml").exists():
        return config, DoctorCheck(
            name="config", state="warning", detail=".pullwright.yaml is not read", remedy=f"Rename it to {CONFIG_NAME}."
        )
    return config, DoctorCheck(
        name="config", state="ok", detail=f"{source} is valid" if source else f"no {CONFIG_NAME}; the defaults apply"
    )


def _check_models(job: Job, config: Config, *, deep: bool) -> Iterator[DoctorCheck]:
    """Check that the models answer, or with `deep` that they can review."""
    try:
        roles = choose_models(config, job.settings, job.environ)
        if isinstance(roles, NoModel):
            detail = "none, so only the tests, linters and scans will run"
            yield DoctorCheck(name="model", state="problem" if deep else "warning", detail=detail, remedy=roles.remedy)
        elif deep:
            yield from asyncio.run(try_models(job, config, roles))
        else:
            for spec in {str(spec): spec for spec in (*roles.reviewer, *roles.judge)}.values():
                yield asyncio.run(ping(spec))
    except PullwrightError as error:
        yield problem("model", error)
