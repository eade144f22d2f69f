"""Threads and their transcripts, which are kept for good. Only tool calls that a revoked seed informed are deleted.

A transcript has two readers. A model reads the comments that its turns have taken in. People see each comment as soon
as we hear of it, under a key that starts with `SEEN`, and so are not shown the model's copy.
"""

from dataclasses import dataclass, replace
from time import time
from typing import Any, Literal

import sqlalchemy as sa

from pullwright.domain.pulls import Pull, PullRef
from pullwright.domain.text import one_line
from pullwright.domain.turns import TranscriptEntry
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.findings import FindingStore
from pullwright.store.tables import thread_entries, threads

SEEN = "seen:"
# Who is shown an entry: anyone who may read it on GitHub, the repository's writers and our own users, or no person.
Audience = Literal["public", "team", "model"]
_ENTRY = thread_entries.c


@dataclass(frozen=True)
class Conversation:
    """One thread's row and its transcript."""

    database: Database
    id: str

    def open(self, host: str, ref: PullRef, url: str) -> None:
        """Create the thread's row, unless it exists already."""
        row = {"id": self.id, "host": host, **vars(ref), "url": url, "title": "", "is_waiting": False}
        self.database.insert_new(threads, row | {"updated_at": time()})

    def update(self, **changes: object) -> None:
        """Change the thread's row, and move the thread to the top of the list."""
        self.database.run(sa.update(threads).filter_by(id=self.id).values(changes | {"updated_at": time()}))

    def follow(self, subject: Pull) -> None:
        """Copy the title, head and state of the issue or pull request to the thread's row."""
        facts = {
            "title": one_line(subject.title, 300),
            "head_sha": subject.head_sha,
            "is_closed": not subject.is_open,
            "is_merged": subject.is_merged,
        }
        differs = sa.or_(*(threads.c[name] != value for name, value in facts.items()))
        with self.database.transaction():
            if self.database.run(sa.update(threads).filter_by(id=self.id).where(differs).values(facts)):
                FindingStore(self.database, self.id).derive_outcomes()

    def entries(self) -> list[TranscriptEntry]:
        """Return what a model may be shown, in the order in which it was stored."""
        query = sa.select(_ENTRY.entry).filter_by(thread=self.id).where(~_ENTRY.key.startswith(SEEN))
        return [values.load(TranscriptEntry, row.entry) for row in self.database.rows(query.order_by(_ENTRY.seq))]

    def page(
        self, *, after: int | None, before: int | None, limit: int, by_time: bool, only_public: bool
    ) -> list[tuple[int, TranscriptEntry]]:
        """Return entries for people, with their numbers: the first ones `after` that number, or else the last ones."""
        query = self._shown(thread_entries, only_public=only_public).where(_ENTRY.seq > (after or 0))
        from_end = after is None
        sorts_by_time = by_time and from_end
        order = (_ENTRY.second, _ENTRY.seq) if sorts_by_time else (_ENTRY.seq,)
        if before and sorts_by_time:
            boundary = thread_entries.alias()
            second = sa.select(boundary.c.second).filter_by(thread=self.id, seq=before).scalar_subquery()
            query = query.where(sa.tuple_(*order) < sa.tuple_(second, before))
        elif before:
            query = query.where(_ENTRY.seq < before)
        query = query.order_by(*(column.desc() if from_end else column for column in order)).limit(limit)
        rows = self.database.rows(query)
        return [(row.seq, values.load(TranscriptEntry, row.entry)) for row in (rows[::-1] if from_end else rows)]

    def last_number(self, *, only_public: bool) -> int:
        """Return the number of the last entry that people are shown, or 0."""
        return int(self.database.rows(self._shown(sa.func.max(_ENTRY.seq), only_public=only_public))[0][0] or 0)

    def add(self, entry: TranscriptEntry) -> None:
        """Store an entry, unless its key is there already."""
        entry = replace(entry, time=entry.time or time())
        # The lock also makes numbers appear in order, which a page that asks for later ones relies on.
        with self.database.exclusively(f"entries {self.id}"):
            if not (entry.key.startswith(SEEN) and self.entry(entry.key.removeprefix(SEEN))):
                row = {"thread": self.id, "key": entry.key, "entry": values.dump(entry), "second": int(entry.time)}
                self.database.insert_new(thread_entries, row | {"audience": self._audience(entry)})

    def entry(self, key: str) -> TranscriptEntry | None:
        rows = self.database.rows(sa.select(_ENTRY.entry).filter_by(thread=self.id, key=key))
        return values.load(TranscriptEntry, rows[0].entry) if rows else None

    def proposals(self, fix: str) -> list[TranscriptEntry]:
        """Return the entries that showed a fix with that id for approval, in order. Their descriptions may differ."""
        return [entry for entry in self.entries() if entry.facts.fix == fix and entry.facts.proposal]

    def _shown(self, what: Any, *, only_public: bool) -> sa.Select[Any]:
        """Return a query for `what` over the entries that people are shown."""
        audiences = ("public",) if only_public else ("public", "team")
        return sa.select(what).where(_ENTRY.thread == self.id, _ENTRY.audience.in_(audiences))

    def _audience(self, entry: TranscriptEntry) -> Audience:
        """Decide who is shown a new entry. One that repeats what people have been shown is for the model alone."""
        is_our_review = entry.role == "reply" and entry.key.startswith(("review:", "review_comment:"))
        if self.entry(SEEN + entry.key) or (is_our_review and self._has_review_note()):
            return "model"
        return "public" if _is_on_the_forge(entry) else "team"

    def _has_review_note(self) -> bool:
        query = sa.select(_ENTRY.entry).filter_by(thread=self.id).where(_ENTRY.key.startswith("review:"))
        return any(values.load(TranscriptEntry, row.entry).role == "note" for row in self.database.rows(query))


def _is_on_the_forge(entry: TranscriptEntry) -> bool:
    """Whether the entry was also posted on GitHub, so that anyone who may read the thread there may see it."""
    if entry.facts.is_private:
        return False
    match entry.role:
        case "message":
            return not entry.key.startswith(("web:", "autofix:"))
        case "reply":
            # A job's own reply has a status, and has an address once it is posted.
            return bool(entry.detail) or not entry.facts.status
    return entry.role == "note" and entry.key.startswith("review:")


def remove_entries(database: Database, key_prefix: str) -> None:
    """Delete the entries whose keys start like that, in every thread."""
    database.run(sa.delete(thread_entries).where(_ENTRY.key.startswith(key_prefix, autoescape=True)))
