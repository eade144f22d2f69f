"""One review, from a change to its gate: plan, check and find, verify, judge, conclude."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from pullwright.domain.config import Config
from pullwright.domain.diff import FileChange
from pullwright.domain.findings import in_order
from pullwright.review.checks.run import Checks, OpenLab, run_checks
from pullwright.review.checks.scans import without_code_near_credentials
from pullwright.review.concurrency import errors_ungrouped
from pullwright.review.coverage import covered
from pullwright.review.find.finder import capacity_of
from pullwright.review.gate import decide_gate
from pullwright.review.incremental import Earlier, Rechecked, joined_with_earlier, recheck
from pullwright.review.merging import join_with_checks, limit_minor
from pullwright.review.model_review import ModelResult, ModelReview
from pullwright.review.plan import Plan, plan_checks, plan_review
from pullwright.review.remedies import Remedies
from pullwright.review.result import FileCoverage, NoModel, Review
from pullwright.review.reviewer import Models, Progress
from pullwright.review.triage import triage
from pullwright.workspace.change import Change

OpenModels = Callable[[], Awaitable[Models]]


@dataclass(frozen=True, kw_only=True)
class ReviewTools:
    """What an entrance lends to a review. Without models, the checks decide."""

    open_lab: OpenLab
    open_models: OpenModels | NoModel
    remedies: Remedies
    progress: Progress


async def review_change(change: Change, config: Config, earlier: Earlier, tools: ReviewTools) -> Review:
    """Run the checks while a model reads the change, verify its suspicions, have that judged, and set the gate."""
    coverage = triage(change, config.ignore_paths)
    unseen = change.files if earlier.to_read is None else earlier.to_read.values()
    to_read = [file for file in unseen if coverage[file.path].reviewed]
    planned_checks = plan_checks(change, config)

    with errors_ungrouped():
        async with asyncio.TaskGroup() as group:
            checking = group.create_task(
                asyncio.to_thread(run_checks, planned_checks, change, config, tools.open_lab, tools.progress)
            )
            stages = await _open_model_stages(change, config, tools, is_needed=bool(to_read) or earlier.needs_model)
            plan = await _plan(change, config, list(coverage.values()), to_read, stages, tools)
            if stages and plan.slices:
                group.create_task(stages.find(plan, to_read))
            checks = await checking
            rechecked = await recheck(
                earlier, change, checks, config, stages.reviewer.model if stages else None, tools.progress
            )

    if stages:
        settled = [*checks.findings, *rechecked.open]
        await stages.verify_and_judge(plan, checks, settled=settled, dismissed=rechecked.dismissed)
    notes = ["Models read all of this in an earlier review."] if earlier.to_read is not None and not to_read else []
    return _conclude(change, config, plan, coverage, checks, rechecked, stages, tools.remedies, notes)


async def _open_model_stages(
    change: Change, config: Config, tools: ReviewTools, *, is_needed: bool
) -> ModelReview | None:
    if isinstance(tools.open_models, NoModel) or not is_needed:
        return None
    return ModelReview(change, config, await tools.open_models(), tools.progress)


async def _plan(
    change: Change,
    config: Config,
    coverage: Sequence[FileCoverage],
    to_read: Sequence[FileChange],
    stages: ModelReview | None,
    tools: ReviewTools,
) -> Plan:
    """Gather what planning needs, and plan."""
    no_model = tools.open_models if isinstance(tools.open_models, NoModel) else NoModel("There is nothing to read")

    def plan() -> Plan:
        return plan_review(
            config,
            checks=plan_checks(change, config),
            coverage=coverage,
            to_read=to_read,
            with_functions=stages.listings_with_functions(to_read) if stages else {},
            capacity=capacity_of(stages.reviewer) if stages else no_model,
        )

    return await asyncio.to_thread(plan)


def _conclude(
    change: Change,
    config: Config,
    plan: Plan,
    coverage: dict[str, FileCoverage],
    checks: Checks,
    rechecked: Rechecked,
    stages: ModelReview | None,
    remedies: Remedies,
    notes: Sequence[str],
) -> Review:
    """Put the stages' results together. The gate and the coverage follow from how the planned work ended."""
    by_models = stages.result if stages else ModelResult()
    checked, candidates = join_with_checks(checks.findings, by_models.candidates)
    earlier = [*rechecked.open, *rechecked.dismissed]
    new = [candidate.finding for candidate in candidates if not candidate.repeats_any_of(earlier)]
    new, dropped = limit_minor(new, already_open=sum(finding.severity == "low" for finding in rechecked.open))
    dropped += [candidate.as_repeat() for candidate in candidates if candidate.repeats_any_of(earlier)]
    findings = in_order(joined_with_earlier([*checked, *in_order(new)], rechecked))
    opinion = stages.opinion(dropped) if stages else None

    shortfalls = tuple(
        replace(shortfall, remedy=remedies.of(shortfall.reason, shortfall.remedy))
        for shortfall in plan.shortfalls([*checks.endings, *by_models.endings])
    )
    decision = decide_gate(config, findings=findings, shortfalls=shortfalls, score=opinion.score if opinion else None)
    return Review(
        label=change.label,
        base=change.base_commit,
        head=change.head_commit,
        gate=decision.gate,
        tripping=decision.tripping,
        threshold=config.gate.threshold,
        shortfalls=shortfalls,
        required=decision.required,
        files=covered(coverage, shortfalls, config),
        findings=tuple(without_code_near_credentials(findings)),
        tests=checks.tests.summary,
        notes=(*checks.notes, *rechecked.notes, *(stages.notes() if stages else ()), *notes),
        opinion=opinion,
        is_unsure=decision.is_unsure,
        fixed=tuple(id for id in rechecked.fixed if id not in {finding.id for finding in findings}),
    )
