"""Runs all the suites that a change can affect, side by side, and puts their results together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.configuration.schema import Tests
from pullwright.domain.findings import Finding, finding_id
from pullwright.git.change import Change
from pullwright.review.checks.related import related_tests
from pullwright.review.checks.suites import SuiteRun, could_not_start, run_suite, work_for
from pullwright.review.checks.untested import find_untested, listed
from pullwright.review.concurrency import in_threads
from pullwright.review.result import TestSummary
from pullwright.review.reviewer import ReportProgress
from pullwright.review.work import TESTS, Done, Ending, Reason, Shortfall
from pullwright.sandbox.backend import CannotRun
from pullwright.testing.definitions import ProjectDefinition
from pullwright.testing.selection import SuiteSelection, owner
from pullwright.testing.setups import SetupFailed
from pullwright.testing.testbed import Testbed


@dataclass(kw_only=True)
class TestsRun:
    """What the tests showed. `runs` are the suites in which tests ran."""

    summary: TestSummary
    runs: list[SuiteRun] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)


def run_tests(
    change: Change, rules: Tests, selection: SuiteSelection, testbed: Testbed | CannotRun, progress: ReportProgress
) -> TestsRun:
    """Run the selected suites. Where there is an error in place of a testbed, it is why none can run."""
    related = related_tests(change)
    untested = find_untested(change, rules, selection, related)

    if isinstance(testbed, SetupFailed) and not selection.suites:
        message = f"Tests not run: {testbed.cause}"
        untested.shortfalls = [
            Shortfall(work=TESTS, reason=Reason.SETUP_FAILED, message=message, remedy=testbed.remedy)
        ]

    def run(suite: ProjectDefinition) -> SuiteRun:
        try:
            if isinstance(testbed, CannotRun):
                raise testbed
            own = [path for path in related if owner(selection.projects, path) is suite]
            return run_suite(change, testbed.suite(suite), own, progress)
        except CannotRun as error:
            return could_not_start(suite, error)

    runs = in_threads(
        run, selection.suites, width=1 if isinstance(testbed, CannotRun) else testbed.sandbox_session.width
    )
    endings: list[Ending] = [*untested.shortfalls] or [Done(TESTS)]
    for suite, ran in zip(selection.suites, runs, strict=True):
        endings += ran.shortfalls or [Done(work_for(suite))]
    notes = [note for ran in runs for note in ran.notes]
    if untested.files and runs:
        notes.append(f"No test suite runs the code in {listed(untested.files)}.")
    if runs:
        summary = replace(
            _combined_summary([ran.summary for ran in runs]),
            has_none=selection.is_all_untested and not untested.shortfalls,
        )
    elif untested.shortfalls:
        summary = TestSummary(not_run=untested.shortfalls[0].message.removeprefix("Tests not run: "))
    else:
        has_suites = any(project.runner for project in selection.projects)
        summary = TestSummary(
            not_run="the change affects no test suite" if has_suites else "no tests were found", has_none=True
        )
    ran_tests = [ran for ran in runs if ran.suite]
    return TestsRun(summary=summary, runs=ran_tests, findings=_distinct_findings(runs), notes=notes, endings=endings)


def _combined_summary(suites: Sequence[TestSummary]) -> TestSummary:
    """Sum up the suites. Tests count as run if they ran in any."""
    ran = [suite for suite in suites if not suite.not_run]
    counts = [suite.ran for suite in ran if suite.ran is not None]
    return TestSummary(
        not_run=None if ran else suites[0].not_run,
        runner=", ".join(dict.fromkeys(suite.runner for suite in ran or suites if suite.runner)) or None,
        ran=sum(counts) if counts else None,
        new_failures=sum(suite.new_failures for suite in suites),
        stopped=next((suite.stopped for suite in suites if suite.stopped), None),
        suites=tuple(suites),
    )


def _distinct_findings(runs: Sequence[SuiteRun]) -> list[Finding]:
    """Keep one finding for a test that two suites both ran. Tests that only share a name are told apart by suite."""
    findings: dict[str, Finding] = {}
    for run in runs:
        for finding in run.findings:
            names_no_file = finding.proof is not None and not finding.proof.tests[0].file
            if names_no_file and (run.summary.path or finding.id in findings):
                finding = replace(finding, id=finding_id(finding.id, run.summary.name))
            findings.setdefault(finding.id, finding)
    return list(findings.values())
