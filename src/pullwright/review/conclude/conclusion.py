"""Puts the stages' results together. The gate and the coverage follow from how the planned work ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pullwright.domain.configuration.schema import Config
from pullwright.domain.findings import Finding, in_order
from pullwright.git.change import Change
from pullwright.review.checks.run import ChecksRun
from pullwright.review.checks.scans import without_code_near_credentials
from pullwright.review.conclude.coverage import covered
from pullwright.review.conclude.merging import join_with_checks, limit_minor
from pullwright.review.conclude.remedies import Remedies
from pullwright.review.gate import decide_gate
from pullwright.review.incremental import Rechecked, is_known, joined_with_earlier
from pullwright.review.model_review import ModelResult
from pullwright.review.plan import ReviewPlan
from pullwright.review.result import Dropped, FileCoverage, Review


@dataclass(frozen=True, kw_only=True)
class StageResults:
    """What was planned, and what each stage gave."""

    coverage: Mapping[str, FileCoverage]
    plan: ReviewPlan
    checks: ChecksRun
    rechecked: Rechecked
    by_models: ModelResult
    has_model: bool


def conclude(change: Change, config: Config, stages: StageResults, remedies: Remedies) -> Review:
    """Build the finished review from the stages' results: its findings, shortfalls, coverage and gate."""
    checks, rechecked, by_models = stages.checks, stages.rechecked, stages.by_models
    findings, dropped = _findings(stages)
    assessment = by_models.opinion
    if assessment:
        assessment = replace(assessment, dropped=tuple(dict.fromkeys([*assessment.dropped, *dropped])))
    shortfalls = tuple(
        replace(shortfall, remedy=remedies.of(shortfall.reason, shortfall.remedy))
        for shortfall in stages.plan.shortfalls([*checks.endings, *by_models.endings])
    )
    score = assessment.score if assessment else None
    decision = decide_gate(config, findings=findings, shortfalls=shortfalls, score=score, has_model=stages.has_model)
    return Review(
        label=change.label,
        base=change.base_commit,
        head=change.head_commit,
        gate=decision.gate,
        tripping=decision.tripping,
        threshold=config.gate.threshold,
        shortfalls=shortfalls,
        required=decision.required,
        files=covered(stages.coverage, shortfalls, config),
        findings=tuple(findings),
        tests=checks.tests.summary,
        notes=(*checks.notes, *rechecked.notes, *by_models.notes),
        opinion=assessment,
        is_unsure=decision.is_unsure,
        is_recheck_unfinished=rechecked.is_unfinished,
        fixed=tuple(id for id in rechecked.fixed if id not in {finding.id for finding in findings}),
    )


def _findings(stages: StageResults) -> tuple[Sequence[Finding], list[Dropped]]:
    """Return the review's findings, with one for each defect, and the models' findings that this leaves out."""
    rechecked = stages.rechecked
    dismissed_checks = [finding for finding in stages.checks.findings if is_known(finding, rechecked.dismissed)]
    standing = [finding for finding in stages.checks.findings if finding not in dismissed_checks]
    earlier = [*rechecked.open, *rechecked.dismissed, *dismissed_checks]
    checked, candidates = join_with_checks(standing, stages.by_models.candidates)
    repeats = [candidate.finding for candidate in candidates if candidate.repeats_any_of(earlier)]
    new, too_many = limit_minor(
        [candidate.finding for candidate in candidates if candidate.finding not in repeats],
        already_open=sum(finding.severity == "low" for finding in rechecked.open),
    )
    findings, dismissed = joined_with_earlier([*checked, *in_order(new)], rechecked)
    reported = "An earlier review has reported it."
    dropped = [
        Dropped(path=finding.path, title=finding.title, stage="reflection", reason=reported)
        for finding in (*repeats, *dismissed)
    ]
    return without_code_near_credentials(in_order(findings)), [*too_many, *dropped]
