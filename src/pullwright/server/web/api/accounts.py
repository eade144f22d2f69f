"""The API for the accounts, their repositories and their agents, which is for admins."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pullwright.domain.text import timestamp
from pullwright.server.jobs.intake.watcher import Health
from pullwright.server.jobs.shadow import was_in_shadow
from pullwright.server.web.dependencies import Admin, Server
from pullwright.server.web.errors import Refusal
from pullwright.server.web.fields import Text
from pullwright.store.agents import Agent
from pullwright.store.audit import AuditLog
from pullwright.store.options import OptionStore, autofix_default
from pullwright.store.users import UserStore

router = APIRouter(tags=["settings"])


class RepositoryState(BaseModel):
    name: str
    last_sync: str | None
    last_error: str | None
    autofix_default: bool
    shadow: bool


class AgentName(BaseModel):
    id: str
    name: str
    owner: str


class AgentChoice(BaseModel):
    agent: Text | None = Field(max_length=100, description="An agent's id, or null for none.")


class AccountState(BaseModel):
    name: str
    state: str = Field(description="ok, failing, idle or disabled.")
    last_sync: str | None
    rate_limit_remaining: int | None
    last_error: str | None
    repositories: list[RepositoryState]
    shadow: bool
    agent: AgentName | None
    offered_agent: AgentName | None = Field(description="It takes over once its owner agrees.")


class RepositoryChanges(BaseModel):
    autofix_default: bool


@router.get("/accounts")
def accounts(server: Server, admin: Admin) -> list[AccountState]:
    options, troubles, states = OptionStore(server.database), server.troubles(), []
    served, bindings = server.accounts.served, server.agents.bindings.all()
    agents = {agent.id: _agent_name(server, agent) for agent in server.agents.store.all()}
    for name, account in server.setup.config.accounts.items():
        names = sorted(repository.repository for repository in served.values() if repository.name == name)
        binding = bindings.get(name)
        healths = [server.watcher.health.get(repository, Health()) for repository in names]
        repositories = [
            RepositoryState(
                name=repository,
                last_sync=timestamp(health.polled_at) if health.polled_at else None,
                last_error=troubles.get(repository),
                autofix_default=bool(options.get(autofix_default(repository))),
                shadow=was_in_shadow(server.database, served[repository]),
            )
            for repository, health in zip(names, healths, strict=True)
        ]
        server_troubles = (server.watcher.discovery.trouble, server.dispatcher.loop.trouble) if account.enabled else ()
        error = next(filter(None, (*server_troubles, *(repository.last_error for repository in repositories))), None)
        calls_left = [calls for calls in map(server.accounts.rate_limit, names) if calls is not None]
        if not account.enabled:
            state = "disabled"
        elif error:
            state = "failing"
        else:
            state = "ok" if names else "idle"
        synced = max(filter(None, (repository.last_sync for repository in repositories)), default=None)
        states.append(
            AccountState(
                name=name,
                state=state,
                last_sync=synced,
                rate_limit_remaining=min(calls_left, default=None),
                last_error=error,
                repositories=repositories,
                shadow=account.shadow,
                agent=agents.get(binding.agent or "") if binding else None,
                offered_agent=agents.get(binding.offered_agent or "") if binding else None,
            )
        )
    return states


@router.get("/accounts/agents")
def agents_to_pick(server: Server, admin: Admin) -> list[AgentName]:
    """Lists every user's agents by name, so that one can be picked for an account."""
    return [_agent_name(server, agent) for agent in server.agents.store.all()]


@router.put("/accounts/{name}/agent")
def pick_agent(server: Server, admin: Admin, name: Text, body: AgentChoice) -> AccountState:
    """Picks the agent that works the account's threads. Another user's starts only once its owner agrees."""
    agent, bindings = server.agents.store.get(body.agent or ""), server.agents.bindings
    if name not in server.setup.accounts or (body.agent and not agent):
        raise Refusal(404, "not_found", "There is no such account or agent.")
    before = bindings.all()[name]
    bindings.pick(name, agent, admin.name)
    if (after := bindings.all()[name]) != before:
        choice = f"{agent.name} of {_agent_name(server, agent).owner}" if agent else "none"
        condition = ", if its owner agrees" if after.offered_agent else ""
        AuditLog(server.database).add(
            admin.shown_name, "changed", f"the agent of the account {name} to {choice}{condition}"
        )
    return next(account for account in accounts(server, admin) if account.name == name)


@router.put("/repositories/{owner}/{name}")
def change_repository(
    server: Server, admin: Admin, owner: str, name: str, body: RepositoryChanges
) -> RepositoryChanges:
    """`autofix_default` turns auto-fix on for the pull requests that Pullwright opens there."""
    if (repository := f"{owner}/{name}".lower()) not in server.accounts.served:
        raise Refusal(404, "not_found", "This server does not serve that repository.")
    options, value = OptionStore(server.database), "on" if body.autofix_default else ""
    if options.get(autofix_default(repository)) != value:
        options.set(autofix_default(repository), value)
        what = f"auto-fix {value or 'off'} for the pull requests that Pullwright opens"
        AuditLog(server.database).add(admin.shown_name, "switched", what, repository=repository)
    return body


def _agent_name(server: Server, agent: Agent) -> AgentName:
    return AgentName(id=agent.id, name=agent.name, owner=UserStore(server.database).shown_name(agent.owner))
