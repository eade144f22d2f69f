"""One agent's memories. An embedding is stored in its memory's row, and so is deleted with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from pullwright.domain.memories import Memory
from pullwright.store import values
from pullwright.store.agents import AgentStore, stamp
from pullwright.store.database import Database
from pullwright.store.tables import memories


@dataclass(frozen=True)
class MemoryStore:
    """Reads and writes one agent's memories. A `which` argument filters them by column."""

    database: Database
    agent: str

    def add(self, new: Sequence[Memory]) -> None:
        rows = [
            {"id": memory.id, "source": memory.context["source"], "tier": memory.tier, "memory": values.dump(memory)}
            for memory in new
        ]
        with self.database.transaction() as connection:
            self._touch()
            connection.execute(sa.insert(memories).values(agent=self.agent), rows)

    def remove(self, **which: str) -> int:
        """Delete the matching memories, and return how many there were."""
        with self.database.transaction():
            self._touch()
            return self.database.run(sa.delete(memories).filter_by(agent=self.agent, **which))

    def count(self, **which: str) -> int:
        query = sa.select(sa.func.count()).select_from(memories).filter_by(agent=self.agent, **which)
        return int(self.database.rows(query)[0][0])

    def page(self, *, limit: int, offset: int = 0, **which: str) -> list[Memory]:
        """Return a page of the matching memories, those of the working tier first."""
        query = sa.select(memories.c.memory).filter_by(agent=self.agent, **which)
        query = query.order_by(memories.c.tier.desc(), memories.c.seq).limit(limit).offset(offset)
        return [values.load(Memory, row.memory) for row in self.database.rows(query)]

    def find(self, text: str, **which: str) -> Memory | None:
        """Return a memory that has exactly this text."""
        query = sa.select(memories.c.memory).filter_by(agent=self.agent, **which)
        rows = self.database.rows(query.where(memories.c.memory.contains(values.dump(text), autoescape=True)))
        return next((memory for row in rows if (memory := values.load(Memory, row.memory)).text == text), None)

    def with_embeddings(self) -> list[tuple[Memory, bytes | None]]:
        query = sa.select(memories.c.memory, memories.c.embedding).filter_by(agent=self.agent).order_by(memories.c.seq)
        return [(values.load(Memory, row.memory), row.embedding) for row in self.database.rows(query)]

    def embed(self, embeddings: Mapping[str, bytes]) -> None:
        """Store embeddings, which are keyed by their memories' ids."""
        with self.database.transaction():
            for id, embedding in embeddings.items():
                self.database.run(sa.update(memories).filter_by(id=id).values(embedding=embedding))

    def _touch(self) -> None:
        """Give the agent a new `edition`, which shows that its memories have changed."""
        AgentStore(self.database).update(self.agent, edition=stamp())
