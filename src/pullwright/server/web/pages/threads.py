"""The pages of threads."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from pullwright.server.web.api.threads import read_entries
from pullwright.server.web.dependencies import Server, Thread, Who
from pullwright.server.web.fields import Search
from pullwright.server.web.pages.common import page, sidebar
from pullwright.server.web.rendering import render

router = APIRouter()
_PAGE_SIZE = 25


@router.get("/")
def home(server: Server, who: Who) -> Response:
    return page(server, who, "home", to_do=server.to_do if who.is_admin else [])


@router.get("/threads/{id}")
def thread(server: Server, who: Who, thread: Thread) -> Response:
    newest = read_entries(server, who, thread, after=None, before=None, limit=_PAGE_SIZE, by_time=True)
    more = {
        "has_earlier": len(newest.entries) == _PAGE_SIZE,
        "sees_all": who.visibility.sees_all_of(thread.ref.repository),
    }
    return page(server, who, "thread", current=thread.id, **dict(newest), **more)


@router.get("/parts/sidebar")
def sidebar_part(server: Server, who: Who, q: Search = "", archived: bool = False, current: str = "") -> Response:
    return HTMLResponse(render("sidebar", current=current, **sidebar(server, who, q, archived=archived)))
