"""What every page has: the person's name, and the list of threads."""

from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse

from pullwright.server.accounts.people import Person
from pullwright.server.status import ServerState
from pullwright.server.web.api.threads import find_threads
from pullwright.server.web.rendering import render
from pullwright.store.threads import ThreadRow

_SIDEBAR_THREADS = 100


def page(server: ServerState, who: Person, name: str, /, **values: Any) -> Response:
    """Render the template `name` as a whole page, with the sidebar."""
    return HTMLResponse(render(name, **{"page": name, "who": who, "current": "", **sidebar(server, who), **values}))


def sidebar(server: ServerState, who: Person, search: str = "", *, archived: bool = False) -> dict[str, Any]:
    """Return what the sidebar's template needs."""
    rows = find_threads(server, who, search, archived or None, _SIDEBAR_THREADS)
    groups: dict[str, list[ThreadRow]] = {}
    for row in rows:
        groups.setdefault(row.ref.repository, []).append(row)
    return {"groups": groups, "search": search, "archived": archived, "has_more": len(rows) == _SIDEBAR_THREADS}
