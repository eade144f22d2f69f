"""Carries out a posting plan on the forge, except for its check, which the caller posts."""

from contextlib import suppress

from pullwright.domain.errors import Forbidden, Rejected
from pullwright.review.posting.bodies import fixed_reply
from pullwright.review.posting.forge import ReviewForge
from pullwright.review.posting.plan import NewReview, PostingPlan


def publish(plan: PostingPlan, forge: ReviewForge, *, me: str) -> str | None:
    """Post the review, reply to fixed findings, amend and fold earlier reviews, and set the 👍.

    Returns the new review's URL, or None if the plan has no review. Raises Forbidden if the token may not post one.
    """
    url = _post(forge, plan.commit, plan.review, me) if plan.review else None
    for posted in plan.fixed:
        # The rest is done where the token may, and while the comment is still there.
        with suppress(Forbidden, Rejected):
            forge.reply(posted.comment or 0, fixed_reply(plan.commit), me=me)
            if posted.thread and posted.thread.resolved_by is None:
                forge.resolve(posted.thread.node_id)
    for review, body in plan.amended:
        with suppress(Forbidden, Rejected):
            forge.edit_review(review, body)
    with suppress(Forbidden):
        for node in plan.outdated:
            forge.fold(node)
    with suppress(Forbidden):
        if plan.thumb:
            forge.thumb_up()
        # A person's 👍 may be their own.
        elif plan.thumb is False and me.endswith("[bot]"):
            forge.take_thumb_back(me=me)
    return url


def _post(forge: ReviewForge, commit: str, review: NewReview, me: str) -> str:
    """Post a review and return its URL. If GitHub rejects it, try again with every finding in the body."""
    try:
        return forge.post_review(commit, review.body, review.comments, me=me)
    except Rejected:
        try:
            return forge.post_review(commit, review.body_alone, (), me=me)
        except Rejected as error:
            raise Rejected(error.cause, f"If {me} has a pending review there, submit or discard it.") from None
