"""The checks that every request meets first, and the security headers of every response."""

import hashlib
import hmac

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pullwright.domain.errors import ForgeError
from pullwright.server.accounts.github_users import GitHubUsers
from pullwright.server.accounts.people import A_VIEWER, find_person
from pullwright.server.web.errors import Refusal, forbidden, refusal_for
from pullwright.store.database import OUTAGES
from pullwright.store.users import UserStore

COOKIE = "pullwright_session"
_PUBLIC_PATHS = ("/healthz", "/webhooks/github", "/sign-in", "/sign-in/github", "/sign-in/github/callback")
_LARGEST_BODY = 1024 * 1024


def csrf_token(session: str) -> str:
    """Return the token that a session's pages must send with every change."""
    return hashlib.sha256(f"csrf {session}".encode("utf-8", "replace")).hexdigest()


class RequestGuard:
    """Middleware that finds out who is asking, refuses changes that they may not make, and adds the headers."""

    def __init__(self, app: ASGIApp, users: UserStore, github_users: GitHubUsers, github_url: str) -> None:
        self._app, self._users, self._github_users = app, users, github_users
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

        is_public = is_static or scope["path"] in _PUBLIC_PATHS
        try:
            refusal = None if is_public else await run_in_threadpool(self._refusal, Request(scope))
        except OUTAGES as error:
            refusal = refusal_for(error).response_to(Request(scope))
        except ForgeError:
            why = "Waiting for GitHub, which must confirm what you may see and does not answer. Try again shortly."
            refusal = Refusal(502, "github_error", why).response_to(Request(scope))
        await (refusal or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        """Authenticate a request and store the person in its state. Return the response if it must be refused."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_bearer, session = scheme.lower() == "bearer", request.cookies.get(COOKIE, "")
        user = self._users.owner(token.strip(), "token") if is_bearer else self._users.owner(session, "session")
        if not (person := user and find_person(self._users, self._github_users, user)):
            if request.method == "GET" and not request.scope["path"].startswith(("/api", "/metrics", "/parts")):
                return RedirectResponse("/sign-in", 303)
            return Refusal(401, "unauthorized", "Sign in, or send an API token as a bearer token.").response
        request.state.person = person
        request.state.session = "" if is_bearer else session
        if request.method in ("GET", "HEAD", "OPTIONS"):
            return None
        if person.role == "viewer" and request.scope["path"] != "/api/sign-out":
            return forbidden(A_VIEWER).response
        sent = request.headers.get("x-csrf-token", "")
        if not is_bearer and not hmac.compare_digest(sent.encode(), csrf_token(session).encode()):
            code = "csrf_invalid" if sent else "csrf_missing"
            return Refusal(403, code, "This page is out of date. Reload it and try again.").response
        length = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or not length.isdecimal() or int(length) > _LARGEST_BODY:
            return Refusal(413, "too_large", "A body needs a Content-Length of at most 1 MiB.").response
        return None
