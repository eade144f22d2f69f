"""The list of threads. A thread's state is derived from its jobs, its held fixes and the forge's facts."""

from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from pullwright.domain.pulls import PullRef
from pullwright.store.conversations import SEEN
from pullwright.store.database import Database
from pullwright.store.held_fixes import HAS_HELD_FIX
from pullwright.store.jobs import UNFINISHED
from pullwright.store.tables import autofixes, jobs, thread_entries, threads
from pullwright.store.visibility import EVERYTHING, Visibility

_IS_BUSY = sa.exists().where(jobs.c.thread == threads.c.id, UNFINISHED)
_HAS_OUR_WORK = sa.exists().where(thread_entries.c.thread == threads.c.id, ~thread_entries.c.key.startswith(SEEN))
_IS_LISTED = _HAS_OUR_WORK | _IS_BUSY | autofixes.c.is_on


@dataclass(frozen=True, kw_only=True)
class ThreadRow:
    """A thread as the web app lists it.

    `awaits_answer` means that the model has asked a question, and `is_put_off` that a job waits for the forge.
    """

    id: str
    ref: PullRef
    url: str
    title: str
    is_busy: bool
    is_put_off: bool
    awaits_answer: bool
    has_held_fix: bool
    is_archived: bool
    is_closed: bool
    is_merged: bool
    has_autofix: bool

    @property
    def is_pull(self) -> bool:
        return self.url.endswith(f"/pull/{self.ref.number}")

    @property
    def state(self) -> str:
        """The one word that the list shows for the thread: the first that applies, or else `idle`."""
        by_rank = (
            ("working", self.is_busy),
            ("waiting", self.has_held_fix),
            ("archived", self.is_archived),
            ("merged", self.is_merged),
            ("closed", self.is_closed),
            ("waiting", self.awaits_answer),
        )
        return next((name for name, holds in by_rank if holds), "idle")

    def as_seen_with(self, visibility: Visibility) -> "ThreadRow":
        """Return the row as a viewer may see it. One who may see only what was posted gets no server-side state."""
        if visibility.sees_all_of(self.ref.repository):
            return self
        return replace(
            self,
            is_busy=False,
            is_put_off=False,
            awaits_answer=False,
            has_held_fix=False,
            has_autofix=False,
            is_archived=False,
        )


def thread_row(database: Database, id: str) -> ThreadRow | None:
    return next(map(_row, database.rows(_select().where(threads.c.id == id))), None)


def is_listed(database: Database, id: str) -> bool:
    """Whether we have done anything in the thread, or are about to."""
    return bool(database.rows(_select().where(threads.c.id == id, _IS_LISTED)))


def list_threads(
    database: Database,
    search: str | PullRef,
    *,
    archived: bool | None,
    limit: int,
    offset: int = 0,
    visibility: Visibility = EVERYTHING,
) -> list[ThreadRow]:
    """List threads, the last active first. Each word of a search must be in the title or in `owner/repo#N`.

    With `archived` None, both kinds are listed. An archived thread whose fix waits is in either list.
    """
    has_posts = _HAS_OUR_WORK.where(thread_entries.c.audience == "public")
    query = _select().where(visibility.of_rows(threads.c.repository, has_posts), _IS_LISTED)
    if archived is not None:
        is_archived = threads.c.is_archived & visibility.of_whole(threads.c.repository)
        query = query.where(is_archived if archived else ~is_archived | HAS_HELD_FIX)
    if isinstance(search, PullRef):
        query = query.where(threads.c.repository == search.repository.lower(), threads.c.number == search.number)
    else:
        name = threads.c.repository + "#" + sa.cast(threads.c.number, sa.Text) + " " + threads.c.title
        query = query.where(*(name.icontains(word, autoescape=True) for word in search.split()))
    rows = database.rows(query.order_by(threads.c.updated_at.desc()).limit(limit).offset(offset))
    return [_row(row).as_seen_with(visibility) for row in rows]


def _select() -> sa.Select[*tuple[object, ...]]:
    """Return a query for threads, with the derived columns that `_row` needs."""
    derived = (
        _IS_BUSY.label("is_busy"),
        _IS_BUSY.where(jobs.c.waits > 0).label("is_put_off"),
        HAS_HELD_FIX.label("has_held_fix"),
    )
    return sa.select(threads, *derived, autofixes.c.is_on).outerjoin_from(threads, autofixes)


def _row(row: Any) -> ThreadRow:
    return ThreadRow(
        id=row.id,
        ref=PullRef(row.repository, row.number),
        url=row.url,
        title=row.title,
        is_busy=bool(row.is_busy),
        is_put_off=bool(row.is_put_off),
        awaits_answer=row.is_waiting,
        has_held_fix=bool(row.has_held_fix),
        is_archived=row.is_archived,
        is_closed=row.is_closed,
        is_merged=row.is_merged,
        has_autofix=bool(row.is_on) and not row.is_closed,
    )
