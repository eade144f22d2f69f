"""Threads and their transcripts, which are kept for good. Only tool calls that a revoked seed informed are deleted."""

from dataclasses import dataclass, replace
from time import time

import sqlalchemy as sa

from pullwright.domain.pulls import PullRef
from pullwright.domain.turns import Entry
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import thread_entries, threads


@dataclass(frozen=True)
class Conversation:
    database: Database
    id: str

    def open(self, host: str, ref: PullRef, url: str) -> None:
        row = {"id": self.id, "host": host, **vars(ref), "url": url, "title": "", "is_waiting": False}
        self.database.insert_new(threads, row | {"updated_at": time()})

    def update(self, **changes: object) -> None:
        self.database.run(sa.update(threads).filter_by(id=self.id).values(changes | {"updated_at": time()}))

    def entries(self) -> list[Entry]:
        query = sa.select(thread_entries.c.entry).filter_by(thread=self.id).order_by(thread_entries.c.seq)
        return [values.load(Entry, row.entry) for row in self.database.rows(query)]

    def page(self, *, after: int | None, before: int | None, limit: int) -> list[tuple[int, Entry]]:
        """With their numbers, in order: the first ones `after` that number, or else the last ones."""
        seq = thread_entries.c.seq
        query = sa.select(thread_entries).filter_by(thread=self.id).where(seq > (after or 0), seq < (before or 2**62))
        rows = self.database.rows(query.order_by(seq.desc() if after is None else seq).limit(limit))
        return sorted(((row.seq, values.load(Entry, row.entry)) for row in rows), key=lambda each: each[0])

    def add(self, entry: Entry) -> None:
        """Nothing happens if its key is there already."""
        row = {"thread": self.id, "key": entry.key, "entry": values.dump(replace(entry, time=entry.time or time()))}
        self.database.insert_new(thread_entries, row)

    def entry(self, key: str) -> Entry | None:
        rows = self.database.rows(sa.select(thread_entries.c.entry).filter_by(thread=self.id, key=key))
        return values.load(Entry, rows[0].entry) if rows else None

    def proposals(self, fix: str) -> list[Entry]:
        """The entries that showed a fix with that id for approval, in order. Their descriptions may differ."""
        return [each for each in self.entries() if each.facts.fix == fix and each.facts.proposal]


def remove_entries(database: Database, key_prefix: str) -> None:
    """In every thread."""
    database.run(sa.delete(thread_entries).where(thread_entries.c.key.startswith(key_prefix, autoescape=True)))
