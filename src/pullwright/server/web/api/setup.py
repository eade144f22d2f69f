"""The API for making the GitHub App from a manifest."""

import json
import secrets
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, StringConstraints

from pullwright.github.webhooks import EVENTS
from pullwright.server.accounts.states import OneUseState
from pullwright.server.accounts.users import public_url
from pullwright.server.web.errors import Refusal
from pullwright.server.web.given import Server, Text, User

router = APIRouter(tags=["settings"])
_PERMISSIONS = {
    **dict.fromkeys(("actions", "checks", "contents", "issues", "pull_requests"), "write"),
    **dict.fromkeys(("metadata", "statuses"), "read"),
}


class NewApp(BaseModel):
    organization: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9-]{0,39}$")] = ""


class MadeApp(BaseModel):
    code: str = Field(pattern=r"^[\w-]{1,200}$")
    state: Text = Field(max_length=200)


@router.post("/setup/manifest")
def manifest(request: Request, server: Server, user: User, body: NewApp) -> dict[str, str]:
    """A browser posts `manifest`, as a form's field, to `action`."""
    _need_no_app(server)
    public, state = public_url(server.setup.environ), OneUseState(server.database, f"setup {user}").begin(3600)
    url = public or str(request.base_url).rstrip("/")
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
    if OneUseState(server.database, f"setup {user}").use(body.state) is None:
        raise Refusal(400, "invalid_state", "This set-up was not begun here, or has expired. Begin again in Settings.")
    server.accounts.adopt_app(body.code)
    server.watcher.discovery.wake()
    return {"install_url": f"{server.accounts.app_url}/installations/new"}


def _need_no_app(server: Server) -> None:
    if server.accounts.has_app:
        raise Refusal(409, "conflict", "This server has a GitHub App already.")
