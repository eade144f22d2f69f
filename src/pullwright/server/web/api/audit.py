"""The API for the audit log."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pullwright.domain.text import timestamp
from pullwright.server.web.dependencies import Server, Who
from pullwright.server.web.fields import Limit, Number
from pullwright.store.audit import AuditLog

router = APIRouter(tags=["reports"])


class AuditEntry(BaseModel):
    seq: int
    time: str
    actor: str = Field(description="A user's name, `@login` for an account on GitHub, or `The command line`.")
    action: str
    what: str
    repository: str | None = Field(description="None for a change to the server itself, which only admins see.")
    number: int | None
    thread: str | None


@router.get("/audit")
def audit(server: Server, who: Who, before: Number = None, limit: Limit = 100) -> list[AuditEntry]:
    """Lists who did what, the newest first."""
    copied = ("seq", "actor", "action", "what", "number", "thread")
    return [
        AuditEntry(
            time=timestamp(row.created_at),
            repository=row.repository or None,
            **{name: getattr(row, name) for name in copied},
        )
        for row in AuditLog(server.database).page(who.visibility, with_server=who.is_admin, before=before, limit=limit)
    ]
