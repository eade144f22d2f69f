"""Which of an agent's memories a turn carries, and which a search finds."""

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
_LIKE_ENOUGH_TO_CARRY, _LIKE_ENOUGH_TO_LIST = 0.1, 0.2
_KEPT_INDEXES, _EMBEDDED_AT_ONCE = 4, 256


class Recall:
    """An index is kept until the agent's `edition` changes, so pass an agent that has just been read."""

    def __init__(self, database: Database, embedder: Embedder) -> None:
        self._db, self.embedder = database, embedder
        self._lock = threading.Lock()
        self._indexes: dict[str, tuple[str, Index]] = {}

    def carried(self, agent: Agent, text: str) -> list[Memory]:
        if not (index := self._index(agent)):
            return []
        best = index.best(text, self._vector(text), limit=MOST_CARRIED, least_likeness=_LIKE_ENOUGH_TO_CARRY)
        return [*index.working, *(each for each in best if each.tier == "recall")][:MOST_CARRIED]

    def search(self, agent: Agent, text: str, limit: int) -> list[Memory]:
        index = self._index(agent)
        return index.best(text, self._vector(text), limit=limit, least_likeness=_LIKE_ENOUGH_TO_LIST) if index else []

    def prepare(self, agent: Agent) -> None:
        """Embeds what is new, and so finds out whether the model can be had."""
        self._index(agent)

    def _vector(self, text: str) -> bytes | None:
        return next(iter(self.embedder.embed([text]) or ()), None)

    def _index(self, agent: Agent) -> "Index | None":
        store = MemoryStore(self._db, agent.id)
        with self._lock:
            edition, index = self._indexes.pop(agent.id, ("", None))
            if edition != agent.edition or not index:
                if not (rows := store.with_embeddings()):
                    return None
                from pullwright.memory.index import Index

                index = Index(rows)
            self._indexes = dict([*self._indexes.items(), (agent.id, (agent.edition, index))][-_KEPT_INDEXES:])
            new = {id: text for id, (_, text) in islice(index.unembedded.items(), _EMBEDDED_AT_ONCE)}
            if new and (vectors := self.embedder.embed(list(new.values()))):
                store.embed(embeddings := dict(zip(new, vectors, strict=True)))
                index.learn(embeddings)
            return index
