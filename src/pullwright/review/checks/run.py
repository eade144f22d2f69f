"""Stage 1: what can be shown about a change with no model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.config import Config, Tests
from pullwright.domain.findings import SUITE, Finding, TestId
from pullwright.domain.paths import has_test_name, is_source, stem
from pullwright.domain.text import count, first_few, one_line
from pullwright.review.checks.blame import blame
from pullwright.review.checks.linters import lint
from pullwright.review.checks.regressions import lacks_dependency, sort_failures
from pullwright.review.checks.scans import scan
from pullwright.review.result import Gap, TestSummary
from pullwright.workspace.change import Change
from pullwright.workspace.lab import CannotRun, Lab
from pullwright.workspace.results import Results
from pullwright.workspace.runners import Runner, configured_runner, detect_runner
from pullwright.workspace.snapshot import Version
from pullwright.workspace.suite import Suite

Progress = Callable[[str], None]
OpenLab = Callable[[], Lab]


@dataclass
class Evidence:
    """`lab` is set if models may run code, and `suite` if the tests ran, with `results` from the head."""

    findings: list[Finding]
    tests: TestSummary
    notes: list[str] = field(default_factory=list)
    lab: Lab | None = None
    suite: Suite | None = None
    results: Results | None = None
    related: list[str] = field(default_factory=list)
    linted: bool = False


def gather_evidence(change: Change, config: Config, open_lab: OpenLab, progress: Progress) -> Evidence:
    """`open_lab` raises CannotRun where there is no sandbox, or set-up fails."""
    rules = config.tests
    off = Gap("`tests.enabled` is false")
    evidence = Evidence(scan(change, config), TestSummary(not_run=off))
    if not rules.enabled and not config.linters:
        return evidence
    linters = list(config.linters)
    try:
        lab = open_lab()
        if rules.enabled:
            evidence.lab = lab
            _test(change, rules, lab, evidence, progress)
        while linters:
            progress(f"Linting with {one_line(linters[0], 60)}")
            findings, notes = lint(change, lab, linters[0], timeout_s=rules.timeout_s)
            evidence.findings += findings
            evidence.notes += notes
            linters.pop(0)
    except CannotRun as error:
        if evidence.tests.not_run is off and rules.enabled:
            evidence.tests = TestSummary(not_run=Gap(error.cause, error.remedy))
        if linters:
            evidence.notes.append(f"Linters not run: {error.cause}.")
        evidence.lab = evidence.suite = None
    evidence.linted = not linters and not any("could not run" in note for note in evidence.notes)
    required = rules.enabled and bool(rules.command or rules.setup)
    evidence.tests = replace(evidence.tests, required=required)
    return evidence


def find_runner(change: Change, rules: Tests, lab: Lab) -> Runner | None:
    if rules.command:
        return configured_runner(rules.command, change.head)
    changed = [file.path for file in change.files]
    found = (detect_runner(tree, changed, has_pnpm=lab.has_program("pnpm")) for tree in (change.head, change.base))
    return next(filter(None, found), None)


def _related_tests(change: Change) -> list[str]:
    """Test files that the change edits, then those named after a changed file, then those that mention one."""
    tests = dict.fromkeys(p for p in change.head.entries if has_test_name(p) and is_source(p) and "conftest" not in p)
    names = sorted({stem(file.path) for file in change.files if is_source(file.path)} - {""})
    edited = [file.path for file in change.files if file.path in tests]
    namesakes = [path for path in tests if stem(path) in names]
    mentions = []
    if names and tests:
        mentions = change.head.grep(names[:50], flags=("-F", "-w"), within="*test*", limit=2000).matches
    return list(dict.fromkeys([*edited, *namesakes, *(each.path for each in mentions if each.path in tests)]))[:40]


def _test(change: Change, rules: Tests, lab: Lab, evidence: Evidence, progress: Progress) -> None:
    runner = find_runner(change, rules, lab)
    if runner is None:
        evidence.tests = TestSummary(not_run=Gap("no tests were found", "If there are some, set `tests.command`."))
        return
    suite = Suite(lab, runner, rules.timeout_s)
    progress(f"Running the tests ({one_line(runner.name, 60)})")
    evidence.related = _related_tests(change)
    results = suite.run_all(Version(change.head), first=evidence.related)
    if results.failures:
        progress(f"Running {count(len(results.failures), 'failure')} again, and on the base")
    failures = sort_failures(change, suite, results)
    findings = []
    for regression in failures.new:
        progress(f"Finding the hunks that break {one_line(str(regression.tests[0]), 80)}")
        findings += blame(change, suite, regression)
    evidence.findings += findings
    if not findings and not results.ran and (results.failures or results.outcomes) and SUITE not in failures.flaky:
        gap = _why_not_run(change, results, runner, changed=bool(failures.lacking_dependencies and change.base.entries))
        evidence.tests = TestSummary(not_run=gap, runner=runner.name)
        return
    evidence.suite, evidence.results = suite, results
    names_tests = results.outcomes or any(each.on_base and each.on_base.ran for each in failures.new)
    evidence.tests = TestSummary(
        runner=runner.name,
        ran=results.ran if names_tests else None,
        total=results.total,
        new_failures=sum(len(regression.tests) for regression in failures.new),
        seconds=results.run.seconds,
        stopped=results.run.ending if results.run.stopped else "ended by a crash" if results.ended_early else None,
    )
    for tests, what in (
        (failures.old, "Failing on the base too"),
        (failures.flaky, "Flaky"),
        (failures.lacking_dependencies, "Failing for want of dependencies that this change adds"),
    ):
        if tests:
            evidence.notes.append(f"{what}: {_listed(tests)}.")


def _why_not_run(change: Change, results: Results, runner: Runner, *, changed: bool) -> Gap:
    if not results.failures:
        return Gap("every test was skipped", f"{runner.remedy}.")
    if results.run.stopped:
        cause = f"`{one_line(runner.name, 60)}` was {results.run.ending} before any test ended"
        return Gap(cause, "Raise `tests.timeout_s`, or set a quicker `tests.command`.")
    output = results.message(results.failures[0], 20_000)
    lines = [line for line in output.splitlines() if line.strip()]
    telling = next((line for line in lines if lacks_dependency(line, change)), None)
    errors = [line for line in lines if re.search(r"(?i)\w*error\b[:\[ ]", line) and not line.startswith(("npm", "  "))]
    said = one_line((telling or "".join((errors or lines)[-1:])).removeprefix("E "), 160)
    if changed:
        return Gap(f"the change alters dependencies that are not installed ({said})", f"{runner.remedy}.")
    if telling:
        return Gap(f"dependencies are missing ({said})", f"{runner.remedy}.")
    cause = f"`{one_line(runner.name, 60)}` fails on the base too ({results.run.ending}{said and ': '}{said})"
    return Gap(cause, f"{runner.remedy}.")


def _listed(tests: Sequence[TestId]) -> str:
    return first_few(tests, 5, lambda test: f"`{one_line(str(test), 120)}`")
