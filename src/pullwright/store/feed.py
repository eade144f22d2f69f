"""The feed's rows for one GitHub host: each thread's state, events not yet taken, and our relay hooks."""

from collections.abc import Sequence

import sqlalchemy as sa

from pullwright.domain.activity import FeedEvent, ThreadState
from pullwright.domain.pulls import PullRef
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import feed_events, feed_threads, relay_hooks


class FeedStore:
    """Reads and writes one host's thread states, events and relay hooks."""

    def __init__(self, database: Database, host: str) -> None:
        self._db = database
        self.host = host

    def state(self, ref: PullRef) -> tuple[int, ThreadState | None]:
        """Return the version of the thread's state and the state itself, or 0 and None if there is none."""
        rows = self._db.rows(sa.select(feed_threads).filter_by(**self._key(ref)))
        return (rows[0].version, values.load(ThreadState, rows[0].state)) if rows else (0, None)

    def advance(self, ref: PullRef, version: int, state: ThreadState, events: Sequence[FeedEvent]) -> bool:
        """Store the state with its events, or neither if `version` is no longer the stored one."""
        row = {"version": version + 1, "state": values.dump(state), "changed_at": self._db.now()}
        with self._db.transaction():
            if version:
                is_stored = self._db.run(
                    sa.update(feed_threads).filter_by(version=version, **self._key(ref)).values(row)
                )
            else:
                is_stored = self._db.insert_new(feed_threads, row | self._key(ref))
            if is_stored:
                for event in events:
                    self.append(event)
        return bool(is_stored)

    def append(self, event: FeedEvent) -> None:
        self._db.run(sa.insert(feed_events).values(event=values.dump(event), **self._key(event.ref)))

    def events(self, limit: int, *, after: int) -> list[tuple[int, FeedEvent]]:
        """Return the oldest unhandled events after that sequence number, each with its own number."""
        query = sa.select(feed_events).filter_by(host=self.host).where(feed_events.c.seq > after)
        query = query.order_by(feed_events.c.seq).limit(limit)
        return [(row.seq, values.load(FeedEvent, row.event)) for row in self._db.rows(query)]

    def waiting(self, ref: PullRef) -> list[FeedEvent]:
        """Return the thread's events that have not been dealt with."""
        query = sa.select(feed_events.c.event).filter_by(**self._key(ref))
        return [values.load(FeedEvent, row.event) for row in self._db.rows(query)]

    def is_behind(self, ref: PullRef) -> bool:
        """Whether any of its events has not been dealt with."""
        return bool(self._db.rows(sa.select(feed_events.c.seq).filter_by(**self._key(ref)).limit(1)))

    def dealt_with(self, seq: int) -> None:
        """Delete an event that has been handled."""
        self._db.run(sa.delete(feed_events).filter_by(seq=seq))

    def threads(self) -> set[PullRef]:
        """Return the threads that have a stored state."""
        query = sa.select(feed_threads.c.repository, feed_threads.c.number).filter_by(host=self.host)
        return {PullRef(*row) for row in self._db.rows(query)}

    def at_head(self, repository: str, commit: str) -> list[PullRef]:
        """Return the repository's open pull requests whose head is that commit."""
        query = sa.select(feed_threads).filter_by(host=self.host, repository=repository)
        rows = self._db.rows(query.where(feed_threads.c.state.contains(commit, autoescape=True)))
        pulls = ((row.number, values.load(ThreadState, row.state).pull) for row in rows)
        return [PullRef(repository, number) for number, pull in pulls if pull.is_open and pull.head_sha == commit]

    def lately_reviewed(self, seconds: float) -> list[PullRef]:
        """Return the open pull requests that have review comments and have changed in the last `seconds`."""
        query = (
            sa.select(feed_threads)
            .filter_by(host=self.host)
            .where(feed_threads.c.changed_at > self._db.now() - seconds)
        )
        states = ((row, values.load(ThreadState, row.state)) for row in self._db.rows(query))
        return [
            PullRef(row.repository, row.number)
            for row, state in states
            if state.pull.is_open and "review_comment" in state.talk
        ]

    def forget(self, ref: PullRef) -> None:
        self._db.run(sa.delete(feed_threads).filter_by(**self._key(ref)))

    def hooks(self) -> dict[str, tuple[int | None, float]]:
        """Return our relay hooks by repository: each one's id, if we have learnt it, and when we asked for it."""
        rows = self._db.rows(sa.select(relay_hooks).filter_by(host=self.host))
        return {row.repository: (row.hook, row.asked_at) for row in rows}

    def keep_hook(self, repository: str, hook: int | None, asked_at: float) -> None:
        """Record the repository's relay hook, so that it can be deleted even after a crash."""
        with self._db.transaction():
            self.forget_hook(repository)
            self._db.run(
                sa.insert(relay_hooks).values(host=self.host, repository=repository, hook=hook, asked_at=asked_at)
            )

    def forget_hook(self, repository: str) -> None:
        self._db.run(sa.delete(relay_hooks).filter_by(host=self.host, repository=repository))

    def _key(self, ref: PullRef) -> dict[str, object]:
        return {"host": self.host, "repository": ref.repository, "number": ref.number}


def take_events(database: Database) -> list[tuple[str, FeedEvent]]:
    """Remove and return every host's events in order, each with its host.

    Call this in the transaction that hands them on.
    """
    with database.transaction():
        rows = database.rows(sa.select(feed_events).order_by(feed_events.c.seq))
        if rows:
            database.run(sa.delete(feed_events).where(feed_events.c.seq <= rows[-1].seq))
    return [(row.host, values.load(FeedEvent, row.event)) for row in rows]
