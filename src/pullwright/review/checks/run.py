"""Runs the planned checks: the scans, the test suites and the linters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pullwright.domain.configuration.schema import Config
from pullwright.domain.findings import Finding, in_order
from pullwright.domain.text import first_few, one_line
from pullwright.git.change import Change
from pullwright.review.checks.linters import lint
from pullwright.review.checks.scans import scan
from pullwright.review.checks.suites import reason_of
from pullwright.review.checks.tests import TestsRun, run_tests
from pullwright.review.result import TestSummary
from pullwright.review.reviewer import ReportProgress
from pullwright.review.work import SCAN, TESTS, Done, Ending, Reason, Shortfall, WorkItem, WorkKind
from pullwright.sandbox.backend import CannotRun
from pullwright.sandbox.session import SandboxSession
from pullwright.testing.selection import SuiteSelection
from pullwright.testing.testbed import Testbed

OpenTestbed = Callable[[], Testbed]


@dataclass(kw_only=True)
class ChecksRun:
    """What the checks showed. `testbed` is set if a model may run code there."""

    tests: TestsRun
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    testbed: Testbed | None = None

    @property
    def all_linters_ran(self) -> bool:
        return all(isinstance(ending, Done) for ending in self.endings if ending.work.kind is WorkKind.LINTER)


def run_checks(
    planned: Sequence[WorkItem],
    selection: SuiteSelection,
    change: Change,
    config: Config,
    open_testbed: OpenTestbed,
    progress: ReportProgress,
) -> ChecksRun:
    """Run the scans, then the selected suites, then the linters, which may need what those have installed."""
    if not planned:
        return ChecksRun(tests=TestsRun(summary=TestSummary(not_run="nothing changed")))
    switched_off = TestsRun(summary=TestSummary(not_run="`tests.enabled` is false"))
    checks = ChecksRun(tests=switched_off, findings=scan(change, config), endings=[Done(SCAN)])
    if planned != (SCAN,):
        testbed = _opened(open_testbed)
        if TESTS in planned:
            checks.tests = run_tests(change, config.tests, selection, testbed, progress)
            checks.testbed = testbed if isinstance(testbed, Testbed) else None
        for work in (work for work in planned if work.kind is WorkKind.LINTER):
            try:
                if isinstance(testbed, CannotRun):
                    raise testbed
                progress(f"Linting with {one_line(work.name, 60)}")
                _lint(work, change, testbed.sandbox_session, config.tests.timeout_s, checks)
            except CannotRun as error:
                message = f"Linters not run: {error.cause}"
                checks.endings.append(
                    Shortfall(work=work, reason=reason_of(error), message=message, remedy=error.remedy)
                )
    checks.endings += checks.tests.endings
    checks.findings = list(in_order([*checks.findings, *checks.tests.findings]))
    checks.notes[:0] = checks.tests.notes
    if absent := change.head.absent:
        names = first_few(absent, 5, lambda path: f"`{one_line(path)}`")
        checks.notes.append(f"This clone lacks the content of {names}, so tests and searches went without.")
    return checks


def _opened(open_testbed: OpenTestbed) -> Testbed | CannotRun:
    """Open the testbed, or return the error that keeps it from opening."""
    try:
        return open_testbed()
    except CannotRun as error:
        return error


def _lint(work: WorkItem, change: Change, sandbox_session: SandboxSession, timeout_s: float, checks: ChecksRun) -> None:
    """Run one linter, and add its findings, notes and ending to `checks`."""
    linted = lint(change, sandbox_session, work.name, timeout_s=timeout_s)
    checks.findings += linted.findings
    checks.notes += linted.notes
    if linted.problem is None:
        checks.endings.append(Done(work))
        return
    message = f"The linter `{one_line(work.name, 60)}` could not run: {linted.problem.removesuffix('.')}"
    remedy = "Check its command in `linters`, and install it or set `tests.setup`."
    checks.endings.append(Shortfall(work=work, reason=Reason.COULD_NOT_RUN, message=message, remedy=remedy))
