"""One request to one provider, over HTTP."""

import asyncio
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx2

from pullwright import __version__
from pullwright.domain.text import one_line, valid
from pullwright.llm.chat import Reply, Request, ToolCall
from pullwright.llm.dialects.common import Call, Declined, Json
from pullwright.llm.dialects.completions import COMPLETIONS
from pullwright.llm.dialects.messages import MESSAGES
from pullwright.llm.dialects.responses import RESPONSES
from pullwright.llm.errors import Failure, Trouble, classify
from pullwright.llm.spec import ModelSpec

DIALECTS = {"messages": MESSAGES, "responses": RESPONSES, "chat": COMPLETIONS}
_GATEWAY_TIMEOUTS = (408, 502, 504, 524)


class Wire:
    """`without` names the optional parts of a request that the server has refused."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._dialect = DIALECTS[spec.protocol]
        key = spec.api_key or "none"
        headers = {"Authorization": f"Bearer {key}", "User-Agent": f"pullwright/{__version__}"}
        headers |= {"Content-Type": "application/json", **dict(self._dialect.headers)}
        # A redirect would carry the key to another host.
        self._http = httpx2.AsyncClient(
            headers=headers, timeout=httpx2.Timeout(None, connect=10), follow_redirects=False
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def send(self, request: Request, *, max_tokens: int, without: Collection[str]) -> Reply:
        """Raises Failure. It never retries: each attempt needs its own reservation."""
        body = self._dialect.write(Call(self._spec, request, max_tokens, without))
        answer = await self._post(self._dialect.path, body)
        try:
            reply = self._dialect.read(answer.content, self._spec)
        except Declined:
            raise self._failure("refused", "its filter withheld the answer", maybe_billed=True) from None
        except (ValueError, RecursionError) as error:
            raise self._unreadable(answer) from error
        calls = (ToolCall(valid(each.id), valid(each.name), valid(each.arguments)) for each in reply.calls)
        return replace(reply, text=valid(reply.text), calls=tuple(calls))

    async def count(self, request: Request, *, without: Collection[str]) -> int:
        """The provider's own count, which is free. Raises Failure."""
        body = self._dialect.write(Call(self._spec, request, 2048, without))
        counted = {key: value for key, value in body.items() if key in self._dialect.counted}
        answer = await self._post(self._dialect.count_path, counted)
        try:
            return int(answer.json()["input_tokens"])
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise self._unreadable(answer) from error

    async def _post(self, path: str, body: Json) -> httpx2.Response:
        try:
            base = httpx2.URL(self._spec.base_url or self._dialect.base_url)
            async with asyncio.timeout(self._spec.timeout_s):
                answer = await self._http.post(
                    base.copy_with(path=base.path.rstrip("/") + path), content=json.dumps(body, separators=(",", ":"))
                )
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.InvalidURL) as error:
            raise self._failure("passing", f"could not connect: {_named(error)}", maybe_billed=False) from error
        except TimeoutError as error:
            raise self._failure("timeout", f"no answer in {self._spec.timeout_s:g} s", maybe_billed=True) from error
        except httpx2.HTTPError as error:
            raise self._failure("passing", _named(error), maybe_billed=True) from error
        if not answer.is_success:
            status = answer.status_code
            raise self._failure(
                classify(status, answer.text.replace('\\"', '"')),
                f"HTTP {status}: {_message_in(answer)}",
                maybe_billed=status in _GATEWAY_TIMEOUTS,
                retry_after_s=_retry_after_s(answer.headers),
            )
        return answer

    def _unreadable(self, answer: httpx2.Response) -> Failure:
        """Gateways report some errors under a status of 200."""
        trouble = classify(500, answer.text[:2000])
        return self._failure(trouble, f"its answer is not a model's: {_message_in(answer)}", maybe_billed=True)

    def _failure(
        self, trouble: Trouble, words: str, *, maybe_billed: bool, retry_after_s: float | None = None
    ) -> Failure:
        key = self._spec.api_key or ""
        words = one_line(valid(words.replace(key, "[redacted]") if len(key) >= 8 else words), 300)
        return Failure(trouble, words, retry_after_s=retry_after_s, maybe_billed=maybe_billed)


def _named(error: Exception) -> str:
    return str(error) or type(error).__name__


def _message_in(answer: httpx2.Response) -> object:
    body: object = answer.text
    with suppress(ValueError, RecursionError):
        body = answer.json()
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        param = body.get("param")
        body = f"{inner} ({param})" if param and str(param) not in str(inner) else inner
    return body or "no details"


def _retry_after_s(headers: httpx2.Headers) -> float | None:
    with suppress(ValueError):
        return float(headers.get("retry-after-ms", "")) / 1000
    with suppress(ValueError):
        return float(headers.get("retry-after", ""))
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds()
    return None
