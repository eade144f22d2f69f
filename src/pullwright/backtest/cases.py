"""Choosing a backtest's cases from the history.

The bugs are small fixes, with those that a test confirms first. The controls are as many commits that no later fix
touched.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, zip_longest
from pathlib import PurePosixPath
from typing import Literal

from pydantic import BaseModel

from pullwright.backtest.features import NewNames
from pullwright.backtest.history import Commit, authors_of_touched_lines, read_history, with_its_tests
from pullwright.backtest.reversal import Reversal, Span, changes_code, reverse
from pullwright.domain.configuration.schema import Tests
from pullwright.domain.errors import LimitError
from pullwright.domain.findings import TestId
from pullwright.domain.paths import has_test_name, is_source
from pullwright.domain.text import valid
from pullwright.git.change import Change, compare
from pullwright.git.command import Git
from pullwright.git.objects import Objects, Tree
from pullwright.review.reviewer import ReportProgress
from pullwright.sandbox.backend import CannotRun
from pullwright.sandbox.snapshot import Version
from pullwright.testing.selection import owner
from pullwright.testing.testbed import Testbed

_CONFIRM_TIMEOUT_S = 60
_TRIES_PER_CASE = 4
_SPARE_TRIES = 10
# This many of the newest commits have had little time to be fixed, and so are the last choice for a control.
_TOO_NEW = 20

Shown = Literal["bug", "feature", "nothing"]


class Case(BaseModel, frozen=True):
    """One change to review in a backtest: a bug that is put back, or a control, which is presumed sound.

    For a bug, `commit` is its fix, and `lines` are the faulty ones in `parent`, from before the fix began.
    """

    commit: str
    parent: str
    kind: Literal["bug", "control"]
    subject: str
    confirmed: bool = False
    lines: dict[str, list[Span]] = {}

    def change(self, objects: Objects, rules: Tree) -> Change:
        """Return the change to review. It names no commit and has no message, so nothing gives its kind away."""
        before, after = objects.tree(self.parent), objects.tree(self.commit)
        if self.kind == "bug":
            reversal = reverse(before, after)
            assert reversal
            before, after = reversal.fixed, reversal.faulty
        return Change(
            base=before,
            head=after,
            base_commit=None,
            head_commit=None,
            files=compare(before, after),
            label="a change",
            rules=rules,
            by_stranger=False,
            head_by_writer=False,
        )


@dataclass(kw_only=True)
class CaseFinder:
    """Searches the history for bugs and controls. `why_unconfirmed` is the last reason that tests could not run."""

    git: Git
    objects: Objects
    tests: Tests
    open_testbed: Callable[[Change], Testbed]
    progress: ReportProgress
    why_unconfirmed: str = ""

    def find(self, wanted: int) -> list[Case]:
        """Return up to `wanted` bugs and as many controls, in turn, so that any part of a run has both."""
        self.progress("Reading the history")
        commits = read_history(self.git)
        by_id = {commit.id: commit for commit in commits}
        with_tests = [with_its_tests(commit, by_id) for commit in commits]
        bugs = self._bugs(
            [commit for commit in with_tests if commit.is_small_fix or commit.may_be_an_unnamed_fix], wanted
        )
        self.progress("Choosing the controls")
        controls = islice(self._controls(commits, {bug.commit for bug in bugs}), len(bugs))
        return [case for pair in zip_longest(bugs, controls) for case in pair if case]

    def _bugs(self, candidates: Sequence[Commit], wanted: int) -> list[Case]:
        """Return the bugs that tests confirm, and then those that only a message tells of."""
        confirmed, unconfirmed = list[Case](), list[Case]()
        # Commits with and without the word "fix" have their own tries, so that neither kind starves the other.
        tries = dict.fromkeys((True, False), wanted * _TRIES_PER_CASE + _SPARE_TRIES)
        for fix in sorted(candidates, key=_doubt):
            if len(confirmed) >= wanted:
                break
            can_try = tries[fix.is_small_fix] > 0 and bool(_test_files(fix))
            is_needed = fix.is_small_fix and len(confirmed) + len(unconfirmed) < wanted
            if not (can_try or is_needed) or not (reversed_fix := self._reversed(fix)):
                continue
            case, reversal, names = reversed_fix
            # A fix that was applied to two branches is one bug.
            if any(
                (case.subject, [*case.lines]) == (known.subject, [*known.lines]) for known in confirmed + unconfirmed
            ):
                continue
            # A commit that rewrites what old tests expect has changed its mind, and need not have mended anything.
            if not fix.is_small_fix and (names.rewrites_assertions or names.are_used_by_its_tests()):
                continue
            shown: Shown = "nothing"
            if can_try:
                tries[fix.is_small_fix] -= 1
                self.progress(f"Running the tests of {fix.id[:10]} ({len(confirmed)} of {wanted} bugs confirmed)")
                shown = self._run_its_tests(fix, reversal, names)
            if shown == "bug":
                confirmed.append(case.model_copy(update={"confirmed": True}))
            elif shown == "nothing" and fix.is_small_fix:
                unconfirmed.append(case)
        return (confirmed + unconfirmed)[:wanted]

    def _reversed(self, fix: Commit) -> tuple[Case, Reversal, NewNames] | None:
        """Return a fix's case, its reversal and the names that it adds, or None if it cannot be reversed."""
        before, after = self.objects.tree(fix.parent), self.objects.tree(fix.id)
        try:
            if not (reversal := reverse(before, after)):
                return None
        except LimitError:
            return None
        lines = {valid(path): spans for path, spans in reversal.lines.items()}
        case = Case(commit=fix.id, parent=fix.parent, kind="bug", subject=fix.subject, lines=lines)
        return case, reversal, NewNames(before, after)

    def _run_its_tests(self, fix: Commit, reversal: Reversal, names: NewNames) -> Shown:
        """Say what a commit's tests show. For a bug, one of them fails without its code and passes with it."""
        after = self.objects.tree(fix.id)
        files = compare(reversal.fixed, reversal.faulty)
        change = Change(
            base=after,
            head=reversal.undone,
            base_commit=None,
            head_commit=None,
            files=files,
            label="a change",
            rules=after,
            by_stranger=False,
            head_by_writer=False,
        )
        only = [TestId(path, "") for path in _test_files(fix) if path in after.entries and has_test_name(path)]
        try:
            if not self.tests.enabled:
                raise CannotRun("`tests.enabled` is false")
            testbed = self.open_testbed(change)
            projects = testbed.projects()
            owners = (owner(projects, path) for path in _test_files(fix))
            if not (definition := next(filter(None, owners), None)):
                raise CannotRun("no tests were found")
            only = [test for test in only if owner(projects, test.file) is definition]
            suite = replace(testbed.suite(definition), timeout_s=min(self.tests.timeout_s, _CONFIRM_TIMEOUT_S))
            without_fix = suite.run(Version(reversal.undone), only)
            if not without_fix.failures:
                return "nothing"
            with_fix = suite.run(Version(after), only)
        except CannotRun as error:
            self.why_unconfirmed = error.cause
            return "nothing"
        if with_fix.failures and not with_fix.ran:
            remedy = "Pass --setup auto, or install their dependencies"
            self.why_unconfirmed = f"old tests do not run with what is installed. {remedy}"
        mended = [test for test in without_fix.failures if with_fix.outcome(test) == "passed"]
        unexplained = [test for test in mended if not names.explain(without_fix.message(test, 20_000))]
        # A file that only fails to load does not show that there was a bug.
        if any(test.name or not with_fix.ran for test in unexplained):
            return "bug"
        return "feature" if mended and not unexplained else "nothing"

    def _controls(self, commits: Sequence[Commit], bugs: set[str]) -> Iterator[Case]:
        """Yield the small changes whose lines no later fix touched. `commits` are newest first."""
        fixes = [(index, commit) for index, commit in enumerate(commits) if commit.may_be_a_fix or commit.id in bugs]
        names_today = {PurePosixPath(path).name for path in self.objects.tree(commits[0].id).entries} if commits else ()

        @cache
        def authors(index: int, path: str) -> set[str]:
            return authors_of_touched_lines(self.git, commits[index], path)

        for index in sorted(range(len(commits)), key=lambda index: index < _TOO_NEW):
            commit = commits[index]
            if not commit.is_plain_change or commit.id in bugs or not self._changes_code(commit):
                continue
            # By name alone, since a file may have moved. One that was renamed could be any.
            names = {PurePosixPath(path).name for path in commit.product}
            fixed_later = ((fix_index, path) for fix_index, fix in fixes if fix_index < index for path in fix.product)
            was_renamed = not names.issubset(names_today)
            maybe_same_file = (
                (fix_index, path) for fix_index, path in fixed_later if was_renamed or PurePosixPath(path).name in names
            )
            if not any(commit.id in authors(fix_index, path) for fix_index, path in maybe_same_file):
                yield Case(commit=commit.id, parent=commit.parent, kind="control", subject=commit.subject)

    def _changes_code(self, commit: Commit) -> bool:
        before, after = self.objects.tree(commit.parent), self.objects.tree(commit.id)
        try:
            return changes_code(before, after, compare(before, after))
        except LimitError:
            return False


def _doubt(commit: Commit) -> tuple[bool, bool, bool]:
    """Return the key that sorts the likeliest bug fixes first.

    Commits with tests come first. Among those, one that is called a fix is the surest, and a feature the least.
    """
    return not _test_files(commit), not commit.is_small_fix, commit.subject.lower().startswith("feat")


def _test_files(fix: Commit) -> list[str]:
    """Return a commit's test files, or else its Rust files, since Rust keeps tests beside the code."""
    return [path for path in fix.tests if is_source(path)] or [path for path in fix.product if path.endswith(".rs")]
