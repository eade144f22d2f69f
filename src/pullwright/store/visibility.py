"""Which repositories' rows someone may be shown."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa


@dataclass(frozen=True, kw_only=True)
class Visibility:
    """The repositories that someone may see, and how much of each.

    They see everything about the repositories in `whole`, and about those in `posted` only what is on GitHub. A `whole`
    of None stands for every repository.
    """

    whole: frozenset[str] | None
    posted: frozenset[str] = frozenset()

    def sees_all_of(self, repository: str) -> bool:
        return self.whole is None or repository in self.whole

    def sees(self, repository: str) -> bool:
        return self.sees_all_of(repository) or repository in self.posted

    def of_whole(self, repository: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
        """Return the SQL condition that a row's repository is fully visible. Use it for rows that are never posted."""
        return sa.true() if self.whole is None else repository.in_(self.whole)

    def of_rows(self, repository: sa.ColumnElement[Any], is_posted: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        """Return the SQL condition that a row is visible, for a table in which some rows were posted on GitHub."""
        return self.of_whole(repository) | (repository.in_(self.posted) & is_posted)


EVERYTHING = Visibility(whole=None)
