"""The HTTP client that the SDKs use. It records what happened on the wire, which tells what a failure may have cost."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2

_CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-amz-security-token")


@dataclass(kw_only=True)
class Exchange:
    """A record of what happened to one call's HTTP request.

    `broke` is the exception that sending raised. `error` is a response with an error status. `whole` is an answer that
    came as one JSON document, and `unasked_stream` one that was streamed though we had not asked for that. `has_begun`
    means that some of the answer has come.
    """

    wants_stream: bool = False
    was_sent: bool = False
    has_begun: bool = False
    broke: Exception | None = None
    error: httpx2.Response | None = None
    whole: httpx2.Response | None = None
    unasked_stream: httpx2.Response | None = None


_current: ContextVar[Exchange] = ContextVar("exchange")


@contextmanager
def recording() -> Iterator[Exchange]:
    """Yield an Exchange in which RecordingClient records the requests made inside the block."""
    token = _current.set(exchange := Exchange())
    try:
        yield exchange
    finally:
        _current.reset(token)


def tls_context() -> ssl.SSLContext:
    """Return the trusted certificates. Reading them is slow, so all clients share them."""
    return _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _tls_context(*_variables: str | None) -> ssl.SSLContext:
    """Create a TLS context. The arguments serve only as the cache's key."""
    return httpx2.create_ssl_context()


class RecordingClient(httpx2.AsyncClient):
    """An HTTP client that records each request's outcome in the current Exchange, and follows no redirect.

    `secrets` are the credentials that it has sent, which an error may repeat.
    """

    def __init__(self) -> None:
        super().__init__(verify=tls_context())
        self.secrets: set[str] = set()

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        exchange = _current.get()
        # Some servers ignore what we say of streaming. Their answer is read again the other way, and paid for once.
        if (kept := exchange.whole or exchange.unasked_stream) is not None:
            return kept
        self.secrets.update(request.headers.get(name, "").removeprefix("Bearer ") for name in _CREDENTIAL_HEADERS)
        exchange.was_sent, exchange.error = True, None
        try:
            # A redirect would carry the key to another host.
            options["follow_redirects"] = False
            response = await super().send(request, **options)
            if not response.is_success:
                await response.aread()
                exchange.error = response
            elif "json" in response.headers.get("content-type", "") and (await response.aread()).lstrip()[:1] in b"{[":
                exchange.whole = response
            elif not exchange.wants_stream and (await response.aread()).lstrip().startswith((b"data:", b"event:")):
                exchange.unasked_stream = response
        except Exception as error:
            exchange.broke = error
            raise
        return response
