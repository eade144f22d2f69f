"""Running the repository's test suite on a change, and saying truthfully how much of it ran."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from posixpath import dirname

from pullwright.domain.config import Tests
from pullwright.domain.findings import SUITE, Finding, TestId
from pullwright.domain.paths import has_test_name, is_source, is_test, may_be_a_test, stem
from pullwright.domain.text import count, first_few, one_line
from pullwright.git.change import Change
from pullwright.review.checks.blame import blame
from pullwright.review.checks.regressions import Sorted, lacks_dependency, sort_failures
from pullwright.review.result import TestSummary
from pullwright.review.reviewer import Progress
from pullwright.review.work import TESTS, Reason, Shortfall
from pullwright.sandbox.lab import Lab
from pullwright.sandbox.snapshot import Version
from pullwright.testing.results import Results
from pullwright.testing.runners import Runner, configured_runner, detect_runner, language_of
from pullwright.testing.suite import Suite

_MOST_RUN_FIRST = 40
_VENDORED = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|site-packages)/")
_OTHER_TESTS = re.compile(
    r"\.bats$|(?:^|/)t/.*\.t$|(?:^|/)(?:tests?|specs?)/.*\.(?:groovy|vb|ml|nim|elm|cr|sol|robot)$"
)
_SET_A_COMMAND = "Set `tests.command`, or `tests.enabled: false` to review without tests."
_MORE_TIME = "Raise `tests.timeout_s`, or set a quicker `tests.command`."


@dataclass(kw_only=True)
class SuiteRun:
    """What the suite showed. `suite` and its `results` on the head are set if it ran. `related` are test files."""

    summary: TestSummary
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    shortfalls: list[Shortfall] = field(default_factory=list)
    suite: Suite | None = None
    results: Results | None = None
    related: list[str] = field(default_factory=list)


def find_runner(change: Change, rules: Tests, lab: Lab | None) -> Runner | None:
    if rules.command:
        return configured_runner(rules.command, change.head)
    changed, has_pnpm = [file.path for file in change.files], bool(lab and lab.has_program("pnpm"))
    found = (detect_runner(tree, changed, has_pnpm=has_pnpm) for tree in (change.head, change.base))
    return next(filter(None, found), None)


def run_suite(change: Change, rules: Tests, lab: Lab, progress: Progress) -> SuiteRun:
    """Run the tests on the head, and turn each new failure into a finding. Raises CannotRun."""
    runner = find_runner(change, rules, lab)
    if runner is None:
        return not_run(change, rules, Reason.COULD_NOT_RUN, "no command to run them was found", _SET_A_COMMAND)
    suite, related = Suite(lab, runner, rules.timeout_s), _related_tests(change)
    # A file that only lies among the tests may be a helper, which no runner should be handed.
    first = [path for path in related if has_test_name(path)][:_MOST_RUN_FIRST]
    progress(f"Running the tests ({one_line(runner.name, 60)})")
    results = suite.run_all(Version(change.head), first=first)
    if results.failures:
        progress(f"Running {count(len(results.failures), 'failure')} again, and on the base")
    failures = sort_failures(change, suite, results)
    findings = []
    for regression in failures.new:
        progress(f"Finding the hunks that break {one_line(str(regression.tests[0]), 80)}")
        findings += blame(change, suite, regression)
    if not findings and _nothing_ran(change, results, failures):
        cause, remedy = _why_nothing_ran(change, results, runner, failures)
        return _none_ran(Reason.COULD_NOT_RUN, cause, remedy, runner=runner.name)

    names_tests = results.outcomes or any(new.on_base and new.on_base.ran for new in failures.new)
    summary = TestSummary(
        runner=runner.name,
        ran=results.ran if names_tests else None,
        total=results.total,
        new_failures=sum(len(regression.tests) for regression in failures.new),
        seconds=results.run.seconds,
        stopped=results.run.ending if results.run.stopped else "ended by a crash" if results.ended_early else None,
    )
    unloaded = [test for test in (*failures.old, *failures.lacking_dependencies) if test.file and not test.name]
    shortfalls = _not_loaded([test for test in unloaded if _is_among(test, related)], change, results, runner)
    if summary.stopped:
        shortfalls.append(_cut_short(summary, results, related, first))
    shortfalls += _in_other_languages(change, runner, related)
    notes = _notes(failures, unloaded, related)
    return SuiteRun(
        summary=summary,
        findings=findings,
        notes=notes,
        shortfalls=shortfalls,
        suite=suite,
        results=results,
        related=first,
    )


def not_run(change: Change, rules: Tests, reason: Reason, cause: str, remedy: str) -> SuiteRun:
    """Describe a suite that could not be started. That is no shortfall where the repository has no tests."""
    if rules.is_configured or find_runner(change, rules, None):
        return _none_ran(reason, cause, remedy)
    files = _test_files(change)
    if not files:
        return SuiteRun(summary=TestSummary(not_run="no tests were found", has_none=True))
    if sum(language_of(path) is not None for path in files) * 2 < len(files):
        cause = f"Pullwright does not know how to run tests such as `{one_line(files[0], 120)}`"
        return _none_ran(Reason.UNKNOWN_ECOSYSTEM, cause, _SET_A_COMMAND)
    return _none_ran(reason, cause, remedy)


def _none_ran(reason: Reason, cause: str, remedy: str, *, runner: str | None = None) -> SuiteRun:
    shortfall = Shortfall(work=TESTS, reason=reason, message=f"Tests not run: {cause}", remedy=remedy)
    return SuiteRun(summary=TestSummary(not_run=cause, runner=runner), shortfalls=[shortfall])


def _test_files(change: Change) -> list[str]:
    """List the source files that look like the repository's own tests, the surest first."""
    paths = [
        path for path in change.head.entries if (is_source(path) and may_be_a_test(path)) or _OTHER_TESTS.search(path)
    ]
    own = (path for path in paths if not _VENDORED.search(path))
    return sorted(own, key=lambda path: (not may_be_a_test(f"{dirname(path)}/"), not has_test_name(path)))


def _related_tests(change: Change) -> list[str]:
    """List the test files that the change edits, then those named after a changed file, then those that mention one."""
    tests = dict.fromkeys(filter(_may_hold_tests, change.head.entries))
    names = sorted({stem(file.path) for file in change.files if is_source(file.path)} - {""})
    edited = [file.path for file in change.files if file.path in tests]
    namesakes = [path for path in tests if stem(path) in names]
    mentions = []
    if names and tests:
        mentions = change.head.grep(names[:50], flags=("-F", "-w"), within="*test*", limit=2000).matches
    return list(dict.fromkeys([*edited, *namesakes, *(match.path for match in mentions if match.path in tests)]))


def _may_hold_tests(path: str) -> bool:
    """Whether a file is named as a test, or lies where JavaScript's runners take any file for one."""
    if language_of(path) == "node" and is_test(path):
        return True
    return has_test_name(path) and is_source(path) and "conftest" not in path


def _in_other_languages(change: Change, runner: Runner, related: Sequence[str]) -> list[Shortfall]:
    """Only one runner is detected, so the tests of a second language that the change touches do not run."""
    touched = {language_of(file.path) for file in change.files} - {None, runner.language}
    missed = [path for path in related if runner.language and language_of(path) in touched and has_test_name(path)]
    names = first_few(missed, 5, lambda path: f"`{one_line(path, 120)}`")
    message = f"Tests related to the change cannot be loaded by `{runner.name}`: {names}"
    remedy = "Set a `tests.command` that runs them too."
    return [
        Shortfall(work=TESTS, reason=Reason.NOT_LOADED, message=message, remedy=remedy, paths=tuple(missed))
    ] * bool(missed)


def _is_among(test: TestId, files: Sequence[str]) -> bool:
    """Whether a test is in one of the files. A runner may name only its folder, or in Go its package."""
    packages = (f"/{dirname(file)}" for file in files if file.endswith(".go"))
    in_folder = any(file.startswith(f"{test.file}/") for file in files)
    return test.file in files or in_folder or any(package == "/" or test.file.endswith(package) for package in packages)


def _nothing_ran(change: Change, results: Results, failures: Sorted) -> bool:
    if results.ran or SUITE in failures.flaky:
        return False
    # A command that names no tests has only its exit code to go by. One that does name them may have found none.
    return bool(results.failures or results.outcomes or (results.total == 0 and _test_files(change)))


def _why_nothing_ran(change: Change, results: Results, runner: Runner, failures: Sorted) -> tuple[str, str]:
    """Return the cause and the remedy."""
    remedy, name = f"{runner.remedy}.", one_line(runner.name, 60)
    if not results.failures:
        return "every test was skipped" if results.outcomes else f"`{name}` found no test", remedy
    if results.run.stopped:
        return f"`{name}` was {results.run.ending} before any test ended", _MORE_TIME
    said, lacks_package = _telling_line(results.message(results.failures[0], 20_000), change)
    if failures.lacking_dependencies and change.base.entries:
        return f"the change alters dependencies that are not installed ({said})", remedy
    if lacks_package:
        return f"dependencies are missing ({said})", remedy
    return f"`{name}` fails on the base too ({results.run.ending}{said and ': '}{said})", remedy


def _telling_line(output: str, change: Change) -> tuple[str, bool]:
    """Pick the line of a failure's output that best says why, and tell whether it is about a missing package."""
    lines = [line for line in output.splitlines() if line.strip()]
    missing = next((line for line in lines if lacks_dependency(line, change)), None)
    errors = [line for line in lines if re.search(r"(?i)\w*error\b[:\[ ]", line) and not line.startswith(("npm", "  "))]
    return one_line((missing or "".join((errors or lines)[-1:])).removeprefix("E "), 160), bool(missing)


def _not_loaded(tests: Sequence[TestId], change: Change, results: Results, runner: Runner) -> list[Shortfall]:
    if not tests:
        return []
    said, _ = _telling_line(results.message(tests[0], 20_000), change)
    message = f"Tests related to the change cannot be loaded: {_listed(tests)} ({said})"
    paths = tuple(test.file for test in tests)
    return [Shortfall(work=TESTS, reason=Reason.NOT_LOADED, message=message, remedy=f"{runner.remedy}.", paths=paths)]


def _cut_short(summary: TestSummary, results: Results, related: Sequence[str], first: Sequence[str]) -> Shortfall:
    related_ran = results.ran > 0 and len(first) == len(related) and (results.first_files_ended or not related)
    when = "after" if related_ran else "before"
    return Shortfall(
        work=TESTS,
        reason=Reason.CUT_SHORT_AFTER_RELATED if related_ran else Reason.CUT_SHORT,
        message=f"The test suite was {summary.stopped}, {when} all the tests related to the change had run",
        remedy=_MORE_TIME,
    )


def _notes(failures: Sorted, unloaded: Sequence[TestId], related: Sequence[str]) -> list[str]:
    kinds = {
        "Failing on the base too": [test for test in failures.old if test not in unloaded],
        "Flaky": failures.flaky,
        "Failing for want of dependencies that this change adds": [
            test for test in failures.lacking_dependencies if test not in unloaded
        ],
        "Unrelated to the change, and not loaded": [test for test in unloaded if not _is_among(test, related)],
    }
    return [f"{what}: {_listed(tests)}." for what, tests in kinds.items() if tests]


def _listed(tests: Sequence[TestId]) -> str:
    return first_few(tests, 5, lambda test: f"`{one_line(str(test), 120)}`")
