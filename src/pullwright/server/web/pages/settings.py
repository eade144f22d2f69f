"""The Settings page, and the addresses to which GitHub sends a browser back while an App is set up."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import ValidationError

from pullwright.domain.errors import ForgeError, PullwrightError
from pullwright.server.accounts.people import Person
from pullwright.server.status import ServerState
from pullwright.server.web.api import accounts, connections, setup, tokens, users
from pullwright.server.web.dependencies import Admin, Server, Who
from pullwright.server.web.errors import Refusal
from pullwright.server.web.pages.common import page
from pullwright.server.web.rendering import render
from pullwright.store.rules import RuleStore, repositories_with_rules

router = APIRouter()


@router.get("/settings")
def settings(server: Server, who: Who) -> Response:
    host, for_admins = server.setup.host.server_url, {}
    if who.is_admin:
        server.watcher.discover_soon()
        has_sign_in = bool(server.accounts.user_authorisation)
        for_admins = _setup_state(server, who) | {"users": users.users(server, who), "has_sign_in": has_sign_in}
    names = filter(who.visibility.sees_all_of, repositories_with_rules(server.database, host))
    rules = {name: kept for name in names if (kept := RuleStore(server.database, host, name).kept())}
    own = {"tokens": tokens.tokens(server, who), "github": connections.status(server, who)}
    return page(server, who, "settings", rules=rules, **own, **for_admins)


@router.get("/parts/setup")
def setup_part(server: Server, admin: Admin) -> Response:
    if server.accounts.has_app and (server.accounts.is_app_uninstalled or not server.accounts.served):
        server.watcher.discover_soon()
    return HTMLResponse(render("setup", **_setup_state(server, admin)))


@router.get("/setup/callback")
def app_was_made(server: Server, admin: Admin, code: str = "", state: str = "") -> Response:
    try:
        return RedirectResponse(
            setup.finish_setup(server, admin, setup.MadeApp(code=code, state=state))["install_url"], 303
        )
    except (Refusal, ValidationError, PullwrightError) as error:
        why = error.cause if isinstance(error, PullwrightError) else "It was not begun here, or has expired."
        raise Refusal(400, "invalid_state", f"The App could not be set up. {why} Begin again in Settings.") from None


@router.get("/setup/installed")
def app_was_installed(server: Server, who: Who) -> Response:
    # Settings shows any failure, once the background's own try has met it too.
    with suppress(ForgeError):
        if who.is_admin:
            server.accounts.discover()
    server.watcher.discover_soon()
    return RedirectResponse("/settings", 303)


def _setup_state(server: ServerState, admin: Person) -> dict[str, Any]:
    """Return the values for the part of Settings that shows the App and the accounts."""
    return {
        "to_do": server.to_do,
        "accounts": accounts.accounts(server, admin),
        "agents": accounts.agents_to_pick(server, admin),
        **{name: getattr(server.accounts, name) for name in ("has_app", "may_make_app", "app_url")},
    }
