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

_Pairs = Sequence[tuple[TrackedFinding, Finding]]


def decide(trigger: Trigger, context: JobContext) -> tuple[TrackedFinding, ...]:
    """Return the tracked findings as they stand now."""
    if not (tracked := context.tracked_findings()):
        return ()
    api, pull = context.api, context.subject()
    record = (
        pulls.record_of(context.settings, api, pull, api.me)
        if any(one.is_posted for one in tracked)
        else ReviewRecord()
    )
    known = {one.id: posted for one in tracked if (posted := record.findings.get(one.id) or unposted(one))}
    unchecked = [
        (one, known[one.id].finding) for one in tracked if one.id in known and one.checked_commit != pull.head_sha
    ]
    fixed: dict[str, bool] = {}
    if unchecked:
        with context.job("checks", for_writer=trigger.origin.is_writer) as job, suppress(ConfigError):
            fixed = _check(job, context, pull, unchecked)
    return tuple(with_outcome(one, known[one.id], fixed.get(one.id), pull) for one in tracked if one.id in known)


def unposted(tracked: TrackedFinding) -> PostedFinding | None:
    """Return a finding of shadow mode in the form that a posted one has."""
    return (
        PostedFinding(finding=StoredFinding.model_validate_json(tracked.noted).finding(), state=tracked.state)
        if tracked.noted
        else None
    )


def with_outcome(tracked: TrackedFinding, posted: PostedFinding, is_fixed: bool | None, pull: Pull) -> TrackedFinding:
    """Join what the forge says with what a check of the head has shown, which is None if there was none.

    A fix outranks a dismissal, since people resolve the threads of findings that they have fixed.
    """
    if is_fixed is None:
        is_fixed = tracked.state == "fixed"
    else:
        tracked = replace(tracked, checked_commit=pull.head_sha)
    url = comment_url(pull, posted.comment) if posted.comment else tracked.url
    return replace(
        tracked, url=url, state="fixed" if is_fixed else "dismissed" if posted.state == "dismissed" else "open"
    )


def comment_url(pull: Pull, comment: int) -> str:
    return f"{pull.url}#discussion_r{comment}"


def _check(job: Job, context: JobContext, pull: Pull, findings: _Pairs) -> dict[str, bool]:
    """Replay the proofs. Ask a model only about a finding that has none to run, and whose file has changed.

    About a dismissed finding, a model is asked only once, at the merge.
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
    try:
        return await asyncio.to_thread(
            check_findings, findings, change, config, lambda: job.open_testbed(change, config, None)
        )
    finally:
        job.cancelled.set()


def _is_untouched(change: Change, path: str, since: str) -> bool:
    git = change.head.objects.git
    before, now = (
        git.ask("rev-parse", "--verify", "--quiet", f"{commit}:{path}") for commit in (since, change.head.id)
    )
    return bool(since and before) and before == now


def _ask_a_model(job: Job, change: Change, config: Config, findings: Sequence[Finding]) -> dict[str, bool]:
    """Return whether each is fixed. Those that no model could be asked about are left out, for the next time."""
    answers: dict[str, bool] = {}

    async def ask(model: Model) -> None:
        for batch in in_batches(findings):
            fixed = await ask_which_are_fixed(model, batch, change)
            answers.update({finding.id: finding.id in fixed for finding in batch})

    with suppress(ModelError, UsageError):
        settings = job.settings.model_copy(update={"turn_budget_usd": config.budget_usd})
        run_with_model(config, settings, job.environ, job.ledger, ask)
    return answers
