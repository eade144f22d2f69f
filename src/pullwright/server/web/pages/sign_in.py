"""Signing in, with a one-time link or with GitHub."""

import hmac
import secrets

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from pullwright.domain.errors import ForgeError
from pullwright.server.status import ServerState
from pullwright.server.web.dependencies import OwnUrl, Server
from pullwright.server.web.fields import Search
from pullwright.server.web.guard import COOKIE
from pullwright.server.web.rendering import render
from pullwright.store.users import LIFETIMES_S, UserStore

router = APIRouter(prefix="/sign-in")
# A cookie ties GitHub's answer to the browser that asked, so nothing is stored for someone who is not signed in.
_ATTEMPT_COOKIE, _ATTEMPT_S = "pullwright_sign_in", 600
_CALLBACK = "/sign-in/github/callback"


@router.get("")
def sign_in(server: Server, url: OwnUrl, token: str = "") -> Response:
    if name := UserStore(server.database).use_up(token, "link"):
        return _start_session(server, url, name)
    return _page(server, 401, "That link has been used, or has expired.") if token else _page(server, 200, "")


@router.get("/github")
def go_to_github(server: Server, url: OwnUrl) -> Response:
    if not (app := server.accounts.user_authorisation):
        return _page(server, 404, "Sign-in with GitHub is not set up on this server.")
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    response = RedirectResponse(app.authorize_url(url + _CALLBACK, state, verifier), 303)
    response.set_cookie(
        _ATTEMPT_COOKIE, f"{state}.{verifier}", _ATTEMPT_S, httponly=True, secure=url.startswith("https:")
    )
    return response


@router.get("/github/callback")
def back_from_github(request: Request, server: Server, url: OwnUrl, code: Search = "", state: Search = "") -> Response:
    expected, _, verifier = request.cookies.get(_ATTEMPT_COOKIE, "").partition(".")
    app = server.accounts.user_authorisation
    if not app or not expected or not hmac.compare_digest(expected.encode(errors="replace"), state.encode()):
        return _page(server, 400, "That sign-in was not begun in this browser, or has expired. Try again.")
    try:
        name = code and server.github_users.admit(app, app.exchange(code, url + _CALLBACK, verifier))
    except ForgeError:
        response = _page(server, 502, "GitHub did not finish the sign-in. Try again.")
    else:
        no_access = "You need write access to a repository that this server serves, or read access to a private one."
        refusal = no_access if code else "You declined on GitHub, so you are not signed in."
        response = _start_session(server, url, name) if name else _page(server, 403, refusal)
    response.delete_cookie(_ATTEMPT_COOKIE)
    return response


def _start_session(server: ServerState, url: str, name: str) -> Response:
    """Return a redirect to the home page that sets a new session's cookie."""
    response, session = RedirectResponse("/", 303), UserStore(server.database).issue(name, "session")[1]
    response.set_cookie(COOKIE, session, LIFETIMES_S["session"], httponly=True, secure=url.startswith("https:"))
    return response


def _page(server: ServerState, status: int, trouble: str) -> Response:
    """Render the sign-in page, with an error message if `trouble` is not empty."""
    return HTMLResponse(render("sign-in", trouble=trouble, has_github=bool(server.accounts.user_authorisation)), status)
