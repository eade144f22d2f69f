"""Sorts a test run's failures into new, old and flaky, by running them again on the base and the head."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.diff import FileChange
from pullwright.domain.findings import SUITE, WHOLE_RUN, TestId
from pullwright.domain.paths import declares_dependencies
from pullwright.git.change import Change
from pullwright.review.checks.sandbox_gaps import what_is_lacking
from pullwright.sandbox.snapshot import Version
from pullwright.testing.messages import lacks_dependency, missing_names, telling_lines
from pullwright.testing.results import Results, all_cases
from pullwright.testing.suite import Suite

_SLOW_SUITE_S = 30
_USUAL_TRIES = 3
_MOST_TRIES = 10
_MOST_HANGS_CONFIRMED = 3
# No further try starts once the earlier ones have taken this long.
_PATIENCE_S = 60
_PATIENCE_FOR_A_THIRD_TRY_S = 6
_PATIENCE_WITH_FLAKES_S = 180
_OWN_VERSION = re.compile(r"""\s*["']?version["']?\s*[=:]""")


@dataclass(frozen=True, kw_only=True)
class Regression:
    """Tests that fail reliably on the head and not on the base, and how to run them to see that."""

    tests: Sequence[TestId]
    needs_whole_suite: bool
    timeout_s: float
    on_head: Results
    on_base: Results | None


@dataclass(kw_only=True)
class SortedFailures:
    """A run's failures, sorted by their kind.

    `lacking` groups tests by what they need and the sandbox lacks. `now_lacking` does the same for the tests that pass
    on the base.
    """

    new: list[Regression] = field(default_factory=list)
    old: list[TestId] = field(default_factory=list)
    flaky: list[TestId] = field(default_factory=list)
    order_dependent: list[TestId] = field(default_factory=list)
    lacking_dependencies: list[TestId] = field(default_factory=list)
    lacking: dict[str, list[TestId]] = field(default_factory=dict)
    now_lacking: dict[str, list[TestId]] = field(default_factory=dict)


def sort_failures(change: Change, suite: Suite, first: Results) -> SortedFailures:
    """Sort the failures of the `first` run on the head, running the tests again as often as it takes."""
    sorter = _Sorter(change=change, suite=suite, first=first, result=SortedFailures())
    result = sorter.result
    failed = [test for test in first.failures if first.outcome(test) != "hung"]
    hung = [test for test in first.failures if first.outcome(test) == "hung"]
    # In a first commit every dependency is new.
    is_first_commit = first.ran == 0 and not change.base.entries
    if failed and (is_first_commit or any(map(_alters_dependencies, change.files))):
        sides = change.base, change.head
        result.lacking_dependencies = [test for test in failed if lacks_dependency(first.message(test, 20_000), sides)]
        failed = [test for test in failed if test not in result.lacking_dependencies]
    unsteady = sorter.confirm(sorter.with_stable_names(failed), whole_suite=False)
    if not first.run.stopped:
        # A test may need another before it, to pass or to fail. The suite's own order settles that.
        unsteady = sorter.confirm(unsteady, whole_suite=True)
        sorter.confirm(sorter.old_only_when_alone(), whole_suite=True)
    result.order_dependent = sorter.failing_in_our_order(unsteady)
    unsteady = [test for test in unsteady if test not in result.order_dependent]
    result.flaky += [test for test in unsteady if test != SUITE or not first.run.stopped]
    is_unexplained_timeout = first.run.stopped == "time" and not hung and not result.new
    if is_unexplained_timeout and change.base.entries and not first.build_failed:
        hung = [WHOLE_RUN]
    for test in hung[:_MOST_HANGS_CONFIRMED]:
        sorter.confirm([test], whole_suite=False)
    result.old = [test for test in result.old if test != WHOLE_RUN]
    sorter.excuse_what_is_lacking()
    return result


def _alters_dependencies(file: FileChange) -> bool:
    """Whether a file's edits may change the dependencies. The project's own version number is not one."""
    if not declares_dependencies(file.path):
        return False
    return file.path.endswith(("lock", "lock.json")) or not all(_OWN_VERSION.match(row.text) for row in file.rows("+-"))


def _needs_another_try(tries: int, spent_s: float, *, flaky: int) -> bool:
    """Whether to run failing tests once more before believing that they fail reliably.

    Where runs are cheap, a test that fails half the time must be unlucky many times over to count. The more tests have
    proved flaky, the likelier it is that this one is too, and the more tries it takes.
    """
    if flaky:
        return tries < min(_USUAL_TRIES + 2 * flaky, _MOST_TRIES) and spent_s <= _PATIENCE_WITH_FLAKES_S
    return tries < _USUAL_TRIES and spent_s <= (_PATIENCE_S if tries <= 1 else _PATIENCE_FOR_A_THIRD_TRY_S)


@dataclass(kw_only=True)
class _Sorter:
    """Runs failing tests again and records in `result` what kind of failure each is."""

    change: Change
    suite: Suite
    first: Results
    result: SortedFailures
    _failing_alike: set[TestId] = field(default_factory=set)
    _base_files: dict[str, Results] = field(default_factory=dict)

    def with_stable_names(self, tests: list[TestId]) -> list[TestId]:
        """Replace each parametrized case whose name does not recur in a second run by its whole test.

        A case that is named after the time or a random value has another name in each run.
        """
        cases = [test for test in tests if test.name.endswith("]")]
        again = self.suite.run(Version(self.change.head), cases) if cases else self.first
        return list(
            dict.fromkeys(all_cases(test) if test in cases and not again.outcome(test) else test for test in tests)
        )

    def old_only_when_alone(self) -> list[TestId]:
        """Remove and return the "old" failures that pass on the base when the whole suite runs.

        A slow suite is not run again for tests that fail on both sides in the same words.
        """
        old = self.result.old
        is_slow = self.first.run.seconds > _SLOW_SUITE_S
        doubtful = [test for test in old if test.name and not (is_slow and test in self._failing_alike)]
        whole = self._on_base(old, whole_suite=True) if doubtful else None
        passing = [test for test in old if whole and test.name and whole.outcome(self._old_id(test)) == "passed"]
        self.result.old = [test for test in old if test not in passing]
        return passing

    def failing_in_our_order(self, tests: Sequence[TestId]) -> list[TestId]:
        """Return those of the tests that fail again when the related tests are moved first.

        The tests given have passed in the suite's own order.
        """
        if not tests or not self.first.first or self.first.run.stopped:
            return []
        again = self.suite.run(Version(self.change.head), first=self.first.first)
        return [test for test in tests if again.fails(test)]

    def excuse_what_is_lacking(self) -> None:
        """Set apart the failures that come from what the sandbox lacks, or from a set-up that did not run."""
        result, setup = self.result, self.suite.definition.setup
        declared = (setup.check or "").lower().replace("_", "-") if setup else ""

        def is_excused(test: TestId, passed_on_base: bool) -> bool:
            message = self.first.message(test, 20_000)
            if self.suite.readiness.obstacle and lacks_dependency(message, (self.change.base, self.change.head)):
                # A test that passed without the package may now fail for a mistyped import.
                is_declared = any(name in declared for name in missing_names(message))
                if is_declared or not passed_on_base:
                    result.lacking_dependencies.append(test)
                    return True
            what = what_is_lacking(test, message, self.change, self.suite, is_new=not passed_on_base)
            if what:
                by_need = result.now_lacking if passed_on_base else result.lacking
                by_need.setdefault(what, []).append(test)
            return what is not None

        result.old = [test for test in result.old if not is_excused(test, passed_on_base=False)]
        regressions, result.new = result.new, []
        for regression in regressions:
            on_base = regression.on_base
            passed = [test for test in regression.tests if on_base and on_base.outcome(self._old_id(test)) == "passed"]
            if tests := [test for test in regression.tests if not is_excused(test, test in passed)]:
                result.new.append(replace(regression, tests=tests))

    def confirm(self, tests: Sequence[TestId], *, whole_suite: bool) -> list[TestId]:
        """Record the old and the new failures among `tests`, and return those that passed on the head."""
        passed: list[TestId] = []
        on_base = on_head = None
        timeout_s = self.suite.timeout_s
        spent_s = 0.0
        for attempt in itertools.count():
            if not tests or not _needs_another_try(attempt, spent_s, flaky=len(self.result.flaky) + len(passed)):
                break
            on_base = self._on_base(tests, whole_suite)
            failing = [test for test in tests if self._fails_on_base(test, on_base)]
            self._failing_alike.update(test for test in failing if on_base and self._fails_alike(test, on_base))
            if attempt == 0:
                self.result.old.extend(failing)
            else:
                # These did not fail on the base in the earlier tries.
                self.result.flaky.extend(failing)
            tests = [test for test in tests if test not in failing]
            if not tests:
                break
            if on_base and all(on_base.outcome(self._old_id(test)) == "passed" for test in tests):
                timeout_s = min(self.suite.timeout_s, 5 * on_base.run.seconds + 10)
            on_head = self.suite.run(Version(self.change.head), () if whole_suite else tests, timeout_s=timeout_s)
            spent_s += on_head.run.seconds + (on_base.run.seconds if on_base else 0)
            # Running out of time is a hang only if the base needs far less.
            slow = on_head.run.stopped == "time" and on_base is not None and on_base.run.seconds * 2 > timeout_s
            still_failing = [test for test in tests if on_head.fails(test) and not slow]
            passed += [test for test in tests if test not in still_failing]
            tests = still_failing
            if on_head.run.stopped == "time":
                break
        if tests and on_head:
            self.result.new.append(
                Regression(
                    tests=tests, needs_whole_suite=whole_suite, timeout_s=timeout_s, on_head=on_head, on_base=on_base
                )
            )
        return passed

    def _fails_alike(self, test: TestId, on_base: Results) -> bool:
        """Whether a test fails with the same message on both sides, apart from numbers and addresses."""
        messages = self.first.message(test), on_base.message(self._old_id(test))
        return len({re.sub(r"\b(?:0x\w+|\d+)", "", telling_lines(message)) for message in messages}) == 1

    def _old_id(self, test: TestId) -> TestId:
        """Return the test's id on the base, where its file may have had another name."""
        renamed = (file.old_path for file in self.change.files if file.path == test.file)
        return test._replace(file=next(renamed, test.file))

    def _is_in_new_file(self, test: TestId) -> bool:
        file = self._old_id(test).file
        return file in self.change.head.entries and file not in self.change.base.entries

    def _on_base(self, tests: Sequence[TestId], whole_suite: bool) -> Results | None:
        """Run the tests on the base. Return None if none of their files exists there."""
        known = [self._old_id(test) for test in tests if not self._is_in_new_file(test)]
        if not known or not self.change.base.entries:
            return None
        # A base that needs over half the time shows nothing about a head that ran out of it.
        timeout_s = self.suite.timeout_s / (2 if tests == [WHOLE_RUN] else 1)
        return self.suite.run(Version(self.change.base), () if whole_suite else known, timeout_s=timeout_s)

    def _fails_on_base(self, test: TestId, on_base: Results | None) -> bool:
        """Whether a test's failure counts as one that the base has too."""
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
        if not any(changed.old_path == file and any(changed.rows("-")) for changed in self.change.files):
            return False
        if file not in self._base_files:
            self._base_files[file] = self.suite.run(Version(self.change.base), [TestId(file, "")])
        before = self._base_files[file]
        last_line = self.first.message(test).splitlines()[-1:]
        gone = (old_test for old_test in before.failures if not self.first.outcome(old_test._replace(file=test.file)))
        return any(old_test.name and before.message(old_test).splitlines()[-1:] == last_line for old_test in gone)
