"""The API for making the GitHub App from a manifest."""

import json
import secrets
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pullwright.github.events.webhooks import EVENTS
from pullwright.server.accounts.oauth_states import OneUseState
from pullwright.server.accounts.users import public_url
from pullwright.server.web.dependencies import Admin, OwnUrl, Server
from pullwright.server.web.errors import Refusal
from pullwright.server.web.fields import Text, matching
from pullwright.store.audit import AuditLog

router = APIRouter(tags=["settings"])
_STATE_LIFETIME_S = 3600
_PERMISSIONS = {
    **dict.fromkeys(("actions", "checks", "contents", "issues", "pull_requests"), "write"),
    **dict.fromkeys(("metadata", "statuses"), "read"),
}


class NewApp(BaseModel):
    organization: Annotated[
        str, matching(r"[A-Za-z0-9-]{0,39}", "must be a name on GitHub, made of letters, digits and hyphens")
    ] = ""


class MadeApp(BaseModel):
    code: Annotated[str, matching(r"[\w-]{1,200}", "must be the one that GitHub sent")]
    state: Text = Field(max_length=200)


@router.post("/setup/manifest")
def manifest(server: Server, admin: Admin, url: OwnUrl, body: NewApp) -> dict[str, str]:
    """Return the manifest for a new App. A browser posts `manifest`, as a form's field, to `action`."""
    _need_no_app(server)
    public = public_url(server.setup.environ)
    state = OneUseState(server.database, f"setup {admin.name}").begin(_STATE_LIFETIME_S)
    hooks = {
        "hook_attributes": {"url": f"{url}/webhooks/github"},
        "default_events": [*(event for event in EVENTS if event != "push"), "issues"],
    }
    app = {
        "name": f"Pullwright {secrets.token_hex(2)}",
        "url": url,
        "redirect_url": f"{url}/setup/callback",
        "setup_url": f"{url}/setup/installed",
        "callback_urls": [f"{url}/sign-in/github/callback"],
        "public": False,
    }
    owner = f"/organizations/{body.organization}" if body.organization else ""
    return {
        "action": f"{server.setup.host.server_url}{owner}/settings/apps/new?state={state}",
        "manifest": json.dumps(app | {"default_permissions": _PERMISSIONS} | (hooks if public else {})),
    }


@router.post("/setup/app")
def finish_setup(server: Server, admin: Admin, body: MadeApp) -> dict[str, str]:
    """Store the App that GitHub has just made, given what GitHub sent the browser back with. Returns `install_url`."""
    _need_no_app(server)
    if OneUseState(server.database, f"setup {admin.name}").use(body.state) is None:
        raise Refusal(400, "invalid_state", "This set-up was not begun here, or has expired. Begin again in Settings.")
    server.accounts.adopt_app(body.code)
    AuditLog(server.database).add(admin.shown_name, "added", f"the GitHub App {server.accounts.app_url}")
    server.watcher.discovery.wake()
    return {"install_url": f"{server.accounts.app_url}/installations/new"}


def _need_no_app(server: Server) -> None:
    """Refuse the request if the server has a GitHub App that may not be replaced."""
    if not server.accounts.may_make_app:
        raise Refusal(409, "conflict", "This server has a GitHub App already.")
