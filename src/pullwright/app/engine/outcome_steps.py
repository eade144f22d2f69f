"""The job that keeps findings' outcomes current. It reads and replays, and writes nothing to the forge."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pullwright.app.engine import pulls
from pullwright.app.engine.context import JobContext
from pullwright.app.engine.requests import Trigger
from pullwright.app.jobs import Job
from pullwright.app.models import run_with_model
from pullwright.app.repo_config import load_config
from pullwright.domain.configuration.schema import Config
from pullwright.domain.errors import ConfigError, UsageError
from pullwright.domain.findings import Finding
from pullwright.domain.outcomes import TrackedFinding
from pullwright.domain.pulls import Pull
from pullwright.domain.stopping import run_stoppable
from pullwright.git.change import Change
from pullwright.llm.errors import ModelError
from pullwright.llm.model import Model
from pullwright.review.incremental import ask_which_are_fixed, in_batches
from pullwright.review.outcomes import check_findings
from pullwright.review.posting.markers import StoredFinding
from pullwright.review.posting.record import PostedFinding, ReviewRecord

_TrackedPairs = Sequence[tuple[TrackedFinding, Finding]]


def decide(trigger: Trigger, context: JobContext) -> tuple[TrackedFinding, ...]:
    """Return the tracked findings as they stand now."""
    if not (all_tracked := context.tracked_findings()):
        return ()
    api, pull = context.api, context.subject()
    is_any_posted = any(tracked.is_posted for tracked in all_tracked)
    record = pulls.record_of(context.settings, api, pull, api.me) if is_any_posted else ReviewRecord()
    posted_by_id = {
        tracked.id: posted
        for tracked in all_tracked
        if (posted := record.findings.get(tracked.id) or unposted(tracked))
    }
    known = [tracked for tracked in all_tracked if tracked.id in posted_by_id]
    unchecked = [
        (tracked, posted_by_id[tracked.id].finding) for tracked in known if tracked.checked_commit != pull.head_sha
    ]
    fixed: dict[str, bool] = {}
    if unchecked:
        with context.job("checks", for_writer=trigger.origin.is_writer) as job, suppress(ConfigError):
            fixed = _check_which_are_fixed(job, context, pull, unchecked)
    return tuple(with_outcome(tracked, posted_by_id[tracked.id], fixed.get(tracked.id), pull) for tracked in known)


def unposted(tracked: TrackedFinding) -> PostedFinding | None:
    """Return a finding from shadow mode in the form of a posted one, or None if no copy of it was stored."""
    if not tracked.noted:
        return None
    return PostedFinding(finding=StoredFinding.model_validate_json(tracked.noted).finding(), state=tracked.state)


def with_outcome(tracked: TrackedFinding, posted: PostedFinding, is_fixed: bool | None, pull: Pull) -> TrackedFinding:
    """Return a tracked finding with its state and URL brought up to date.

    `is_fixed` is what a check of the head has shown, or None if there was no check. A fix outranks a dismissal, since
    people resolve the threads of findings that they have fixed.
    """
    if is_fixed is None:
        is_fixed = tracked.state == "fixed"
    else:
        tracked = replace(tracked, checked_commit=pull.head_sha)
    url = comment_url(pull, posted.comment) if posted.comment else tracked.url
    if is_fixed:
        return replace(tracked, url=url, state="fixed")
    return replace(tracked, url=url, state="dismissed" if posted.state == "dismissed" else "open")


def comment_url(pull: Pull, comment: int) -> str:
    return f"{pull.url}#discussion_r{comment}"


def _check_which_are_fixed(job: Job, context: JobContext, pull: Pull, findings: _TrackedPairs) -> dict[str, bool]:
    """Return, by id, whether each finding is fixed at the head. Those that could not be decided are left out.

    Proofs are replayed first. A model is asked only about a finding that has none to run, and whose file has changed.
    About a dismissed finding, it is asked only once, at the merge.
    """
    with pulls.fetched_change(job, context.api, pull) as change:
        if change.base_commit == change.head_commit or (pull.is_merged and not change.files):
            # Its base holds it by now, so there is no change left to compare.
            return {}
        config = load_config(change.trusted, job.settings, context.api.read_shared)
        fixed = run_stoppable(_replay(job, change, config, [finding for _, finding in findings]))
        doubtful = []
        for tracked, finding in findings:
            if tracked.id in fixed:
                continue
            if _is_untouched(change, finding.path, tracked.checked_commit):
                fixed[tracked.id] = tracked.state == "fixed"
            elif tracked.state != "dismissed" or pull.is_merged:
                doubtful.append(finding)
        return fixed | (_ask_a_model(job, change, config, doubtful) if doubtful else {})


async def _replay(job: Job, change: Change, config: Config, findings: Sequence[Finding]) -> dict[str, bool]:
    """Run the findings' proofs on a thread, and stop the sandbox afterwards. Return, by id, whether each is fixed."""
    try:
        return await asyncio.to_thread(
            check_findings, findings, change, config, lambda: job.open_testbed(change, config, None)
        )
    finally:
        job.cancelled.set()


def _is_untouched(change: Change, path: str, since: str) -> bool:
    """Whether a file is the same at the change's head as at the commit `since`."""
    git = change.head.objects.git
    before, now = (
        git.line_or_none("rev-parse", "--verify", "--quiet", f"{commit}:{path}") for commit in (since, change.head.id)
    )
    return bool(since and before) and before == now


def _ask_a_model(job: Job, change: Change, config: Config, findings: Sequence[Finding]) -> dict[str, bool]:
    """Ask a model whether each finding is fixed. Those that it could not be asked about wait for the next time."""
    answers: dict[str, bool] = {}

    async def ask(model: Model) -> None:
        for batch in in_batches(findings):
            fixed = await ask_which_are_fixed(model, batch, change)
            answers.update({finding.id: finding.id in fixed for finding in batch})

    with suppress(ModelError, UsageError):
        settings = job.settings.model_copy(update={"turn_budget_usd": config.budget_usd})
        run_with_model(config, settings, job.environ, job.ledger, ask)
    return answers
