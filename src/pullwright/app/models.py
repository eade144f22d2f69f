"""Choosing the models of a job, and opening them under its budget."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from pullwright.app.extras import install_for_model
from pullwright.app.model_specs import spec_of
from pullwright.app.settings import Settings
from pullwright.domain.configuration.schema import Config, Effort, split_model
from pullwright.domain.errors import UsageError
from pullwright.domain.stopping import run_stoppable
from pullwright.llm.calls.loading import preload
from pullwright.llm.cost.budget import Budget, Ledger, total_usd
from pullwright.llm.cost.prices import NOTIONAL_USD
from pullwright.llm.model import Model
from pullwright.llm.providers.routes import NotSetUp
from pullwright.llm.spec import ModelSpec
from pullwright.review.pipeline import OpenModels
from pullwright.review.result import NoModel
from pullwright.review.reviewer import ReviewModels

T = TypeVar("T")

_UNREAD = "No model read the change"
_HOW_TO_ADD = (
    "To add one, set ANTHROPIC_API_KEY; or set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server, "
    "and pass --model openai:NAME. docs/models.md has a recipe for each provider."
)
# These need a key, so we can tell whether they are set up. The others always seem to be, until they are called.
_KEYED_PROVIDERS = ("anthropic", "openai", "azure", "gemini", "openrouter")


@dataclass(frozen=True)
class ModelRoles:
    """The models for the reviewer and for the judge. Each role has its first choice, and then its fallbacks."""

    reviewer: tuple[ModelSpec, ...]
    judge: tuple[ModelSpec, ...]


@dataclass(frozen=True)
class Cost:
    """What some work cost. `usd` is None if a price is not known, and `note` then gives the upper bound, if any."""

    usd: float | None
    note: str = ""


def choose_models(config: Config, settings: Settings, environ: Mapping[str, str]) -> ModelRoles | NoModel:
    """Choose the model for each role, or say why there is none.

    Raises UsageError if a model that the operator named is not set up.
    """
    if settings.no_model:
        return NoModel(
            cause=f"{_UNREAD}, as models are switched off", remedy="Drop --no-model or `no_model` for a full review."
        )

    for name in filter(None, (settings.model, settings.judge_model, *settings.fallback_models)):
        spec_of(name, "medium", settings, environ)
    reviewer = _with_fallbacks(config.models.reviewer, config.effort.reviewer, settings, environ)
    if not reviewer:
        if remedy := _hint_at_ready_provider(settings, environ):
            return NoModel(
                cause=f"{_UNREAD}, as {':'.join(split_model(config.models.reviewer))} is not set up", remedy=remedy
            )
        return NoModel(cause=f"{_UNREAD}, as none is set up", remedy=_HOW_TO_ADD)
    # A repository that names only a reviewer should not need a second provider's key for the default judge.
    judge = _with_fallbacks(config.models.judge, config.effort.judge, settings, environ)
    roles = ModelRoles(reviewer, judge or (replace(reviewer[0], effort=config.effort.judge),))
    for spec in (*roles.reviewer, *roles.judge):
        if spec.route.extra:
            install_for_model(spec.route.extra, str(spec), environ)
    return roles


def _with_fallbacks(
    model: str, effort: Effort, settings: Settings, environ: Mapping[str, str]
) -> tuple[ModelSpec, ...]:
    """Return a model and its fallbacks, leaving out those that are not set up."""
    specs = []
    for name in dict.fromkeys((model, *settings.fallback_models)):
        with suppress(NotSetUp):
            specs.append(spec_of(name, effort, settings, environ))
    return tuple(specs)


def start_loading(settings: Settings, environ: Mapping[str, str]) -> None:
    """Start to import the library of a model that the operator has chosen, so that it loads while git fetches.

    Any other model is known only once the repository's config has been fetched.
    """
    if settings.model and not settings.no_model:
        with suppress(UsageError):
            spec = spec_of(settings.model, "medium", settings, environ)
            threading.Thread(target=preload, args=([spec],)).start()


@asynccontextmanager
async def models_for(
    roles: ModelRoles | NoModel, config: Config, ledger: Ledger | None = None
) -> AsyncIterator[OpenModels | NoModel]:
    """Yield a function that opens the models under the config's budget, and close them afterwards.

    Their libraries start to load at once, and that function waits for them. A NoModel is yielded as it is.
    """
    if isinstance(roles, NoModel):
        yield roles
        return
    loading = threading.Thread(target=preload, args=([roles.reviewer[0], roles.judge[0]],))
    loading.start()
    opened: list[Model] = []

    async def open_models() -> ReviewModels:
        await asyncio.to_thread(loading.join)
        budget = Budget(usd=config.budget_usd, tokens=config.budget_tokens, ledger=ledger)
        opened.extend(Model(chain, budget) for chain in (roles.reviewer, roles.judge))
        # The reviewer comes last, so that it is the model which a local server has loaded.
        for model in reversed(opened):
            await model.prepare()
        return ReviewModels(reviewer=opened[0], judge=opened[1], budget=budget)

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
) -> tuple[T, Cost]:
    """Give work to the reviewer's model, under a turn's budget. Return its result and what it cost."""
    usd = settings.turn_budget_usd
    config = config.model_copy(update={"budget_usd": usd, "budget_tokens": int(usd / NOTIONAL_USD)})
    roles = choose_models(config, settings, environ)
    if isinstance(roles, NoModel):
        raise UsageError("No model is set up.", roles.remedy)

    async def run() -> tuple[T, Cost]:
        async with models_for(replace(roles, judge=roles.reviewer), config, ledger) as open_models:
            assert not isinstance(open_models, NoModel)
            models = await open_models()
            result = await work(models.reviewer)
            charges, notes = models.budget.charges, models.reviewer.price_notes()
            most_usd = total_usd(charge.max_usd for charge in charges)
            note = " ".join([f"Cost: at most ${most_usd:.2f}.", *notes]) if notes and most_usd is not None else ""
            return result, Cost(total_usd(charge.usd for charge in charges), note)

    return run_stoppable(run())


def _hint_at_ready_provider(settings: Settings, environ: Mapping[str, str]) -> str:
    """Return how to use a provider that is set up already, or "" if none is."""
    for provider in (*settings.providers, *_KEYED_PROVIDERS):
        with suppress(UsageError):
            spec_of(f"{provider}:maker/any", "medium", settings, environ)
            return f"To use the provider that is, pass --model {provider}:NAME."
    return ""
