"""Sorting a test run's failures into new, old and flaky, by running them again on both sides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pullwright.domain.diff import FileChange
from pullwright.domain.findings import SUITE, WHOLE_RUN, TestId
from pullwright.domain.paths import declares_dependencies
from pullwright.git.change import Change
from pullwright.sandbox.snapshot import Version
from pullwright.testing.results import Results, all_cases
from pullwright.testing.suite import Suite

_MISSING = re.compile(
    r"No module named '?(?P<python>\w+)|cannot import name '\w+' from '(?P<imported>\w+)"
    r"|(?:Cannot find (?:module|package)|Failed to (?:resolve import|load url)) ['\"]?(?P<node>[\w@][\w@/.-]*)"
    r"|PackageNotFoundError|pytest: error: unrecognized arguments|\bsh: .{0,200}: (?:command )?not found"
    r"|ERR_PACKAGE_PATH_NOT_EXPORTED"
    r"|no required module provides|missing go\.sum entry|module lookup disabled|updates to go\.mod needed"
    r"|go\.mod requires go|no matching package|failed to (?:download|select a version)"
)
_OWN_VERSION = re.compile(r"""\s*["']?version["']?\s*[=:]""")


@dataclass(frozen=True)
class Regression:
    """Tests that fail reliably on the head and not on the base, and how to run them to see that."""

    tests: Sequence[TestId]
    needs_whole_suite: bool
    timeout_s: float
    on_head: Results
    on_base: Results | None


@dataclass
class Sorted:
    new: list[Regression] = field(default_factory=list)
    old: list[TestId] = field(default_factory=list)
    flaky: list[TestId] = field(default_factory=list)
    lacking_dependencies: list[TestId] = field(default_factory=list)


def sort_failures(change: Change, suite: Suite, first: Results) -> Sorted:
    sorter = _Sorter(change, suite, first, Sorted())
    result = sorter.result
    failed = [test for test in first.failures if first.outcome(test) != "hung"]
    hung = [test for test in first.failures if first.outcome(test) == "hung"]
    # In a first commit every dependency is new.
    if (first.ran == 0 and not change.base.entries) or any(map(_alters_dependencies, change.files)):
        result.lacking_dependencies = [test for test in failed if lacks_dependency(first.message(test, 20_000), change)]
        failed = [test for test in failed if test not in result.lacking_dependencies]
    unsteady = sorter.confirm(sorter.with_stable_names(failed), whole_suite=False)
    if not first.run.stopped:
        # A test may need another before it, to pass or to fail. The suite's own order settles that.
        unsteady = sorter.confirm(unsteady, whole_suite=True)
        sorter.confirm(sorter.old_only_when_alone(), whole_suite=True)
    result.flaky += [test for test in unsteady if test != SUITE or not first.run.stopped]
    if first.run.stopped == "time" and not hung and not result.new and change.base.entries:
        hung = [WHOLE_RUN]
    for test in hung[:3]:
        sorter.confirm([test], whole_suite=False)
    result.old = [test for test in result.old if test != WHOLE_RUN]
    return result


def _alters_dependencies(file: FileChange) -> bool:
    """The project's own version number is no dependency."""
    if not declares_dependencies(file.path):
        return False
    return file.path.endswith(("lock", "lock.json")) or not all(_OWN_VERSION.match(row.text) for row in file.rows("+-"))


def lacks_dependency(output: str, change: Change) -> bool:
    """Whether the output complains of a package or program that is not the project's own."""
    for match in _MISSING.finditer(output):
        name = match["python"] or match["imported"]
        own = re.compile(rf"(?:^|/){name}(?:\.py$|/__init__\.py$)|^(?:src/)?{name}/.*\.py$")
        if not name or not any(own.search(path) for tree in (change.base, change.head) for path in tree.entries):
            return True
    return False


@dataclass
class _Sorter:
    change: Change
    suite: Suite
    first: Results
    result: Sorted
    _base_files: dict[str, Results] = field(default_factory=dict)

    def with_stable_names(self, tests: list[TestId]) -> list[TestId]:
        """A case named after the time or a random value has another name in each run: go by its whole test."""
        cases = [test for test in tests if test.name.endswith("]")]
        again = self.suite.run(Version(self.change.head), cases) if cases else self.first
        return list(
            dict.fromkeys(all_cases(test) if test in cases and not again.outcome(test) else test for test in tests)
        )

    def old_only_when_alone(self) -> list[TestId]:
        """Take back the "old" failures that pass on the base as part of the whole suite."""
        old = self.result.old
        whole = self._on_base(old, whole_suite=True) if any(test.name for test in old) else None
        passing = [test for test in old if whole and test.name and whole.outcome(self._old_id(test)) == "passed"]
        self.result.old = [test for test in old if test not in passing]
        return passing

    def confirm(self, tests: Sequence[TestId], *, whole_suite: bool) -> list[TestId]:
        """Record the old and the new failures among `tests`, and return those that passed on the head."""
        passed: list[TestId] = []
        on_base = on_head = None
        timeout_s = self.suite.timeout_s
        spent = 0.0
        # A test that fails half the time must be unlucky many times over to count, where runs are cheap.
        for attempt in range(3):
            if not tests or spent > (0, 60, 6)[attempt]:
                break
            on_base = self._on_base(tests, whole_suite)
            failing = [test for test in tests if self._fails_on_base(test, on_base)]
            (self.result.flaky if attempt else self.result.old).extend(failing)
            tests = [test for test in tests if test not in failing]
            if not tests:
                break
            if on_base and all(on_base.outcome(self._old_id(test)) == "passed" for test in tests):
                timeout_s = min(self.suite.timeout_s, 5 * on_base.run.seconds + 10)
            on_head = self.suite.run(Version(self.change.head), () if whole_suite else tests, timeout_s=timeout_s)
            spent += on_head.run.seconds + (on_base.run.seconds if on_base else 0)
            # Running out of time is a hang only if the base needs far less.
            slow = on_head.run.stopped == "time" and on_base is not None and on_base.run.seconds * 2 > timeout_s
            again = [test for test in tests if on_head.fails(test) and not slow]
            passed += [test for test in tests if test not in again]
            tests = again
            if on_head.run.stopped == "time":
                break
        if tests and on_head:
            self.result.new.append(Regression(tests, whole_suite, timeout_s, on_head, on_base))
        return passed

    def _old_id(self, test: TestId) -> TestId:
        renamed = (file.old_path for file in self.change.files if file.path == test.file)
        return test._replace(file=next(renamed, test.file))

    def _is_in_new_file(self, test: TestId) -> bool:
        file = self._old_id(test).file
        return file in self.change.head.entries and file not in self.change.base.entries

    def _on_base(self, tests: Sequence[TestId], whole_suite: bool) -> Results | None:
        known = [self._old_id(test) for test in tests if not self._is_in_new_file(test)]
        if not known or not self.change.base.entries:
            return None
        # A base that needs over half the time shows nothing about a head that ran out of it.
        timeout_s = self.suite.timeout_s / (2 if tests == [WHOLE_RUN] else 1)
        return self.suite.run(Version(self.change.base), () if whole_suite else known, timeout_s=timeout_s)

    def _fails_on_base(self, test: TestId, on_base: Results | None) -> bool:
        if on_base is None or self._is_in_new_file(test):
            return test == SUITE
        old = self._old_id(test)
        if on_base.outcome(old):
            return on_base.fails(old)
        # The base never reached this test: its file, or the whole suite, was broken or too slow there.
        never_started = on_base.failures == [SUITE] and on_base.total is None and not on_base.ran
        return (
            never_started
            or on_base.run.stopped is not None
            or TestId(old.file, "") in on_base.outcomes
            or self._was_renamed(test)
        )

    def _was_renamed(self, test: TestId) -> bool:
        """Whether a test that is gone from the same file failed on the base in the same words."""
        file = self._old_id(test).file
        if not any(each.old_path == file and any(each.rows("-")) for each in self.change.files):
            return False
        if file not in self._base_files:
            self._base_files[file] = self.suite.run(Version(self.change.base), [TestId(file, "")])
        before, words = self._base_files[file], self.first.message(test).splitlines()[-1:]
        gone = (each for each in before.failures if not self.first.outcome(each._replace(file=test.file)))
        return any(each.name and before.message(each).splitlines()[-1:] == words for each in gone)
