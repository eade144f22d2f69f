"""Runs one test suite on a change, and reports how much of it ran."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.findings import SUITE, Finding, TestId
from pullwright.domain.paths import is_test, is_within
from pullwright.domain.text import count, one_line
from pullwright.git.change import Change
from pullwright.review.checks.blame import blame
from pullwright.review.checks.regressions import SortedFailures, sort_failures
from pullwright.review.checks.related import is_among, is_named_as_tests, test_files
from pullwright.review.checks.untested import listed, not_built
from pullwright.review.result import TestSummary
from pullwright.review.reviewer import ReportProgress
from pullwright.review.work import Reason, Shortfall, WorkItem, WorkKind
from pullwright.sandbox.backend import CannotRun, NoSandbox
from pullwright.sandbox.bubblewrap import install_command
from pullwright.sandbox.services import SERVICES
from pullwright.sandbox.snapshot import Version
from pullwright.testing.definitions import ProjectDefinition
from pullwright.testing.messages import lacks_dependency, telling_lines
from pullwright.testing.results import Results
from pullwright.testing.setups import SetupFailed, SetupNotAllowed
from pullwright.testing.suite import Suite

_MOST_RUN_FIRST = 40
_MORE_TIME = "Raise `tests.timeout_s`, or give the suite a quicker `command`."
_COMPILED_ALONE = (".c", ".cc", ".cpp", ".cxx")
_WHOLE_MESSAGE = 200_000


@dataclass(kw_only=True)
class SuiteRun:
    """What one suite showed.

    `suite` and its `results` on the head are set if it ran. `related` are the test files that were run first.
    """

    summary: TestSummary
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    shortfalls: list[Shortfall] = field(default_factory=list)
    suite: Suite | None = None
    results: Results | None = None
    related: list[str] = field(default_factory=list)


def work_for(suite: ProjectDefinition) -> WorkItem:
    return WorkItem(kind=WorkKind.TESTS, name=suite.name)


def reason_of(error: CannotRun) -> Reason:
    """Return the shortfall reason that stands for an error which kept code from running."""
    reasons = {
        NoSandbox: Reason.NO_SANDBOX,
        SetupNotAllowed: Reason.SETUP_NOT_ALLOWED,
        SetupFailed: Reason.SETUP_FAILED,
    }
    return reasons.get(type(error), Reason.COULD_NOT_RUN)


def could_not_start(suite: ProjectDefinition, error: CannotRun) -> SuiteRun:
    """Describe a suite that an error kept from running. Suites that share the error share its one message."""
    ran = _not_run(suite, reason_of(error), error.cause, error.remedy)
    return replace(ran, shortfalls=[replace(ran.shortfalls[0], message=f"Tests not run: {error.cause}")])


def _not_run(suite: ProjectDefinition, reason: Reason, cause: str, remedy: str) -> SuiteRun:
    """Describe a suite in which no test ran."""
    message = f"Tests not run{_in_folder(suite)}: {cause}"
    shortfall = Shortfall(work=work_for(suite), reason=reason, message=message, remedy=remedy)
    return SuiteRun(summary=TestSummary(name=suite.name, path=suite.path, not_run=cause), shortfalls=[shortfall])


def run_suite(change: Change, suite: Suite, related: Sequence[str], progress: ReportProgress) -> SuiteRun:
    """Run the tests on the head, and turn each new failure into a finding. Raises CannotRun."""
    first = list(filter(is_named_as_tests, related))[:_MOST_RUN_FIRST]
    progress(f"Running the tests{_in_folder(suite.definition).replace('`', '')} ({one_line(suite.runner.name, 60)})")
    results = suite.run_all(Version(change.head), first=first)
    if results.failures:
        progress(f"Running {count(len(results.failures), 'failure')} again, and on the base")
    failures = sort_failures(change, suite, results)
    findings = []
    for regression in failures.new:
        progress(f"Finding the hunks that break {one_line(str(regression.tests[0]), 80)}")
        findings += blame(change, suite, regression)
    run_report = _RunReport(change=change, suite=suite, results=results, failures=failures, related=related)
    if not findings and run_report.nothing_ran:
        obstacle = suite.readiness.obstacle
        if isinstance(obstacle, SetupFailed):
            ran = could_not_start(suite.definition, obstacle)
        else:
            ran = _not_run(suite.definition, *run_report.why_nothing_ran())
        summary = replace(ran.summary, runner=suite.runner.name, dependencies=suite.readiness.source)
        return replace(ran, summary=summary, shortfalls=[*ran.shortfalls, *run_report.missing_services()])
    summary = run_report.summary()
    return SuiteRun(
        summary=summary,
        findings=findings,
        notes=list(run_report.notes()),
        shortfalls=list(run_report.shortfalls(summary, first)),
        suite=suite,
        results=results,
        related=first,
    )


def _in_folder(suite: ProjectDefinition) -> str:
    return f" in `{one_line(suite.path, 80)}`" if suite.path else ""


@dataclass(kw_only=True)
class _RunReport:
    """Describes one suite's run, as a summary, shortfalls and notes."""

    change: Change
    suite: Suite
    results: Results
    failures: SortedFailures
    related: Sequence[str]

    @property
    def nothing_ran(self) -> bool:
        results = self.results
        if results.ran or SUITE in self.failures.flaky:
            return False
        # A command that names no tests has only its exit code to go by. One that does name them may have found none.
        expects_names = results.total == 0 or results.run.report or self.suite.runner.reports
        return bool(results.failures or results.outcomes or (expects_names and test_files(self.change)))

    def why_nothing_ran(self) -> tuple[Reason, str, str]:
        """Explain why no test ran, as a reason, a cause and a remedy."""
        results, name = self.results, one_line(self.suite.runner.name, 60)
        if not results.failures:
            cause = "every test was skipped" if results.outcomes else f"`{name}` found no test"
            return self._explained(Reason.COULD_NOT_RUN, cause)
        if results.run.stopped:
            what = "its build" if results.build_failed else f"`{name}`"
            return Reason.COULD_NOT_RUN, f"{what} was {results.run.ending} before any test ended", _MORE_TIME
        output = results.message(results.failures[0], _WHOLE_MESSAGE)
        said = telling_lines(output)
        if self.failures.lacking_dependencies and self.change.base.entries and not self.suite.readiness.obstacle:
            cause = f"the change alters dependencies that are not installed ({said})"
        elif lacks_dependency(output, (self.change.base, self.change.head)):
            cause = f"dependencies are missing ({said})"
        else:
            what = "its build" if results.build_failed else f"`{name}`"
            cause = f"{what} fails on the base too ({results.run.ending}{said and ': '}{said})"
        return self._explained(Reason.NOT_BUILT if results.build_failed else Reason.COULD_NOT_RUN, cause)

    def summary(self) -> TestSummary:
        results, new = self.results, self.failures.new
        names_tests = results.outcomes or any(regression.on_base and regression.on_base.ran for regression in new)
        stopped = None
        if results.run.stopped:
            stopped = results.run.ending
        elif results.ended_early:
            stopped = "ended by a crash"
        return TestSummary(
            name=self.suite.name,
            path=self.suite.definition.path,
            runner=self.suite.runner.name,
            dependencies=self.suite.readiness.source,
            ran=results.ran if names_tests else None,
            total=results.total,
            new_failures=sum(len(regression.tests) for regression in new),
            seconds=results.run.seconds,
            stopped=stopped,
        )

    def shortfalls(self, summary: TestSummary, first: Sequence[str]) -> Iterator[Shortfall]:
        """Yield each way in which the run fell short. `first` are the test files that were run first."""
        related = [test for test in self._unloaded if is_among(test, self.related)]
        others = [test for test in self._unloaded if test not in related]
        yield from self._not_loaded(related, Reason.NOT_LOADED, "Tests related to the change")
        yield from self._not_loaded(others, Reason.UNRELATED_NOT_LOADED, "Tests that seem unrelated to the change")
        if summary.stopped:
            yield self._cut_short(summary, first)
        yield from self.missing_services()
        for what, tests in self.failures.now_lacking.items():
            message = f"Tests that pass on the base now need {what}, which the sandbox lacks: {listed(tests)}"
            yield self._shortfall(Reason.SANDBOX_LACKS, message, "Run them in CI, or have them do without it.")
        if unbuilt := self._not_compiled():
            yield replace(not_built(unbuilt), work=work_for(self.suite.definition))

    def missing_services(self) -> Iterator[Shortfall]:
        """Yield a shortfall for each service that the suite needs and the sandbox cannot start."""
        if not self.suite.sandbox_session.host.backend.confines:
            return
        for name in self.suite.definition.services:
            if name not in self.suite.place.services:
                message = (
                    f"The tests{_in_folder(self.suite.definition)} need the service `{name}`, which is not installed"
                )
                remedy = f"Install it where Pullwright runs: `{install_command(SERVICES[name].package)}`."
                yield self._shortfall(Reason.MISSING_PROGRAM, message, remedy)

    def notes(self) -> Iterator[str]:
        """Yield remarks on failures that are not the change's fault, and on how the suite was set up."""
        failures, readiness, definition = self.failures, self.suite.readiness, self.suite.definition
        kinds = {
            "Failing on the base too": failures.old,
            "Flaky": failures.flaky,
            "Failing only when the related tests run first": failures.order_dependent,
            "Failing for want of dependencies that are not installed": failures.lacking_dependencies,
            **{f"Failing because the sandbox lacks {what}": tests for what, tests in failures.lacking.items()},
        }
        for what, tests in kinds.items():
            if loaded := [test for test in tests if test not in self._unloaded]:
                yield f"{what}: {listed(loaded)}."
        if readiness.is_partial:
            yield f"Set-up could not install all that the tests{_in_folder(definition)} declare, exactly as declared."
        if readiness.mismatch:
            yield f"{readiness.mismatch}."
        if readiness.obstacle and (self.results.failures or isinstance(readiness.obstacle, SetupFailed)):
            yield f"The tests{_in_folder(definition)} ran with what was installed: {readiness.obstacle.cause}."
        if definition.services and not self.suite.sandbox_session.host.backend.confines:
            yield f"Without a sandbox, no service is started: {listed(definition.services)}."

    @property
    def _unloaded(self) -> list[TestId]:
        """The test files that could not be loaded, for reasons that are not a regression."""
        lacking = (
            test for tests in self.failures.lacking.values() for test in tests if test.file in self.change.base.entries
        )
        failing = (*self.failures.old, *self.failures.lacking_dependencies, *lacking)
        return [test for test in failing if test.file and not test.name]

    def _not_loaded(self, tests: Sequence[TestId], reason: Reason, which: str) -> Iterator[Shortfall]:
        if tests:
            said = telling_lines(self.results.message(tests[0], _WHOLE_MESSAGE))
            _, message, remedy = self._explained(reason, f"{which} cannot be loaded: {listed(tests)} ({said})")
            yield replace(self._shortfall(reason, message, remedy), paths=tuple(test.file for test in tests))

    def _explained(self, reason: Reason, cause: str) -> tuple[Reason, str, str]:
        """Return the reason, the cause and the remedy, taking in any trouble with the suite's dependencies."""
        readiness, ecosystem = self.suite.readiness, self.suite.definition.ecosystem
        cause += f". {readiness.mismatch}" if readiness.mismatch else ""
        if obstacle := readiness.obstacle:
            return reason_of(obstacle), f"{cause}. {obstacle.cause[0].upper()}{obstacle.cause[1:]}", obstacle.remedy
        if self.suite.runner.is_configured or ecosystem is None:
            return reason, cause, "Check the suite's `command`, and install what it needs or set `tests.setup`."
        return reason, cause, f"{ecosystem.install}, or set `tests.setup` or `tests.suites`."

    def _cut_short(self, summary: TestSummary, first: Sequence[str]) -> Shortfall:
        """Return the shortfall of a run that ended early, which says whether the related tests had run by then."""
        results, related = self.results, self.related
        related_ran = results.ran > 0 and len(first) == len(related) and (results.first_files_ended or not related)
        reason, when = (Reason.CUT_SHORT_AFTER_RELATED, "after") if related_ran else (Reason.CUT_SHORT, "before")
        suite = f"The test suite{_in_folder(self.suite.definition)}"
        message = f"{suite} was {summary.stopped}, {when} all the tests related to the change had run"
        return self._shortfall(reason, message, _MORE_TIME)

    def _not_compiled(self) -> list[str]:
        """List the changed C and C++ files that the build leaves out, such as those behind an option.

        A file that a header or a compiled file includes does not count as left out.
        """
        compiled, head = self.results.compiled, self.change.head
        paths = (
            file.path for file in self.change.files if file.new and is_within(file.path, self.suite.definition.path)
        )
        left_out = (
            path for path in paths if compiled is not None and path.endswith(_COMPILED_ALONE) and path not in compiled
        )

        def is_included(path: str) -> bool:
            users = head.grep([f'{path.rpartition("/")[2]}"'], flags=("-F",), limit=50).matches
            return any("include" in use.text and use.path.endswith((".h", ".hpp", *(compiled or ()))) for use in users)

        return [path for path in left_out if not is_test(path) and not is_included(path)]

    def _shortfall(self, reason: Reason, message: str, remedy: str) -> Shortfall:
        return Shortfall(work=work_for(self.suite.definition), reason=reason, message=message, remedy=remedy)
