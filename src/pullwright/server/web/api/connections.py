"""The API for connecting a user's own GitHub account."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from pullwright.domain.errors import ForgeError
from pullwright.domain.text import timestamp
from pullwright.github.auth.oauth import SCOPE, OAuthApp
from pullwright.server.agents.connections import warnings
from pullwright.server.status import ServerState
from pullwright.server.web.dependencies import Member, OwnUrl, Server, Who
from pullwright.server.web.errors import Refusal
from pullwright.server.web.fields import Text, matching

router = APIRouter(prefix="/auth/github", tags=["connected accounts"])
CARD = "/settings#connected-accounts"
_CALLBACK = "/api/auth/github/callback"
_TOKEN_PATTERN = r"(?:gh[pou]|github_pat)_[A-Za-z0-9_.-]{8,500}|[0-9a-f]{40}"


class TokenConnect(BaseModel):
    available: bool = True
    create_url: str


class ConnectionState(BaseModel):
    connected: bool = False
    configured: bool = Field(description="Whether the operator has set up OAuth.")
    token_connect: TokenConnect
    connect_again: bool = Field(False, description="The stored token was sealed under another secret.")
    expired: bool = Field(False, description="GitHub has refused the stored token. A new one keeps what was learned.")
    connect_method: Literal["token", "oauth"] | None = None
    token_kind: Literal["classic", "fine_grained"] | None = None
    username: str | None = None
    connected_at: str | None = None
    scopes: list[str] = []
    warnings: list[str] = []


class PastedToken(BaseModel):
    token: Annotated[str, matching(_TOKEN_PATTERN, "must hold a GitHub token, which starts with ghp_ or github_pat_")]


class Disconnected(BaseModel):
    connected: bool = False
    deleted: int = Field(description="Seeded memories, of all the user's agents.")
    grant_revoked: bool
    revoke_url: str | None = Field(description="Where to revoke what Pullwright could not.")


def connect_url(server: ServerState) -> str:
    """Return where a user goes to connect their account: the OAuth flow if there is one, or else Settings."""
    return "/api/auth/github/connect" if server.connections.oauth else CARD


@router.get("/status")
def status(
    server: Server,
    who: Who,
    check: Annotated[bool, Query(description="Ask GitHub whether the token still works.")] = False,
) -> ConnectionState:
    connections = server.connections
    if check and (token := connections.token(who.name, connections.stored(who.name))):
        with suppress(ForgeError), connections.stored_api(who.name, token) as github:
            github.identity()
    return connection_state(server, who.name)


def connection_state(server: ServerState, user: str) -> ConnectionState:
    """Return what is stored about a user's connection, without asking GitHub."""
    create_url = f"{server.setup.host.server_url}/settings/tokens/new?scopes={SCOPE}&description=Pullwright"
    state = ConnectionState(
        configured=bool(server.connections.oauth), token_connect=TokenConnect(create_url=create_url)
    )
    connection = server.connections.stored(user)
    if not connection or not server.connections.token(user, connection):
        return state.model_copy(update={"connect_again": bool(connection)})
    facts = {
        "connected": True,
        "expired": connection.is_expired,
        "connect_method": connection.method,
        "token_kind": "fine_grained" if connection.scopes is None else "classic",
        "username": connection.username,
        "connected_at": timestamp(connection.connected_at),
        "scopes": list(connection.scopes or ()),
        "warnings": warnings(connection),
    }
    return state.model_copy(update=facts)


@router.get("/connect", status_code=302)
def connect(server: Server, who: Member, url: OwnUrl) -> Response:
    """Sends the browser to GitHub."""
    return RedirectResponse(server.connections.begin(who.name, _need_oauth_app(server), url + _CALLBACK), 302)


@router.get("/callback", status_code=302)
def callback(
    server: Server,
    who: Member,
    url: OwnUrl,
    code: Annotated[Text, Query(max_length=500)] = "",
    state: Annotated[Text, Query(max_length=500)] = "",
) -> Response:
    """Where GitHub sends the browser back to. Without a code, the user has declined."""
    app, verifier = _need_oauth_app(server), server.connections.use_state(who.name, state)
    if not verifier:
        raise Refusal(400, "invalid_state", "This was not begun here, or has expired. Connect again in Settings.")
    if code:
        server.connections.finish(who.name, app, code, url + _CALLBACK, verifier)
    return RedirectResponse(CARD, 302)


@router.post("/token")
def paste_token(server: Server, who: Who, body: PastedToken) -> ConnectionState:
    """Stores a token in place of any earlier one. What the agents have learned stays."""
    server.connections.connect(who.name, body.token, "token")
    return status(server, who)


@router.delete("/disconnect")
def disconnect(server: Server, who: Who) -> Disconnected:
    """Disconnect the user's GitHub account, and remove the seeded memories of all the user's agents."""
    deleted, is_revoked, url = server.connections.disconnect(who.name)
    return Disconnected(deleted=deleted, grant_revoked=is_revoked, revoke_url=url)


def _need_oauth_app(server: ServerState) -> OAuthApp:
    """Return the OAuth app, or refuse the request if the operator has set none up."""
    if app := server.connections.oauth:
        return app
    how = "Paste a token instead, or set GITHUB_OAUTH_CLIENT_ID and GITHUB_OAUTH_CLIENT_SECRET."
    raise Refusal(501, "not_configured", f"This server has no OAuth app. {how}")
