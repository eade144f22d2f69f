"""Reaching GitHub with the caller's own token, as the CLI and the Action do."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from pullwright.domain.pulls import PullRef
from pullwright.github.client import Client
from pullwright.github.hosts import find_host, find_token
from pullwright.github.threads import ThreadApi


@contextmanager
def connect(ref: PullRef, environ: Mapping[str, str]) -> Iterator[ThreadApi]:
    host = find_host(environ)
    token = find_token(environ, host)
    with closing(Client(host, lambda: token)) as client:
        yield ThreadApi(client, ref)
