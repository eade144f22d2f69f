"""The pages. Each shows what the API answers."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import ValidationError

from pullwright.domain.errors import PullwrightError
from pullwright.server.accounts.users import public_url
from pullwright.server.status import Status
from pullwright.server.web.api import accounts, connections, overview, setup, threads, tokens
from pullwright.server.web.errors import Refusal
from pullwright.server.web.gate import COOKIE
from pullwright.server.web.given import Server, Text, User
from pullwright.server.web.rendering import render
from pullwright.store.overview import ThreadRow, list_threads, thread_row
from pullwright.store.rules import RuleStore, repositories_with_rules
from pullwright.store.users import LIFETIMES_S, UserStore

router = APIRouter()
_LISTED, _SHOWN = 100, 25


@router.get("/sign-in")
def sign_in(request: Request, server: Server, token: str = "") -> Response:
    users = UserStore(server.database)
    if not (name := users.use_up(token, "link")):
        return HTMLResponse(render("sign-in", is_spent=bool(token)), 401 if token else 200)
    response = RedirectResponse("/", 303)
    is_secure = request.url.scheme == "https" or public_url(server.setup.environ).startswith("https:")
    response.set_cookie(
        COOKIE, users.issue(name, "session")[1], LIFETIMES_S["session"], httponly=True, secure=is_secure
    )
    return response


@router.get("/")
def home(server: Server, user: User) -> Response:
    return page(server, user, "home", to_do=server.to_do)


@router.get("/threads/{id}")
def thread(server: Server, user: User, id: Text) -> Response:
    if not thread_row(server.database, id):
        return page(server, user, "problem", 404, message="There is no such thread.")
    entries = threads.page_of(server, id, None, None, _SHOWN)
    return page(
        server,
        user,
        "thread",
        current=id,
        thread=threads.detail(server, id),
        entries=entries,
        has_earlier=len(entries) == _SHOWN,
    )


@router.get("/parts/sidebar")
def sidebar(
    server: Server, q: Annotated[Text, Query(max_length=200)] = "", archived: bool = False, current: str = ""
) -> Response:
    return HTMLResponse(render("sidebar", current=current, **_sidebar(server, q, archived)))


@router.get("/overview")
def overview_page(server: Server, user: User) -> Response:
    return page(server, user, "overview", overview=overview.overview(server))


@router.get("/settings")
def settings_page(server: Server, user: User) -> Response:
    host = server.setup.host.server_url
    app = {"has_app": server.accounts.has_app, "app_url": server.accounts.app_url}
    return page(
        server,
        user,
        "settings",
        accounts=accounts.accounts(server),
        tokens=tokens.tokens(server, user),
        github=connections.status(server, user),
        rules={
            name: kept
            for name in repositories_with_rules(server.database, host)
            if (kept := RuleStore(server.database, host, name).kept())
        },
        to_do=server.to_do,
        **app,
    )


@router.get("/setup/callback")
def setup_callback(server: Server, user: User, code: str = "", state: str = "") -> Response:
    try:
        return RedirectResponse(
            setup.finish_setup(server, user, setup.MadeApp(code=code, state=state))["install_url"], 303
        )
    except (Refusal, ValidationError, PullwrightError) as error:
        why = error.cause if isinstance(error, PullwrightError) else "It was not begun here, or has expired."
        return page(
            server, user, "problem", 400, message=f"The App could not be set up. {why} Begin again in Settings."
        )


@router.get("/setup/installed")
def installed(server: Server) -> Response:
    server.watcher.discovery.wake()
    return RedirectResponse("/settings", 303)


def page(server: Status, user: str, name: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(
        render(name, **{"page": name, "user": user, "current": "", **_sidebar(server, "", False), **values}), status
    )


def _sidebar(server: Status, search: str, archived: bool) -> dict[str, Any]:
    rows = list_threads(server.database, search, archived=archived, limit=_LISTED)
    groups: dict[str, list[ThreadRow]] = {}
    for row in rows:
        groups.setdefault(row.ref.repository, []).append(row)
    return {"groups": groups, "search": search, "archived": archived, "has_more": len(rows) == _LISTED}
