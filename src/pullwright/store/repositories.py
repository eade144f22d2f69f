"""The feed's rows for whole repositories: how far each has been read, and which threads are still to be synced."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from pullwright.domain.activity import Position, StoredHint
from pullwright.domain.pulls import PullRef
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import feed_hints, feed_repositories, feed_threads


class RepositoryStore:
    """Reads and writes each repository's polling position, and the hints that ask for a thread to be synced."""

    def __init__(self, database: Database, host: str) -> None:
        self._db = database
        self._host = host

    def position(self, repository: str) -> Position | None:
        rows = self._db.rows(sa.select(feed_repositories).filter_by(host=self._host, repository=repository))
        return values.load(Position, rows[0].position) if rows else None

    def advance(self, repository: str, position: Position, numbers: Iterable[int], expects: str, now: float) -> None:
        """Store the new position and a hint for each thread in `numbers`, in one transaction."""
        key, row = {"host": self._host, "repository": repository}, {"position": values.dump(position)}
        with self._db.transaction():
            self._db.put(feed_repositories, key, row)
            for number in numbers:
                self.add_hint(PullRef(repository, number), expects, now)

    def prune(self, repository: str, position: Position, changed_before: float) -> None:
        """Delete the thread states that last changed before that time, unless a hint is waiting.

        `position` is stored too. Its floor must be later than everything that the deleted states had seen.
        """
        key = {"host": self._host, "repository": repository}
        with self._db.transaction():
            if not self._db.rows(sa.select(feed_hints.c.seq).filter_by(**key).limit(1)):
                self.advance(repository, position, (), "", 0)
                self._db.run(sa.delete(feed_threads).filter_by(**key).where(feed_threads.c.changed_at < changed_before))

    def add_hint(self, ref: PullRef, expects: str, now: float) -> None:
        """Ask for a sync of the thread. `expects` is the key of the item that it should find."""
        with self._db.transaction() as connection:
            connection.execute(
                sa.insert(feed_hints), {"host": self._host, **vars(ref), "expects": expects, "due_at": now, "tries": 0}
            )

    def due(self, repositories: Collection[str], now: float, limit: int) -> list[PullRef]:
        """Return the threads that have a hint due, those with a new hint before those that are only retried."""
        hint = feed_hints.c
        query = sa.select(hint.repository, hint.number).where(hint.host == self._host, hint.due_at <= now)
        query = query.where(hint.repository.in_(repositories)).group_by(hint.repository, hint.number)
        ordered = query.order_by(sa.func.min(hint.tries), sa.func.min(hint.due_at)).limit(limit)
        return [PullRef(*row) for row in self._db.rows(ordered)]

    def hints(self, ref: PullRef) -> list[StoredHint]:
        query = sa.select(feed_hints).filter_by(host=self._host, **vars(ref)).order_by(feed_hints.c.seq)
        return [StoredHint(seq=row.seq, expects=row.expects, tries=row.tries) for row in self._db.rows(query)]

    def is_due(self, ref: PullRef, now: float) -> bool:
        """Whether a hint waits for its first sync."""
        query = sa.select(feed_hints.c.seq).filter_by(host=self._host, tries=0, **vars(ref))
        return bool(self._db.rows(query.where(feed_hints.c.due_at <= now).limit(1)))

    def settle(self, done: Collection[int], again: Iterable[tuple[int, float]]) -> None:
        """Remove the hints that are `done`, and put the others off until their times."""
        with self._db.transaction():
            self._db.run(sa.delete(feed_hints).where(feed_hints.c.seq.in_(done)))
            for seq, due_at in again:
                self._db.run(
                    sa.update(feed_hints).filter_by(seq=seq).values(due_at=due_at, tries=feed_hints.c.tries + 1)
                )

    def oldest_due(self) -> float | None:
        """Return the earliest time at which a hint is or was due, or None if there are no hints."""
        query = sa.select(sa.func.min(feed_hints.c.due_at)).filter_by(host=self._host)
        oldest: float | None = self._db.rows(query)[0][0]
        return oldest
