"""The keys of `.pullwright.yml`, a repository's own config. It holds no URL, API key or mount."""

import posixpath
import re
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from pullwright.domain.configuration.yamlfile import ConfigSection
from pullwright.domain.findings import Severity
from pullwright.domain.paths import stays_inside
from pullwright.domain.pulls import is_repository

CONFIG_NAME = ".pullwright.yml"
ProviderKind = Literal["anthropic", "openai", "bedrock", "vertex", "azure", "gemini", "openrouter", "ollama"]
PROVIDERS: tuple[ProviderKind, ...] = get_args(ProviderKind)


def split_model(model: str) -> tuple[str, str]:
    """Return a model's provider and its name. A bare name is Anthropic's if it starts with `claude`, else OpenAI's.

    Only the operator's settings can tell whether the provider exists.
    """
    provider, colon, name = model.partition(":")
    if not colon:
        provider, name = "anthropic" if model.startswith("claude") else "openai", model
    if not re.fullmatch(r"[\w.-]{1,40}", provider, re.ASCII) or not name or not name.isprintable() or " " in name:
        raise ValueError(f"a model is written PROVIDER:NAME, and the built-in providers are {', '.join(PROVIDERS)}")
    return provider.lower(), name


def _checked_model(model: str) -> str:
    split_model(model)
    return model


def _checked_pattern(pattern: str) -> str:
    GitIgnoreSpec.from_lines([pattern])
    return pattern


def _checked_finding_id(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{10}", text):
        raise ValueError('it must be the id of a finding, such as "3f9a1c07be", and never the credential itself')
    return text


def _inside_path(text: str) -> str:
    """Normalise a path and check that it stays inside the repository. The root becomes the empty string."""
    path = posixpath.normpath(text.strip().replace("\\", "/"))
    if path != "." and not stays_inside(path):
        raise ValueError("it must be a path inside the repository, such as backend")
    return "" if path == "." else path


class ConfigAddress(NamedTuple):
    """Where a config file lies. An empty `repository` stands for that of the file which names it."""

    repository: str
    path: str

    def __str__(self) -> str:
        return f"{self.repository}:{self.path}" if self.repository else self.path


def parse_extends(text: str) -> ConfigAddress:
    """Read the value of `extends`: a path from the repository's root, or `OWNER/REPO[:PATH]`."""
    text = text.strip().replace("\\", "/")
    repository, colon, path = text.partition(":")
    if text.startswith("./") or (not colon and text.lower().endswith((".yml", ".yaml"))):
        repository, path = "", text
    elif not is_repository(repository):
        raise ValueError("it must be a file of this repository, such as ./base.yml, or OWNER/REPO, or OWNER/REPO:PATH")
    path = posixpath.normpath(path.strip() or CONFIG_NAME)
    if not stays_inside(path) or not path.isprintable():
        raise ValueError("its path must start at the repository's root and stay inside it, such as config/base.yml")
    return ConfigAddress(repository.lower(), path)


def _checked_extends(text: str) -> str:
    parse_extends(text)
    return text


def _checked_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("it must be the name of a variable, such as DATABASE_URL, with no value")
    return name


def _variable_value(value: object) -> str:
    """Return a variable's value as text, since YAML reads `8000` as a number and `true` as a boolean."""
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise ValueError("it must be text; put it in quotes")
    return str(value).lower() if isinstance(value, bool) else str(value)


PathPattern = Annotated[str, AfterValidator(_checked_pattern)]
ModelName = Annotated[str, AfterValidator(_checked_model)]
Command = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Effort = Literal["low", "medium", "high"]
ServiceName = Literal["postgres", "redis"]
InsidePath = Annotated[str, AfterValidator(_inside_path)]
VariableName = Annotated[str, AfterValidator(_checked_variable_name)]
VariableValue = Annotated[str, BeforeValidator(_variable_value, json_schema_input_type=str | float | bool)]


class Models(ConfigSection):
    reviewer: ModelName = Field(
        "claude-sonnet-5-5",
        description="The model that finds and verifies defects. It also judges if the judge's provider is not set up.",
    )
    judge: ModelName = Field(
        "claude-opus-5-5", description="The model that scores how sound and complete the review is."
    )


class Efforts(ConfigSection):
    reviewer: Effort = Field("medium", description="How hard the reviewer thinks.")
    judge: Effort = Field("high", description="How hard the judge thinks.")


class GateRules(ConfigSection):
    threshold: float = Field(
        0.6, ge=0, le=1, description="The gate trips if the judge's confidence in the review is below this."
    )
    fail_on: tuple[Severity, ...] = Field(("critical", "high"), description="Severities that trip the gate.")
    proven_only: bool = Field(False, description="Findings that are only `quoted` do not trip the gate.")
    required: bool = Field(False, description="Review every head, and fail the check when a review is incomplete.")


def _as_list(value: object) -> object:
    """Let a single string stand for a list of one."""
    return [value] if isinstance(value, str) else value


Reports = Annotated[tuple[InsidePath, ...], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]


class SuiteConfig(ConfigSection):
    name: str | None = Field(
        None, min_length=1, max_length=80, description="The suite's name in reports. If null, its path is used."
    )
    path: InsidePath = Field("", description="The folder that its commands run in. Changes below it start the suite.")
    setup: Command | None = Field(
        None, description="The command that installs dependencies, with the network. If null, Pullwright works it out."
    )
    build: Command | None = Field(
        None, description="The command that builds the base or the head before its tests, with no network."
    )
    command: Command | None = Field(
        None, description="The command that runs the tests. If null, this entry amends the suite found at `path`."
    )
    report: Reports = Field((), description="The JUnit XML files that the command writes, as patterns below `path`.")
    env: dict[VariableName, VariableValue] = Field({}, description="Environment variables for the suite's commands.")
    services: tuple[ServiceName, ...] = Field((), description="Databases to start for each run.")


def _distinct_names(suites: tuple[SuiteConfig, ...]) -> tuple[SuiteConfig, ...]:
    names = [suite.name or suite.path for suite in suites]
    if len(set(names)) < len(names):
        raise ValueError("two suites have the same name; give each its own `name`")
    return suites


class Tests(ConfigSection):
    enabled: bool = Field(True, description="With `false`, no tests, proofs or models' commands run. Linters still do.")
    setup: Command | None = Field(
        None, description="The command that installs dependencies, run at the root. No other command has the network."
    )
    command: Command | None = Field(
        None,
        description="The command that runs the tests, if the one found is wrong. `{target}` stands for test files.",
    )
    env: dict[VariableName, VariableValue] = Field({}, description="Environment variables for every suite.")
    services: tuple[ServiceName, ...] = Field((), description="Databases to start for every suite.")
    suites: Annotated[tuple[SuiteConfig, ...], AfterValidator(_distinct_names)] = Field(
        (), description="Suites to add, and corrections to those that Pullwright finds."
    )
    timeout_s: float = Field(
        300, gt=0, le=7200, description="Seconds for one run of any command. A set-up has three times as long."
    )

    @property
    def is_configured(self) -> bool:
        """Whether the repository says how its tests are run or set up."""
        return bool(self.command or self.setup or self.suites)


class Credentials(ConfigSection):
    ignore_paths: tuple[PathPattern, ...] = Field(
        (), description="Files that the credential scan skips, as patterns of `.gitignore`."
    )
    allow: tuple[Annotated[str, AfterValidator(_checked_finding_id)], ...] = Field(
        (), description="Ids of credential findings to excuse. An id stands for one value in one file."
    )


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Wildcards = Annotated[tuple[Words, ...], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]


class Instruction(ConfigSection):
    paths: Annotated[
        tuple[Annotated[Words, AfterValidator(_checked_pattern)], ...],
        Field(min_length=1),
        BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
    ] = Field(description="The files that it is for, as patterns of `.gitignore`.")
    text: Words = Field(description="What the model is told beside those files.")


class SkipRules(ConfigSection):
    authors: Wildcards = Field((), description="No automatic review starts on these authors' pull requests.")
    labels: Wildcards = Field((), description="No automatic review starts on a pull request with one of these labels.")
    titles: Wildcards = Field(
        (), description="No automatic review starts on a writer's pull request whose whole title matches one of these."
    )
    base_branches: Wildcards = Field(
        (), description="No automatic review starts on a pull request into one of these branches."
    )


class Config(ConfigSection):
    """Pullwright's settings for one repository."""

    extends: Annotated[str, AfterValidator(_checked_extends)] | None = Field(
        None, description="A config that this one builds on: a file of this repository, or `OWNER/REPO[:PATH]`."
    )
    models: Models = Models()
    effort: Efforts = Efforts()
    budget_usd: float = Field(0.50, ge=0, description="Hard cap on one review's cost.")
    budget_tokens: int = Field(
        400_000, ge=0, description="Hard cap for a model on your own server that has no price, or a price of zero."
    )
    gate: GateRules = GateRules()
    ignore_paths: tuple[PathPattern, ...] = Field(
        (), description="Files that no model reads, as patterns of `.gitignore`. `!pattern` undoes a built-in pattern."
    )
    instructions: tuple[Instruction, ...] = Field(
        (), description="A list of `paths` and `text`. The model gets each text only with files that match."
    )
    skip: SkipRules = SkipRules()
    credentials: Credentials = Credentials()
    max_files: int = Field(500, ge=1, description="The most files that the models read, riskiest first.")
    tests: Tests = Tests()
    linters: tuple[Command, ...] = Field(
        (), description="Linters to run. Each is a command that prints SARIF or `path:line: message`."
    )
    max_comments: int = Field(10, ge=0, le=30, description="The most inline comments in one review.")
    when_clean: Literal["react", "comment"] = Field(
        "react", description="Whether a clean review leaves a 👍 or a comment beside its check."
    )
    on_push: Literal["none", "recheck", "review"] = Field("none", description="What a push to a pull request starts.")
    shadow: bool = Field(
        False,
        description="The server and the Action review, and write nothing to GitHub. Read from the default branch.",
    )


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of `.pullwright.yml`, in which any key may also be null."""
    schema = Config.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        # A key with nothing after it, like an empty file, means the default.
        for definition in (section, *section["properties"].values()):
            if "type" in definition:
                definition["type"] = [definition["type"], "null"]
            if "enum" in definition:
                definition["enum"].append(None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": CONFIG_NAME}
