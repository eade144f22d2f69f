"""The GitHub account that each user has connected."""

import sqlalchemy as sa

from pullwright.domain.accounts import AccountConnection
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import connections


class ConnectionStore:
    """Reads and writes each user's connected GitHub account."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, user: str) -> AccountConnection | None:
        rows = self._db.rows(sa.select(connections.c.connection).filter_by(user=user))
        return values.load(AccountConnection, rows[0].connection) if rows else None

    def put(self, user: str, connection: AccountConnection | None) -> None:
        """Store the user's connection, or delete it if `connection` is None."""
        if connection:
            self._db.put(connections, {"user": user}, {"connection": values.dump(connection)})
        else:
            self._db.run(sa.delete(connections).filter_by(user=user))
