"""What earlier reviews did, read back from the pull request. There is no other record."""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.findings import Finding
from pullwright.domain.outcomes import FindingState
from pullwright.domain.pulls import PostedCheck, PostedComment, PostedReview, Pull, ReviewThread
from pullwright.review.posting.forge import ReviewForge
from pullwright.review.posting.markers import Marker, read_marker

UNSURE_TAG = " [unsure]"


@dataclass(frozen=True, kw_only=True)
class PostedFinding:
    """A finding is in an inline `comment`, or in the body of the review whose node id is `review`."""

    finding: Finding
    state: FindingState
    comment: int | None = None
    thread: ReviewThread | None = None
    review: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReviewRecord:
    """`checkpoint` is the newest record of what models have read. `verdict` is the newest check on the head.

    One that was made against another base is no verdict.
    """

    findings: dict[str, PostedFinding] = field(default_factory=dict)
    reviews: tuple[tuple[PostedReview, Marker], ...] = ()
    folded: frozenset[str] = frozenset()
    checkpoint: Marker | None = None
    verdict: PostedCheck | None = None

    def that_are(self, state: FindingState) -> list[Finding]:
        return [posted.finding for posted in self.findings.values() if posted.state == state]


def check_key(pull: Pull) -> str:
    """A check belongs to a commit, which other pull requests and other bases may share."""
    return hashlib.sha256(f"{pull.ref.number} {pull.base_branch}".encode(errors="replace")).hexdigest()[:6]


def read_tag(pull: Pull) -> str:
    """Ends a commit status whose commit was read in full."""
    return f" [read {check_key(pull)}]"


def our_reviews(forge: ReviewForge, believed: Collection[str]) -> tuple[tuple[PostedReview, Marker], ...]:
    marked = ((review, read_marker(review.body)) for review in forge.reviews() if review.author.lower() in believed)
    return tuple((review, marker) for review, marker in marked if marker and marker.kind == "review")


def read_record(forge: ReviewForge, pull: Pull, believed: Collection[str]) -> ReviewRecord:
    """`believed` holds, in lower case, the logins whose markers count."""
    reviews, timeline = our_reviews(forge, believed), forge.timeline()
    checks = [check for check in timeline.checks if check.author.lower() in believed]
    markers = [marker for check in checks if (marker := _check_marker(check, pull))]
    fixed = set(markers[-1].fixed if markers else ())
    findings = {
        noted.id: PostedFinding(
            finding=noted.finding(),
            state="fixed" if noted.id in fixed or noted.id in marker.fixed else "open",
            review=review.node_id,
        )
        for review, marker in reviews
        for noted in marker.findings
    }
    comments = [each for each in forge.comments() if each.author.lower() in believed] if reviews else []
    marked = [(comment, marker) for comment in comments if (marker := read_marker(comment.body))]
    answered = {comment.reply_to for comment, marker in marked if marker.kind == "fixed"}
    withdrawn = {comment.reply_to for comment, marker in marked if marker.withdraws}
    threads = {thread.first_comment: thread for thread in timeline.threads}
    for comment, marker in marked:
        for noted in marker.findings if marker.kind == "finding" else ():
            thread = threads.get(comment.id)
            state = _state(forge, comment, thread, is_answered=comment.id in answered)
            state = "dismissed" if comment.id in withdrawn else state
            before = findings.get(noted.id)
            # One that was fixed, came back, and went into a body that time, is open.
            if not before or not (before.state == "dismissed" or (before.review and state == "fixed")):
                findings[noted.id] = PostedFinding(
                    finding=noted.finding(), state=state, comment=comment.id, thread=thread
                )
    return replace(record_of_checks(checks, pull), findings=findings, reviews=reviews, folded=timeline.folded)


def record_of_checks(checks: Sequence[PostedCheck], pull: Pull) -> ReviewRecord:
    """Return what our checks, oldest first, say of the reading so far and of the head's verdict."""
    markers = [marker for check in checks if (marker := _check_marker(check, pull))]
    last = next((marker for marker in reversed(markers) if marker.commit or marker.is_unsure), None)
    checkpoint = last if last and last.commit else None
    verdict = next((check for check in reversed(checks) if check.commit == pull.head_sha), None)
    verdict = None if verdict and _key_of(verdict) not in (None, check_key(pull)) else verdict
    return ReviewRecord(checkpoint=checkpoint, verdict=verdict)


def base_note(pull: Pull) -> str:
    """Return the text that ties a check which has no marker, such as an override, to its base."""
    return f"<!-- pullwright:base {check_key(pull)} -->"


def base_tag(pull: Pull) -> str:
    """Return what does the same at the end of a commit status, which has no text."""
    return f" [base {check_key(pull)}]"


def judgement_of(record: ReviewRecord, pull: Pull) -> Marker | None:
    """Return the marker of the review that has judged this head against this base, if one has."""
    return _check_marker(record.verdict, pull) if record.verdict else None


def _key_of(check: PostedCheck) -> str | None:
    """Return the key of the pull request and base that a check is for, where it says."""
    noted = re.search(
        r"<!-- pullwright:base (\w+) -->| \[(?:read|base) (\w+)\](?: \[unsure\])?$", check.text or check.title
    )
    marker = read_marker(check.text)
    return marker.key if marker else noted[1] or noted[2] if noted else None


def _check_marker(check: PostedCheck, pull: Pull) -> Marker | None:
    if check.title.endswith(read_tag(pull)) and not check.text:
        return Marker(kind="check", commit=check.commit)
    if check.title.endswith(UNSURE_TAG) and not check.text:
        return Marker(kind="check", is_unsure=True)
    marker = read_marker(check.text)
    return marker if marker and marker.kind == "check" and marker.key == check_key(pull) else None


def _state(
    forge: ReviewForge, comment: PostedComment, thread: ReviewThread | None, *, is_answered: bool
) -> FindingState:
    """A pull request's author can resolve threads too, so it matters who did."""
    if comment.has_thumbs_down and any(map(forge.is_writer, forge.thumbs_down(comment.id))):
        return "dismissed"
    if is_answered:
        return "fixed"
    return "dismissed" if thread and thread.resolved_by and forge.is_writer(thread.resolved_by) else "open"
