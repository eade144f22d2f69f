"""The API for connecting a user's own GitHub account."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, StringConstraints

from pullwright.domain.text import timestamp
from pullwright.github.oauth import SCOPE, OAuthApp
from pullwright.server.accounts.users import public_url
from pullwright.server.agents.connections import warnings
from pullwright.server.status import Status
from pullwright.server.web.errors import Refusal
from pullwright.server.web.given import Server, Text, User

router = APIRouter(prefix="/auth/github", tags=["connected accounts"])
CARD = "/settings#connected-accounts"
_TOKEN = r"^(?:(?:gh[pou]|github_pat)_[A-Za-z0-9_.-]{8,500}|[0-9a-f]{40})$"


class TokenConnect(BaseModel):
    available: bool = True
    create_url: str


class ConnectionState(BaseModel):
    connected: bool = False
    configured: bool = Field(description="Whether the operator has set up OAuth.")
    token_connect: TokenConnect
    connect_again: bool = Field(False, description="The stored token was sealed under another secret.")
    connect_method: Literal["token", "oauth"] | None = None
    token_kind: Literal["classic", "fine_grained"] | None = None
    username: str | None = None
    connected_at: str | None = None
    scopes: list[str] = []
    warnings: list[str] = []


class PastedToken(BaseModel):
    token: Annotated[str, StringConstraints(strip_whitespace=True, pattern=_TOKEN)]


class Disconnected(BaseModel):
    connected: bool = False
    deleted: int = Field(description="Seeded memories, of all the user's agents.")
    grant_revoked: bool
    revoke_url: str | None = Field(description="Where to revoke what Pullwright could not.")


def connect_url(server: Status) -> str:
    return "/api/auth/github/connect" if server.connections.oauth else CARD


@router.get("/status")
def status(server: Server, user: User) -> ConnectionState:
    create_url = f"{server.setup.host.server_url}/settings/tokens/new?scopes={SCOPE}&description=Pullwright"
    state = ConnectionState(
        configured=bool(server.connections.oauth), token_connect=TokenConnect(create_url=create_url)
    )
    connection = server.connections.stored(user)
    if not connection or not server.connections.token(user, connection):
        return state.model_copy(update={"connect_again": bool(connection)})
    facts = {
        "connected": True,
        "connect_method": connection.method,
        "token_kind": "fine_grained" if connection.scopes is None else "classic",
        "username": connection.username,
        "connected_at": timestamp(connection.connected_at),
        "scopes": list(connection.scopes or ()),
        "warnings": warnings(connection),
    }
    return state.model_copy(update=facts)


@router.get("/connect", status_code=302)
def connect(request: Request, server: Server, user: User) -> Response:
    """Sends the browser to GitHub."""
    return RedirectResponse(server.connections.begin(user, _app(server), _callback_url(request, server)), 302)


@router.get("/callback", status_code=302)
def callback(
    request: Request,
    server: Server,
    user: User,
    code: Annotated[Text, Query(max_length=500)] = "",
    state: Annotated[Text, Query(max_length=500)] = "",
) -> Response:
    """Where GitHub sends the browser back to. Without a code, the user has declined."""
    app, verifier = _app(server), server.connections.use_state(user, state)
    if not verifier:
        raise Refusal(400, "invalid_state", "This was not begun here, or has expired. Connect again in Settings.")
    if code:
        server.connections.finish(user, app, code, _callback_url(request, server), verifier)
    return RedirectResponse(CARD, 302)


@router.post("/token")
def paste_token(server: Server, user: User, body: PastedToken) -> ConnectionState:
    server.connections.connect(user, body.token, "token")
    return status(server, user)


@router.delete("/disconnect")
def disconnect(server: Server, user: User) -> Disconnected:
    """Also removes the seeded memories of all the user's agents."""
    deleted, is_revoked, url = server.connections.disconnect(user)
    return Disconnected(deleted=deleted, grant_revoked=is_revoked, revoke_url=url)


def _app(server: Status) -> OAuthApp:
    if app := server.connections.oauth:
        return app
    how = "Paste a token instead, or set GITHUB_OAUTH_CLIENT_ID and GITHUB_OAUTH_CLIENT_SECRET."
    raise Refusal(501, "not_configured", f"This server has no OAuth app. {how}")


def _callback_url(request: Request, server: Status) -> str:
    return f"{public_url(server.setup.environ) or str(request.base_url).rstrip('/')}/api/auth/github/callback"
