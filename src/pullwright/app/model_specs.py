"""Turning a model's name, the operator's settings and the environment into a model that can be called."""

from collections.abc import Mapping

from pullwright.app.settings import ProviderSettings, Settings, check_provider
from pullwright.domain.configuration.schema import PROVIDERS, Effort, ProviderKind, split_model
from pullwright.domain.errors import UsageError
from pullwright.llm.cost.prices import Tariff, per_million
from pullwright.llm.providers.routes import Provider, route_of
from pullwright.llm.spec import ModelSpec


def spec_of(model: str, effort: Effort, settings: Settings, environ: Mapping[str, str]) -> ModelSpec:
    """Work out how to reach a model from its name.

    Raises NotSetUp if its provider lacks a key or an address, and UsageError for any other mistake.
    """
    prefix, name = split_model(model)
    provider = provider_named(prefix, settings)
    if provider.kind == "openrouter" and "/" not in name:
        raise UsageError(f"{model} lacks its maker.", f"Write it as OpenRouter does, such as {prefix}:openai/gpt-5.4.")
    facts = next((facts for known, facts in settings.models.items() if split_model(known) == (prefix, name)), None)
    base_model, price = (facts.base_model, facts.price) if facts else (None, None)
    is_chosen = model in (settings.model, settings.judge_model, *settings.fallback_models)
    return ModelSpec(
        provider=prefix,
        name=name,
        route=route_of(provider, base_model or name, environ, is_chosen=is_chosen),
        base_model=base_model,
        effort=effort,
        tariff=Tariff(unit="usd", tiers=((0, per_million(**price.model_dump())),)) if price else None,
        context_tokens=facts.context_tokens if facts else None,
        timeout_s=settings.model_timeout_s,
        silence_s=settings.model_silence_s,
    )


def provider_named(name: str, settings: Settings) -> Provider:
    """Return a built-in provider, or one that the operator has defined. Raises UsageError for any other name."""
    built_in: ProviderKind | None = next((kind for kind in PROVIDERS if kind == name), None)
    check_provider(name, settings)
    given = settings.providers.get(name, ProviderSettings())
    if not all(value.isascii() and value.isprintable() for value in given.headers.values()):
        raise UsageError(f"A header of the provider {name} holds characters that no header may.", "Use plain ASCII.")
    older_setting = {"anthropic": settings.anthropic_base_url, "openai": settings.openai_base_url}.get(name)
    return Provider(
        name=name,
        kind=given.kind or built_in or "openai",
        base_url=given.base_url or older_setting,
        api_key_env=given.api_key_env,
        protocol=given.protocol,
        headers={header: value.strip() for header, value in given.headers.items()},
        parallel_requests=given.parallel_requests,
    )
