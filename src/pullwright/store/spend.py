"""What has been reserved and spent. A reservation that a crash leaves open becomes spent, at its worst case."""

import time
from contextlib import AbstractContextManager

import sqlalchemy as sa

from pullwright.store.database import Database
from pullwright.store.tables import charges, jobs
from pullwright.store.visibility import Visibility

# After this long, a reservation that nobody has settled counts as spent.
_LONGEST_CALL_S = 1800


def is_reserved() -> sa.ColumnElement[bool]:
    """Return the condition for charges that are still open reservations."""
    return charges.c.open_until > time.time()


class SpendStore:
    """Reads and writes charges, one for each call to a model."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def alone(self, account: str) -> AbstractContextManager[object]:
        """Return a transaction during which no other charge of the account is added."""
        return self._db.exclusively(f"spend {account}")

    def reserve(self, **row: object) -> int:
        """Add a charge as an open reservation, and return its sequence number."""
        with self._db.transaction() as connection:
            added = connection.execute(sa.insert(charges), row | {"open_until": time.time() + _LONGEST_CALL_S})
            return int((added.inserted_primary_key or [0])[0])

    def settle(self, seq: int, usd: float) -> None:
        """Replace a reservation with what the call really cost."""
        self._db.run(sa.update(charges).filter_by(seq=seq).values(usd=usd, open_until=0))

    def close_reservations(self, job: str) -> None:
        """Count the job's open reservations as spent, at their reserved amounts."""
        self._db.run(sa.update(charges).filter_by(job=job).where(charges.c.open_until > 0).values(open_until=0))

    def of_job(self, job: str) -> float:
        """Return the dollars that the job has spent or reserved."""
        return float(self._db.rows(sa.select(sa.func.sum(charges.c.usd)).filter_by(job=job))[0][0] or 0)

    def of_thread(self, thread: str, *, reserved: bool = False) -> float:
        """Return what the thread has spent, or else what its running calls have `reserved`."""
        is_there = charges.c.job.in_(sa.select(jobs.c.id).filter_by(thread=thread))
        query = sa.select(sa.func.sum(charges.c.usd)).where(is_there, is_reserved() if reserved else ~is_reserved())
        return float(self._db.rows(query)[0][0] or 0)

    def on_reviews(self, visibility: Visibility) -> dict[str, float]:
        """Return what reviews have ever cost, by repository."""
        query = sa.select(charges.c.repository, sa.func.sum(charges.c.usd)).filter_by(is_turn=False)
        query = query.where(~is_reserved(), visibility.of_whole(charges.c.repository))
        return dict(self._db.rows(query.group_by(charges.c.repository)))

    def since(self, day: str, visibility: Visibility) -> list[tuple[str, str, str, bool, float]]:
        """Return the dollars spent by account, repository, day, and whether it was on turns."""
        groups = charges.c.account, charges.c.repository, charges.c.day, charges.c.is_turn
        query = sa.select(*groups, sa.func.sum(charges.c.usd)).where(charges.c.day >= day, ~is_reserved())
        return self._db.rows(query.where(visibility.of_whole(charges.c.repository)).group_by(*groups))

    def of_day(self, account: str, day: str, *, with_reserved: bool) -> dict[tuple[bool, bool], float]:
        """Return the day's sums, by whether it was a turn and whether it was a stranger's."""
        groups = charges.c.is_turn, charges.c.is_strangers
        query = sa.select(*groups, sa.func.sum(charges.c.usd)).filter_by(account=account, day=day).group_by(*groups)
        rows = self._db.rows(query if with_reserved else query.where(~is_reserved()))
        return {(is_turn, is_strangers): usd for is_turn, is_strangers, usd in rows}

    def reserved(self, account: str) -> float:
        """Return the dollars in the account's open reservations."""
        query = sa.select(sa.func.sum(charges.c.usd)).filter_by(account=account).where(is_reserved())
        return float(self._db.rows(query)[0][0] or 0)
