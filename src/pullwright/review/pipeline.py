"""Runs one review, from a change to its gate: plan, check and find, verify, judge, conclude."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass

from pullwright.domain.configuration.schema import Config
from pullwright.git.change import Change
from pullwright.review.checks.run import OpenTestbed, run_checks
from pullwright.review.conclude.conclusion import StageResults, conclude
from pullwright.review.conclude.remedies import Remedies
from pullwright.review.concurrency import side_by_side
from pullwright.review.find.finder import capacity_of
from pullwright.review.incremental import EarlierReview, recheck
from pullwright.review.model_review import ModelResult, ModelReview
from pullwright.review.plan import plan_checks, plan_review
from pullwright.review.result import NoModel, Review
from pullwright.review.reviewer import ReportProgress, ReviewModels
from pullwright.review.triage import triage
from pullwright.testing.selection import select

OpenModels = Callable[[], Awaitable[ReviewModels]]


@dataclass(frozen=True, kw_only=True)
class ReviewTools:
    """What the caller supplies to a review: a testbed, models, remedies to show, and a way to report progress.

    Without models, the checks alone decide the gate.
    """

    open_testbed: OpenTestbed
    open_models: OpenModels | NoModel
    remedies: Remedies
    progress: ReportProgress

    @property
    def has_model(self) -> bool:
        """Whether a model reviews this repository, even if it is not asked about this push."""
        return not isinstance(self.open_models, NoModel) or self.open_models.is_recheck

    @property
    def no_model(self) -> NoModel:
        """The reason to give when no model is opened."""
        return self.open_models if isinstance(self.open_models, NoModel) else NoModel(cause="There is nothing to read")


async def review_change(change: Change, config: Config, earlier: EarlierReview, tools: ReviewTools) -> Review:
    """Run the checks while a model reads the change, verify its suspicions, have that judged, and set the gate."""
    coverage = triage(change, config.ignore_paths)
    unseen = change.files if earlier.to_read is None else earlier.to_read.values()
    to_read = [file for file in unseen if coverage[file.path].reviewed]
    selection = select(change, config.tests)
    planned_checks = plan_checks(change, config, [suite.name for suite in selection.suites])

    with ExitStack() as stack:
        async with side_by_side() as group:
            checking = group.create_task(
                asyncio.to_thread(
                    run_checks, planned_checks, selection, change, config, tools.open_testbed, tools.progress
                )
            )
            models = await _open_models(change, config, tools, is_needed=bool(to_read) or earlier.needs_model)
            if models:
                stack.callback(models.close)
            plan = plan_review(
                config,
                checks=planned_checks,
                coverage=coverage.values(),
                to_read=to_read,
                with_functions=await models.listings_with_functions(to_read) if models else {},
                capacity=capacity_of(models.reviewer) if models else tools.no_model,
            )
            if models and plan.slices:
                group.create_task(models.find(plan, to_read))
            checks = await checking
            reviewer = models.reviewer.model if models else None
            rechecked = await recheck(earlier, change, checks, reviewer, tools.progress)

        by_models = ModelResult()
        if models:
            by_models = await models.verify_and_judge(
                plan, checks, rechecked, is_small_follow_up=earlier.is_small_follow_up
            )
    if earlier.to_read is not None and not to_read:
        by_models.notes.append("Models read all of this in an earlier review.")
    stages = StageResults(
        coverage=coverage, plan=plan, checks=checks, rechecked=rechecked, by_models=by_models, has_model=tools.has_model
    )
    return conclude(change, config, stages, tools.remedies)


async def _open_models(change: Change, config: Config, tools: ReviewTools, *, is_needed: bool) -> ModelReview | None:
    if isinstance(tools.open_models, NoModel) or not is_needed:
        return None
    return ModelReview(change, config, await tools.open_models(), tools.progress)
