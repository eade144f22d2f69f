"""The pages that only report: the Overview, the findings and the audit log."""

from typing import get_args

from fastapi import APIRouter, Response

from pullwright.domain.findings import Evidence, Severity
from pullwright.server.web.api import audit, findings, overview
from pullwright.server.web.api.findings import Filter
from pullwright.server.web.dependencies import Server, Who
from pullwright.server.web.fields import Number
from pullwright.server.web.pages.common import page
from pullwright.store.findings import repositories_with_findings

router = APIRouter()
_PAGE_SIZE = 50


@router.get("/overview")
def overview_page(server: Server, who: Who) -> Response:
    return page(server, who, "overview", overview=overview.overview(server, who))


@router.get("/findings")
def findings_page(
    server: Server,
    who: Who,
    repository: Filter = "",
    severity: Filter = "",
    evidence: Filter = "",
    outcome: Filter = "",
    offset: Number = None,
) -> Response:
    filters = {"repository": repository, "severity": severity, "evidence": evidence, "outcome": outcome}
    choices = {
        "repository": repositories_with_findings(server.database, who.visibility),
        "severity": get_args(Severity),
        "evidence": get_args(Evidence),
    }
    listing = findings.findings(server, who, **filters, limit=_PAGE_SIZE, offset=offset)
    return page(
        server, who, "findings", found=listing, filters=filters, choices=choices, offset=offset or 0, step=_PAGE_SIZE
    )


@router.get("/audit")
def audit_page(server: Server, who: Who, before: Number = None) -> Response:
    entries = audit.audit(server, who, before, _PAGE_SIZE)
    return page(server, who, "audit", entries=entries, has_older=len(entries) == _PAGE_SIZE)
