"""The pages of a user's agents."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from pullwright.domain.errors import ForgeError
from pullwright.memory import seeding
from pullwright.memory.consent import SOURCE, WINDOW_S
from pullwright.server.web.api import agents, seeds
from pullwright.server.web.given import OwnAgent, Server, Text, User
from pullwright.server.web.pages.common import page
from pullwright.store.memories import MemoryStore

router = APIRouter(prefix="/agents")
_SHOWN = 100


@router.get("")
def all_agents(server: Server, user: User) -> Response:
    return page(server, user, "agents", agents=agents.agents(server, user))


@router.get("/{id}")
def chat(server: Server, agent: OwnAgent) -> Response:
    return page(
        server, agent.owner, "agent-chat", agent=agents.state(server, agent), entries=agents.chat(server, agent)
    )


@router.get("/{id}/memory")
def memory(
    server: Server,
    agent: OwnAgent,
    q: Annotated[Text, Query(max_length=200)] = "",
    offset: Annotated[int, Query(ge=0, le=10**6)] = 0,
) -> Response:
    found = agents.memories(server, agent, q, _SHOWN, offset)
    more_at = offset + _SHOWN if len(found.memories) == _SHOWN and offset + _SHOWN < found.total else None
    return page(
        server, agent.owner, "agent-memory", agent=agents.state(server, agent), found=found, q=q, more_at=more_at
    )


@router.get("/{id}/seed")
def seed(server: Server, agent: OwnAgent) -> Response:
    """Revoking must work while GitHub does not."""
    try:
        state, trouble = seeds.seed_state(server, agent), ""
    except ForgeError as error:
        state, trouble = seeds.stored_state(server, agent), str(error)
    return page(
        server,
        agent.owner,
        "agent-seed",
        agent=agents.state(server, agent),
        seed=state,
        trouble=trouble,
        facts=MemoryStore(server.database, agent.id).page(limit=seeding.MOST_FACTS, source=SOURCE),
        next_at=(agent.charged_at or 0) + WINDOW_S,
        limits=seeding,
    )


@router.get("/{id}/settings")
def settings(server: Server, agent: OwnAgent) -> Response:
    return page(server, agent.owner, "agent-settings", agent=agents.state(server, agent))
