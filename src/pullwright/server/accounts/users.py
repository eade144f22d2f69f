"""The `pullwright user` commands and sign-in links. They use the database directly, even while a server runs."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial

from pullwright.domain.errors import UsageError
from pullwright.github.hosts import find_host
from pullwright.server.accounts.vault import Vault
from pullwright.server.agents.connections import Connections
from pullwright.server.config import home_and_database
from pullwright.store.audit import AuditLog
from pullwright.store.database import Database
from pullwright.store.options import OptionStore
from pullwright.store.users import Role, UserStore


def sign_in_link(database: Database, name: str, environ: Mapping[str, str]) -> str:
    """Issue a one-time sign-in link for a user."""
    url = public_url(environ) or OptionStore(database).get("url") or "http://127.0.0.1:8710"
    return f"{url}/sign-in?token={UserStore(database).issue(name, 'link')[1]}"


def public_url(environ: Mapping[str, str]) -> str:
    """Return the address that the operator has given for the server, or an empty string."""
    return environ.get("PULLWRIGHT_PUBLIC_URL", "").strip().rstrip("/")


def remove_user(database: Database, connections: Connections, name: str) -> None:
    """Remove a user with their sessions, tokens, agents and connection."""
    connections.disconnect(name)
    UserStore(database).remove(name)
    database.scrub()


def run(command: str, shown_name: str, role: Role | None, environ: Mapping[str, str]) -> str:
    """Carry out a `user` command, and return what to print."""
    if role and command not in ("add", "role"):
        raise UsageError(f"`user {command}` takes no role.", "To change one: pullwright user role NAME ROLE")
    home, url = home_and_database(environ)
    home.mkdir(0o700, parents=True, exist_ok=True)
    with closing(Database(url or home / "pullwright.db")) as database:
        users, audit = UserStore(database), partial(AuditLog(database).add, "The command line")
        if command == "add":
            users.add(shown_name, role or "admin")
            audit("added", f"the user {shown_name}, as {role or 'admin'}")
            return sign_in_link(database, shown_name, environ)
        name = users.find(shown_name)
        if command == "remove":
            vault = Vault(OptionStore(database), environ, home)
            remove_user(
                database, Connections(environ=environ, host=find_host(environ), database=database, vault=vault), name
            )
            audit("removed", f"the user {shown_name}")
            if name != shown_name:
                return f"{shown_name} is removed, and can sign in again for as long as GitHub gives them access."
            return f"{name} has no access any more."
        if name != shown_name:
            raise UsageError(f"{shown_name} signs in with GitHub, which decides what they may do.")
        if command == "role":
            if not role:
                raise UsageError("The role is missing.", f"Write: pullwright user role {name} admin|member|viewer")
            users.set_role(name, role)
            audit("changed", f"the role of {name} to {role}")
            return f"The role of {name} is now {role}."
        audit("added", f"{'an API token' if command == 'token' else 'a sign-in link'} for {name}")
        if command == "token":
            return users.issue(name, "token", "From the command line")[1]
        return sign_in_link(database, name, environ)
