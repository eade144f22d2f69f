"""Checking that this machine and this repository are ready, and saying how to mend what is not."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pullwright.app.jobs import Job, start_job
from pullwright.app.models import choose_models
from pullwright.app.repo_config import load_config
from pullwright.app.settings import Settings, load_settings, settings_path
from pullwright.domain.config import CONFIG_NAME, Config
from pullwright.domain.errors import PullwrightError
from pullwright.git.checkout import Checkout
from pullwright.git.command import Git
from pullwright.llm.budget import Allowance, Budget
from pullwright.llm.chat import Prompt, Request
from pullwright.llm.endpoint import Endpoint
from pullwright.llm.spec import ModelSpec
from pullwright.review.result import NoModel
from pullwright.sandbox.bubblewrap import find_sandbox

_OLDEST_GIT = (2, 32)
_PING_USD = 0.05


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "warning", "problem"]
    detail: str
    remedy: str = ""


def diagnose(folder: Path, environ: Mapping[str, str], **flags: Any) -> Iterator[Check]:
    yield _git()
    settings = Settings()
    try:
        settings = load_settings(environ, **flags)
        yield Check(
            "settings", "ok", f"{settings_path()}{'' if settings_path().exists() else ' (not there; optional)'}"
        )
    except PullwrightError as error:
        yield _problem("settings", error)
    yield _sandbox(settings)
    with start_job(settings, environ, lambda _: None) as job:
        config, check = _config(job, folder)
        cache = job.install_cache()
    yield check
    yield Check("cache", "ok", f"{cache.size() / 10**9:.1f} GB of installations; to clear them, remove {cache.folder}")
    yield from _models(config, settings, environ)


def _problem(name: str, error: PullwrightError) -> Check:
    return Check(name, "problem", error.cause, error.remedy)


def _git() -> Check:
    try:
        version = Git(Path("/")).line("--version")
    except PullwrightError as error:
        return _problem("git", error)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        return Check("git", "problem", version, "Install git {}.{} or later.".format(*_OLDEST_GIT))
    return Check("git", "ok", version)


def _sandbox(settings: Settings) -> Check:
    if settings.sandbox == "none":
        return Check("sandbox", "warning", "switched off: reviewed code runs as you", "Use `sandbox: auto`.")
    try:
        return Check("sandbox", "ok", f"{find_sandbox().program} hides files, processes and the network")
    except PullwrightError as error:
        return _problem("sandbox", error)


def _config(job: Job, folder: Path) -> tuple[Config, Check]:
    defaults = load_config(None, job.settings.model_copy(update={"config": None}))
    try:
        checkout = Checkout.find(folder)
    except PullwrightError as error:
        return defaults, Check("config", "warning", error.cause, error.remedy)
    try:
        with checkout.objects(job.scratch / "git") as objects:
            tree = checkout.working_tree(objects)
            config = load_config(tree, job.settings)
            source = job.settings.config or (CONFIG_NAME if CONFIG_NAME in tree.entries else None)
    except PullwrightError as error:
        return defaults, _problem("config", error)
    if source is None and (checkout.root / ".pullwright.yaml").exists():
        return config, Check("config", "warning", ".pullwright.yaml is not read", f"Rename it to {CONFIG_NAME}.")
    return config, Check("config", "ok", f"{source} is valid" if source else f"no {CONFIG_NAME}; the defaults apply")


def _models(config: Config, settings: Settings, environ: Mapping[str, str]) -> Iterator[Check]:
    try:
        roles = choose_models(config, settings, environ)
    except PullwrightError as error:
        yield _problem("model", error)
        return
    if isinstance(roles, NoModel):
        yield Check("model", "warning", "none, so only the tests, linters and scans will run", roles.remedy)
        return
    for spec in {str(spec): spec for spec in (*roles.reviewer, *roles.judge)}.values():
        yield asyncio.run(_ping(spec))


async def _ping(spec: ModelSpec) -> Check:
    async def no_wait(_: float) -> None:
        pass

    endpoint = Endpoint(spec, Budget(usd=_PING_USD, tokens=5000), no_wait)
    try:
        await endpoint.send(Request("Answer in one word.", (Prompt("Say ok."),)), Allowance("doctor"), want=0)
    except PullwrightError as error:
        return _problem("model", error)
    finally:
        await endpoint.close()
    if endpoint.tariff.unit == "usd" or endpoint.tariff.is_free:
        return Check("model", "ok", f"{spec} answers")
    remedy = f"To see costs, give its `price` under `models` in {settings_path()}."
    return Check("model", "ok", f"{spec} answers; it has no known price, so `budget_tokens` caps it", remedy)
