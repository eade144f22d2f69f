"""The API for the overview, the accounts, tokens, and first-run set-up."""

import hmac
import json
import secrets
import time
from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, StringConstraints

from pullwright.feed.wording import timestamp
from pullwright.github.webhooks import EVENTS
from pullwright.server.ledger import day_of
from pullwright.server.users import public_url
from pullwright.server.watcher import Health
from pullwright.server.web.errors import Refusal
from pullwright.server.web.gate import COOKIE, csrf_token
from pullwright.server.web.given import Server, Text, User
from pullwright.store.options import Options, autofix_default
from pullwright.store.overview import findings_by_repository, spend_since
from pullwright.store.users import UserStore

router = APIRouter(tags=["settings"])
DAYS = 14
_PERMISSIONS = {
    **dict.fromkeys(("actions", "checks", "contents", "issues", "pull_requests"), "write"),
    **dict.fromkeys(("metadata", "statuses"), "read"),
}


class Day(BaseModel):
    day: str
    reviews_usd: float = 0
    turns_usd: float = 0


class Spend(BaseModel):
    account: str
    daily_budget_usd: float
    days: list[Day]


class RepositoryFigures(BaseModel):
    repository: str
    posted: int
    fixed: int
    dismissed: int
    spend_usd: float


class Overview(BaseModel):
    spend: list[Spend]
    repositories: list[RepositoryFigures]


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


class NewToken(BaseModel):
    label: Text = Field(min_length=1, max_length=100)


class Token(BaseModel):
    id: str
    label: str
    created_at: str


class NewApp(BaseModel):
    organization: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9-]{0,39}$")] = ""


class MadeApp(BaseModel):
    code: str = Field(pattern=r"^[\w-]{1,200}$")
    state: Text = Field(max_length=200)


@router.get("/csrf-token")
def csrf(request: Request) -> dict[str, str]:
    return {"token": csrf_token(request.state.session)}


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, server: Server) -> None:
    UserStore(server.database).use_up(request.state.session, "session")
    response.delete_cookie(COOKIE)


@router.get("/overview")
def overview(server: Server) -> Overview:
    """Spend is that of the last 14 days. Findings are all that were ever posted."""
    days = [day_of(time.time() - n * 86400) for n in reversed(range(DAYS))]
    spend = {name: {day: Day(day=day) for day in days} for name in server.setup.accounts}
    counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for account, repository, day, is_turn, usd in spend_since(server.database, days[0]):
        counts[repository]["usd"] += usd
        if today := spend.get(account, {}).get(day):
            today.turns_usd, today.reviews_usd = (
                today.turns_usd + usd * is_turn,
                today.reviews_usd + usd * (not is_turn),
            )
    for repository, state, number in findings_by_repository(server.database):
        counts[repository][state] += number
        counts[repository]["posted"] += number
    return Overview(
        spend=[
            Spend(account=name, daily_budget_usd=each.daily_budget_usd, days=list(spend[name].values()))
            for name, each in server.setup.accounts.items()
        ],
        repositories=[
            RepositoryFigures(
                repository=name,
                spend_usd=each["usd"],
                **{state: int(each[state]) for state in ("posted", "fixed", "dismissed")},
            )
            for name, each in sorted(counts.items())
            # Chats and seeds belong to no repository.
            if name
        ],
    )


@router.get("/accounts")
def accounts(server: Server) -> list[AccountState]:
    options, states = Options(server.database), []
    for name, account in server.setup.config.accounts.items():
        names = sorted(each.repository for each in server.accounts.served.values() if each.name == name)
        healths = [server.watcher.health.get(each, Health()) for each in names]
        repositories = [
            RepositoryState(
                name=each,
                last_sync=timestamp(health.polled_at) if health.polled_at else None,
                last_error=health.trouble or health.sync_trouble or None,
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


@router.get("/tokens")
def tokens(server: Server, user: User) -> list[Token]:
    return [
        Token(id=id, label=label, created_at=timestamp(at)) for id, label, at in UserStore(server.database).tokens(user)
    ]


@router.post("/tokens", status_code=201)
def create_token(server: Server, user: User, body: NewToken) -> dict[str, str]:
    """Answers `id`, and the `token` itself, this once."""
    id, token = UserStore(server.database).issue(user, "token", body.label)
    return {"id": id, "token": token}


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(server: Server, user: User, id: Text) -> None:
    if not UserStore(server.database).revoke(user, id):
        raise Refusal(404, "not_found", "You have no such token.")


@router.post("/setup/manifest")
def manifest(request: Request, server: Server, user: User, body: NewApp) -> dict[str, str]:
    """A browser posts `manifest`, as a form's field, to `action`."""
    _need_no_app(server)
    public, state = public_url(server.setup.environ), secrets.token_urlsafe(24)
    url = public or str(request.base_url).rstrip("/")
    Options(server.database).set(f"setup {user}", f"{state} {time.time() + 3600}")
    hooks = {
        "hook_attributes": {"url": f"{url}/webhooks/github"},
        "default_events": [*(each for each in EVENTS if each != "push"), "issues"],
    }
    app = {
        "name": f"Pullwright {secrets.token_hex(2)}",
        "url": url,
        "redirect_url": f"{url}/setup/callback",
        "setup_url": f"{url}/setup/installed",
        "public": False,
    }
    owner = f"/organizations/{body.organization}" if body.organization else ""
    return {
        "action": f"{server.setup.host.server_url}{owner}/settings/apps/new?state={state}",
        "manifest": json.dumps(app | {"default_permissions": _PERMISSIONS} | (hooks if public else {})),
    }


@router.post("/setup/app")
def finish_setup(server: Server, user: User, body: MadeApp) -> dict[str, str]:
    """With what GitHub sent the browser back with. Answers the `install_url`."""
    _need_no_app(server)
    state, _, expires_at = Options(server.database).get(f"setup {user}").partition(" ")
    if not state or not hmac.compare_digest(state.encode(), body.state.encode()) or float(expires_at) < time.time():
        raise Refusal(400, "invalid_state", "This set-up was not begun here, or has expired. Begin again in Settings.")
    Options(server.database).set(f"setup {user}", "")
    server.accounts.adopt_app(body.code)
    server.watcher.discovery.wake()
    return {"install_url": f"{server.accounts.app_url}/installations/new"}


def _need_no_app(server: Server) -> None:
    if server.accounts.has_app:
        raise Refusal(409, "conflict", "This server has a GitHub App already.")
