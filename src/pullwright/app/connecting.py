"""Reaching GitHub with the caller's own token, as the CLI and the Action do."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from pullwright.app.jobs import Job
from pullwright.app.repo_config import ReadShared
from pullwright.app.settings import load_settings
from pullwright.domain.errors import ConfigError
from pullwright.domain.pulls import PullRef
from pullwright.git.checkout import Checkout
from pullwright.github.client import Client
from pullwright.github.hosts import extends_token_in, find_host, find_token
from pullwright.github.shared_configs import SharedConfigs
from pullwright.github.threads import ThreadApi


@contextmanager
def connect(ref: PullRef, environ: Mapping[str, str]) -> Iterator[ThreadApi]:
    """Open GitHub's API for one pull request or issue, with the host and the token that the environment names."""
    host = find_host(environ)
    token = find_token(environ, host)
    with closing(Client(host, lambda: token)) as client:
        listed = load_settings(environ).extends_repositories
        yield ThreadApi(
            client, ref, SharedConfigs(client, listed=listed, token_for=lambda _: extends_token_in(environ))
        )


def shared_reader(job: Job, checkout: Checkout) -> ReadShared:
    """Return a function that reads the config files in other repositories that a checkout's config extends.

    The checkout's remote tells which repository is asking.
    """

    def read(repository: str, path: str) -> bytes | None:
        host = find_host(job.environ)
        name = urlsplit(host.server_url).hostname or ""
        on_host = rf"(?:^|[/@.]){re.escape(name)}(?::\d+)?[:/]+([^/\s]+/[^/\s]+?)(?:\.git)?/?$"
        if not (own := re.search(on_host, checkout.remote_url() or "", re.IGNORECASE)):
            raise ConfigError(
                f"The config extends {repository}, and this checkout's remote is not on {name}.",
                "Add the remote `origin`. For an Enterprise host, set GITHUB_SERVER_URL.",
            )
        with closing(Client(host, lambda: None)) as client:
            listed, token = job.settings.extends_repositories, extends_token_in(job.environ)
            return SharedConfigs(client, listed=listed, token_for=lambda _: token).read(own[1], repository, path)

    return read
