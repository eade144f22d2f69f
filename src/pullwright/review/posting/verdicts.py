"""Builds the check that is posted on a commit: for a review, an error, an override or a merge queue."""

from dataclasses import replace

from pullwright.domain.errors import ForgeError, PullwrightError, first_error
from pullwright.domain.findings import Finding
from pullwright.domain.markup.markdown import fenced, inert, inert_line, span
from pullwright.domain.pulls import Annotation, CheckResult, Conclusion, PostedCheck, Pull
from pullwright.domain.text import keep_ends, one_line, printable, valid, without_paths
from pullwright.review.posting.markers import Marker
from pullwright.review.posting.record import UNSURE_TAG, ReviewRecord, base_note, base_tag, check_key, read_tag
from pullwright.review.report import wording
from pullwright.review.result import Review

_MOST_ANNOTATIONS = 50
_OVERRIDDEN = "Overridden by"


def of_review(review: Review, pull: Pull, record: ReviewRecord, summary: str, *, required: bool) -> CheckResult:
    """Turn a review into its check. A writer's override of this head keeps the check successful."""
    marker = _marker(review, pull, record)
    is_unfinished = review.gate == "incomplete" or (review.gate == "pass" and review.no_model is not None)
    conclusion: Conclusion = "failure"
    if is_unfinished:
        # GitHub lets `neutral` pass, so a required check must fail instead.
        conclusion = "failure" if required else "neutral"
    elif review.gate == "pass":
        conclusion = "success"
    tag = UNSURE_TAG if marker.is_unsure else ""
    if marker.commit and not marker.unread:
        tag = read_tag(pull)
    # An annotation stands in the diff, where a model's minor finding does not belong.
    annotated = [finding for finding in review.findings if finding.severity != "low" or finding.evidence == "tool"]
    result = CheckResult(
        conclusion=conclusion,
        title=one_line(_title(review)),
        summary=summary,
        text=marker.line(),
        tag=tag,
        annotations=tuple(map(_annotation, annotated[:_MOST_ANNOTATIONS])),
        is_unfinished=is_unfinished,
    )
    before = record.verdict
    if before and before.conclusion == "success" and before.title.startswith(_OVERRIDDEN):
        return replace(result, conclusion="success", title=before.title.removesuffix(result.tag), is_unfinished=False)
    return result


def of_error(error: BaseException) -> CheckResult:
    """Return the failed check for a review that ended with an error."""
    error = first_error(error)
    if isinstance(error, KeyboardInterrupt):
        error = PullwrightError("The review was stopped before it finished.")
    # Any other error's text may name paths or addresses of the server, so it is only logged.
    words = str(error) if isinstance(error, PullwrightError) else f"Internal error: {type(error).__name__}"
    words = words if isinstance(error, ForgeError) else without_paths(words)
    summary = f"### The review failed\n\n{fenced(keep_ends(words, 4000), 'text')}"
    return CheckResult(
        conclusion="failure", title=one_line(words.partition("\n")[0]), summary=summary, is_unfinished=True
    )


def of_override(writer: str, reason: str, pull: Pull) -> CheckResult:
    """Return the successful check that records a writer's override of the gate."""
    summary = f"{span(writer)} overrode the gate for this commit:\n\n{inert(keep_ends(reason, 2000))}"
    title = one_line(f"{_OVERRIDDEN} {writer}: {reason}")
    return CheckResult(conclusion="success", title=title, summary=summary, text=base_note(pull), tag=base_tag(pull))


def of_unreviewed_base(pull: Pull) -> CheckResult:
    """Return the check for a head that has a new base and gets no review, so that the old base's does not stand."""
    title = "It has not been reviewed against its new base"
    summary = f"{title}. A writer can comment `/pullwright review`."
    return CheckResult(
        conclusion="failure", title=title, summary=summary, text=base_note(pull), tag=base_tag(pull), is_unfinished=True
    )


def of_queue(pull: Pull, verdict: PostedCheck | None, *, required: bool) -> CheckResult:
    """Return the check for a merge queue's commit, which repeats the pull request's own verdict."""
    conclusion = verdict.conclusion if verdict else "neutral"
    title = one_line(verdict.title.removesuffix(read_tag(pull)) if verdict else "Its head has not been reviewed")
    return CheckResult(
        conclusion="failure" if required and conclusion == "neutral" else conclusion,
        title=title,
        summary=f"The verdict on pull request {pull.ref.number} at {pull.head_sha[:10]}: {inert_line(title)}",
        is_unfinished=conclusion == "neutral",
    )


def _title(review: Review) -> str:
    """Give the first reason why the check does not pass, or else the headline."""
    if tripped := wording.tripping_line(review) or wording.unsure_line(review):
        return tripped
    if review.required:
        return review.required[0].message
    if no_model := review.no_model:
        others = [shortfall for shortfall in review.shortfalls if shortfall is not no_model]
        return "; ".join([no_model.message, *wording.warnings(others)])
    return wording.headline(review)


def _marker(review: Review, pull: Pull, record: ReviewRecord) -> Marker:
    """Build the check's marker, which says what was read and which findings are fixed.

    A review that is unsure or unfinished records nothing as read, so that the next one reads it again.
    """
    unread = [valid(file.path) for file in review.files if file.counts and not file.reviewed]
    fixed_before = {finding.id for finding in record.that_are("fixed")}
    fixed = fixed_before.union(review.fixed) - {finding.id for finding in review.findings}
    marker = Marker(kind="check", key=check_key(pull), fixed=sorted(fixed), is_unsure=review.is_unsure)
    return marker.model_copy(update={"commit": pull.head_sha, "unread": unread}) if review.counts_as_read else marker


def _annotation(finding: Finding) -> Annotation:
    return Annotation(
        path=valid(finding.path),
        line=finding.line,
        end_line=finding.end_line,
        level="notice" if finding.severity == "low" else "warning" if finding.severity == "medium" else "failure",
        title=one_line(finding.title),
        message=keep_ends(printable(finding.body or finding.title), 4000),
    )
