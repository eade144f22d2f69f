"""What every request passes first: who it is from, whether it may change anything, and the headers of every answer."""

import hashlib
import hmac

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pullwright.server.web.errors import Refusal, refusal_for
from pullwright.store.database import OUTAGES
from pullwright.store.users import UserStore

COOKIE = "pullwright_session"
_OPEN = ("/healthz", "/webhooks/github", "/sign-in")
_LARGEST_BODY = 1024 * 1024


def csrf_token(session: str) -> str:
    return hashlib.sha256(f"csrf {session}".encode("utf-8", "replace")).hexdigest()


class Gate:
    def __init__(self, app: ASGIApp, users: UserStore, github_url: str) -> None:
        self._app, self._users = app, users
        sources = "script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'"
        limits = f"base-uri 'none'; frame-ancestors 'none'; form-action 'self' {github_url}"
        self._headers = {
            "content-security-policy": f"default-src 'none'; {sources}; {limits}",
            "x-content-type-options": "nosniff",
            "referrer-policy": "no-referrer",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope["path"].startswith("/static/")

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    self._headers | {"cache-control": "no-cache" if is_static else "no-store"}
                )
            await send(message)

        is_open = is_static or scope["path"] in _OPEN
        try:
            refusal = None if is_open else await run_in_threadpool(self._refusal, Request(scope))
        except OUTAGES as error:
            refusal = refusal_for(error).response
        await (refusal or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_bearer, session = scheme.lower() == "bearer", request.cookies.get(COOKIE, "")
        user = self._users.owner(token.strip(), "token") if is_bearer else self._users.owner(session, "session")
        if user is None:
            if request.method == "GET" and not request.scope["path"].startswith(("/api", "/metrics", "/parts")):
                return RedirectResponse("/sign-in", 303)
            return Refusal(401, "unauthorized", "Sign in, or send an API token as a bearer token.").response
        request.state.user, request.state.session = user, "" if is_bearer else session
        if request.method in ("GET", "HEAD", "OPTIONS"):
            return None
        sent = request.headers.get("x-csrf-token", "")
        if not is_bearer and not hmac.compare_digest(sent.encode(), csrf_token(session).encode()):
            code = "csrf_invalid" if sent else "csrf_missing"
            return Refusal(403, code, "Send the token from GET /api/csrf-token as x-csrf-token.").response
        length = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or not length.isdecimal() or int(length) > _LARGEST_BODY:
            return Refusal(413, "too_large", "A body needs a Content-Length of at most 1 MiB.").response
        return None
