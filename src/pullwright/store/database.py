"""Opening the database, bringing it up to date, and transactions."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from pullwright.domain.errors import PullwrightError
from pullwright.domain.text import one_line

_VERSION_TABLE = "pullwright_version"


class StoreError(PullwrightError):
    """The database cannot be opened."""


class Database:
    def __init__(self, path: Path) -> None:
        self._engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": 30})
        sa.event.listen(self._engine, "connect", _prepare_sqlite)
        sa.event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        self._current = threading.local()
        # SQLite's own wait for the write lock is a slow poll.
        self._turn = threading.Lock()
        try:
            self._migrate()
        except sa.exc.DBAPIError as error:
            remedy = "If it is damaged, move it away and start again."
            raise StoreError(f"{path} cannot be opened: {one_line(str(error.orig))}.", remedy) from None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Within another on the same thread, it is part of that one."""
        if outer := getattr(self._current, "connection", None):
            yield outer
            return
        with self._turn, self._engine.begin() as connection:
            self._current.connection = connection
            try:
                yield connection
            finally:
                self._current.connection = None

    def rows(self, query: sa.Executable) -> list[Any]:
        with self.transaction() as connection:
            return list(connection.execute(query))

    def run(self, statement: sa.Executable) -> int:
        """How many rows it touched."""
        with self.transaction() as connection:
            return connection.execute(statement).rowcount

    def _migrate(self) -> None:
        """Migrations only add, so after a rollback an older release works on a newer one's tables as they are."""
        config = Config()
        config.set_main_option("script_location", "pullwright.store:migrations")
        known = {each.revision for each in ScriptDirectory.from_config(config).walk_revisions()}
        with self.transaction() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": _VERSION_TABLE})
            if context.get_current_revision() in {None, *known}:
                config.attributes.update(connection=connection, version_table=_VERSION_TABLE)
                command.upgrade(config, "head")


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver would begin transactions late, and not at all for a migration.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
