"""The operator's settings. Flags override the environment, which overrides the user's settings file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from pullwright.app.files import read_at_most
from pullwright.domain.configuration import yamlfile
from pullwright.domain.configuration.schema import (
    PROVIDERS,
    Effort,
    ModelName,
    ProviderKind,
    VariableName,
    VariableValue,
    split_model,
)
from pullwright.domain.configuration.yamlfile import ConfigSection
from pullwright.domain.errors import UsageError
from pullwright.domain.limits import MAX_CONFIG_BYTES
from pullwright.domain.pulls import is_repository
from pullwright.domain.urls import full_address
from pullwright.sandbox.backend import SandboxMode
from pullwright.testing.setups import SetupMode

_URL_VARIABLES = {"anthropic_base_url": "ANTHROPIC_BASE_URL", "openai_base_url": "OPENAI_BASE_URL"}
_LIST_VARIABLES = {
    "trusted_authors": "PULLWRIGHT_TRUSTED_AUTHORS",
    "extends_repositories": "PULLWRIGHT_EXTENDS_REPOSITORIES",
}


def _provider_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,40}", name, re.ASCII):
        raise ValueError("a provider's name is one word, such as local")
    return name


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise ValueError("a header's name is one word, such as X-Team")
    return name


def _repository(name: str) -> str:
    if not is_repository(name):
        raise ValueError("a repository is written OWNER/REPO")
    return name


Url = Annotated[str, AfterValidator(full_address)]
ProviderName = Annotated[str, StringConstraints(to_lower=True), AfterValidator(_provider_name)]


class Price(ConfigSection):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


# What the operator tells us about one model.
class ModelFacts(ConfigSection):
    price: Price | None = None
    context_tokens: int | None = Field(None, ge=1024)
    base_model: str | None = Field(None, min_length=1)


class ProviderSettings(ConfigSection):
    """A key that is left out takes what the usual variables of the provider's kind say."""

    kind: ProviderKind | None = Field(
        None, description="The built-in provider that it behaves as. If null, the one of its name, or else `openai`."
    )
    base_url: Url | None = Field(None, description="The address of the provider's API.")
    api_key_env: VariableName | None = Field(None, description="The name of the variable that holds its key.")
    protocol: Literal["chat", "responses"] | None = Field(
        None, description="Which of OpenAI's formats to speak. A route that speaks Anthropic's format ignores it."
    )
    headers: dict[Annotated[str, AfterValidator(_header_name)], VariableValue] = Field(
        {}, description="Headers to send with each request.", repr=False
    )
    parallel_requests: int | None = Field(
        None, ge=1, description="The most requests at once. If null, Ollama gets one, and llama.cpp as many as it says."
    )


class Settings(ConfigSection):
    """Pullwright's settings for one user."""

    format: Literal["text", "json", "markdown", "sarif", "gitlab"] = Field(
        "text", description="The format in which a review is printed."
    )
    model: ModelName | None = Field(None, description="The model that reviews and judges, as `PROVIDER:NAME`.")
    judge_model: ModelName | None = Field(None, description="Another model for the judge.")
    no_model: bool = Field(False, description="Run only the tests, linters and scans.")
    budget_usd: float | None = Field(None, ge=0, description="Replaces the `budget_usd` of the repository's config.")
    budget_tokens: int | None = Field(
        None, ge=0, description="Replaces the `budget_tokens` of the repository's config."
    )
    turn_budget_usd: float = Field(2, ge=0, description="The cap on one turn of `ask`, `fix`, `describe` or `autofix`.")
    approve_fixes: bool = Field(True, description="Hold a fix for approval after a stranger's text was read.")
    effort: Effort | None = Field(None, description="Replaces the `effort.reviewer` of the repository's config.")
    config: Path | None = Field(
        None, description="A file to read in place of `.pullwright.yml`. Its path is relative to the settings file."
    )
    sandbox: SandboxMode = Field("auto", description="With `none`, code runs as you, unconfined.")
    setup: SetupMode | None = Field(
        None,
        description="Whether a worked-out set-up may run. If null, the CLI asks, and the Action and server run it.",
    )
    setup_env: tuple[VariableName, ...] = Field(
        (), description="Variables that set-up may see, such as a registry's token. The server has its own list."
    )
    setup_cache_gb: float = Field(
        10, ge=0, description="The most disk space, in GB, that cached dependencies may take."
    )
    anthropic_base_url: Url | None = Field(
        None, description="The address of Anthropic's API, unless `ANTHROPIC_BASE_URL` is set."
    )
    openai_base_url: Url | None = Field(
        None, description="The address of OpenAI's API, unless `OPENAI_BASE_URL` is set."
    )
    fallback_models: tuple[ModelName, ...] = Field(
        (), description="Models to try in turn when the chosen one is down, is out of quota or refuses."
    )
    extends_repositories: tuple[Annotated[str, AfterValidator(_repository)], ...] = Field(
        (),
        description="Private repositories that a config may extend. `PULLWRIGHT_EXTENDS_REPOSITORIES` overrides it.",
    )
    mcp_budget_usd: float = Field(
        1, ge=0, description="The most that one review may cost when a coding agent asks for it."
    )
    mcp_daily_budget_usd: float = Field(
        5, ge=0, description="The cap on all of your coding agents' reviews in one UTC day."
    )
    trusted_authors: tuple[str, ...] = Field(
        (),
        description="Other logins whose reviews count as Pullwright's. `PULLWRIGHT_TRUSTED_AUTHORS` overrides it.",
    )
    model_timeout_s: float = Field(
        600, gt=0, le=86_400, description="The most seconds that one request to a model may take."
    )
    model_silence_s: float | None = Field(
        None,
        gt=0,
        le=86_400,
        description="Seconds that a reply may be silent. If null, 180 for a hosted model, and no limit for your own.",
    )
    models: dict[ModelName, ModelFacts] = Field(
        {}, description="The `context_tokens`, `price` and `base_model` of particular models, by their names."
    )
    providers: dict[ProviderName, ProviderSettings] = Field(
        {}, description="Providers that you define yourself, by their names."
    )


def settings_path() -> Path:
    return platformdirs.user_config_path("pullwright") / "settings.yml"


def load_settings(environ: Mapping[str, str], **flags: Any) -> Settings:
    """Return the settings from the user's file, the environment and the flags. Raises UsageError for a bad value.

    `flags` are named as the settings are, and are None where they were not given.
    """
    path = settings_path()
    data = read_at_most(path, MAX_CONFIG_BYTES) if path.exists() else b""
    saved = yamlfile.load(Settings, data, name=str(path))
    chosen = {name: value for name, value in flags.items() if value is not None}
    values = saved.model_dump()
    if saved.config:
        values["config"] = path.parent / saved.config.expanduser()
    if "model" in chosen:
        # The flag names every role, and asks for a model whatever the file says.
        values |= {"judge_model": None, "no_model": False}
    values |= {name: environ[variable].strip() for name, variable in _URL_VARIABLES.items() if environ.get(variable)}
    for name, variable in _LIST_VARIABLES.items():
        if listed := environ.get(variable):
            values[name] = listed.replace(",", " ").split()
    try:
        settings = Settings.model_validate(values | chosen)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        flag = f"--{name.removesuffix('_usd').removeprefix('turn_').replace('_', '-')}"
        source = (_URL_VARIABLES | _LIST_VARIABLES).get(name, flag)
        raise UsageError(f"{source}: {yamlfile.expectation(problem)}.") from None
    for model in filter(None, (settings.model, settings.judge_model, *settings.fallback_models, *settings.models)):
        check_provider(split_model(model)[0], settings)
    return settings


def check_provider(name: str, settings: Settings) -> None:
    """Raise UsageError unless a provider is built in, or the operator has defined it."""
    known = dict.fromkeys((*PROVIDERS, *settings.providers))
    if name not in known:
        raise UsageError(
            f'A model names the unknown provider "{name}". The providers are {", ".join(known)}.',
            f"Write PROVIDER:NAME, such as ollama:qwen3:8b, or define it under `providers` in {settings_path()}.",
        )
