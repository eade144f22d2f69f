"""The API for the accounts and their repositories."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pullwright.domain.text import timestamp
from pullwright.server.jobs.watcher import Health
from pullwright.server.web.errors import Refusal
from pullwright.server.web.given import Server
from pullwright.store.options import Options, autofix_default

router = APIRouter(tags=["settings"])


class RepositoryState(BaseModel):
    name: str
    last_sync: str | None
    last_error: str | None
    autofix_default: bool


class AccountState(BaseModel):
    name: str
    state: str = Field(description="ok, failing, idle or disabled.")
    last_sync: str | None
    rate_limit_remaining: int | None
    last_error: str | None
    repositories: list[RepositoryState]


class RepositoryChanges(BaseModel):
    autofix_default: bool


@router.get("/accounts")
def accounts(server: Server) -> list[AccountState]:
    options, troubles, states = Options(server.database), server.troubles(), []
    for name, account in server.setup.config.accounts.items():
        names = sorted(each.repository for each in server.accounts.served.values() if each.name == name)
        healths = [server.watcher.health.get(each, Health()) for each in names]
        repositories = [
            RepositoryState(
                name=each,
                last_sync=timestamp(health.polled_at) if health.polled_at else None,
                last_error=troubles.get(each),
                autofix_default=bool(options.get(autofix_default(each))),
            )
            for each, health in zip(names, healths, strict=True)
        ]
        shared = (server.watcher.discovery.trouble, server.dispatcher.loop.trouble) if account.enabled else ()
        error = next(filter(None, (*shared, *(each.last_error for each in repositories))), None)
        left = [each for each in map(server.accounts.rate_limit, names) if each is not None]
        state = "disabled" if not account.enabled else "failing" if error else "ok" if names else "idle"
        synced = max(filter(None, (each.last_sync for each in repositories)), default=None)
        states.append(
            AccountState(
                name=name,
                state=state,
                last_sync=synced,
                rate_limit_remaining=min(left, default=None),
                last_error=error,
                repositories=repositories,
            )
        )
    return states


@router.put("/repositories/{owner}/{name}")
def change_repository(server: Server, owner: str, name: str, body: RepositoryChanges) -> RepositoryChanges:
    """`autofix_default` turns auto-fix on for the pull requests that Pullwright opens there."""
    if (repository := f"{owner}/{name}".lower()) not in server.accounts.served:
        raise Refusal(404, "not_found", "This server does not serve that repository.")
    Options(server.database).set(autofix_default(repository), "on" if body.autofix_default else "")
    return body
