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
from pullwright.app.settings import Settings, load_settings
from pullwright.domain import yamlfile
from pullwright.domain.config import Effort, ModelName
from pullwright.domain.errors import ConfigError
from pullwright.domain.limits import MAX_CONFIG_BYTES
from pullwright.domain.pulls import is_repository
from pullwright.domain.text import decode, without_bom
from pullwright.domain.yamlfile import Section
from pullwright.github.app import load_key
from pullwright.github.hosts import Host, find_host, token_in

_APP_ID, _APP_KEY = "PULLWRIGHT_GITHUB_APP_ID", "PULLWRIGHT_GITHUB_APP_PRIVATE_KEY"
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


class Account(Section):
    enabled: bool = True
    repositories: tuple[Annotated[str, AfterValidator(_repository)], ...] | None = None
    workspace_dir: Path = Path("workspaces")
    workspace_ttl_hours: float = Field(24, ge=0)
    poll_seconds: float = Field(60, gt=0, le=86_400)
    auto_review: bool = True
    auto_respond: bool = True
    auto_issues: bool = True
    mention: Login | None = None
    model: ModelName | None = None
    effort: Effort | None = None
    post_as: Literal["app", "user"] | None = None
    strangers: Literal["answer", "ignore"] = "answer"
    allowed_bots: tuple[Login, ...] = ()
    approve_fixes: bool = True
    agent: str = Field("default", min_length=1, max_length=100)
    turn_budget_usd: float = Field(2, ge=0)
    daily_budget_usd: float = Field(20, ge=0)


class ServerConfig(Section):
    accounts: dict[Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,60}$")], Account] = {"default": Account()}  # noqa: RUF012
    jobs_per_worker: int = Field(4, ge=1, le=256)
    write_interval_seconds: float = Field(1, ge=0, le=60)
    drain_seconds: int = Field(600, ge=0)


@dataclass(frozen=True)
class Setup:
    """`database_url` is None for SQLite in `home`."""

    config: ServerConfig
    config_path: Path
    settings: Settings
    home: Path
    host: Host
    environ: Mapping[str, str] = field(repr=False)
    database_url: str | None = field(repr=False)
    app: tuple[str, RSAPrivateKey] | None = field(repr=False)
    user_token: str | None = field(repr=False)
    webhook_secret: str = field(repr=False)

    @property
    def accounts(self) -> dict[str, Account]:
        return {name: account for name, account in self.config.accounts.items() if account.enabled}

    def workspaces(self, account: Account) -> Path:
        return self.home / account.workspace_dir.expanduser()


def load_setup(environ: Mapping[str, str], config: Path | None, sandbox: str | None) -> Setup:
    home, url = home_and_database(environ)
    path = config or home / "config.yml"
    data = read_at_most(path, MAX_CONFIG_BYTES) if config or path.exists() else b""
    return Setup(
        yamlfile.load(ServerConfig, data, name=str(path)),
        path,
        load_settings(environ, sandbox=sandbox),
        home,
        find_host(environ),
        environ,
        url,
        _app(environ),
        token_in(environ),
        environ.get("PULLWRIGHT_WEBHOOK_SECRET", "").strip(),
    )


def home_and_database(environ: Mapping[str, str]) -> tuple[Path, str | None]:
    given = environ.get("PULLWRIGHT_HOME", "").strip()
    home = Path(given).expanduser().resolve() if given else platformdirs.user_data_path("pullwright")
    url = environ.get("PULLWRIGHT_DATABASE_URL", "").strip().strip("\"'")
    if url and not _POSTGRES.fullmatch(url):
        raise ConfigError(
            "PULLWRIGHT_DATABASE_URL is not a Postgres address.", "Write postgresql://USER:PASSWORD@HOST/NAME."
        )
    return home, f"postgresql://{url.partition('://')[2]}" if url else None


def _app(environ: Mapping[str, str]) -> tuple[str, RSAPrivateKey] | None:
    id, key = (environ.get(name, "").strip().strip("\"'") for name in (_APP_ID, _APP_KEY))
    if bool(id) != bool(key):
        raise ConfigError(f"{_APP_KEY if id else _APP_ID} is not set.", f"An App needs both {_APP_ID} and {_APP_KEY}.")
    if not id:
        return None
    if "-----" not in key and len(key) < 250 and (file := Path(key).expanduser()).is_file():
        key = decode(without_bom(read_at_most(file, MAX_CONFIG_BYTES)))
    return id, load_key(key, _APP_KEY)
