"""The operator's choices for the server: the config file, and the environment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from pydantic import AfterValidator, Field, StringConstraints

from pullwright.app.files import read_at_most
from pullwright.app.settings import Settings, check_provider, load_settings
from pullwright.domain.configuration import yamlfile
from pullwright.domain.configuration.schema import Effort, ModelName, VariableName, split_model
from pullwright.domain.configuration.yamlfile import ConfigSection
from pullwright.domain.errors import ConfigError
from pullwright.domain.limits import MAX_CONFIG_BYTES
from pullwright.domain.pulls import is_repository
from pullwright.domain.text import decode, unquoted, without_bom
from pullwright.github.auth.app import load_key
from pullwright.github.hosts import GitHubHost, find_host, token_in

_APP_ID, _APP_KEY = "PULLWRIGHT_GITHUB_APP_ID", "PULLWRIGHT_GITHUB_APP_PRIVATE_KEY"
_CLIENT_ID, _CLIENT_SECRET = "PULLWRIGHT_GITHUB_APP_CLIENT_ID", "PULLWRIGHT_GITHUB_APP_CLIENT_SECRET"
_LONGEST_KEY_PATH = 250
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+psycopg)?://(?:[^@/]*@)?(?:\[.*\]|[^@:/]*)(?::\d+)?/[^/?]+(?:\?.*)?")


def _repository(name: str) -> str:
    if not is_repository(name):
        raise ValueError("it must be written owner/repo")
    return name


def _login(name: str) -> str:
    if not re.fullmatch(r"@?[A-Za-z0-9][\w-]{0,99}(?:\[bot\])?", name, re.ASCII):
        raise ValueError("it must be a name on GitHub")
    return name.removeprefix("@").removesuffix("[bot]")


Login = Annotated[str, AfterValidator(_login)]


class Account(ConfigSection):
    enabled: bool = Field(True, description="With `false`, the account's repositories are not served.")
    repositories: tuple[Annotated[str, AfterValidator(_repository)], ...] | None = Field(
        None,
        description="The repositories to serve. With `null`, all that the App is on. A personal token needs a list.",
    )
    workspace_dir: Path = Field(
        Path("workspaces"), description="The folder in which jobs work, relative to the server's home folder."
    )
    workspace_ttl_hours: float = Field(
        24, ge=0, description="The hours after which a thread's unused working folder is removed."
    )
    poll_seconds: float = Field(60, gt=0, le=86_400, description="How often each repository is polled.")
    shadow: bool = Field(False, description="Review and show the results in the web app, but write nothing to GitHub.")
    auto_review: bool = Field(True, description="Review new pull requests. An explicit request works without it.")
    auto_respond: bool = Field(True, description="Answer mentions and replies.")
    auto_issues: bool = Field(True, description="Answer new issues, if `auto_respond` is on too.")
    mention: Login | None = Field(
        None,
        description="The name that people mention after `@`. With `null` it is the App's slug, or else `pullwright`.",
    )
    model: ModelName | None = Field(None, description="The model for all roles. With `null`, the repository's choice.")
    effort: Effort | None = Field(None, description="The reviewer's effort.")
    post_as: Literal["app", "user"] | None = Field(
        None,
        description="Whether to post as the App or as the token's user. With `null`, the App posts if there is one.",
    )
    strangers: Literal["answer", "ignore"] = Field(
        "answer",
        description="With `ignore`, nothing that a stranger does starts work, not even opening a pull request.",
    )
    allowed_bots: tuple[Login, ...] = Field(
        (), description="Bots whose comments are read and answered, never with a fix."
    )
    approve_fixes: bool = Field(True, description="Hold a fix for approval after a stranger's text was read.")
    agent: str = Field(
        "default",
        min_length=1,
        max_length=100,
        description="The id or name of the agent that answers in its threads. It is looked up once, and stored.",
    )
    setup_env: dict[Annotated[str, AfterValidator(_repository)], tuple[VariableName, ...]] = Field(
        {}, description="For each repository, the names of the server's variables that its set-up may see."
    )
    turn_budget_usd: float = Field(2, ge=0, description="The most that one turn may cost.")
    daily_budget_usd: float = Field(20, ge=0, description="The most that the account may spend in one UTC day.")


class ServerConfig(ConfigSection):
    accounts: dict[Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,60}$")], Account] = Field(
        {"default": Account()}, description="The accounts, by their names."
    )
    jobs_per_worker: int = Field(4, ge=1, le=256, description="How many jobs one worker runs at once.")
    write_interval_seconds: float = Field(
        1,
        ge=0,
        le=60,
        description="The pause between writes to GitHub after a burst of six, which github.com asks for.",
    )
    drain_seconds: int = Field(600, ge=0, description="How long SIGTERM waits for running jobs.")


@dataclass(frozen=True, kw_only=True)
class ServerSetup:
    """Everything that the operator has configured, from the config file, the environment and the flags.

    `database_url` is None for SQLite in `home`. `app` is the GitHub App's id and private key, and `app_client` its
    client id and secret.
    """

    config: ServerConfig
    config_path: Path
    settings: Settings
    home: Path
    host: GitHubHost
    environ: Mapping[str, str] = field(repr=False)
    database_url: str | None = field(repr=False)
    app: tuple[str, RSAPrivateKey] | None = field(repr=False)
    app_client: tuple[str, str] | None = field(repr=False)
    user_token: str | None = field(repr=False)
    webhook_secret: str = field(repr=False)

    @property
    def accounts(self) -> dict[str, Account]:
        """The accounts that are enabled, by name."""
        return {name: account for name, account in self.config.accounts.items() if account.enabled}

    def workspaces(self, account: Account) -> Path:
        """Return the folder that holds an account's workspaces."""
        return self.home / account.workspace_dir.expanduser()


def load_setup(environ: Mapping[str, str], config: Path | None, **flags: str | None) -> ServerSetup:
    """Read and check the server's configuration. Without `config`, it reads the home folder's `config.yml`, if any."""
    home, url = home_and_database(environ)
    path = config or home / "config.yml"
    data = read_at_most(path, MAX_CONFIG_BYTES) if config or path.exists() else b""
    server_config, settings = yamlfile.load(ServerConfig, data, name=str(path)), load_settings(environ, **flags)
    for model in filter(None, (account.model for account in server_config.accounts.values())):
        check_provider(split_model(model)[0], settings)
    return ServerSetup(
        config=server_config,
        config_path=path,
        settings=settings,
        home=home,
        host=find_host(environ),
        environ=environ,
        database_url=url,
        app=_app(environ),
        app_client=_both_or_neither(environ, _CLIENT_ID, _CLIENT_SECRET, "Sign-in with GitHub"),
        user_token=token_in(environ),
        webhook_secret=environ.get("PULLWRIGHT_WEBHOOK_SECRET", "").strip(),
    )


def home_and_database(environ: Mapping[str, str]) -> tuple[Path, str | None]:
    """Return the server's home folder, and the Postgres URL or None for SQLite."""
    given = environ.get("PULLWRIGHT_HOME", "").strip()
    home = Path(given).expanduser().resolve() if given else platformdirs.user_data_path("pullwright")
    url = unquoted(environ.get("PULLWRIGHT_DATABASE_URL", ""))
    if url and not _POSTGRES.fullmatch(url):
        raise ConfigError(
            "PULLWRIGHT_DATABASE_URL is not a Postgres address.", "Write postgresql://USER:PASSWORD@HOST/NAME."
        )
    return home, f"postgresql://{url.partition('://')[2]}" if url else None


def _both_or_neither(environ: Mapping[str, str], first: str, second: str, needed_by: str) -> tuple[str, str] | None:
    """Return the values of two variables, or None if neither is set. Raise ConfigError if only one is."""
    first_value, second_value = (unquoted(environ.get(name, "")) for name in (first, second))
    if bool(first_value) != bool(second_value):
        missing = second if first_value else first
        raise ConfigError(f"{missing} is not set.", f"{needed_by} needs both {first} and {second}.")
    return (first_value, second_value) if first_value else None


def _app(environ: Mapping[str, str]) -> tuple[str, RSAPrivateKey] | None:
    """Return the GitHub App's id and private key from the environment. The key may be PEM text or a file's path."""
    if not (given := _both_or_neither(environ, _APP_ID, _APP_KEY, "An App")):
        return None
    id, key = given
    may_be_a_path = "-----" not in key and len(key) < _LONGEST_KEY_PATH
    if may_be_a_path and (file := Path(key).expanduser()).is_file():
        key = decode(without_bom(read_at_most(file, MAX_CONFIG_BYTES)))
    return id, load_key(key, _APP_KEY)
