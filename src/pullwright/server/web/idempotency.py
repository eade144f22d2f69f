"""A request that is sent again gets the first one's answer, and does nothing. Its `Idempotency-Key` tells which."""

import asyncio
import hashlib
import time
from dataclasses import dataclass, field

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_KEPT_S, _MOST_KEPT = 3600, 2000
# Nothing else tells a repeat of these from a new request. So those with no key, which follow one another this closely
# with no other change in between, are given the same key.
_CREATING, _DOUBLE_CLICK_S = ("/api/agents", "/api/tokens"), 1


@dataclass(kw_only=True)
class _Attempt:
    """`answer` holds the messages of a success, and stays empty otherwise."""

    began: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    answer: list[Message] = field(default_factory=list)


class IdempotencyCache:
    """Goes inside the gate, which has found out who is asking and has bounded the body. Answers are kept in memory."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._attempts: dict[bytes, _Attempt] = {}
        self._lent_keys: dict[str, float] = {}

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
        given, now, lent = request.headers.get("idempotency-key"), time.monotonic(), self._lent_keys.pop(user, 0)
        if given or request.scope["path"] not in _CREATING:
            return given
        self._lent_keys[user] = lent if now - lent < _DOUBLE_CLICK_S else now
        return str(self._lent_keys[user])

    def _attempt(self, request: str) -> _Attempt:
        for key, oldest in list(self._attempts.items()):
            if len(self._attempts) < _MOST_KEPT and oldest.began > time.monotonic() - _KEPT_S:
                break
            del self._attempts[key]
        return self._attempts.setdefault(hashlib.sha256(request.encode(errors="replace")).digest(), _Attempt())

    async def _run(self, scope: Scope, body: bytes) -> list[Message]:
        answer: list[Message] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def keep(message: Message) -> None:
            answer.append(message)

        await self._app(scope, receive, keep)
        return answer
