"""The routes, put together."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from pullwright import __version__
from pullwright.server.status import Status
from pullwright.server.web import hooks
from pullwright.server.web.api import accounts, agents, connections, overview, rules, seeds, setup, threads, tokens
from pullwright.server.web.errors import Problem, translate_errors
from pullwright.server.web.gate import Gate
from pullwright.server.web.pages import agents as agent_pages
from pullwright.server.web.pages import common as pages
from pullwright.store.users import UserStore


def make_app(status: Status) -> FastAPI:
    about = "Send `Authorization: Bearer TOKEN`, or the session cookie with `x-csrf-token`."
    app = FastAPI(
        title="Pullwright",
        version=__version__,
        description=about,
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/openapi.json",
    )
    app.state.status = status
    for api in (threads, tokens, overview, accounts, setup, rules, agents, seeds, connections):
        app.include_router(api.router, prefix="/api", responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}})
    for router in (hooks.router, pages.router, agent_pages.router):
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    translate_errors(app)
    app.add_middleware(Gate, users=UserStore(status.database), github_url=status.setup.host.server_url)
    return app
