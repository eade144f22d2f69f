"""The fixes that were shown for approval in one thread, and what has become of each."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from pullwright.store.database import Database
from pullwright.store.tables import held_fixes, threads

FixState = Literal["held", "delivered", "rejected", "outdated"]
_IS_CURRENT = ~threads.c.is_closed & ((threads.c.head_sha == "") | (threads.c.head_sha == held_fixes.c.head_sha))
HAS_HELD_FIX = sa.exists().where(held_fixes.c.thread == threads.c.id, held_fixes.c.state == "held", _IS_CURRENT)


@dataclass(frozen=True)
class HeldFixes:
    """Reads and writes the states of the fixes that one thread has shown for approval."""

    database: Database
    thread: str

    def hold(self, id: str, head_sha: str) -> None:
        """Record that a fix waits for approval. It was made while the pull request had that head."""
        self.database.put(held_fixes, {"thread": self.thread, "id": id}, {"head_sha": head_sha, "state": "held"})

    def settle(self, id: str, state: FixState) -> None:
        """Record what has become of a held fix."""
        self.database.run(sa.update(held_fixes).filter_by(thread=self.thread, id=id).values(state=state))

    def states(self) -> dict[str, FixState]:
        """Return each fix's state, by id. One is outdated once its thread is closed or has another head."""
        query = sa.select(held_fixes.c.id, held_fixes.c.state, _IS_CURRENT).join_from(held_fixes, threads)
        rows = self.database.rows(query.where(held_fixes.c.thread == self.thread))
        return {id: "outdated" if state == "held" and not is_current else state for id, state, is_current in rows}
