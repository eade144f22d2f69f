"""Starting a server or a worker, and ending it."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NoReturn

import uvicorn

from pullwright import __version__
from pullwright.domain.errors import UsageError
from pullwright.git.locks import try_lock
from pullwright.memory.embedder import Embedder
from pullwright.memory.recall import Recall
from pullwright.server.accounts.github_users import GitHubUsers
from pullwright.server.accounts.served_repositories import Accounts
from pullwright.server.accounts.users import public_url, sign_in_link
from pullwright.server.accounts.vault import Vault
from pullwright.server.agents.agents import Agents
from pullwright.server.agents.connections import Connections
from pullwright.server.config import ServerSetup, load_setup
from pullwright.server.heap import share_heaps
from pullwright.server.jobs.intake.dispatch import Dispatcher
from pullwright.server.jobs.intake.watcher import Watcher
from pullwright.server.jobs.switches import switched_on
from pullwright.server.jobs.worker import Worker
from pullwright.server.logs import facts, start_logging
from pullwright.server.status import ServerState, sandbox_trouble, still_to_set_up
from pullwright.server.web.app import make_app
from pullwright.store.agents import DEFAULT, AgentStore
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore
from pullwright.store.options import OptionStore
from pullwright.store.repositories import RepositoryStore
from pullwright.store.users import UserStore

log = logging.getLogger(__name__)


def serve(
    environ: Mapping[str, str], config: Path | None, address: tuple[str, int] | None, **flags: str | None
) -> NoReturn:
    """Run the server until a signal ends it, and then exit the process.

    With no `address`, run only a worker, which runs jobs and neither listens nor polls.
    """
    setup = load_setup(environ, config, **flags)
    if address is None and not setup.database_url:
        raise UsageError("A worker shares its server's Postgres database.", "Set PULLWRIGHT_DATABASE_URL for both.")
    database = _open_database(setup)
    vault = Vault(OptionStore(database), environ, setup.home)
    accounts = Accounts(setup, vault)
    agents = Agents(
        setup=setup,
        database=database,
        accounts=accounts,
        recall=Recall(database, Embedder(environ, setup.home / "models")),
    )
    if address is None and not accounts.has_credentials:
        raise UsageError("This worker has no GitHub credentials.", "Give it the same variables as the server.")
    listener = address and _listen(*address)
    trouble = sandbox_trouble(setup)
    os.umask(0o077)
    start_logging()
    share_heaps()
    # Threads that sync must not keep a webhook waiting for its turn.
    sys.setswitchinterval(0.001)
    ending = _on_signals()
    where = {"url": _announce(database, listener, environ)} if listener else {}
    if listener:
        agents.bindings.resolve()
    worker = Worker(setup, database, accounts, agents.recall)
    worker.start()
    stop_listening = _start_listening(agents, vault, worker, listener, trouble) if listener else None
    kept_in = "Postgres" if setup.database_url else f"SQLite in {setup.home}"
    log.info(f"Pullwright {__version__} is up", extra=facts(**where, database=kept_in))
    for line in dict.fromkeys(still_to_set_up(agents, trouble)):
        log.warning(f"Still to set up: {line}")
    if listener and not accounts.webhook_secret:
        log.info("PULLWRIGHT_WEBHOOK_SECRET is not set, so events come by polling alone.")

    while not ending.wait(0.2):
        pass
    log.info("Draining: running jobs may finish. A second signal stops at once.")
    if stop_listening:
        stop_listening()
    worker.drain()
    log.info("Stopped")
    # Threads that wait for GitHub or a model must not hold us.
    os._exit(0)


def _start_listening(
    agents: Agents, vault: Vault, worker: Worker, listener: socket.socket, sandbox: str
) -> Callable[[], None]:
    """Start the watcher, the dispatcher and the web app, and return a function that stops them."""
    setup, database, accounts = agents.setup, agents.database, agents.accounts
    # A seed that a crash cut off has stored nothing.
    agents.store.end_seeding()
    feed, positions = FeedStore(database, setup.host.server_url), RepositoryStore(database, setup.host.server_url)
    dispatcher = Dispatcher(database, feed, accounts, worker.wake)
    with_checks = partial(switched_on, database, feed.host)
    watcher = Watcher(
        accounts,
        feed,
        positions,
        dispatcher.thread_updater,
        dispatcher.loop.wake,
        with_checks,
        has_webhooks=bool(setup.webhook_secret),
    )
    app = make_app(
        ServerState(
            setup=setup,
            database=database,
            accounts=accounts,
            watcher=watcher,
            dispatcher=dispatcher,
            positions=positions,
            sandbox=sandbox,
            agents=agents,
            connections=Connections(environ=setup.environ, host=setup.host, database=database, vault=vault),
            github_users=GitHubUsers(UserStore(database), accounts, vault),
        )
    )
    web = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none"))
    loops = [dispatcher.loop, *watcher.loops]
    for loop in loops:
        loop.start()
    threading.Thread(target=web.run, args=([listener],), name="web", daemon=True).start()

    def stop() -> None:
        web.should_exit = True
        for loop in loops:
            loop.stop()

    return stop


def _announce(database: Database, listener: socket.socket, environ: Mapping[str, str]) -> str:
    """Store and return the server's URL. If there is no user yet, add an admin, who owns the default agent.

    That admin's sign-in link goes to stdout, and never into the log.
    """
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    OptionStore(database).set("url", public_url(environ) or url)
    with database.exclusively("first user"):
        if not UserStore(database).roles():
            UserStore(database).add("admin", "admin")
            print(f"Sign in as admin, once, within a day: {sign_in_link(database, 'admin', environ)}", flush=True)
        if admins := [name for name, role in UserStore(database).roles().items() if role == "admin"]:
            AgentStore(database).add(admins[0], DEFAULT, id=DEFAULT)
    return url


def _open_database(setup: ServerSetup) -> Database:
    """Open Postgres, or else the home folder's SQLite database, which only one server may use at a time."""
    setup.home.mkdir(0o700, parents=True, exist_ok=True)
    if setup.database_url:
        return Database(setup.database_url)
    if not try_lock(os.open(setup.home / "server.lock", os.O_RDWR | os.O_CREAT)):
        raise UsageError(f"Another server is using {setup.home}.", "Stop it, or set another PULLWRIGHT_HOME.")
    return Database(setup.home / "pullwright.db")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None) or 0
        why = os.strerror(number) if number > 0 else "there is no such address"
        raise UsageError(f"Cannot listen on {host}:{port}: {why}.", "Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _on_signals() -> threading.Event:
    """Return an event that the first SIGTERM or SIGINT sets. A second signal exits at once."""
    ending = threading.Event()

    def handle(*_: object) -> None:
        if ending.is_set():
            os._exit(130)
        ending.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)
    return ending
