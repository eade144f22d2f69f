"""The FastAPI dependencies of the routes. Each refuses a person who may not have what it provides."""

from typing import Annotated

from fastapi import Depends, Request

from pullwright.memory.consent import AgentGone
from pullwright.server.accounts.people import A_VIEWER, Person
from pullwright.server.accounts.users import public_url
from pullwright.server.status import ServerState
from pullwright.server.web.errors import Refusal, forbidden
from pullwright.server.web.fields import Text
from pullwright.store.agents import Agent
from pullwright.store.threads import ThreadRow, list_threads, thread_row


async def _status(request: Request) -> ServerState:
    status: ServerState = request.app.state.status
    return status


async def _person(request: Request) -> Person:
    person: Person = request.state.person
    return person


Server = Annotated[ServerState, Depends(_status)]
Who = Annotated[Person, Depends(_person)]


async def _own_url(request: Request, server: Server) -> str:
    """Return the server's address: the configured public one, or else the one that this request used."""
    return public_url(server.setup.environ) or str(request.base_url).rstrip("/")


async def _admin(who: Who) -> Person:
    if not who.is_admin:
        raise forbidden("Only an admin can do that.")
    return who


async def _member(who: Who) -> Person:
    if who.role == "viewer":
        raise forbidden(A_VIEWER)
    return who


OwnUrl = Annotated[str, Depends(_own_url)]
Admin = Annotated[Person, Depends(_admin)]
# For a GET that changes something. `RequestGuard` refuses a viewer every other method.
Member = Annotated[Person, Depends(_member)]


def need_to_act(server: ServerState, who: Person, repository: str) -> None:
    """Refuse someone who may not act in the repository at this moment."""
    if why := who.why_not_in(repository):
        raise forbidden(why)
    if who.is_from_github and not server.github_users.is_writer(who.name, repository):
        raise forbidden("GitHub no longer lets you write to this repository.")


def _thread(id: Text, server: Server, who: Who) -> ThreadRow:
    """Return the thread with this id. One that the person may not see is answered like one that does not exist."""
    row, visibility = thread_row(server.database, id), who.visibility
    if row and (
        visibility.sees_all_of(row.ref.repository)
        or list_threads(server.database, row.ref, archived=None, limit=1, visibility=visibility)
    ):
        return row
    raise Refusal(404, "not_found", "There is no such thread.")


Thread = Annotated[ThreadRow, Depends(_thread)]


def _thread_to_act_in(thread: Thread, server: Server, who: Who) -> ThreadRow:
    need_to_act(server, who, thread.ref.repository)
    return thread


def _own_agent(id: Text, server: Server, who: Who) -> Agent:
    """Return the agent with this id. Someone else's is answered like one that does not exist."""
    agent = server.agents.store.get(id)
    if not agent or agent.owner != who.name:
        raise AgentGone
    return agent


ThreadToActIn = Annotated[ThreadRow, Depends(_thread_to_act_in)]
OwnAgent = Annotated[Agent, Depends(_own_agent)]
