"""A request that is sent again with the same `Idempotency-Key` gets the first one's answer, and does nothing."""

import asyncio
import hashlib
import time
from dataclasses import dataclass, field

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_KEPT_S, _MOST_KEPT = 3600, 2000


@dataclass
class _Attempt:
    """`answer` holds the messages of a success, and stays empty otherwise."""

    began: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    answer: list[Message] = field(default_factory=list)


class Repeats:
    """Goes inside the gate, which has found out who is asking and has bounded the body. Answers are kept in memory."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._attempts: dict[bytes, _Attempt] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        key, person = request.headers.get("idempotency-key"), getattr(request.state, "person", None)
        if not key or not person or request.method in ("GET", "HEAD", "OPTIONS"):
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
