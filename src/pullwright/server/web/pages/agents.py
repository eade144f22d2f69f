"""The pages of a user's agents."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from pullwright.domain.errors import ForgeError
from pullwright.memory import seeding
from pullwright.memory.consent import SOURCE, WINDOW_S
from pullwright.server.accounts.people import Person
from pullwright.server.status import ServerState
from pullwright.server.web.api import agents, seeds
from pullwright.server.web.dependencies import OwnAgent, Server, Who
from pullwright.server.web.fields import Search
from pullwright.server.web.pages.common import page
from pullwright.server.web.rendering import render
from pullwright.store.agents import Agent
from pullwright.store.memories import MemoryStore

router = APIRouter()
_PAGE_SIZE = 100


@router.get("/agents")
def all_agents(server: Server, who: Who) -> Response:
    return page(server, who, "agents", agents=agents.agents(server, who))


@router.get("/agents/{id}")
def chat(server: Server, who: Who, agent: OwnAgent) -> Response:
    # The state is read first. If the reply comes in between, the page then looks again.
    state = agents.state(server, agent)
    return page(server, who, "agent-chat", agent=state, entries=agents.chat(server, agent))


@router.get("/agents/{id}/memory")
def memory(
    server: Server, who: Who, agent: OwnAgent, q: Search = "", offset: Annotated[int, Query(ge=0, le=10**6)] = 0
) -> Response:
    listing = agents.memories(server, agent, q, _PAGE_SIZE, offset)
    more_at = (
        offset + _PAGE_SIZE if len(listing.memories) == _PAGE_SIZE and offset + _PAGE_SIZE < listing.total else None
    )
    return _agent_page(server, who, agent, "agent-memory", found=listing, q=q, more_at=more_at)


@router.get("/agents/{id}/seed")
def seed(server: Server, who: Who, agent: OwnAgent) -> Response:
    """Show an agent's seed page.

    This asks GitHub nothing, so that revoking works while GitHub does not. The catalog is fetched afterwards.
    """
    facts = MemoryStore(server.database, agent.id).page(limit=seeding.MOST_FACTS, source=SOURCE)
    return _agent_page(
        server, who, agent, "agent-seed", seed=seeds.stored_state(server, agent), facts=facts, limits=seeding
    )


@router.get("/parts/agents/{id}/catalog")
def catalog_part(server: Server, agent: OwnAgent) -> Response:
    try:
        state, trouble = seeds.seed_state(server, agent), ""
    except ForgeError as error:
        state, trouble = seeds.stored_state(server, agent), str(error)
    next_at = (agent.charged_at or 0) + WINDOW_S
    return HTMLResponse(render("agent-catalog", seed=state, trouble=trouble, next_at=next_at, limits=seeding))


@router.get("/agents/{id}/settings")
def settings(server: Server, who: Who, agent: OwnAgent) -> Response:
    return _agent_page(server, who, agent, "agent-settings")


def _agent_page(server: ServerState, who: Person, agent: Agent, name: str, /, **values: Any) -> Response:
    return page(server, who, name, agent=agents.state(server, agent), **values)
