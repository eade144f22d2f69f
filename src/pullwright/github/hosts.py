"""Which GitHub to talk to, and with what token."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from pullwright.domain.errors import UsageError
from pullwright.domain.text import unquoted

_SERVER = "https://github.com"


@dataclass(frozen=True)
class GitHubHost:
    """The web and API addresses of github.com or of a GitHub Enterprise host."""

    server_url: str
    api_url: str

    @property
    def graphql_url(self) -> str:
        return f"{self.api_url.removesuffix('/v3')}/graphql"


def find_host(environ: Mapping[str, str]) -> GitHubHost:
    """Return the host that GITHUB_SERVER_URL and GITHUB_API_URL name, or else github.com.

    Either variable is enough, as the other follows from it.
    """
    server, api = (_address(environ, name) for name in ("GITHUB_SERVER_URL", "GITHUB_API_URL"))
    server = server or (api.removesuffix("/api/v3").replace("://api.", "://", 1) if api else _SERVER)
    if not api:
        has_own_name = server == _SERVER or server.endswith(".ghe.com")
        api = server.replace("://", "://api.", 1) if has_own_name else f"{server}/api/v3"
    return GitHubHost(server, api)


def extends_token_in(environ: Mapping[str, str]) -> str | None:
    """Return the read-only token for the repositories that a config extends, if there is one."""
    return token_in(environ, ("PULLWRIGHT_EXTENDS_TOKEN",))


def token_in(environ: Mapping[str, str], names: Sequence[str] = ("GITHUB_TOKEN", "GH_TOKEN")) -> str | None:
    """Return the token in the first of the named variables that is set, or None."""
    for name in names:
        if token := unquoted(environ.get(name, "")):
            if not (token.isascii() and token.isprintable()) or " " in token:
                raise UsageError(f"{name} holds characters that no token has.", "Copy the token again.")
            return token
    return None


def find_token(environ: Mapping[str, str], host: GitHubHost) -> str | None:
    """Return the token from the environment, or else the one that `gh` is signed in with, or None."""
    if token := token_in(environ):
        return token
    command = ["gh", "auth", "token", "--hostname", urlsplit(host.server_url).netloc]
    try:
        asked = subprocess.run(command, env=environ, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return asked.stdout.strip() or None


def _address(environ: Mapping[str, str], name: str) -> str:
    """Return the address in a variable, or an empty string if it is not set. Raises UsageError for a bad one."""
    url = environ.get(name, "").strip().rstrip("/")
    if url and (not url.startswith(("https://", "http://")) or set(url) & set("@?# ") or not url.isprintable()):
        raise UsageError(f"{name} must be a plain address, such as https://github.example.com.")
    return url
