"""Agents, and their owners' chats with them."""

import secrets
import time
from dataclasses import dataclass

import sqlalchemy as sa

from pullwright.domain.accounts import Selection
from pullwright.domain.turns import TranscriptEntry
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import agents, chat_entries

DEFAULT = "default"


@dataclass(frozen=True, kw_only=True)
class Agent:
    """An agent's row: a user's named set of instructions and memories.

    `edition` is a stamp that changes with its memories. `consent` is one that changes when its owner revokes a seed or
    disconnects. `readmes_read` names the repositories whose README its seed read, one a line. It is None where that is
    not known.
    """

    id: str
    owner: str
    name: str
    instructions: str
    created_at: float
    edition: str
    consent: str
    seeding_since: float | None
    charged_at: float | None
    seeded_at: float | None
    selection: Selection | None
    readmes_read: str | None


class AgentStore:
    """Reads and writes agents and their chats."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, owner: str, name: str, instructions: str = "", *, id: str = "") -> str:
        """Create an agent and return its id. Nothing is changed if that id exists already."""
        row = {"id": id or secrets.token_hex(8), "owner": owner, "name": name, "instructions": instructions}
        self._db.insert_new(agents, row | {"created_at": time.time(), "edition": stamp(), "consent": stamp()})
        return row["id"]

    def get(self, id: str) -> Agent | None:
        return next(iter(self._find(id=id)), None)

    def named(self, name: str) -> list[Agent]:
        """Return every user's agents of that name, the oldest first."""
        return self._find(name=name)

    def all(self) -> list[Agent]:
        return self._find()

    def of(self, owner: str) -> list[Agent]:
        """Return the user's agents, the oldest first."""
        return self._find(owner=owner)

    def update(self, id: str, **changes: object) -> None:
        self._db.run(sa.update(agents).filter_by(id=id).values(changes))

    def remove(self, id: str) -> None:
        self._db.run(sa.delete(agents).filter_by(id=id))

    def end_seeding(self, **which: object) -> None:
        """Mark the agents that match these columns, or all agents, as no longer being seeded."""
        self._db.run(sa.update(agents).filter_by(**which).values(seeding_since=None))

    def chat(self, id: str, limit: int) -> list[TranscriptEntry]:
        """Return the newest entries of the agent's chat, the oldest of them first."""
        query = sa.select(chat_entries.c.entry).filter_by(agent=id).order_by(chat_entries.c.seq.desc()).limit(limit)
        return [values.load(TranscriptEntry, row.entry) for row in reversed(self._db.rows(query))]

    def add_to_chat(self, id: str, *entries: TranscriptEntry) -> None:
        self._db.run(sa.insert(chat_entries).values([{"agent": id, "entry": values.dump(entry)} for entry in entries]))

    def clear_chat(self, id: str) -> None:
        self._db.run(sa.delete(chat_entries).filter_by(agent=id))

    def _find(self, **which: str) -> list[Agent]:
        rows = self._db.rows(sa.select(agents).filter_by(**which).order_by(agents.c.created_at))
        return [
            Agent(**row._asdict() | {"selection": row.selection and values.load(Selection, row.selection)})
            for row in rows
        ]


def stamp() -> str:
    """Return a new random value for an agent's `edition` or `consent`."""
    return secrets.token_hex(8)
