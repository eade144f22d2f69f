"""What has been reserved and spent. A reservation that a crash leaves open stays spent."""

from contextlib import AbstractContextManager

import sqlalchemy as sa

from pullwright.store.database import Database
from pullwright.store.tables import charges


class SpendStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def alone(self, account: str) -> AbstractContextManager[object]:
        """No other charge of the account is added meanwhile."""
        return self._db.exclusively(f"spend {account}")

    def add(self, **row: object) -> int:
        with self._db.transaction() as connection:
            return int((connection.execute(sa.insert(charges), row).inserted_primary_key or [0])[0])

    def correct(self, seq: int, usd: float) -> None:
        self._db.run(sa.update(charges).filter_by(seq=seq).values(usd=usd))

    def of_job(self, job: str) -> float:
        return float(self._db.rows(sa.select(sa.func.sum(charges.c.usd)).filter_by(job=job))[0][0] or 0)

    def of_day(self, account: str, day: str) -> dict[tuple[bool, bool], float]:
        """By whether it was a turn, and whether a stranger's."""
        groups = charges.c.is_turn, charges.c.is_strangers
        query = sa.select(*groups, sa.func.sum(charges.c.usd)).filter_by(account=account, day=day).group_by(*groups)
        return {(is_turn, is_strangers): usd for is_turn, is_strangers, usd in self._db.rows(query)}
