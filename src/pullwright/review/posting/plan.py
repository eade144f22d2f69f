"""Decides what to post about a finished review. The plan is plain data, so a dry run can print it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pullwright.domain.configuration.schema import Config
from pullwright.domain.diff import FileChange
from pullwright.domain.findings import Finding
from pullwright.domain.pulls import CheckResult, NewComment, PostedReview, Pull
from pullwright.domain.text import valid
from pullwright.review.posting import bodies, verdicts
from pullwright.review.posting.markers import Marker, StoredFinding
from pullwright.review.posting.record import PostedFinding, ReviewRecord
from pullwright.review.result import Review


@dataclass(frozen=True, kw_only=True)
class NewReview:
    """A review to post: its body and its inline comments.

    `body_alone` also holds the comments' findings. It is posted instead if GitHub refuses the comments.
    """

    body: str
    comments: tuple[NewComment, ...]
    body_alone: str


@dataclass(frozen=True, kw_only=True)
class PostingPlan:
    """Everything to post or change on a pull request after a review.

    `fixed` holds the findings whose comment gets a reply that they are fixed. `amended` holds new bodies for earlier
    reviews, by their id, and `outdated` the node ids of the reviews to fold.
    `thumb` is True to give a 👍, False to take ours back, and None to leave it.
    """

    commit: str
    check: CheckResult
    review: NewReview | None
    fixed: tuple[PostedFinding, ...]
    amended: tuple[tuple[int, str], ...]
    outdated: tuple[str, ...]
    thumb: bool | None


@dataclass(frozen=True, kw_only=True)
class ReviewDraft:
    """A finished review, with all that it takes to plan its posts against any record of earlier reviews.

    `spans` holds the lines that a comment can be put on, by finding id. `earlier_reviews` is how many reviews of ours
    the pull request had when this one was made.
    """

    review: Review
    spans: Mapping[str, tuple[int, int]]
    max_comments: int
    when_clean: str
    is_required: bool
    checks_only: bool
    earlier_reviews: int


def draft_of(
    review: Review, files: Sequence[FileChange], config: Config, record: ReviewRecord, *, checks_only: bool
) -> ReviewDraft:
    """Bundle a review with the settings and the diff positions that `plan_posts` needs."""
    return ReviewDraft(
        review=review,
        spans={finding.id: span for finding in review.findings if (span := _span(finding, files))},
        max_comments=config.max_comments,
        when_clean=config.when_clean,
        is_required=config.gate.required,
        checks_only=checks_only,
        earlier_reviews=len(record.reviews),
    )


def plan_posts(draft: ReviewDraft, pull: Pull, record: ReviewRecord) -> PostingPlan:
    """Decide what to post for a review, given what earlier reviews have already posted."""
    review = draft.review
    open_ids = {finding.id for finding in record.that_are("open")}
    fixed_ids = open_ids.intersection(review.fixed)
    new = [finding for finding in review.findings if finding.id not in open_ids]
    still_open = [finding for finding in review.findings if finding.id in open_ids]

    comments = _inline_comments(new, draft, pull)
    in_body = [finding for finding in new if finding.id not in comments]
    summary = bodies.fitted(bodies.review_blocks(review, pull.url, in_full=in_body, earlier=still_open))
    check = verdicts.of_review(review, pull, record, summary, required=draft.is_required)

    new_review = None
    if _is_worth_posting(draft, pull, record, new):
        new_review = NewReview(
            body=_review_body(review, pull, record, in_full=in_body, still_open=still_open),
            comments=tuple(comments.values()),
            body_alone=_review_body(review, pull, record, in_full=new, still_open=still_open),
        )
    outdated = _outdated_reviews(draft, pull, record, posts_review=new_review is not None)
    return PostingPlan(
        commit=pull.head_sha,
        check=check,
        review=new_review,
        fixed=tuple(posted for posted in record.findings.values() if posted.finding.id in fixed_ids and posted.comment),
        amended=tuple(_amendments(record, fixed_ids)),
        outdated=_reviews_to_fold(outdated, record, still_open),
        thumb=_thumb(draft),
    )


def _inline_comments(new: Sequence[Finding], draft: ReviewDraft, pull: Pull) -> dict[str, NewComment]:
    """Write a comment for each new finding that is not minor and lies in the diff, up to the limit. Keys are ids."""
    comments: dict[str, NewComment] = {}
    for finding in new:
        span = draft.spans.get(finding.id)
        if span and finding.severity != "low" and len(comments) < draft.max_comments:
            first, last = span
            is_exact = span == (finding.line, finding.end_line)
            text = bodies.comment_body(finding, pull.url, can_suggest=is_exact)
            comments[finding.id] = NewComment(path=finding.path, start_line=first, line=last, body=text)
    return comments


def _review_body(
    review: Review, pull: Pull, record: ReviewRecord, *, in_full: Sequence[Finding], still_open: Sequence[Finding]
) -> str:
    """Write a review's body. It starts with a marker that stores the findings which are spelled out `in_full`."""
    key = hashlib.sha256(f"{pull.head_sha} {len(record.reviews)}".encode()).hexdigest()[:16]
    stored = [StoredFinding.of(finding) for finding in in_full]
    marker = Marker(kind="review", key=key, gate=review.gate, findings=stored)
    return bodies.fitted([marker.line(), *bodies.review_blocks(review, pull.url, in_full=in_full, earlier=still_open)])


def _findings_to_fix(review: Review) -> list[Finding]:
    """Return the findings that call for action. A minor one does not, unless the repository makes it trip the gate."""
    return [finding for finding in review.findings if finding.severity != "low" or finding in review.tripping]


def _is_clean(review: Review) -> bool:
    """Whether the gate passed with nothing to fix, and the review did not lack a model."""
    return review.gate == "pass" and not _findings_to_fix(review) and not review.no_model


def _is_worth_posting(draft: ReviewDraft, pull: Pull, record: ReviewRecord, new: Sequence[Finding]) -> bool:
    """Whether to post a review, beside the check. One is posted only if it says something that the last did not."""
    review = draft.review
    last_commit = last_gate = None
    if record.reviews:
        last_review, last_marker = record.reviews[-1]
        last_commit, last_gate = last_review.commit, last_marker.gate
    if _is_clean(review):
        was_said_already = last_commit == pull.head_sha and last_gate == "pass"
        return draft.when_clean == "comment" and not was_said_already
    if any(finding in new for finding in _findings_to_fix(review)):
        return True
    is_doubtful = review.gate == "incomplete" or review.is_unsure
    return is_doubtful and review.gate != last_gate and not draft.checks_only


def _outdated_reviews(
    draft: ReviewDraft, pull: Pull, record: ReviewRecord, *, posts_review: bool
) -> list[PostedReview]:
    """Return our earlier reviews that no longer describe the pull request."""
    earlier = [review for review, _ in record.reviews]
    if posts_review:
        return earlier
    if not _is_clean(draft.review):
        return [review for review in earlier if review.commit != pull.head_sha]
    if draft.when_clean == "react":
        return earlier
    # The last review already says that this head is clean.
    return earlier[:-1]


def _reviews_to_fold(
    outdated: Sequence[PostedReview], record: ReviewRecord, still_open: Sequence[Finding]
) -> tuple[str, ...]:
    """Return the node ids of the outdated reviews that can be folded and are not yet."""
    # A summary stays unfolded while it is the only place where an open finding is spelled out.
    needed = {record.findings[finding.id].review for finding in still_open}
    return tuple(review.node_id for review in outdated if review.node_id not in record.folded | needed)


def _thumb(draft: ReviewDraft) -> bool | None:
    """Return True to give a 👍, False to take ours back, or None to leave things as they are."""
    review = draft.review
    if not _is_clean(review) or review.shortfalls or review.is_all_ignored:
        return False
    return True if draft.when_clean == "react" else None


def _amendments(record: ReviewRecord, fixed: set[str]) -> Iterator[tuple[int, str]]:
    """Yield the id and the new body of each earlier review whose body holds a finding that is now fixed.

    Such a finding has no thread to reply in, so that review's marker records the fix.
    """
    for review, marker in record.reviews:
        if mended := [finding_id for finding_id in fixed if record.findings[finding_id].review == review.node_id]:
            line = marker.model_copy(update={"fixed": sorted([*marker.fixed, *mended])}).line()
            yield review.id, line + "".join(review.body.partition("\n")[1:])


def _span(finding: Finding, files: Sequence[FileChange]) -> tuple[int, int] | None:
    """Return the first and last of the finding's lines in the first hunk that has any, or None if no hunk does.

    GitHub refuses a whole review if one comment reaches outside its hunk.
    """
    hunks = (hunk for file in files if file.path == finding.path == valid(file.path) for hunk in file.hunks)
    for hunk in hunks:
        lines = [row.new for row in hunk.rows() if row.sign != "-" and finding.line <= row.new <= finding.end_line]
        if lines:
            return lines[0], lines[-1]
    return None
