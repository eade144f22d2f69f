"""Named values that the server keeps: those that are set in the web app, and what it last saw on GitHub."""

import sqlalchemy as sa

from pullwright.store.database import Database
from pullwright.store.tables import options


class OptionStore:
    """Reads and writes named text values."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, name: str) -> str:
        """Return an option's value, or an empty string if it is not set."""
        return next((str(row.value) for row in self._db.rows(sa.select(options.c.value).filter_by(name=name))), "")

    def set(self, name: str, value: str) -> None:
        self._db.put(options, {"name": name}, {"value": value})


def autofix_default(repository: str) -> str:
    """Return the name of the option that turns auto-fix on for the pull requests that we open in a repository."""
    return f"autofix default {repository}"
