"""The API for seeding an agent from its owner's GitHub account."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import AfterValidator, BaseModel, Field, StrictBool

from pullwright.domain.accounts import Catalog, Selection
from pullwright.domain.errors import ForgeError
from pullwright.domain.pulls import is_repository
from pullwright.domain.text import timestamp
from pullwright.memory.consent import SOURCE, Withdrawn
from pullwright.memory.seeding import MOST_KEYS, NoAnswer, NoFacts
from pullwright.server.agents.connections import TokenRefused
from pullwright.server.status import ServerState
from pullwright.server.web.api.connections import connect_url, connection_state
from pullwright.server.web.dependencies import OwnAgent, Server
from pullwright.server.web.errors import Refusal, for_the_web_app
from pullwright.store.memories import MemoryStore

router = APIRouter(prefix="/agents/{id}/memory/seed/github", tags=["agents"])


def _key(key: str) -> str:
    if not is_repository(key):
        raise ValueError("must hold names that are written owner/repo")
    return key


Keys = Annotated[tuple[Annotated[str, Field(max_length=200), AfterValidator(_key)], ...], Field(max_length=MOST_KEYS)]


class Ticks(BaseModel, extra="forbid"):
    include_profile: StrictBool = False
    repos: Keys = ()
    readmes: Keys = ()


class SeedState(BaseModel):
    connected: bool
    connect_url: str | None = None
    username: str | None = None
    connected_at: str | None = None
    fact_count: int
    seeded_at: str | None
    selection: Selection | None
    readmes_read: list[str] | None = Field(
        description="Those that were ticked and exist. None where that is not known."
    )
    running: bool
    catalog: Catalog | None = None


class Seeded(BaseModel):
    username: str
    seeded: int
    facts: list[str]
    seeded_at: str
    selection: Selection
    readmes_read: list[str] = Field(description="The ticked repositories that have a README.")


def _token_of(server: ServerState, user: str) -> str | None:
    return server.connections.token(user, server.connections.stored(user))


def _token(server: Server, agent: OwnAgent) -> str:
    """Return the GitHub token of the agent's owner, or refuse the request if they have not connected an account."""
    if token := _token_of(server, agent.owner):
        return token
    raise Refusal(412, "not_connected", "Connect your GitHub account first.", connect_url=connect_url(server))


@router.get("")
def seed_state(server: Server, agent: OwnAgent) -> SeedState:
    """Reads the catalog from GitHub, and stores nothing."""
    state = stored_state(server, agent)
    if token := _token_of(server, agent.owner):
        with server.connections.stored_api(agent.owner, token) as github:
            state.catalog = github.catalog()
    return state


def stored_state(server: ServerState, agent: OwnAgent) -> SeedState:
    """Return what is stored about an agent's seed, without asking GitHub for the catalog."""
    connection = connection_state(server, agent.owner)
    return SeedState(
        **connection.model_dump(include={"connected", "username", "connected_at"}),
        connect_url=None if connection.connected else connect_url(server),
        fact_count=MemoryStore(server.database, agent.id).count(source=SOURCE),
        seeded_at=timestamp(agent.seeded_at) if agent.seeded_at else None,
        selection=agent.selection,
        readmes_read=None if agent.readmes_read is None else agent.readmes_read.split(),
        running=agent.seeding_since is not None,
    )


@router.post("")
def seed(server: Server, agent: OwnAgent, token: Annotated[str, Depends(_token)], body: Ticks) -> Seeded:
    """Have an agent learn from the selected sources, and wait. The new facts replace those of the last seed."""
    if not (body.include_profile or body.repos or body.readmes):
        raise Refusal(400, "empty_selection", "Tick your profile or a repository.")
    try:
        with server.connections.stored_api(agent.owner, token) as github:
            made = server.agents.seed(
                agent, github, Selection(profile=body.include_profile, repos=body.repos, readmes=body.readmes)
            )
    except NoFacts as error:
        raise Refusal(502, "distill_error", for_the_web_app(error), window_refunded=True) from None
    except NoAnswer as error:
        more = {"window_refunded": True, "providers_tried": error.tried, "retry_at": None}
        raise Refusal(503, "distill_unavailable", for_the_web_app(error), **more) from None
    except Withdrawn as error:
        # If the owner has disconnected, this raises the refusal that says so.
        _token(server, agent)
        raise Refusal(409, "conflict", str(error), window_refunded=True) from None
    except ForgeError as error:
        status, code = (400, "invalid_token") if isinstance(error, TokenRefused) else (502, "github_error")
        raise Refusal(status, code, error.cause, window_refunded=True) from None
    return Seeded(
        username=made.username,
        seeded=len(made.facts),
        facts=[fact.text for fact in made.facts],
        seeded_at=timestamp(made.seeded_at),
        selection=made.selection,
        readmes_read=made.readmes_read,
    )


@router.delete("")
def revoke_seed(server: Server, agent: OwnAgent) -> dict[str, int]:
    """Answers how many memories were `deleted`. Replies that were written with them stay."""
    return {"deleted": server.agents.consent.revoke(agent)}
