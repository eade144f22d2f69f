"""The web app's users, and what they sign in with. Only a secret's hash is kept."""

import hashlib
import re
import secrets
import time
from typing import Any, Literal

import sqlalchemy as sa

from pullwright.domain.errors import UsageError
from pullwright.domain.text import one_line
from pullwright.store.database import Database
from pullwright.store.tables import credentials, users

Kind = Literal["link", "session", "token"]
LIFETIMES_S: dict[Kind, int | None] = {"link": 86400, "session": 30 * 86400, "token": None}


class UserStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def names(self) -> list[str]:
        return [row.name for row in self._db.rows(sa.select(users.c.name).order_by(users.c.created_at))]

    def add(self, name: str) -> None:
        if not re.fullmatch(r"\w[\w.@-]{0,59}", name):
            raise UsageError(f'"{one_line(name, 80)}" cannot be a name.', "Use up to 60 letters, digits and . _ @ -")
        if not self._db.insert_new(users, {"name": name, "created_at": time.time()}):
            raise UsageError(f"There is a user {name} already.", f"For a new sign-in link: pullwright user link {name}")

    def remove(self, name: str) -> None:
        """With every link, session and token of theirs."""
        self._need(name)
        self._db.run(sa.delete(users).filter_by(name=name))

    def issue(self, name: str, kind: Kind, label: str = "") -> tuple[str, str]:
        """Its id, and the secret, which is never shown again."""
        self._need(name)
        id, secret, now = secrets.token_hex(6), f"pw{kind[0]}_{secrets.token_urlsafe(32)}", time.time()
        expires_at = now + lifetime if (lifetime := LIFETIMES_S[kind]) else None
        self._db.run(sa.delete(credentials).where(credentials.c.expires_at < now))
        row = {"id": id, "hash": _hash(secret), "user": name, "kind": kind, "label": one_line(label, 100)}
        self._db.run(sa.insert(credentials).values(created_at=now, expires_at=expires_at, **row))
        return id, secret

    def owner(self, secret: str, kind: Kind) -> str | None:
        is_valid = credentials.c.expires_at.is_(None) | (credentials.c.expires_at > time.time())
        rows = self._db.rows(sa.select(credentials.c.user).filter_by(hash=_hash(secret), kind=kind).where(is_valid))
        return rows[0].user if rows else None

    def use_up(self, secret: str, kind: Kind) -> str | None:
        """Its owner, for the one caller who ends it."""
        name = self.owner(secret, kind)
        return name if name and self._db.run(sa.delete(credentials).filter_by(hash=_hash(secret))) else None

    def tokens(self, name: str) -> list[Any]:
        query = sa.select(credentials.c.id, credentials.c.label, credentials.c.created_at).filter_by(
            user=name, kind="token"
        )
        return self._db.rows(query.order_by(credentials.c.created_at))

    def revoke(self, name: str, id: str) -> bool:
        return bool(self._db.run(sa.delete(credentials).filter_by(user=name, kind="token", id=id)))

    def _need(self, name: str) -> None:
        if name not in (names := self.names()):
            raise UsageError(
                f'There is no user "{one_line(name, 80)}".', f"The users are: {', '.join(names) or 'none yet'}."
            )


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()
