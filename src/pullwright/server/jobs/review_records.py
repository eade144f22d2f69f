"""What the server keeps of a review: its note in the thread, its findings, and how complete it was."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pullwright.app.engine.outcome_steps import comment_url
from pullwright.app.engine.progress import JobProgress, ReviewProgress
from pullwright.app.engine.requests import ReviewRequest
from pullwright.domain.errors import ForgeError
from pullwright.domain.findings import Finding
from pullwright.domain.outcomes import TrackedFinding
from pullwright.domain.pulls import PostedCheck
from pullwright.domain.text import keep_ends, printable
from pullwright.domain.turns import EntryFacts, ShownFinding, TranscriptEntry
from pullwright.review.conclude.shortfall_codes import FAILED, why_incomplete, why_untested
from pullwright.review.posting.markers import StoredFinding, read_marker
from pullwright.review.result import Review
from pullwright.server.jobs.context import ServerContext
from pullwright.store.reviews import ReviewRow, add_review


def keep_review(context: ServerContext, published: JobProgress, progress: ReviewProgress) -> None:
    """Store a review's note in its thread, its findings, and its row for the statistics. It is safe to run again."""
    key, is_shadow = f"review:{context.record.id}", context.options.is_shadow
    if progress.plan and progress.draft:
        review = progress.draft.review
        _keep_findings(context, progress, review)
        verb = "Reviewed in shadow mode" if is_shadow else "Reviewed"
        text = f"{verb} {progress.pull.head_sha[:10]}: {progress.plan.check.title}"
        facts = EntryFacts(
            findings=tuple(map(_shown_finding, review.findings)), cost_usd=context.cost_usd, is_private=is_shadow
        )
        context.conversation.add(
            TranscriptEntry(key=key, role="note", text=text, detail=progress.url or "", facts=facts, is_writer=True)
        )
        _add_review_row(context, progress, why_incomplete(review), why_untested(review))
    elif progress.verdict:
        context.conversation.add(
            TranscriptEntry(
                key=key,
                role="note",
                text=progress.verdict.title,
                facts=EntryFacts(is_private=is_shadow),
                is_writer=True,
            )
        )
        if published.state == "failed" and isinstance(context.trigger.request, ReviewRequest):
            _add_review_row(context, progress, FAILED, FAILED)


def _add_review_row(context: ServerContext, progress: ReviewProgress, why_incomplete: str, why_untested: str) -> None:
    """Store the row from which the Overview counts reviews. In shadow mode it also holds the unposted check."""
    shadow_check = None
    if progress.plan and context.options.is_shadow:
        check = progress.plan.check
        shadow_check = PostedCheck(
            commit=progress.pull.head_sha, author="", conclusion=check.conclusion, title=check.title, text=check.text
        )
    row = ReviewRow(
        job=context.record.id,
        thread=context.record.thread,
        repository=context.record.ref.repository,
        is_recheck=progress.checks_only,
        why_incomplete=why_incomplete,
        why_untested=why_untested,
        shadow_check=shadow_check,
    )
    add_review(context.database, row)


def _keep_findings(context: ServerContext, progress: ReviewProgress, review: Review) -> None:
    """Store the review's findings, and update the state of the earlier ones that it closes."""
    urls = _comment_urls(context, progress) if progress.url and review.findings else {}
    with context.database.transaction():
        for finding in review.findings:
            context.findings.add(context.record.ref.repository, finding)
        tracked = context.findings.tracked()
        listed = (
            _as_found(tracked[finding.id], finding, urls.get(finding.id, ""), context, progress)
            for finding in review.findings
        )
        context.findings.update([*_as_closed(tracked, progress, review), *listed])


def _as_found(
    tracked: TrackedFinding, finding: Finding, url: str, context: ServerContext, progress: ReviewProgress
) -> TrackedFinding:
    """Return the tracked finding, updated for a review that lists it.

    A run of the checks alone lists earlier findings without looking at them again, so it does not reopen them.
    """
    # A review in shadow mode cannot see that a posted finding was dismissed, so it lists that one again.
    stays_dismissed = context.options.is_shadow and tracked.state == "dismissed"
    if not stays_dismissed and (not progress.checks_only or not tracked.checked_commit):
        tracked = replace(tracked, state="open", checked_commit=progress.pull.head_sha)
    url = url or tracked.url or progress.url or ""
    stored_json = "" if url else StoredFinding.of(finding).model_dump_json()
    return replace(tracked, url=url, noted=stored_json, is_posted=tracked.is_posted or not context.options.is_shadow)


def _as_closed(known: dict[str, TrackedFinding], progress: ReviewProgress, review: Review) -> Iterator[TrackedFinding]:
    """Yield the findings that the review has found fixed, and the open ones that were dismissed before it."""
    for id, state in progress.closed_findings:
        if id in known and id in review.fixed:
            yield replace(known[id], state="fixed", checked_commit=progress.pull.head_sha)
        elif id in known and known[id].state == "open" and state == "dismissed":
            yield replace(known[id], state="dismissed")


def _comment_urls(context: ServerContext, progress: ReviewProgress) -> dict[str, str]:
    """Return the address of each finding's comment, by its id. If GitHub fails, the review's own address will do."""
    urls = {}
    with suppress(ForgeError):
        for comment in context.api.comments():
            marker = read_marker(comment.body) if comment.author.lower() == context.api.me.lower() else None
            for finding in marker.findings if marker and marker.kind == "finding" else ():
                urls[finding.id] = comment_url(progress.pull, comment.id)
    return urls


def _shown_finding(finding: Finding) -> ShownFinding:
    """Return a finding as the web app shows it, with each text made printable and cut to length."""
    proof = finding.proof
    texts = {
        **{name: getattr(finding, name) for name in ("id", "severity", "title", "body", "evidence", "code")},
        "state": "open",
        "place": f"{finding.path}:{finding.line}",
        "proof": "\n\n".join(filter(None, (proof.code, proof.output))) if proof else "",
    }
    return ShownFinding(**{name: keep_ends(printable(text), 4000) for name, text in texts.items()})
