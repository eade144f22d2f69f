"""From names, keys and addresses to the models of a job."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import urlsplit

from pullwright.app.settings import Settings
from pullwright.domain.config import PROVIDERS, Config, Effort, split_model
from pullwright.domain.errors import UsageError
from pullwright.domain.stopping import run_stoppable
from pullwright.domain.text import unquoted
from pullwright.llm.budget import Budget, Ledger, total_usd
from pullwright.llm.endpoint import preload
from pullwright.llm.model import Model
from pullwright.llm.prices import NOTIONAL_USD, Tariff, per_million
from pullwright.llm.spec import ModelSpec
from pullwright.review.pipeline import OpenModels
from pullwright.review.result import NoModel
from pullwright.review.reviewer import Models

T = TypeVar("T")

_UNREAD = "No model read the change"
_HOW_TO_ADD = (
    "To add one, set ANTHROPIC_API_KEY; or set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server, "
    "and pass --model openai:NAME."
)


@dataclass(frozen=True)
class Roles:
    """For each role, the model and then its fallbacks."""

    reviewer: tuple[ModelSpec, ...]
    judge: tuple[ModelSpec, ...]


def choose_models(config: Config, settings: Settings, environ: Mapping[str, str]) -> Roles | NoModel:
    """Choose the model for each role, or say why there is none.

    Raises UsageError for one that the operator named and cannot reach.
    """
    if settings.no_model:
        return NoModel(f"{_UNREAD}, as models are switched off", "Drop --no-model or `no_model` for a full review.")

    def spec(name: str, effort: Effort = "medium") -> ModelSpec:
        return _spec(name, effort, settings, environ)

    for name in filter(None, (settings.model, settings.judge_model, *settings.fallback_models)):
        if not _is_set_up(spec(name)):
            variable = spec(name).provider.upper()
            raise UsageError(
                f"There is no key for {spec(name)}.",
                f"Set {variable}_API_KEY, or {variable}_BASE_URL for a local server.",
            )
    chains = []
    for name, effort in ((config.models.reviewer, config.effort.reviewer), (config.models.judge, config.effort.judge)):
        names = dict.fromkeys((name, *settings.fallback_models))
        chains.append(tuple(filter(_is_set_up, (spec(each, effort) for each in names))))
    reviewer, judge = chains
    if not reviewer:
        other = next((each for each in PROVIDERS if _is_set_up(spec(f"{each}:any"))), None)
        remedy = f"To use the provider that is, pass --model {other}:NAME." if other else _HOW_TO_ADD
        missing = spec(config.models.reviewer) if other else "none"
        return NoModel(f"{_UNREAD}, as {missing} is {'not ' if other else ''}set up", remedy)
    # A repository that names only a reviewer should not need a second provider's key for the default judge.
    return Roles(reviewer, judge or (spec(config.models.reviewer, config.effort.judge),))


@asynccontextmanager
async def models_for(
    roles: Roles | NoModel, config: Config, ledger: Ledger | None = None
) -> AsyncIterator[OpenModels | NoModel]:
    """What models need starts to load now, and is waited for at first use."""
    if isinstance(roles, NoModel):
        yield roles
        return
    loading = threading.Thread(target=preload)
    loading.start()
    opened: list[Model] = []

    async def open_models() -> Models:
        await asyncio.to_thread(loading.join)
        budget = Budget(usd=config.budget_usd, tokens=config.budget_tokens, ledger=ledger)
        opened.extend(Model(chain, budget) for chain in (roles.reviewer, roles.judge))
        return Models(opened[0], opened[1], budget)

    try:
        yield open_models
    finally:
        for model in opened:
            await model.close()


def run_with_model(
    config: Config,
    settings: Settings,
    environ: Mapping[str, str],
    ledger: Ledger | None,
    work: Callable[[Model], Awaitable[T]],
) -> tuple[T, float | None]:
    """Work for the reviewer's model, under a turn's budget. With what it cost, if that is known."""
    usd = settings.turn_budget_usd
    config = config.model_copy(update={"budget_usd": usd, "budget_tokens": int(usd / NOTIONAL_USD)})
    roles = choose_models(config, settings, environ)
    if isinstance(roles, NoModel):
        raise UsageError("No model is set up.", roles.remedy)

    async def run() -> tuple[T, float | None]:
        async with models_for(replace(roles, judge=roles.reviewer), config, ledger) as open_models:
            assert not isinstance(open_models, NoModel)
            models = await open_models()
            result = await work(models.reviewer)
            return result, total_usd(each.usd for each in models.budget.charges)

    return run_stoppable(run())


def _is_set_up(spec: ModelSpec) -> bool:
    return bool(spec.api_key or spec.base_url)


def _spec(model: str, effort: Effort, settings: Settings, environ: Mapping[str, str]) -> ModelSpec:
    provider, name = split_model(model)
    url = settings.anthropic_base_url if provider == "anthropic" else settings.openai_base_url
    if url and urlsplit(url).hostname == f"api.{provider}.com":
        url = None
    if url and provider == "anthropic":
        url = url.removesuffix("/v1")
    elif url and not urlsplit(url).path:
        url += "/v1"
    variable = f"{provider.upper()}_API_KEY"
    key = unquoted(environ.get(variable, ""))
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that no key has.", "Copy the key again.")
    facts = next((each for known, each in settings.models.items() if split_model(known) == (provider, name)), None)
    price = facts.price if facts else None
    return ModelSpec(
        provider=provider,
        name=name,
        protocol="messages" if provider == "anthropic" else "chat" if url else "responses",
        base_url=url,
        api_key=key or None,
        effort=effort,
        tariff=Tariff("usd", ((0, per_million(**price.model_dump())),)) if price else None,
        context_tokens=facts.context_tokens if facts else None,
        timeout_s=settings.model_timeout_s,
    )
