"""The web app's users, and what they sign in with. Only a secret's hash is kept."""

import hashlib
import json
import re
import secrets
import time
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from pullwright.domain.errors import UsageError
from pullwright.domain.text import one_line
from pullwright.store.database import Database
from pullwright.store.tables import credentials, github_users, users

CredentialKind = Literal["link", "session", "token"]
Role = Literal["admin", "member", "viewer"]
AccessLevel = Literal["read", "write"]
LIFETIMES_S: dict[CredentialKind, int | None] = {"link": 86400, "session": 30 * 86400, "token": None}


@dataclass(frozen=True, kw_only=True)
class GitHubUser:
    """A user who signs in with GitHub. `access` goes by repository, and GitHub confirmed it at `checked_at`."""

    login: str
    sealed_grant: str
    access: dict[str, AccessLevel]
    checked_at: float


class UserStore:
    """Reads and writes users and their credentials: sign-in links, sessions and API tokens."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def roles(self) -> dict[str, Role]:
        """Return the role of each user who was made by link, the oldest first."""
        query = sa.select(users.c.name, users.c.role).where(users.c.name.not_in(sa.select(github_users.c.name)))
        return dict(self._db.rows(query.order_by(users.c.created_at)))

    def role(self, name: str) -> Role | None:
        return next((row.role for row in self._db.rows(sa.select(users.c.role).filter_by(name=name))), None)

    def add(self, name: str, role: Role) -> None:
        """Create a user who signs in by link. Raises UsageError if the name is invalid or taken."""
        if not re.fullmatch(r"\w[\w.@-]{0,59}", name):
            raise UsageError(f'"{one_line(name, 80)}" cannot be a name.', "Use up to 60 letters, digits and . _ @ -")
        if not self._db.insert_new(users, {"name": name, "role": role, "created_at": time.time()}):
            raise UsageError(f"There is a user {name} already.", f"For a new sign-in link: pullwright user link {name}")

    def set_role(self, name: str, role: Role) -> None:
        self._db.run(sa.update(users).filter_by(name=name).values(role=role))

    def github_users(self, **which: str) -> dict[str, GitHubUser]:
        """Return the users who sign in with GitHub, by name."""
        return {
            row.name: GitHubUser(
                login=row.login, sealed_grant=row.sealed_grant, access=json.loads(row.access), checked_at=row.checked_at
            )
            for row in self._db.rows(sa.select(github_users).filter_by(**which).order_by(github_users.c.login))
        }

    def add_github_user(self, name: str, user: GitHubUser) -> None:
        with self._db.transaction():
            self._db.insert_new(users, {"name": name, "role": "viewer", "created_at": time.time()})
            self._db.put(github_users, {"name": name}, vars(user) | {"access": json.dumps(user.access)})

    def update_github_user(self, name: str, user: GitHubUser) -> None:
        row = vars(user) | {"access": json.dumps(user.access)}
        self._db.run(sa.update(github_users).filter_by(name=name).values(row))

    def shown_name(self, name: str) -> str:
        """Return the name that people know a user by, which is `@login` for one who signs in with GitHub."""
        return next((f"@{user.login}" for user in self.github_users(name=name).values()), name)

    def find(self, shown_name: str) -> str:
        """Return the name under which a user is stored. Raises UsageError if there is none."""
        known = {name: name for name in self.roles()}
        known |= {f"@{user.login.lower()}": name for name, user in self.github_users().items()}
        if name := known.get(shown_name.lower() if shown_name.startswith("@") else shown_name):
            return name
        raise UsageError(
            f'There is no user "{one_line(shown_name, 80)}".', f"The users are: {', '.join(known) or 'none yet'}."
        )

    def sign_out_everywhere(self, name: str) -> None:
        """End every session and API token of theirs."""
        self._db.run(sa.delete(credentials).filter_by(user=name))

    def remove(self, name: str) -> None:
        """Delete a user, with every link, session and token of theirs."""
        self._db.run(sa.delete(users).filter_by(name=name))

    def issue(self, name: str, kind: CredentialKind, label: str = "") -> tuple[str, str]:
        """Create a credential, and return its id and its secret. The secret cannot be read again."""
        id, secret, now = secrets.token_hex(6), f"pw{kind[0]}_{secrets.token_urlsafe(32)}", time.time()
        expires_at = now + lifetime if (lifetime := LIFETIMES_S[kind]) else None
        self._db.run(sa.delete(credentials).where(credentials.c.expires_at < now))
        row = {"id": id, "hash": _hash(secret), "user": name, "kind": kind, "label": one_line(label, 100)}
        self._db.run(sa.insert(credentials).values(created_at=now, expires_at=expires_at, **row))
        return id, secret

    def owner(self, secret: str, kind: CredentialKind) -> str | None:
        """Return the user whose unexpired credential of that kind has this secret, or None."""
        is_valid = credentials.c.expires_at.is_(None) | (credentials.c.expires_at > time.time())
        rows = self._db.rows(sa.select(credentials.c.user).filter_by(hash=_hash(secret), kind=kind).where(is_valid))
        return rows[0].user if rows else None

    def use_up(self, secret: str, kind: CredentialKind) -> str | None:
        """Delete a credential and return its user. Of several callers at once, all but one get None."""
        name = self.owner(secret, kind)
        return name if name and self._db.run(sa.delete(credentials).filter_by(hash=_hash(secret))) else None

    def tokens(self, name: str) -> list[Any]:
        """Return the id, label and creation time of each of the user's API tokens."""
        query = sa.select(credentials.c.id, credentials.c.label, credentials.c.created_at).filter_by(
            user=name, kind="token"
        )
        return self._db.rows(query.order_by(credentials.c.created_at))

    def revoke(self, name: str, id: str) -> bool:
        """Delete one of the user's API tokens, and return whether it existed."""
        return bool(self._db.run(sa.delete(credentials).filter_by(user=name, kind="token", id=id)))


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()
