"""The audit log: who approved, overrode, stopped, switched or changed what. Rows are never changed or deleted."""

import secrets
import time
from typing import Any, Literal

import sqlalchemy as sa

from pullwright.domain.text import one_line
from pullwright.store.database import Database
from pullwright.store.tables import audit, threads
from pullwright.store.visibility import Visibility

Action = Literal["approved", "rejected", "overrode", "stopped", "switched", "requested", "added", "changed", "removed"]
_AFTER_ALL_ROWS = 2**62


class AuditLog:
    """Appends to the audit log, and reads it a page at a time."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(
        self, actor: str, action: Action, what: str, *, repository: str = "", thread: str = "", key: str = ""
    ) -> None:
        """Record an action. One with no repository is about the server itself. One with a `key` is recorded once."""
        words = {"actor": one_line(actor), "action": action, "what": one_line(what, 700)}
        place = {"repository": repository, "thread": thread or None}
        self._db.insert_new(audit, {"key": key or secrets.token_hex(12), "created_at": time.time(), **words, **place})

    def page(self, visibility: Visibility, *, with_server: bool, before: int | None, limit: int) -> list[Any]:
        """Return the newest rows before that number, each with its thread's `number`."""
        query = sa.select(audit, threads.c.number).outerjoin_from(audit, threads, audit.c.thread == threads.c.id)
        query = query.where(visibility.of_whole(audit.c.repository), audit.c.seq < (before or _AFTER_ALL_ROWS))
        query = query if with_server else query.where(audit.c.repository != "")
        return self._db.rows(query.order_by(audit.c.seq.desc()).limit(limit))
