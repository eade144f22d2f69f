"""What a route can ask to be given."""

from typing import Annotated

from fastapi import Depends, Request
from pydantic import AfterValidator

from pullwright.domain.text import valid
from pullwright.memory.consent import AgentGone
from pullwright.server.status import Status
from pullwright.server.web.errors import Refusal
from pullwright.store.agents import Agent
from pullwright.store.overview import ThreadRow, thread_row

# Text that any database takes.
Text = Annotated[str, AfterValidator(lambda text: valid(text).replace("\0", ""))]


async def _status(request: Request) -> Status:
    status: Status = request.app.state.status
    return status


async def _user(request: Request) -> str:
    return str(request.state.user)


Server = Annotated[Status, Depends(_status)]
User = Annotated[str, Depends(_user)]


def _thread(id: Text, server: Server) -> ThreadRow:
    if row := thread_row(server.database, id):
        return row
    raise Refusal(404, "not_found", "There is no such thread.")


Thread = Annotated[ThreadRow, Depends(_thread)]


def _own_agent(id: Text, server: Server, user: User) -> Agent:
    agent = server.agents.store.get(id)
    if not agent or agent.owner != user:
        raise AgentGone
    return agent


OwnAgent = Annotated[Agent, Depends(_own_agent)]
