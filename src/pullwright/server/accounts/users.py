"""The `user` commands, which work beside a running server."""

from collections.abc import Mapping
from contextlib import closing

from pullwright.github.hosts import find_host
from pullwright.server.accounts.vault import Vault
from pullwright.server.agents.connections import Connections
from pullwright.server.config import home_and_database
from pullwright.store.database import Database
from pullwright.store.options import Options
from pullwright.store.users import UserStore


def sign_in_link(database: Database, name: str, environ: Mapping[str, str]) -> str:
    url = public_url(environ) or Options(database).get("url") or "http://127.0.0.1:8710"
    return f"{url}/sign-in?token={UserStore(database).issue(name, 'link')[1]}"


def public_url(environ: Mapping[str, str]) -> str:
    return environ.get("PULLWRIGHT_PUBLIC_URL", "").strip().rstrip("/")


def run(command: str, name: str, environ: Mapping[str, str]) -> str:
    """What to print."""
    home, url = home_and_database(environ)
    home.mkdir(0o700, parents=True, exist_ok=True)
    with closing(Database(url or home / "pullwright.db")) as database:
        users = UserStore(database)
        if command == "remove":
            Connections(environ, find_host(environ), database, Vault(Options(database), environ, home)).disconnect(name)
            users.remove(name)
            database.scrub()
            return f"{name} has no access any more."
        if command == "token":
            return users.issue(name, "token", "From the command line")[1]
        if command == "add":
            users.add(name)
        return sign_in_link(database, name, environ)
