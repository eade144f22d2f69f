"""The API for findings and what has become of them."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from pullwright.domain.outcomes import FindingOutcome
from pullwright.domain.text import safe_link, timestamp
from pullwright.server.web.dependencies import Server, Who
from pullwright.server.web.fields import Limit, Number, Text
from pullwright.store.findings import list_findings

router = APIRouter(tags=["reports"])
Filter = Annotated[Text, Query(max_length=200)]


class FindingOut(BaseModel):
    id: str
    repository: str
    number: int
    thread: str
    title: str
    place: str = Field(description="path:line")
    severity: str
    evidence: str
    outcome: FindingOutcome
    posted: bool = Field(description="False for one that shadow mode has kept back.")
    url: str | None = Field(description="Its comment on GitHub, or else its review or its pull request.")
    created_at: str | None


class Findings(BaseModel):
    findings: list[FindingOut]
    total: int = Field(description="All that match.")


@router.get("/findings")
def findings(
    server: Server,
    who: Who,
    repository: Filter = "",
    severity: Filter = "",
    evidence: Filter = "",
    outcome: Filter = "",
    limit: Limit = 50,
    offset: Number = None,
) -> Findings:
    """Lists findings, the newest first."""
    given = {"repository": repository, "severity": severity, "evidence": evidence, "outcome": outcome}
    filters = {name: value.strip().lower() for name, value in given.items() if value.strip()}
    rows, total = list_findings(server.database, who.visibility, filters, limit=limit, offset=offset or 0)
    copied = ("id", "repository", "number", "thread", "title", "place", "severity", "evidence", "outcome")
    page = [
        FindingOut(
            posted=row.is_posted,
            url=url if row.is_posted and safe_link(url := row.url or row.thread_url) else None,
            created_at=timestamp(row.created_at) if row.created_at else None,
            **{name: getattr(row, name) for name in copied},
        )
        for row in rows
    ]
    return Findings(findings=page, total=total)
