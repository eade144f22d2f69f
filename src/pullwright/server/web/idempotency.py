"""Makes a repeated request harmless: with the same `Idempotency-Key`, it gets the first one's response again."""

import asyncio
import hashlib
import time
from dataclasses import dataclass, field

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_KEPT_S, _MOST_KEPT = 3600, 2000
# For these paths, nothing but a key tells a repeat from a new request. So requests with no key are given the same one
# if they come within `_DOUBLE_CLICK_S`, with no other change in between.
_CREATING_PATHS = ("/api/agents", "/api/tokens")
_DOUBLE_CLICK_S = 1


@dataclass(kw_only=True)
class _Attempt:
    """One request and its repeats. `answer` holds the ASGI messages of a success, and stays empty otherwise."""

    began: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    answer: list[Message] = field(default_factory=list)


class IdempotencyCache:
    """Middleware that keeps successful responses in memory, and replays them for repeated requests.

    It goes inside `RequestGuard`, which has found out who is asking and has bounded the body.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._attempts: dict[bytes, _Attempt] = {}
        self._made_up_keys: dict[str, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        person = None if request.method in ("GET", "HEAD", "OPTIONS") else getattr(request.state, "person", None)
        if not (key := person and self._key(request, person.name)):
            return await self._app(scope, receive, send)
        try:
            body = await request.body()
        except ClientDisconnect:
            return None
        attempt = self._attempt(repr((person.name, request.method, scope["path"], key, body)))
        async with attempt.lock:
            answer = attempt.answer or await self._run(scope, body)
            attempt.answer = answer if answer[0]["status"] < 400 else []
        for message in answer:
            await send(dict(message))
        return None

    def _key(self, request: Request, user: str) -> str | None:
        """Return the request's idempotency key, or one that is made up to catch a double click, or None."""
        given = request.headers.get("idempotency-key")
        now = time.monotonic()
        previous = self._made_up_keys.pop(user, 0)
        if given or request.scope["path"] not in _CREATING_PATHS:
            return given
        self._made_up_keys[user] = previous if now - previous < _DOUBLE_CLICK_S else now
        return str(self._made_up_keys[user])

    def _attempt(self, request: str) -> _Attempt:
        """Return the attempt for a request, which is new the first time. Drop those that are too old or too many."""
        for key, oldest in list(self._attempts.items()):
            if len(self._attempts) < _MOST_KEPT and oldest.began > time.monotonic() - _KEPT_S:
                break
            del self._attempts[key]
        return self._attempts.setdefault(hashlib.sha256(request.encode(errors="replace")).digest(), _Attempt())

    async def _run(self, scope: Scope, body: bytes) -> list[Message]:
        """Run the request through the app, and return its response's messages without sending them."""
        answer: list[Message] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def keep(message: Message) -> None:
            answer.append(message)

        await self._app(scope, receive, keep)
        return answer
