"""One review, from a change to its gate."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from pullwright.domain.config import Config
from pullwright.domain.findings import Finding, in_order
from pullwright.review.checks.run import Evidence, OpenLab, Progress, gather_evidence
from pullwright.review.checks.scans import without_code_near_credentials
from pullwright.review.gate import decide, is_unsure
from pullwright.review.incremental import Earlier, is_known, on_head, recheck, with_own_id
from pullwright.review.opinion import Models, consult, spent_only
from pullwright.review.result import Gap, Review, TestSummary
from pullwright.review.triage import triage
from pullwright.workspace.change import Change

OpenModels = Callable[[], Awaitable[Models]]


async def review_change(
    change: Change, config: Config, earlier: Earlier, *, open_lab: OpenLab, models: OpenModels | Gap, progress: Progress
) -> Review:
    """`models` is a Gap where there are none: stage 1 then decides. Stage 1 always sees the whole change."""
    coverage = triage(change, config.ignore_paths)
    evidence = Evidence([], TestSummary(not_run=Gap("nothing changed")))
    if change.files:
        evidence = await asyncio.to_thread(gather_evidence, change, config, open_lab, progress)
    evidence.findings = list(in_order(evidence.findings))
    candidates = change.files if earlier.to_read is None else earlier.to_read.values()
    to_read = [file for file in candidates if coverage[file.path].reviewed]
    opened = (
        await models() if not isinstance(models, Gap) and (to_read or (earlier.open and earlier.has_moved)) else None
    )

    if earlier.open:
        progress("Checking the earlier findings again")
    rechecked = await recheck(
        earlier, change, evidence, config, opened.reviewer if opened and earlier.has_moved else None
    )
    dismissed = [on_head(finding, change) for finding in earlier.dismissed]
    found, notes, opinion = list(evidence.findings), evidence.notes + rechecked.notes, None
    unread = (
        dict.fromkeys((file.path for file in to_read), "changed since the last review") if earlier.checks_only else {}
    )
    if opened and to_read:
        told = replace(evidence, findings=_joined(evidence.findings, rechecked.open, ()) + dismissed)
        consulted = await consult(change, to_read, told, config, opened, progress)
        opinion, unread = consulted.opinion, consulted.unread
        found += in_order(consulted.findings)
        notes += consulted.notes
    elif opened:
        opinion = spent_only(opened)
    for path, reason in unread.items():
        coverage[path] = replace(coverage[path], reviewed=False, reason=reason)
    if earlier.to_read is not None and not to_read:
        notes.append("Models read all of this in an earlier review.")

    files, findings = tuple(coverage.values()), in_order(_joined(found, rechecked.open, dismissed))
    gate, reasons = decide(config.gate, findings=findings, files=files, tests=evidence.tests, opinion=opinion)
    lacks_model = bool(change.files) and (earlier.to_read is None or bool(to_read))
    return Review(
        label=change.label,
        base=change.base_commit,
        head=change.head_commit,
        gate=gate,
        reasons=reasons,
        files=files,
        findings=tuple(without_code_near_credentials(findings)),
        tests=evidence.tests,
        notes=tuple(notes),
        opinion=opinion,
        no_model=models if isinstance(models, Gap) and lacks_model else None,
        is_unsure=is_unsure(config.gate, opinion),
        fixed=tuple(each for each in rechecked.fixed if each not in {finding.id for finding in findings}),
    )


def _joined(found: Sequence[Finding], still_open: Sequence[Finding], dismissed: Sequence[Finding]) -> list[Finding]:
    """One that is found again keeps the id and severity that it was posted with."""
    kept = {finding.id: finding for finding in still_open}
    new = []
    for finding in found:
        if old := next((each for each in still_open if is_known(finding, [each])), None):
            kept[old.id] = (
                old if old.proof and not finding.proof else replace(finding, id=old.id, severity=old.severity)
            )
        elif not is_known(finding, dismissed):
            new.append(with_own_id(finding, [*still_open, *dismissed]))
    return [*kept.values(), *new]
