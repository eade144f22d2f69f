"""How each review went, for the Overview, and the checks that shadow mode did not post."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from pullwright.domain.pulls import PostedCheck
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import reviews
from pullwright.store.visibility import Visibility


@dataclass(frozen=True, kw_only=True)
class ReviewRow:
    """The stored result of one review.

    The `why_` fields are empty if all went well. A review that `is_recheck` ran only the checks, and is not counted.
    """

    job: str
    thread: str
    repository: str
    is_recheck: bool
    why_incomplete: str
    why_untested: str
    shadow_check: PostedCheck | None


def add_review(database: Database, review: ReviewRow) -> None:
    check = review.shadow_check and values.dump(review.shadow_check)
    database.insert_new(reviews, vars(review) | {"shadow_check": check, "created_at": time.time()})


def shadow_checks(database: Database, thread: str) -> list[PostedCheck]:
    """Return the checks that shadow mode did not post in the thread, oldest first."""
    query = sa.select(reviews.c.shadow_check).filter_by(thread=thread).where(reviews.c.shadow_check.is_not(None))
    return [values.load(PostedCheck, row[0]) for row in database.rows(query.order_by(reviews.c.created_at))]


def count_reviews(database: Database, visibility: Visibility, since: float) -> list[tuple[str, str, int]]:
    """Count the reviews by why they were incomplete, and by why no test ran."""
    groups = reviews.c.why_incomplete, reviews.c.why_untested
    query = sa.select(*groups, sa.func.count()).where(reviews.c.created_at >= since, ~reviews.c.is_recheck)
    return database.rows(query.where(visibility.of_whole(reviews.c.repository)).group_by(*groups))
