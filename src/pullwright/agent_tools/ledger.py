"""The day's cap on agents' reviews, which all of a user's `pullwright mcp` processes share."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import psutil

from pullwright.domain.errors import UsageError
from pullwright.llm.cost.budget import HeldByOthers
from pullwright.llm.cost.prices import Unit, in_usd
from pullwright.llm.errors import OverBudget

# `holder` is the id of the process whose call is still open, and null once the call is settled.
_TABLE = "CREATE TABLE IF NOT EXISTS charges (id INTEGER PRIMARY KEY AUTOINCREMENT, day TEXT, usd REAL, holder INTEGER)"


@dataclass(frozen=True, kw_only=True)
class AgentsLedger:
    """Keeps the day's charges in a file. A call whose process has died stays charged at its worst case."""

    path: Path
    daily_usd: float

    def cap(self, unit: Unit, wanted: float) -> float:
        """Return as much of `wanted` as today's budget still covers."""
        with self._transaction() as database:
            spent_usd, _ = _spent_and_held(database)
        return max(0, min(wanted, (self.daily_usd - spent_usd) / in_usd(unit, 1)))

    def hold(self, unit: Unit, amount: float) -> int:
        """Reserve an amount for one model call, and return the ticket with which to settle it.

        Raises OverBudget if today's budget cannot cover it, or HeldByOthers if only open calls are in the way.
        """
        usd = in_usd(unit, amount)
        with self._transaction() as database:
            spent_usd, held_usd = _spent_and_held(database)
            if spent_usd + usd > self.daily_usd:
                raise OverBudget("today's budget for agents' reviews is spent", "It starts anew at 00:00 UTC.")
            if spent_usd + held_usd + usd > self.daily_usd:
                raise HeldByOthers
            database.execute("DELETE FROM charges WHERE day < ?", [_today()])
            added = database.execute("INSERT INTO charges VALUES (NULL, ?, ?, ?)", [_today(), usd, os.getpid()])
            return added.lastrowid or 0

    def settle(self, ticket: int, unit: Unit, amount: float) -> None:
        """Replace a reservation by what the call really cost."""
        with self._transaction() as database:
            database.execute("UPDATE charges SET usd = ?, holder = NULL WHERE id = ?", [in_usd(unit, amount), ticket])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Open the file in a transaction that keeps other writers out. Raises UsageError if that fails."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                database.execute(_TABLE)
                yield database
        except (OSError, sqlite3.Error) as error:
            # Without the record there would be no cap.
            cause = f"The day's spend cannot be kept in {self.path}: {error}."
            raise UsageError(cause, "Tell your user, who can mend or remove that file.") from None


def _spent_and_held(database: sqlite3.Connection) -> tuple[float, float]:
    """Return the dollars spent today, and those reserved by processes that are still running."""
    spent_usd = held_usd = 0.0
    for holder, usd in database.execute("SELECT holder, sum(usd) FROM charges WHERE day = ? GROUP BY 1", [_today()]):
        if holder and psutil.pid_exists(holder):
            held_usd += usd
        else:
            spent_usd += usd
    return spent_usd, held_usd


def _today() -> str:
    return datetime.now(UTC).date().isoformat()
