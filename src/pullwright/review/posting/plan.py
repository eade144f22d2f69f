"""Deciding what to post. The plan is plain data, so a dry run can print it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pullwright.domain.configuration.schema import Config
from pullwright.domain.diff import FileChange
from pullwright.domain.findings import Finding
from pullwright.domain.pulls import CheckResult, NewComment, Pull
from pullwright.domain.text import valid
from pullwright.review.posting import bodies, verdicts
from pullwright.review.posting.markers import Marker, StoredFinding
from pullwright.review.posting.record import PostedFinding, ReviewRecord
from pullwright.review.result import Review


@dataclass(frozen=True, kw_only=True)
class NewReview:
    """`body_alone` holds the comments' findings too, for when GitHub refuses the comments."""

    body: str
    comments: tuple[NewComment, ...]
    body_alone: str


@dataclass(frozen=True, kw_only=True)
class PostingPlan:
    """`amended` holds new bodies for earlier reviews.

    `thumb` is True to give a 👍, False to take ours back, and None to leave it."""

    commit: str
    check: CheckResult
    review: NewReview | None
    fixed: tuple[PostedFinding, ...]
    amended: tuple[tuple[int, str], ...]
    outdated: tuple[str, ...]
    thumb: bool | None


@dataclass(frozen=True, kw_only=True)
class ReviewDraft:
    """A finished review, with all that it takes to plan its posts against any record.

    `spans` holds the lines that a comment can be put on, by finding. `earlier_reviews` is how many of ours it has seen.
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
    review = draft.review
    posted = {finding.id for finding in record.that_are("open")}
    fixed = posted.intersection(review.fixed)
    new = [finding for finding in review.findings if finding.id not in posted]
    earlier = [finding for finding in review.findings if finding.id in posted]
    comments: dict[str, NewComment] = {}
    for finding in new:
        if finding.severity != "low" and len(comments) < draft.max_comments and (span := draft.spans.get(finding.id)):
            is_exact = span == (finding.line, finding.end_line)
            text = bodies.comment_body(finding, pull.url, can_suggest=is_exact)
            comments[finding.id] = NewComment(path=finding.path, start_line=span[0], line=span[1], body=text)
    in_body = [finding for finding in new if finding.id not in comments]

    def body(in_full: Sequence[Finding]) -> str:
        key = hashlib.sha256(f"{pull.head_sha} {len(record.reviews)}".encode()).hexdigest()[:16]
        marker = Marker(kind="review", key=key, gate=review.gate, findings=[StoredFinding.of(each) for each in in_full])
        return bodies.fitted([marker.line(), *bodies.review_blocks(review, pull.url, in_full=in_full, earlier=earlier)])

    # A minor finding is no reason to post, unless the repository has made it trip the gate.
    to_mend = [finding for finding in review.findings if finding.severity != "low" or finding in review.tripping]
    is_clean = review.gate == "pass" and not to_mend and not review.no_model
    earns_thumb = is_clean and not review.shortfalls and not review.is_all_ignored
    last, last_marker = record.reviews[-1] if record.reviews else (None, None)
    if is_clean:
        is_news = last is None or last_marker is None or (last.commit, last_marker.gate) != (pull.head_sha, "pass")
        worth_saying = draft.when_clean == "comment" and is_news
    else:
        is_news = last_marker is None or last_marker.gate != review.gate
        is_doubtful = review.gate == "incomplete" or review.is_unsure
        worth_saying = any(finding in new for finding in to_mend) or (is_news and is_doubtful and not draft.checks_only)

    # A summary stays unfolded while it is the only place where an open finding is spelled out.
    needed = {record.findings[finding.id].review for finding in earlier}
    stale = [each for each, _ in record.reviews if worth_saying or each.commit != pull.head_sha or is_clean]
    stale = stale if worth_saying or draft.when_clean == "react" or not is_clean else stale[:-1]
    summary = bodies.fitted(bodies.review_blocks(review, pull.url, in_full=in_body, earlier=earlier))
    return PostingPlan(
        commit=pull.head_sha,
        check=verdicts.of_review(review, pull, record, summary, required=draft.is_required),
        review=NewReview(body=body(in_body), comments=tuple(comments.values()), body_alone=body(new))
        if worth_saying
        else None,
        fixed=tuple(each for each in record.findings.values() if each.finding.id in fixed and each.comment),
        amended=tuple(_amendments(record, fixed)),
        outdated=tuple(each.node_id for each in stale if each.node_id not in record.folded | needed),
        thumb=(draft.when_clean == "react" or None) if earns_thumb else False,
    )


def _amendments(record: ReviewRecord, fixed: set[str]) -> Iterator[tuple[int, str]]:
    """A finding in a review's body has no thread to answer in, so that review's marker records its fix."""
    for review, marker in record.reviews:
        if mended := [each for each in fixed if record.findings[each].review == review.node_id]:
            line = marker.model_copy(update={"fixed": sorted([*marker.fixed, *mended])}).line()
            yield review.id, line + "".join(review.body.partition("\n")[1:])


def _span(finding: Finding, files: Sequence[FileChange]) -> tuple[int, int] | None:
    """The finding's lines that lie in one hunk: GitHub refuses a whole review for one line that does not."""
    hunks = (hunk for file in files if file.path == finding.path == valid(file.path) for hunk in file.hunks)
    for hunk in hunks:
        lines = [row.new for row in hunk.rows() if row.sign != "-" and finding.line <= row.new <= finding.end_line]
        if lines:
            return lines[0], lines[-1]
    return None
