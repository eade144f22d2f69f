"""Agents with memories, for tests and benchmarks."""

import json
from pathlib import Path

from pullwright.domain.memories import Memory
from pullwright.store.agents import AgentStore
from pullwright.store.memories import MemoryStore
from pullwright.store.users import UserStore

PAIRS = json.loads((Path(__file__).parents[1] / "samples/recall.json").read_text())["pairs"]


def memory(text, tier="recall", salience=0.6):
    return Memory(
        id=text,
        text=text,
        type="note",
        tags=(),
        salience=salience,
        tier=tier,
        context={"source": "owner"},
        created_at=0,
    )


def agent_with(database, memories, owner="sam"):
    UserStore(database).add(owner, "admin")
    id = AgentStore(database).add(owner, "Helper")
    MemoryStore(database, id).add(memories)
    return AgentStore(database).get(id)


def labelled_agent(database):
    """As after a seed: five working memories, none of them an answer, and salience that falls from 0.65 to 0.51."""
    working = [memory(f"General remark number {n}.", "working") for n in range(5)]
    return agent_with(
        database, working + [memory(fact, salience=0.65 - n % 15 / 100) for n, (fact, _) in enumerate(PAIRS)]
    )


def hit_rate(recall, agent):
    return sum(
        fact in [carried.text for carried in recall.memories_for_turn(agent, asked)] for fact, asked in PAIRS
    ) / len(PAIRS)
