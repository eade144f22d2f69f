"""What the web app lists and counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from pullwright.domain.pulls import PullRef
from pullwright.store.database import Database
from pullwright.store.jobs import UNFINISHED
from pullwright.store.spend import is_reserved
from pullwright.store.tables import autofixes, charges, findings, jobs, thread_entries, threads

_IS_BUSY = sa.exists().where(jobs.c.thread == threads.c.id, UNFINISHED)


@dataclass(frozen=True)
class ThreadRow:
    id: str
    ref: PullRef
    url: str
    title: str
    is_busy: bool
    is_waiting: bool
    is_archived: bool
    is_closed: bool
    has_autofix: bool

    @property
    def is_pull(self) -> bool:
        return self.url.endswith(f"/pull/{self.ref.number}")

    @property
    def state(self) -> str:
        states = {
            "working": self.is_busy,
            "archived": self.is_archived,
            "closed": self.is_closed,
            "waiting": self.is_waiting,
        }
        return next((name for name, holds in states.items() if holds), "idle")


def thread_row(database: Database, id: str) -> ThreadRow | None:
    return next(iter(_rows(database, _select().where(threads.c.id == id))), None)


def list_threads(database: Database, search: str, *, archived: bool, limit: int, offset: int = 0) -> list[ThreadRow]:
    """The last active first. Each word must be in the title or in `owner/repo#N`. Empty ones are left out."""
    name = threads.c.repository + "#" + sa.cast(threads.c.number, sa.Text) + " " + threads.c.title
    has_entries = sa.exists().where(thread_entries.c.thread == threads.c.id)
    query = _select().where(threads.c.is_archived == archived, has_entries | _IS_BUSY | autofixes.c.is_on)
    query = query.where(*(name.icontains(word, autoescape=True) for word in search.split()))
    return _rows(database, query.order_by(threads.c.updated_at.desc()).limit(limit).offset(offset))


def thread_cost(database: Database, id: str, *, reserved: bool = False) -> float:
    """Return what the thread has spent, or else what its running calls have `reserved`."""
    query = sa.select(sa.func.sum(charges.c.usd)).where(charges.c.job.in_(sa.select(jobs.c.id).filter_by(thread=id)))
    return float(database.rows(query.where(is_reserved() if reserved else ~is_reserved()))[0][0] or 0)


def note_findings(database: Database, thread: str, states: Mapping[str, str]) -> None:
    with database.transaction():
        for id, state in states.items():
            database.put(findings, {"thread": thread, "id": id}, {"state": state})


def findings_by_repository(database: Database) -> list[tuple[str, str, int]]:
    """Repository, state, count."""
    groups = threads.c.repository, findings.c.state
    return [
        tuple(row)
        for row in database.rows(sa.select(*groups, sa.func.count()).join_from(findings, threads).group_by(*groups))
    ]


def spend_since(database: Database, day: str) -> list[tuple[str, str, str, bool, float]]:
    """Account, repository, day, whether it was turns, dollars."""
    groups = charges.c.account, charges.c.repository, charges.c.day, charges.c.is_turn
    query = sa.select(*groups, sa.func.sum(charges.c.usd)).where(charges.c.day >= day, ~is_reserved()).group_by(*groups)
    return [tuple(row) for row in database.rows(query)]


def _select() -> sa.Select[*tuple[object, ...]]:
    return sa.select(threads, _IS_BUSY.label("is_busy"), autofixes.c.is_on).outerjoin_from(threads, autofixes)


def _rows(database: Database, query: sa.Executable) -> list[ThreadRow]:
    return [
        ThreadRow(
            row.id,
            PullRef(row.repository, row.number),
            row.url,
            row.title,
            bool(row.is_busy),
            row.is_waiting,
            row.is_archived,
            row.is_closed,
            bool(row.is_on),
        )
        for row in database.rows(query)
    ]
