"""Chooses the memories that an agent is given for a turn, and those that a search lists."""

import threading
from itertools import islice
from typing import TYPE_CHECKING

from pullwright.domain.memories import Memory
from pullwright.memory.embedder import Embedder
from pullwright.store.agents import Agent
from pullwright.store.database import Database
from pullwright.store.memories import MemoryStore

if TYPE_CHECKING:
    from pullwright.memory.index import Index

MOST_CARRIED = 10
_LEAST_SIMILARITY_FOR_A_TURN, _LEAST_SIMILARITY_FOR_A_SEARCH = 0.1, 0.2
_KEPT_INDEXES, _EMBEDDED_AT_ONCE = 4, 256


class Recall:
    """Finds an agent's memories that bear on a text.

    An index is cached until the agent's `edition` changes, so give it an agent that has just been read.
    """

    def __init__(self, database: Database, embedder: Embedder) -> None:
        self._db, self.embedder = database, embedder
        self._lock = threading.Lock()
        self._indexes: dict[str, tuple[str, Index]] = {}

    def memories_for_turn(self, agent: Agent, text: str) -> list[Memory]:
        """Return the memories for a turn about this text: the working tier first, and then the best matches."""
        if not (index := self._index(agent)):
            return []
        best = index.best(text, self._vector(text), limit=MOST_CARRIED, least_likeness=_LEAST_SIMILARITY_FOR_A_TURN)
        return [*index.working, *(memory for memory in best if memory.tier == "recall")][:MOST_CARRIED]

    def search(self, agent: Agent, text: str, limit: int) -> list[Memory]:
        """Return the memories that match a text, the best first."""
        index = self._index(agent)
        return (
            index.best(text, self._vector(text), limit=limit, least_likeness=_LEAST_SIMILARITY_FOR_A_SEARCH)
            if index
            else []
        )

    def prepare(self, agent: Agent) -> None:
        """Embed the agent's new memories, which also finds out whether the embedding model is available."""
        self._index(agent)

    def _vector(self, text: str) -> bytes | None:
        return next(iter(self.embedder.embed([text]) or ()), None)

    def _index(self, agent: Agent) -> "Index | None":
        """Return the agent's index, after embedding a batch of its new memories. Return None if it has no memories."""
        store = MemoryStore(self._db, agent.id)
        with self._lock:
            edition, index = self._indexes.pop(agent.id, ("", None))
            if edition != agent.edition or not index:
                if not (rows := store.with_embeddings()):
                    return None
                from pullwright.memory.index import Index

                index = Index(rows)
            most_recent_last = [*self._indexes.items(), (agent.id, (agent.edition, index))]
            self._indexes = dict(most_recent_last[-_KEPT_INDEXES:])
            new = {id: text for id, (_, text) in islice(index.unembedded.items(), _EMBEDDED_AT_ONCE)}
            if new and (vectors := self.embedder.embed(list(new.values()))):
                embeddings = dict(zip(new, vectors, strict=True))
                store.embed(embeddings)
                index.learn(embeddings)
            return index
