"""Finds the changed code that no suite runs, so that it never passes on the strength of other code's tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from posixpath import splitext

from pullwright.domain.configuration.schema import Tests
from pullwright.domain.paths import is_test, is_within
from pullwright.domain.text import first_few, one_line
from pullwright.git.change import Change
from pullwright.review.checks.related import is_named_as_tests, test_files
from pullwright.review.work import TESTS, Reason, Shortfall
from pullwright.testing.definitions import C_SUFFIXES
from pullwright.testing.ecosystems.known import ecosystem_of
from pullwright.testing.manifests import innermost
from pullwright.testing.selection import SCRIPT_SUFFIXES, SuiteSelection, owner

_ADD_A_SUITE = "Add a suite under `tests.suites`, or set `tests.enabled: false` to review without tests."
_COMPILED = (*C_SUFFIXES, ".pyx", ".pxd", ".rs")
# The other languages have many build tools that we do not know.
_WELL_KNOWN = ("python", "node", "go", "cargo")
_USUAL_SUFFIXES = {".bats": ".sh", ".bash": ".sh", ".t": ".pl", ".pm": ".pl"}


@dataclass(kw_only=True)
class Untested:
    """The changed code that no suite runs.

    `files` are changed source files whose project has no tests at all, which is not a shortfall.
    """

    shortfalls: list[Shortfall] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def find_untested(change: Change, rules: Tests, selection: SuiteSelection, related: Sequence[str]) -> Untested:
    """Find the changed code that no suite runs, with a shortfall wherever tests or a build exist and are not run."""
    untested = Untested(shortfalls=list(_unmatched_config(change, rules, selection)))
    tests = [path for path in test_files(change) if owner(selection.projects, path) is None]
    if not any(project.runner for project in selection.projects):
        if tests or rules.is_configured:
            untested.shortfalls.append(_no_command(tests))
        return untested
    folders = [project.path for project in selection.projects]

    @cache
    def first_test(project: str, language: object) -> str | None:
        return next((test for test in tests if is_within(test, project) and _language(test) == language), None)

    unbuilt, unrun = [], []
    for path in selection.untested:
        if (
            path.endswith(_COMPILED)
            and not is_test(path)
            and any(is_within(path, suite.path) for suite in selection.suites)
        ):
            unbuilt.append(path)
        elif test := first_test(innermost(path, folders) or "", _language(path)):
            unrun.append(test)
        else:
            untested.files.append(path)
    touched = {_language(file.path) for file in change.files}
    # A script among the tests usually starts them, and is no test itself.
    named = (path for path in related if is_named_as_tests(path) and not path.endswith(SCRIPT_SUFFIXES))
    missed = [path for path in named if path in tests and _language(path) in touched]
    if unbuilt:
        untested.shortfalls.append(not_built(unbuilt))
    if unrun or missed:
        untested.shortfalls.append(_no_command(list(dict.fromkeys([*missed, *unrun]))))
    return untested


def not_built(paths: Sequence[str]) -> Shortfall:
    """Return the shortfall for changed files that no build compiled."""
    message = f"Changed code was not built, so no test ran it: {listed(paths)}"
    remedy = "Give its suite a `build` under `tests.suites`."
    return Shortfall(work=TESTS, reason=Reason.NOT_BUILT, message=message, remedy=remedy, paths=tuple(paths))


def listed(items: Sequence[object]) -> str:
    """Format the first few items as a list of code spans, for a message."""
    return first_few(items, 5, lambda item: f"`{one_line(str(item), 120)}`")


def _language(path: str) -> object:
    """Return a value that is equal for files of one language: their ecosystem, or else their usual suffix."""
    suffix = splitext(path)[1]
    return ecosystem_of(path) or _USUAL_SUFFIXES.get(suffix, suffix)


def _no_command(tests: Sequence[str]) -> Shortfall:
    """Return the shortfall for test files that no known command runs."""
    known = sum(bool((ecosystem := ecosystem_of(path)) and ecosystem.name in _WELL_KNOWN) for path in tests)
    example = f" such as `{one_line(tests[0], 120)}`" if tests else ""
    if known * 2 < len(tests):
        reason, cause = Reason.UNKNOWN_ECOSYSTEM, f"Pullwright does not know how to run tests{example}"
    else:
        reason, cause = Reason.COULD_NOT_RUN, f"no command was found to run tests{example}"
    return Shortfall(work=TESTS, reason=reason, message=f"Tests not run: {cause}", remedy=_ADD_A_SUITE)


def _unmatched_config(change: Change, rules: Tests, selection: SuiteSelection) -> Iterator[Shortfall]:
    """Yield a shortfall for each configured suite that was not found, so that a mistyped `path` is noticed."""
    for suite in rules.suites:
        is_there = any(is_within(path, suite.path) for path in (*change.head.entries, *change.base.entries))
        if not (is_there and any(project.runner and project.path == suite.path for project in selection.projects)):
            message = f"Tests not run: `tests.suites` names `{one_line(suite.path or '.')}`, where no suite was found"
            remedy = "Check its `path`, and give it a `command`."
            yield Shortfall(work=TESTS, reason=Reason.COULD_NOT_RUN, message=message, remedy=remedy)
