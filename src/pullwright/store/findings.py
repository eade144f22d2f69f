"""The findings of each pull request, with their outcomes."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from pullwright.domain.findings import Finding
from pullwright.domain.outcomes import FindingOutcome, TrackedFinding
from pullwright.domain.text import one_line
from pullwright.store.database import Database
from pullwright.store.tables import findings, threads
from pullwright.store.visibility import Visibility

_ACTIVE_S = 7 * 86400


@dataclass(frozen=True)
class FindingStore:
    """Reads and writes one thread's findings."""

    database: Database
    thread: str

    def tracked(self) -> dict[str, TrackedFinding]:
        """Return the thread's findings by id."""
        query = sa.select(*(findings.c[field.name] for field in fields(TrackedFinding))).filter_by(thread=self.thread)
        return {row.id: TrackedFinding(**row._asdict()) for row in self.database.rows(query)}

    def outcomes(self, *, only_posted: bool) -> dict[str, FindingOutcome]:
        """Return each finding's outcome by the finding's id."""
        query = sa.select(findings.c.id, findings.c.outcome).filter_by(thread=self.thread)
        return dict(self.database.rows(query.filter_by(is_posted=True) if only_posted else query))

    def add(self, repository: str, finding: Finding) -> None:
        """Store a finding as open and not posted, unless it is there already."""
        row = {"thread": self.thread, "id": finding.id, "repository": repository, "state": "open", "is_posted": False}
        shown = {"title": one_line(finding.title, 300), "place": one_line(f"{finding.path}:{finding.line}", 300)}
        kinds = {"severity": finding.severity, "evidence": finding.evidence, "created_at": time.time()}
        self.database.insert_new(findings, row | shown | kinds)

    def update(self, changed: Iterable[TrackedFinding]) -> None:
        """Store the changed findings, and derive the outcomes again."""
        with self.database.transaction():
            for finding in changed:
                self.database.run(
                    sa.update(findings).filter_by(thread=self.thread, id=finding.id).values(vars(finding))
                )
            self.derive_outcomes()

    def derive_outcomes(self) -> None:
        """Work each outcome out from the finding's state and its pull request's. It is stored so as to count fast."""
        thread = sa.exists().where(threads.c.id == self.thread)
        outcome = sa.case(
            (findings.c.state != "open", findings.c.state),
            (thread.where(threads.c.is_merged) & (findings.c.checked_commit == ""), "unknown"),
            (thread.where(threads.c.is_merged), "merged_open"),
            (thread.where(threads.c.is_closed), "closed"),
            else_="open",
        )
        self.database.run(sa.update(findings).filter_by(thread=self.thread).values(outcome=outcome))


def list_findings(
    database: Database, visibility: Visibility, filters: Mapping[str, str], *, limit: int, offset: int
) -> tuple[list[Any], int]:
    """Return a page of findings, the newest first, and how many match. `filters` go by column."""
    matches = [_visible(visibility), *(findings.c[name] == value for name, value in filters.items())]
    about = threads.c.number, threads.c.url.label("thread_url")
    query = sa.select(findings, *about).join_from(findings, threads).where(*matches)
    rows = database.rows(query.order_by(findings.c.created_at.desc()).limit(limit).offset(offset))
    return rows, database.rows(sa.select(sa.func.count()).select_from(findings).where(*matches))[0][0]


def count_findings(database: Database, visibility: Visibility) -> list[tuple[str, bool, FindingOutcome, int]]:
    """Count the findings by repository, by whether they were posted, and by outcome."""
    groups = findings.c.repository, findings.c.is_posted, findings.c.outcome
    return database.rows(sa.select(*groups, sa.func.count()).where(_visible(visibility)).group_by(*groups))


def repositories_with_findings(database: Database, visibility: Visibility) -> list[str]:
    query = sa.select(findings.c.repository).where(_visible(visibility)).distinct().order_by(findings.c.repository)
    return [row.repository for row in database.rows(query)]


def active_pulls_with_findings(database: Database, repository: str) -> list[int]:
    """Return the open pull requests that have a posted, unfixed finding and were active within a week."""
    is_active = ~threads.c.is_closed & (threads.c.updated_at > time.time() - _ACTIVE_S)
    is_unfixed = (findings.c.repository == repository) & findings.c.is_posted & (findings.c.state != "fixed")
    query = sa.select(threads.c.number).join_from(findings, threads).where(is_active, is_unfixed).distinct()
    return [row.number for row in database.rows(query)]


def _visible(visibility: Visibility) -> sa.ColumnElement[bool]:
    return visibility.of_rows(findings.c.repository, findings.c.is_posted)
