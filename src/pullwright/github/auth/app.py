"""Acting as a GitHub App: its key, its installations, and tokens narrowed to one repository."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from urllib.parse import quote

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from pullwright.domain.errors import ConfigError, ForgeError, NotFound, Unauthorized
from pullwright.github.client import MOST_PAGES, Client, Json
from pullwright.github.payloads import parse_time

_PEM = re.compile(r"-----BEGIN ([A-Z ]+)-----(.*?)-----END", re.DOTALL)
_RENEW_BEFORE_S = 600


class AppRefused(ForgeError):
    """GitHub does not accept the App's id and private key."""

    def __init__(self) -> None:
        remedy = "Check this machine's clock, and that the App and its key still exist."
        super().__init__("GitHub refused the App's credentials.", remedy)


def load_key(text: str, setting: str) -> RSAPrivateKey:
    """Parse an App's private key from PEM text. Raises a ConfigError that names `setting` and shows none of the key.

    The text may be in quotes, and may be on one line, with `\\n` or spaces for its line breaks.
    """
    try:
        kind, body = _PEM.findall(re.sub(r"\\+[nr]", "\n", text))[0]
        pem = "\n".join(
            [f"-----BEGIN {kind}-----", *re.findall(r".{1,64}", "".join(body.split())), f"-----END {kind}-----"]
        )
        key = load_pem_private_key(pem.encode(), None)
    except (IndexError, ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        remedy = "Give the whole .pem file that GitHub made, from -----BEGIN to the end of -----END, or its path."
        raise ConfigError(f"{setting} is not an RSA private key.", remedy)
    return key


class App:
    """A GitHub App, which lists its installations and creates tokens for their repositories."""

    def __init__(self, client: Client, id: str, key: RSAPrivateKey, clock: Callable[[], float] = time.time) -> None:
        self._id, self._key, self._clock = id, key, clock
        self._client = client.with_token(self._jwt)
        self._installations: dict[str, int] = {}
        self._listed: dict[int, list[Json]] = {}
        self._tokens: dict[tuple[int, str], tuple[str, float]] = {}
        self._locks: dict[tuple[int, str], threading.Lock] = defaultdict(threading.Lock)

    @cached_property
    def slug(self) -> str:
        try:
            return str(self._client.get("/app")["slug"])
        except Unauthorized:
            raise AppRefused from None

    def installations(self) -> list[Json]:
        """List the App's installations. GitHub answers 404 for an App that has been deleted."""
        try:
            return list(self._client.pages("/app/installations"))
        except (Unauthorized, NotFound):
            raise AppRefused from None

    def public_repositories(self) -> set[str]:
        """Return the names, in lower case, of the public repositories that it is installed on."""
        active = (installation["id"] for installation in self.installations() if not installation.get("suspended_at"))
        return {repo["full_name"].lower() for id in active for repo in self._list(id) if repo.get("private") is False}

    def repositories(self) -> tuple[list[str], ForgeError | None]:
        """Return the repositories that the App is installed on, except archived ones, and the last error if any.

        An installation that cannot be listed keeps its previous list.
        """
        trouble, listed = None, {}
        for installation in self.installations():
            id = installation["id"]
            try:
                listed[id] = [] if installation.get("suspended_at") else self._list(id)
            except ForgeError as error:
                listed[id] = self._listed.get(id, [])
                trouble = ForgeError(f"Installation {id}: {error.cause}")
        self._listed = listed
        return [repo["full_name"] for repos in listed.values() for repo in repos if not repo.get("archived")], trouble

    def _list(self, installation: int) -> list[Json]:
        """List one installation's repositories, and remember that they belong to it."""
        client = self._client.with_token(partial(self._token, installation, ""))
        repos = []
        for page in range(1, MOST_PAGES + 1):
            on_page = client.get("/installation/repositories", per_page="100", page=str(page))["repositories"]
            self._installations |= {repo["full_name"].lower(): installation for repo in on_page}
            repos += [{name: repo.get(name) for name in ("full_name", "archived", "private")} for repo in on_page]
            if len(on_page) < 100:
                break
        return repos

    def installation(self, repository: str) -> int:
        """Return the id of the installation that covers a repository. Raises Forbidden if there is none."""
        if repository.lower() not in self._installations:
            self._installations[repository.lower()] = self._client.get(f"/repos/{repository}/installation")["id"]
        return self._installations[repository.lower()]

    def token(self, repository: str) -> str:
        """Return an installation token that is limited to one repository."""
        return self._token(self.installation(repository), repository.partition("/")[2])

    def reading_token(self, repository: str) -> str:
        """Return a token that can only read one repository's files. Raises Forbidden if the App is not on it."""
        scope = {"repositories": [repository.partition("/")[2]], "permissions": {"contents": "read"}}
        path = f"/app/installations/{self.installation(repository)}/access_tokens"
        return str(self._client.write("POST", path, scope, paced=False)["token"])

    def forget_token(self, repository: str) -> None:
        """Forget a repository's token and installation after GitHub refused the token. The App may be reinstalled."""
        installation = self._installations.pop(repository.lower(), 0)
        self._tokens.pop((installation, repository.partition("/")[2]), None)

    def _token(self, installation: int, name: str) -> str:
        """Return a token for the repository `name`, from the cache unless it is about to expire.

        With no `name`, the token can list the installation's repositories and read nothing in them.
        """
        with self._locks[installation, name]:
            token, expires_at = self._tokens.get((installation, name), ("", 0))
            if self._clock() > expires_at - _RENEW_BEFORE_S:
                scope = {"repositories": [name]} if name else {"permissions": {"metadata": "read"}}
                minted = self._client.write(
                    "POST", f"/app/installations/{installation}/access_tokens", scope, paced=False
                )
                token = minted["token"]
                self._tokens[installation, name] = token, parse_time(minted["expires_at"])
            return token

    def _jwt(self) -> str:
        """Return a short-lived JWT that authenticates as the App itself. It is backdated against clock drift."""
        now = int(self._clock())
        return jwt.encode({"iat": now - 60, "exp": now + 480, "iss": self._id}, self._key, "RS256")


def from_manifest(client: Client, code: str) -> dict[str, str]:
    """Return the credentials and the address of the App that GitHub has just made."""
    made = client.with_token(lambda: None).write("POST", f"/app-manifests/{quote(code, safe='')}/conversions")
    kept = "id", "pem", "webhook_secret", "html_url", "client_id", "client_secret"
    return {name: str(made.get(name) or "") for name in kept}
