"""Memories that an agent's owner writes."""

import secrets

from pullwright.domain.errors import LimitError
from pullwright.domain.memories import Memory, Tier
from pullwright.memory.consent import Consent
from pullwright.store.agents import Agent
from pullwright.store.memories import MemoryStore

# A turn carries ten memories. Three working notes and a seed's five working facts leave two for the best matches.
MOST_WORKING, MOST_MEMORIES = 3, 20_000
_SOURCE = "owner"


def add_note(consent: Consent, agent: Agent, text: str, tier: Tier, now: float) -> Memory:
    """Store a note. If the same one is there already, return that."""
    memory = Memory(
        id=secrets.token_hex(8),
        text=text,
        type="note",
        tags=(),
        salience=0.7,
        tier=tier,
        context={"source": _SOURCE, "user": agent.owner},
        created_at=now,
    )
    store = MemoryStore(consent.database, agent.id)
    with consent.over(agent):
        if same := store.find(text, source=_SOURCE, tier=tier):
            return same
        if tier == "working" and store.count(source=_SOURCE, tier=tier) >= MOST_WORKING:
            raise LimitError(f"At most {MOST_WORKING} notes can be in the working tier.", "Delete one first.")
        if store.count() >= MOST_MEMORIES:
            raise LimitError(f"An agent keeps at most {MOST_MEMORIES:,} memories.", "Delete some first.")
        store.add([memory])
    return memory
