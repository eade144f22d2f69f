"""Finds out, without a review and without a model, whether findings are fixed on a head."""

from collections.abc import Sequence
from functools import cache

from pullwright.domain.configuration.schema import Config
from pullwright.domain.findings import Finding
from pullwright.git.change import Change
from pullwright.review.checks.run import OpenTestbed, run_checks
from pullwright.review.incremental import shown_fixed
from pullwright.review.plan import plan_checks
from pullwright.review.verify.replay import replay_proof
from pullwright.review.work import SCAN, WorkKind
from pullwright.sandbox.backend import CannotRun
from pullwright.testing.selection import select


def check_findings(
    findings: Sequence[Finding], change: Change, config: Config, open_testbed: OpenTestbed
) -> dict[str, bool]:
    """Return whether each finding is fixed, by id, for those whose proof or tool can tell.

    The answer is only counted and sets no gate, so a proof that passes is believed even on a stranger's code.
    """
    if not change.files:
        return {finding.id: True for finding in findings}
    open_once = cache(open_testbed)
    fixed = {}
    if by_tools := [finding for finding in findings if finding.evidence == "tool"]:
        needs_linters = any(finding.found_by == "linter" for finding in by_tools)
        linters = (work for work in plan_checks(change, config, ()) if work.kind is WorkKind.LINTER and needs_linters)
        checks = run_checks((SCAN, *linters), select(change, config.tests), change, config, open_once, lambda _: None)
        fixed = {finding.id: bool(shown_fixed(finding, change, checks)) for finding in by_tools}
    if not config.tests.enabled:
        return fixed
    for finding in findings:
        try:
            result = replay_proof(finding.proof, open_once()).result if finding.proof else "not_run"
        except CannotRun:
            continue
        if result != "not_run":
            fixed[finding.id] = result == "passes"
    return fixed
