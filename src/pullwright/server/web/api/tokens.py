"""The API for a user's session and tokens."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from pullwright.domain.text import timestamp
from pullwright.server.web.dependencies import Server, Who
from pullwright.server.web.errors import Refusal
from pullwright.server.web.fields import Line, Text
from pullwright.server.web.guard import COOKIE, csrf_token
from pullwright.store.audit import AuditLog
from pullwright.store.users import UserStore

router = APIRouter(tags=["settings"])


class NewToken(BaseModel):
    label: Line = Field(max_length=100)


class Token(BaseModel):
    id: str
    label: str
    created_at: str


@router.get("/csrf-token")
def csrf(request: Request) -> dict[str, str]:
    return {"token": csrf_token(request.state.session)}


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, server: Server) -> None:
    UserStore(server.database).use_up(request.state.session, "session")
    response.delete_cookie(COOKIE)


@router.get("/tokens")
def tokens(server: Server, who: Who) -> list[Token]:
    return [
        Token(id=id, label=label, created_at=timestamp(at))
        for id, label, at in UserStore(server.database).tokens(who.name)
    ]


@router.post("/tokens", status_code=201)
def create_token(server: Server, who: Who, body: NewToken) -> dict[str, str]:
    """Answers `id`, and the `token` itself, this once."""
    id, token = UserStore(server.database).issue(who.name, "token", body.label)
    AuditLog(server.database).add(who.shown_name, "added", f"the API token {id}, for {body.label}")
    return {"id": id, "token": token}


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(server: Server, who: Who, id: Text) -> None:
    if not UserStore(server.database).revoke(who.name, id):
        raise Refusal(404, "not_found", "You have no such token.")
    AuditLog(server.database).add(who.shown_name, "removed", f"the API token {id}")
