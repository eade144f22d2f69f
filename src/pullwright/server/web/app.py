"""Builds the FastAPI application from its routes and middleware."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from pullwright import __version__
from pullwright.server.status import ServerState
from pullwright.server.web import machine_routes
from pullwright.server.web.api import (
    accounts,
    agents,
    audit,
    connections,
    findings,
    overview,
    rules,
    seeds,
    setup,
    thread_actions,
    threads,
    tokens,
    users,
)
from pullwright.server.web.errors import Problem, translate_errors
from pullwright.server.web.guard import RequestGuard
from pullwright.server.web.idempotency import IdempotencyCache
from pullwright.server.web.pages import agents as agent_pages
from pullwright.server.web.pages import reports, settings, sign_in
from pullwright.server.web.pages import threads as thread_pages
from pullwright.store.users import UserStore

_API_DESCRIPTION = (
    "Send `Authorization: Bearer TOKEN`, or the session cookie with the token from `/api/csrf-token` as `x-csrf-token`."
    " A change that is sent again within an hour with the same `Idempotency-Key` header is made once."
)
_APIS = (
    threads,
    thread_actions,
    findings,
    overview,
    audit,
    tokens,
    users,
    accounts,
    setup,
    rules,
    agents,
    seeds,
    connections,
)


def make_app(status: ServerState) -> FastAPI:
    app = FastAPI(
        title="Pullwright",
        version=__version__,
        description=_API_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/openapi.json",
    )
    app.state.status = status
    for api in _APIS:
        app.include_router(api.router, prefix="/api", responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}})
    for pages in (machine_routes, sign_in, thread_pages, reports, settings, agent_pages):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    translate_errors(app)
    app.add_middleware(IdempotencyCache)
    app.add_middleware(
        RequestGuard,
        users=UserStore(status.database),
        github_users=status.github_users,
        github_url=status.setup.host.server_url,
    )
    return app
