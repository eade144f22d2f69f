"""Which repositories' rows someone may be shown."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa


@dataclass(frozen=True, kw_only=True)
class Visibility:
    """They see all of the repositories in `whole`, and of those in `posted` only what is on GitHub.

    A `whole` of None stands for every repository.
    """

    whole: frozenset[str] | None
    posted: frozenset[str] = frozenset()

    def sees_all_of(self, repository: str) -> bool:
        return self.whole is None or repository in self.whole

    def sees(self, repository: str) -> bool:
        return self.sees_all_of(repository) or repository in self.posted

    def of_whole(self, repository: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
        """Return the condition for rows that were never posted."""
        return sa.true() if self.whole is None else repository.in_(self.whole)

    def of_rows(self, repository: sa.ColumnElement[Any], is_posted: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        """Return the condition for rows of which some were posted."""
        return self.of_whole(repository) | (repository.in_(self.posted) & is_posted)


EVERYTHING = Visibility(whole=None)
