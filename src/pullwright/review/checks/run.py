"""Running the planned checks: the scans, the test suite and the linters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pullwright.domain.config import Config
from pullwright.domain.findings import Finding, in_order
from pullwright.domain.text import first_few, one_line
from pullwright.git.change import Change
from pullwright.review.checks.linters import lint
from pullwright.review.checks.scans import scan
from pullwright.review.checks.suites import SuiteRun, not_run, run_suite
from pullwright.review.result import TestSummary
from pullwright.review.reviewer import Progress
from pullwright.review.work import SCAN, TESTS, Done, Ending, Kind, Reason, Shortfall, Work
from pullwright.sandbox.lab import CannotRun, Lab, NoSandboxToRunIn

OpenLab = Callable[[], Lab]

_SWITCHED_OFF = "`tests.enabled` is false"


@dataclass(kw_only=True)
class Checks:
    """What the checks showed. `lab` is set if a model may run code there."""

    tests: SuiteRun
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    lab: Lab | None = None

    @property
    def all_linters_ran(self) -> bool:
        return all(isinstance(ending, Done) for ending in self.endings if ending.work.kind is Kind.LINTER)


def run_checks(
    planned: Sequence[Work], change: Change, config: Config, open_lab: OpenLab, progress: Progress
) -> Checks:
    """Run the checks one after another. `open_lab` raises CannotRun where there is no sandbox, or set-up fails."""
    if not planned:
        return Checks(tests=SuiteRun(summary=TestSummary(not_run="nothing changed")))
    checks = Checks(
        tests=SuiteRun(summary=TestSummary(not_run=_SWITCHED_OFF)), findings=scan(change, config), endings=[Done(SCAN)]
    )
    waiting = [work for work in planned if work != SCAN]
    try:
        while waiting:
            lab = checks.lab = checks.lab or open_lab()
            if waiting[0] == TESTS:
                checks.tests = run_suite(change, config.tests, lab, progress)
            else:
                progress(f"Linting with {one_line(waiting[0].name, 60)}")
                _lint(waiting[0], change, lab, config.tests.timeout_s, checks)
            waiting.pop(0)
    except CannotRun as error:
        reason = Reason.NO_SANDBOX if isinstance(error, NoSandboxToRunIn) else Reason.COULD_NOT_RUN
        checks.lab = None
        if TESTS in waiting:
            checks.tests = not_run(change, config.tests, reason, error.cause, error.remedy)
        for work in (work for work in waiting if work != TESTS):
            message = f"Linters not run: {error.cause}"
            checks.endings.append(Shortfall(work=work, reason=reason, message=message, remedy=error.remedy))
    if TESTS in planned:
        checks.endings += checks.tests.shortfalls or [Done(TESTS)]
    else:
        checks.lab = None
    checks.findings = list(in_order([*checks.findings, *checks.tests.findings]))
    checks.notes[:0] = checks.tests.notes
    if absent := change.head.absent:
        names = first_few(absent, 5, lambda path: f"`{one_line(path)}`")
        checks.notes.append(f"This clone lacks the content of {names}, so tests and searches went without.")
    return checks


def _lint(work: Work, change: Change, lab: Lab, timeout_s: float, checks: Checks) -> None:
    linted = lint(change, lab, work.name, timeout_s=timeout_s)
    checks.findings += linted.findings
    checks.notes += linted.notes
    if linted.problem is None:
        checks.endings.append(Done(work))
        return
    message = f"The linter `{one_line(work.name, 60)}` could not run: {linted.problem.removesuffix('.')}"
    remedy = "Check its command in `linters`, and install it or set `tests.setup`."
    checks.endings.append(Shortfall(work=work, reason=Reason.COULD_NOT_RUN, message=message, remedy=remedy))
