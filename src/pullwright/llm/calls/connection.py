"""One provider's client. It never retries, since each attempt needs a reservation of its own."""

import asyncio
import logging
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol
from urllib.parse import parse_qsl, urlsplit

from pullwright.domain.secrets import REDACTED, redact
from pullwright.domain.text import one_line, valid
from pullwright.llm.calls.call import ModelCall
from pullwright.llm.calls.failures import failure_of
from pullwright.llm.calls.http import Exchange, RecordingClient, recording
from pullwright.llm.calls.loading import preload
from pullwright.llm.chat import ModelReply
from pullwright.llm.spec import ModelSpec

if TYPE_CHECKING:
    from pullwright.llm.calls.requests import Prepared

_SHORTEST_SECRET = 8
_LONGEST_MESSAGE = 400

# The libraries would print advice for programmers on the user's terminal. What matters reaches us as an error.
warnings.filterwarnings("ignore", module=r"(?:pydantic_ai|anthropic|openai|google\.auth|pullwright\.llm\.calls)\b")
warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
for _library in ("anthropic", "azure", "botocore", "google.auth", "msal"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


class ProviderClient(Protocol):
    """A vendor's SDK, signed in. Each family of wire formats has one."""

    async def prepare(self, call: ModelCall) -> "Prepared": ...


class ProviderConnection:
    """The connection to one model's provider. It opens on first use, and turns every error into a Failure."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._http: RecordingClient | None = None
        self._client: ProviderClient | None = None
        self._opening = asyncio.Lock()

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    async def send(self, call: ModelCall) -> ModelReply:
        """Make one request for a reply. Raises Failure."""
        async with self._prepared(call) as (prepared, exchange):
            exchange.wants_stream = call.sends("stream")
            reply = await prepared.reply(exchange)
        return replace(reply, refusal=reply.refusal and self._without_secrets(reply.refusal))

    async def count(self, call: ModelCall) -> int:
        """Return the provider's own count of the input, which is free. Raises Failure."""
        async with self._prepared(call) as (prepared, _):
            return await prepared.count()

    @asynccontextmanager
    async def _prepared(self, call: ModelCall) -> AsyncIterator[tuple["Prepared", Exchange]]:
        """Yield the call, ready to send, and the record of its request.

        The block runs under the model's timeout. Any error in it becomes a Failure whose text holds no secret.
        """
        with recording() as exchange:
            try:
                async with asyncio.timeout(call.spec.timeout_s):
                    async with self._opening:
                        self._http = self._http or RecordingClient()
                        self._client = self._client or await asyncio.to_thread(_open, self._spec, self._http)
                    yield await self._client.prepare(call), exchange
            # The SDKs do not check what a server sends, so an odd answer can raise anything.
            except Exception as error:  # noqa: BLE001
                failure = failure_of(error, exchange, call)
                failure.words = self._without_secrets(failure.words)
                failure.args = (failure.words,)
                raise failure from None

    def _without_secrets(self, words: str) -> str:
        """Return a provider's message as one short line, with our credentials redacted."""
        route = self._spec.route
        address = urlsplit(route.base_url or "")
        secrets = {route.api_key, address.password, *dict(parse_qsl(address.query)).values()}
        secrets |= {word for value in route.headers.values() for word in (value, *value.split())}
        # A gateway may take its token in the path.
        secrets |= {part for part in address.path.split("/") if len(part) >= 2 * _SHORTEST_SECRET}
        sent_secrets = self._http.secrets if self._http else set()
        # The longest go first, as one secret may contain another.
        for secret in sorted(filter(None, secrets | sent_secrets), key=len)[::-1]:
            if len(secret) >= _SHORTEST_SECRET:
                words = words.replace(secret, REDACTED)
        return one_line(redact(valid(words)), _LONGEST_MESSAGE)


def _open(spec: ModelSpec, http: RecordingClient) -> ProviderClient:
    """Import the one SDK that this model needs, and return its client. Finding a cloud's login may block."""
    preload([spec])
    if spec.route.protocol == "messages":
        from pullwright.llm.calls.claude import ClaudeClient

        return ClaudeClient(spec, http)
    from pullwright.llm.calls.openai_style import OpenAIStyleClient

    return OpenAIStyleClient(spec, http)
