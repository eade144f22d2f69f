"""Turning whatever a library raised, and what happened on the wire, into one Failure."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx2

from pullwright.llm.calls.call import ModelCall
from pullwright.llm.calls.http import Exchange
from pullwright.llm.errors import Failure
from pullwright.llm.server_errors import classify

_GATEWAY_TIMEOUTS = (408, 502, 504, 524)
_NEVER_ARRIVED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol)
_READ_CHARACTERS = 20_000


def failure_of(error: Exception, exchange: Exchange, call: ModelCall) -> Failure:
    """Classify a call's error as a Failure. Its text may still hold a secret."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, TimeoutError):
        return Failure("timeout", f"no answer in {call.spec.timeout_s:g} s", maybe_billed=exchange.was_sent)
    if not exchange.was_sent:
        return _before_sending(error, call)
    if exchange.error is not None:
        return _from_error_response(exchange.error)
    if isinstance(exchange.broke, _NEVER_ARRIVED):
        return Failure("temporary", f"could not connect: {_error_text(exchange.broke)}", maybe_billed=False)
    if any(isinstance(cause, httpx2.ReadTimeout) for cause in _causes(error)):
        return Failure("silence", f"nothing came for {call.silence_s:g} s", maybe_billed=True)
    # Gateways report some errors under a status of 200, and any server may report one in the middle of a stream.
    if exchange.whole is not None:
        text = exchange.whole.text[:_READ_CHARACTERS]
        return Failure(classify(500, text), f"its answer is not a model's: {_message_in(text)}", maybe_billed=True)
    body = getattr(error, "body", None)
    text = json.dumps(body, default=str)[:_READ_CHARACTERS] if body else _error_text(error)
    status = max(400, getattr(error, "status_code", 500))
    is_reported = getattr(error, "in_stream", False) is True
    return Failure(
        classify(status, text),
        f"its stream broke: {_message_in(text)}",
        maybe_billed=True,
        wrote_nothing=is_reported and not exchange.has_begun,
    )


def _before_sending(error: Exception, call: ModelCall) -> Failure:
    """Classify an error that came before any request was sent, such as a failed cloud login."""
    if not call.spec.route.uses_login:
        return Failure("rejected", _error_text(error), maybe_billed=False)
    # The cloud libraries share no base class, but each has the socket's error among its causes.
    is_unreachable = any(isinstance(cause, ConnectionError | TimeoutError) for cause in _causes(error))
    is_temporary = is_unreachable or getattr(error, "retryable", False) is True
    return Failure("temporary" if is_temporary else "login", _error_text(error), maybe_billed=False)


def _from_error_response(answer: httpx2.Response) -> Failure:
    """Classify a response that has an error status."""
    text, status = answer.text[:_READ_CHARACTERS], answer.status_code
    wait_s = _retry_after_s(answer.headers, text)
    return Failure(
        classify(status, text.replace('\\"', '"').replace("\\u003e", ">"), names_a_wait=wait_s is not None),
        f"HTTP {status}: {_message_in(text)}",
        maybe_billed=status in _GATEWAY_TIMEOUTS,
        retry_after_s=wait_s,
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _error_text(error: Exception) -> str:
    return str(error) or type(error).__name__


def _message_in(text: str) -> object:
    """Return the message in an error's body, unwrapping the JSON in which providers nest it."""
    body: object = text
    with suppress(ValueError, RecursionError):
        body = json.loads(text)
    # Gemini wraps its errors in a list.
    if isinstance(body, list) and body:
        body = body[0]
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("Message")):
        param = body.get("param")
        body = f"{inner} ({param})" if param and str(param) not in str(inner) else inner
    return body or "no details"


def _retry_after_s(headers: httpx2.Headers, text: str) -> float | None:
    """Return the seconds that the server asks us to wait, in a header or in the body, or None."""
    with suppress(ValueError):
        return float(headers.get("retry-after-ms", "")) / 1000
    with suppress(ValueError):
        return float(headers.get("retry-after", ""))
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds()
    in_body = re.search(r"(?:retryDelay\W+|(?:retry|try again) in )(\d{1,6}(?:\.\d+)?)s\b", text, re.IGNORECASE)
    return float(in_body[1]) if in_body else None
