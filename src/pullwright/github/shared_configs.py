"""Reading a config that lies in another repository, for `extends`."""

import time
from collections.abc import Callable, Collection

from pullwright.domain.errors import ConfigError, Forbidden, RateLimited, Rejected, Unauthorized
from pullwright.github.client import Client
from pullwright.github.contents import read_file
from pullwright.github.quota import Quota

_CACHE_S = 60
_HOW_TO_ALLOW = (
    "A repository that is not public must be listed in the operator's `extends_repositories`, "
    "and needs the server's App installed on it, or a read-only token in PULLWRIGHT_EXTENDS_TOKEN."
)


class SharedConfigs:
    """Reads other repositories' files, never with a job's own token. A file is kept for a minute.

    `listed` are the repositories that need not be public. `token_for` gives a read-only token for one, if there is any.
    """

    def __init__(self, client: Client, *, listed: Collection[str], token_for: Callable[[str], str | None]) -> None:
        self._client, self._token_for = client, token_for
        self._listed = {name.lower() for name in listed}
        self._cache: dict[tuple[str, str], tuple[float, bytes | None]] = {}

    def read(self, reviewed: str, repository: str, path: str) -> bytes | None:
        """Return a file on a repository's default branch, or None. Raises ConfigError if `reviewed` may not use it."""
        owner = reviewed.partition("/")[0]
        if not repository.lower().startswith(f"{owner.lower()}/"):
            raise ConfigError(
                f"The config extends {repository}, which has another owner than {reviewed}.",
                f"Copy the file into a repository of {owner}.",
            )
        read_at, data = self._cache.get((repository, path), (None, None))
        if read_at is None or time.monotonic() - read_at > _CACHE_S:
            data = self._fetch(repository, path)
            self._cache[repository, path] = time.monotonic(), data
        return data

    def _fetch(self, repository: str, path: str) -> bytes | None:
        """Fetch a file from GitHub. Raises ConfigError if its repository has moved, or may not or cannot be read."""
        token = self._token_for(repository)
        client = self._client.with_token(lambda: token)
        # Its limit is its own, and must not hold up the job's other requests.
        client.quota = Quota(time.time)
        cannot_read = f"The config extends {repository}, which cannot be read."
        try:
            facts = client.get(f"/repos/{repository}")
            # GitHub follows a repository that was renamed or given away.
            if facts["full_name"].lower() != repository.lower():
                raise ConfigError(f"The config extends {repository}, which has moved.", "Write its new name.")
            if facts.get("private") is not False and repository.lower() not in self._listed:
                raise ConfigError(cannot_read, f"Check its name. {_HOW_TO_ALLOW}")
            return read_file(client, repository, path, branch="")
        except Unauthorized:
            raise ConfigError(f"{cannot_read} GitHub refused the token.", "Renew PULLWRIGHT_EXTENDS_TOKEN.") from None
        except (Forbidden, Rejected):
            raise ConfigError(cannot_read, f"Check its name. {_HOW_TO_ALLOW}") from None
        except RateLimited as error:
            if token:
                raise
            remedy = "Set a read-only token in PULLWRIGHT_EXTENDS_TOKEN, which has a higher limit."
            raise ConfigError(f"{cannot_read} {error.cause}", remedy) from None
