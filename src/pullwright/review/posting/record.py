"""Reads back from a pull request what our earlier reviews posted there. There is no other record of them."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.findings import Finding
from pullwright.domain.outcomes import FindingState
from pullwright.domain.pulls import PostedCheck, PostedComment, PostedReview, Pull, ReviewThread
from pullwright.review.posting.forge import ReviewForge
from pullwright.review.posting.markers import Marker, read_marker

UNSURE_TAG = " [unsure]"
_BASE_NOTE_OR_TAG = re.compile(r"<!-- pullwright:base (\w+) -->| \[(?:read|base) (\w+)\](?: \[unsure\])?$")


@dataclass(frozen=True, kw_only=True)
class PostedFinding:
    """A finding that an earlier review posted, with its present state and its place.

    It is either in the inline comment whose id is `comment`, or in the body of the review whose node id is `review`.
    """

    finding: Finding
    state: FindingState
    comment: int | None = None
    thread: ReviewThread | None = None
    review: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReviewRecord:
    """What our earlier reviews have left on a pull request.

    `findings` are keyed by id, and `folded` holds the node ids of hidden reviews. `checkpoint` is the newest marker
    that says what models have read. `verdict` is our newest check on the head, or None if that check was made against
    another base.
    """

    findings: dict[str, PostedFinding] = field(default_factory=dict)
    reviews: tuple[tuple[PostedReview, Marker], ...] = ()
    folded: frozenset[str] = frozenset()
    checkpoint: Marker | None = None
    verdict: PostedCheck | None = None

    def that_are(self, state: FindingState) -> list[Finding]:
        return [posted.finding for posted in self.findings.values() if posted.state == state]


def check_key(pull: Pull) -> str:
    """Return a short key for this pull request and its base branch, with which our checks are labelled.

    A check belongs to a commit, which other pull requests and other bases may share.
    """
    return hashlib.sha256(f"{pull.ref.number} {pull.base_branch}".encode(errors="replace")).hexdigest()[:6]


def read_tag(pull: Pull) -> str:
    """Return the text that ends a commit status when models have read the commit in full."""
    return f" [read {check_key(pull)}]"


def our_reviews(forge: ReviewForge, believed: Collection[str]) -> tuple[tuple[PostedReview, Marker], ...]:
    """Return the reviews that a `believed` login posted with a review marker, each with that marker."""
    marked = ((review, read_marker(review.body)) for review in forge.reviews() if review.author.lower() in believed)
    return tuple((review, marker) for review, marker in marked if marker and marker.kind == "review")


def read_record(forge: ReviewForge, pull: Pull, believed: Collection[str]) -> ReviewRecord:
    """Rebuild the record of earlier reviews from the markers in a pull request's reviews, comments and checks.

    `believed` holds, in lower case, the logins whose markers count.
    """
    reviews = our_reviews(forge, believed)
    timeline = forge.timeline()
    checks = [check for check in timeline.checks if check.author.lower() in believed]
    findings = _findings_in_bodies(reviews, _check_markers(checks, pull))
    # Our inline comments always come with a review, so without one there are none to fetch.
    comments = _our_comments(forge, believed) if reviews else []
    for posted in _findings_in_comments(forge, comments, timeline.threads):
        if _supersedes(posted, findings.get(posted.finding.id)):
            findings[posted.finding.id] = posted
    return replace(record_of_checks(checks, pull), findings=findings, reviews=reviews, folded=timeline.folded)


def _findings_in_bodies(
    reviews: Sequence[tuple[PostedReview, Marker]], check_markers: Sequence[Marker]
) -> dict[str, PostedFinding]:
    """Return the findings in our reviews' bodies, by id. One is fixed if its review or the newest check says so."""
    fixed_by_check = set(check_markers[-1].fixed if check_markers else ())
    findings = {}
    for review, marker in reviews:
        for stored in marker.findings:
            is_fixed = stored.id in fixed_by_check or stored.id in marker.fixed
            findings[stored.id] = PostedFinding(
                finding=stored.finding(), state="fixed" if is_fixed else "open", review=review.node_id
            )
    return findings


def _our_comments(forge: ReviewForge, believed: Collection[str]) -> list[tuple[PostedComment, Marker]]:
    """Return the inline comments and replies that a `believed` login posted with a marker, each with that marker."""
    comments = [comment for comment in forge.comments() if comment.author.lower() in believed]
    return [(comment, marker) for comment in comments if (marker := read_marker(comment.body))]


def _findings_in_comments(
    forge: ReviewForge, comments: Sequence[tuple[PostedComment, Marker]], threads: Sequence[ReviewThread]
) -> Iterator[PostedFinding]:
    """Yield the finding of each of our inline comments, in the state that its thread shows."""
    answered = {comment.reply_to for comment, marker in comments if marker.kind == "fixed"}
    withdrawn = {comment.reply_to for comment, marker in comments if marker.withdraws}
    thread_by_comment = {thread.first_comment: thread for thread in threads}
    for comment, marker in comments:
        if marker.kind != "finding":
            continue
        thread = thread_by_comment.get(comment.id)
        for stored in marker.findings:
            state = _state(forge, comment, thread, is_answered=comment.id in answered)
            if comment.id in withdrawn:
                state = "dismissed"
            yield PostedFinding(finding=stored.finding(), state=state, comment=comment.id, thread=thread)


def _supersedes(in_comment: PostedFinding, known: PostedFinding | None) -> bool:
    """Whether a comment's finding takes the place of the same finding in a review's body or an earlier comment."""
    if known is None:
        return True
    if known.state == "dismissed":
        return False
    # A finding that was fixed, came back, and went into a body that time, is open.
    came_back_in_body = bool(known.review) and in_comment.state == "fixed"
    return not came_back_in_body


def record_of_checks(checks: Sequence[PostedCheck], pull: Pull) -> ReviewRecord:
    """Return a record with only the checkpoint and the verdict, from our checks, which are given oldest first."""
    markers = _check_markers(checks, pull)
    # A check that is unsure voids what the checks before it say was read.
    last = next((marker for marker in reversed(markers) if marker.commit or marker.is_unsure), None)
    checkpoint = last if last and last.commit else None
    verdict = next((check for check in reversed(checks) if check.commit == pull.head_sha), None)
    if verdict and _key_of(verdict) not in (None, check_key(pull)):
        verdict = None
    return ReviewRecord(checkpoint=checkpoint, verdict=verdict)


def base_note(pull: Pull) -> str:
    """Return the text that ties a check which has no marker, such as an override, to its base."""
    return f"<!-- pullwright:base {check_key(pull)} -->"


def base_tag(pull: Pull) -> str:
    """Return the text that ties a commit status to its base. A status has no room for a `base_note`."""
    return f" [base {check_key(pull)}]"


def judgement_of(record: ReviewRecord, pull: Pull) -> Marker | None:
    """Return the marker of the review that has judged this head against this base, if one has."""
    return _check_marker(record.verdict, pull) if record.verdict else None


def _key_of(check: PostedCheck) -> str | None:
    """Return the `check_key` that a check carries in its marker, note or tag, or None if it carries none."""
    if marker := read_marker(check.text):
        return marker.key
    match = _BASE_NOTE_OR_TAG.search(check.text or check.title)
    return (match[1] or match[2]) if match else None


def _check_markers(checks: Sequence[PostedCheck], pull: Pull) -> list[Marker]:
    return [marker for check in checks if (marker := _check_marker(check, pull))]


def _check_marker(check: PostedCheck, pull: Pull) -> Marker | None:
    """Return a check's marker if it is for this pull request and base. For a commit status, make one from its tag."""
    if check.title.endswith(read_tag(pull)) and not check.text:
        return Marker(kind="check", commit=check.commit)
    if check.title.endswith(UNSURE_TAG) and not check.text:
        return Marker(kind="check", is_unsure=True)
    marker = read_marker(check.text)
    return marker if marker and marker.kind == "check" and marker.key == check_key(pull) else None


def _state(
    forge: ReviewForge, comment: PostedComment, thread: ReviewThread | None, *, is_answered: bool
) -> FindingState:
    """Work out whether a comment's finding is open, fixed or dismissed.

    Only a writer can dismiss it, with a 👎 or by resolving its thread. A pull request's author can resolve threads too,
    so it matters who did.
    """
    if comment.has_thumbs_down and any(map(forge.is_writer, forge.thumbs_down(comment.id))):
        return "dismissed"
    if is_answered:
        return "fixed"
    return "dismissed" if thread and thread.resolved_by and forge.is_writer(thread.resolved_by) else "open"
