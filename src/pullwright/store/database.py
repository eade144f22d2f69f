"""Opening the database, bringing it up to date, and transactions."""

import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from sqlite3 import SQLITE_CORRUPT, SQLITE_ERROR, SQLITE_NOTADB
from typing import Any, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.dialects import postgresql, sqlite

from pullwright.domain.errors import PullwrightError
from pullwright.domain.text import one_line

_VERSION_TABLE = "pullwright_version"
_LOCK_WAIT_S = 30
_LIMIT_EXCEEDED_SQLSTATE = "54"
_UNIX_EPOCH_JULIAN_DAY = 2440587.5
# The database is down, locked or full, or every connection to it is taken.
OUTAGES = (sa.exc.OperationalError, sa.exc.TimeoutError)
_WAITS_OUT_OUTAGES: ContextVar[bool] = ContextVar("waits", default=False)
T = TypeVar("T")


def is_outage(error: BaseException) -> bool:
    """Whether an error means that the database is unavailable.

    Its drivers raise the same class for a statement that can never succeed.
    """
    cause = getattr(error, "orig", None)
    exceeds_a_limit = str(getattr(cause, "sqlstate", "")).startswith(_LIMIT_EXCEEDED_SQLSTATE)
    is_bad_statement = getattr(cause, "sqlite_errorcode", 0) == SQLITE_ERROR
    return isinstance(error, OUTAGES) and not exceeds_a_limit and not is_bad_statement


@contextmanager
def waiting_out_outages() -> Iterator[None]:
    """Make single statements, and the start of a transaction, wait for the database however long it is away."""
    token = _WAITS_OUT_OUTAGES.set(True)
    try:
        yield
    finally:
        _WAITS_OUT_OUTAGES.reset(token)


class StoreError(PullwrightError):
    """The database cannot be opened."""


class Database:
    """An open, migrated database: SQLite if it is given a path, or Postgres if it is given a URL."""

    def __init__(self, where: Path | str, on_damage: Callable[[], None] = lambda: None) -> None:
        """Open and migrate the database. `on_damage` is called, on any thread, if SQLite finds its file corrupt."""
        self._current = threading.local()
        self.is_sqlite = isinstance(where, Path)
        # SQLite's own wait for the write lock is a slow poll.
        self._write_lock: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()
        if isinstance(where, Path):
            self._engine = sa.create_engine(
                sa.URL.create("sqlite", database=str(where)), connect_args={"timeout": _LOCK_WAIT_S}
            )
            sa.event.listen(self._engine, "connect", _prepare_sqlite)
            sa.event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
            sa.event.listen(self._engine, "handle_error", partial(_report_damage, on_damage))
            name, remedy = str(where), "If it is damaged, move it away and start again."
        else:
            url = sa.make_url(where).set(drivername="postgresql+psycopg")
            self._engine = sa.create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 10})
            name, remedy = "The database", "Check PULLWRIGHT_DATABASE_URL, and that Postgres is up."
        try:
            self._migrate()
        except sa.exc.DBAPIError as error:
            raise StoreError(f"{name} cannot be opened: {one_line(str(error.orig))}.", remedy) from None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Open a transaction, or join the one that this thread has open already."""
        if outer := getattr(self._current, "connection", None):
            yield outer
            return
        with ExitStack() as stack:
            self._current.connection = connection = self._retry_in_outage(lambda: stack.enter_context(self._begin()))
            try:
                yield connection
            finally:
                self._current.connection = None

    @contextmanager
    def exclusively(self, name: str) -> Iterator[sa.Connection]:
        """Open a transaction that no other of this name overlaps, in any process. On SQLite none ever overlap."""
        with self.transaction() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))
            yield connection

    def insert_new(self, table: sa.Table, row: Mapping[str, object]) -> bool:
        """Insert a row and return True, or return False if a row with one of its unique keys exists."""
        insert = (sqlite.insert if self.is_sqlite else postgresql.insert)(table)
        statement = insert.values(row).on_conflict_do_nothing().execution_options(preserve_rowcount=True)
        return self.run(statement) == 1

    def put(self, table: sa.Table, key: Mapping[str, object], row: Mapping[str, object]) -> None:
        """Insert the row with that key, or change it."""
        with self.transaction():
            if not self.insert_new(table, {**key, **row}):
                self.run(sa.update(table).filter_by(**key).values(row))

    def now(self) -> sa.ColumnElement[Any]:
        """Return an SQL expression for the Unix time by the database's clock, on which machines can agree."""
        if self.is_sqlite:
            return (sa.func.julianday("now") - _UNIX_EPOCH_JULIAN_DAY) * 86400
        return sa.extract("epoch", sa.func.now())

    def rows(self, query: sa.Executable) -> list[Any]:
        """Run a query and return all its rows."""
        return self._execute(query, list)

    def run(self, statement: sa.Executable) -> int:
        """Run a statement and return how many rows it touched."""
        return self._execute(statement, lambda result: result.rowcount)

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds deleted data. Call this outside any transaction."""
        if self.is_sqlite:
            with self._write_lock, closing(self._engine.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _begin(self) -> Iterator[sa.Connection]:
        with self._write_lock, self._engine.begin() as connection:
            yield connection

    def _execute(self, statement: sa.Executable, read: Callable[[sa.CursorResult[Any]], T]) -> T:
        def attempt() -> T:
            with self.transaction() as connection:
                return read(connection.execute(statement))

        # A failure has undone the whole of an outer transaction, so one statement of it must not be repeated.
        return attempt() if getattr(self._current, "connection", None) else self._retry_in_outage(attempt)

    def _retry_in_outage(self, attempt: Callable[[], T]) -> T:
        """Run a database operation. Inside `waiting_out_outages`, retry it each second during an outage."""
        while True:
            try:
                return attempt()
            except OUTAGES as error:
                if not (_WAITS_OUT_OUTAGES.get() and is_outage(error)):
                    raise
            time.sleep(1)

    def _migrate(self) -> None:
        """Apply the missing migrations, unless a newer release has migrated the database.

        Migrations only add, so after a rollback an older release works on a newer one's tables as they are.
        """
        config = Config()
        config.set_main_option("script_location", "pullwright.store:migrations")
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.exclusively("migrations") as connection:
            context = MigrationContext.configure(connection, opts={"version_table": _VERSION_TABLE})
            if context.get_current_revision() in {None, *known}:
                config.attributes.update(connection=connection, version_table=_VERSION_TABLE)
                command.upgrade(config, "head")


def _report_damage(on_damage: Callable[[], None], failure: sa.engine.ExceptionContext) -> None:
    # An extended code has the plain one as its lowest byte.
    if getattr(failure.original_exception, "sqlite_errorcode", 0) & 0xFF in (SQLITE_CORRUPT, SQLITE_NOTADB):
        on_damage()


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver would begin transactions late, and not at all for a migration.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
