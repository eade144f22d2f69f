"""Turns failing tests into findings: one for each cause, placed on the hunk that is most to blame."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pullwright.domain.findings import SUITE, UNHANDLED, WHOLE_RUN, Finding, Proof, TestId, finding_id
from pullwright.domain.paths import is_test
from pullwright.domain.secrets import redact
from pullwright.domain.text import count, one_line
from pullwright.git.change import Change
from pullwright.review.checks.guilty_hunks import Piece, head_without, pieces_of, single_cause, smallest_cause
from pullwright.review.checks.regressions import Regression
from pullwright.review.concurrency import in_threads
from pullwright.review.excerpts import excerpt, shown_code
from pullwright.testing.suite import Suite

_SHORTEST_SEARCH_S = 30
_LONGEST_SEARCH_S = 120
_FEW_TESTS = 10


@dataclass(kw_only=True)
class _Cause:
    """Failing tests, and the pieces of the change whose reversal makes them pass.

    `pieces` is empty if no reversal does. `is_smallest` is false if time ran out before they were narrowed down.
    """

    tests: list[TestId]
    pieces: list[Piece]
    is_smallest: bool


def blame(
    change: Change, suite: Suite, regression: Regression, clock: Callable[[], float] = time.monotonic
) -> list[Finding]:
    """Find the hunks that break a regression's tests, and return one finding for each cause."""
    deadline = clock() + min(_LONGEST_SEARCH_S, max(_SHORTEST_SEARCH_S, suite.timeout_s))
    search = _Search(change, suite, regression, lambda: clock() > deadline)
    causes: dict[object, _Cause] = {}
    remaining = list(regression.tests)
    while remaining:
        cause = search.next_cause(remaining)
        remaining = [test for test in remaining if test not in cause.tests]
        place = _largest(cause.pieces) if cause.pieces else cause.tests[0].file
        if place in causes:
            causes[place].tests += cause.tests
            causes[place].pieces = list(dict.fromkeys(causes[place].pieces + cause.pieces))
        else:
            causes[place] = cause
    return [_finding(change, regression, cause, suite.name) for cause in causes.values()]


class _Search:
    """Searches for the cause of failing tests by running them with parts of the change reversed."""

    def __init__(self, change: Change, suite: Suite, regression: Regression, out_of_time: Callable[[], bool]) -> None:
        self._change = change
        self._suite = suite
        self._regression = regression
        self._out_of_time = out_of_time
        everything = pieces_of(change)
        # Reversing a test's own edits is the last resort: it hides a regression as well as it finds one.
        code = [piece for piece in everything if not is_test(piece.file.path)]
        self._levels = [code, everything] if 0 < len(code) < len(everything) else [everything]
        self._passes: dict[frozenset[Piece], dict[TestId, bool]] = {}
        self._timeout_s = regression.timeout_s
        on_head, on_base = regression.on_head, regression.on_base
        no_longer_starts = regression.tests == [SUITE] and not on_head.ran and not on_head.run.stopped
        if no_longer_starts and on_base and on_base.ran:
            # To see that a suite starts we need not wait for its end, if its runner reports as it goes.
            self._timeout_s = min(regression.timeout_s, 3 * on_head.run.seconds + 1)
            if not self._passing(everything, [SUITE]):
                self._passes.clear()
                self._timeout_s = regression.timeout_s

    def next_cause(self, tests: Sequence[TestId]) -> _Cause:
        """Find the cause of the first test, with the other tests that it explains."""
        first = tests[0]
        # A few more tests cost little beside a run's start, and then need no run of their own.
        together = tests if len(tests) <= _FEW_TESTS else [first]

        def suffices(pieces: Sequence[Piece]) -> bool:
            return first in self._passing(pieces, together)

        def try_all(candidates: Sequence[Sequence[Piece]]) -> list[bool]:
            if self._out_of_time():
                return [False] * len(candidates)
            return in_threads(suffices, candidates, width=self._suite.width)

        sufficient = single_cause(self._levels[0], try_all, self._suite.width)
        sufficient = sufficient or next((level for level in self._levels if first in self._passing(level, tests)), None)
        if sufficient is None:
            return _Cause(tests=[first], pieces=[], is_smallest=True)
        cause = smallest_cause(sufficient, suffices, self._out_of_time)
        is_smallest = len(cause) == 1 or not self._out_of_time()
        return _Cause(tests=[first, *self._passing(cause, tests[1:])], pieces=cause, is_smallest=is_smallest)

    def _passing(self, reversed_pieces: Sequence[Piece], tests: Sequence[TestId]) -> list[TestId]:
        """Return the tests that pass once these pieces are reversed. Results are remembered."""
        known = self._passes.setdefault(frozenset(reversed_pieces), {})
        if unknown := [test for test in tests if test not in known]:
            only = () if self._regression.needs_whole_suite else unknown
            results = self._suite.run(head_without(self._change, reversed_pieces), only, timeout_s=self._timeout_s)
            known.update({test: results.outcome(test) == "passed" for test in unknown})
        return [test for test in tests if known[test]]


def _largest(pieces: Sequence[Piece]) -> Piece:
    return max(pieces, key=lambda piece: piece.size)


def _finding(change: Change, regression: Regression, cause: _Cause, suite: str) -> Finding:
    first = cause.tests[0]
    hunk = None
    if cause.pieces:
        piece = _largest(cause.pieces)
        path = piece.file.path
        line, end_line = piece.span
        hunk = piece.largest_hunk
    else:
        path, line = _test_location(change, first)
        end_line = line
    lines = change.head.shown_lines(path)[line - 1 : end_line]
    on_base = regression.on_base.outcome(first) if regression.on_base else None
    verdict = "Fails on the head and passes on the base." if on_base == "passed" else "New, and fails on the head."
    return Finding(
        id=finding_id("test", *min(cause.tests)),
        path=path,
        line=line,
        end_line=end_line,
        severity="high",
        title=_title(regression, cause.tests),
        body=_body(regression, cause),
        evidence="reproduced",
        found_by="tests",
        code=shown_code(lines),
        hunk=excerpt(hunk, line - 2, end_line + 1) if hunk else "",
        proof=Proof(
            tests=tuple(cause.tests[:50]),
            output=redact(regression.on_head.message(first)),
            verdict=verdict,
            needs_whole_suite=regression.needs_whole_suite,
            suite=suite,
        ),
    )


def _title(regression: Regression, tests: Sequence[TestId]) -> str:
    first, results = tests[0], regression.on_head
    if results.build_failed:
        return "The build now fails"
    if first.name == UNHANDLED:
        return f"{UNHANDLED} in {one_line(first.file, 120) or 'the tests'}"
    if first == SUITE:
        return (
            "The test command now fails"
            if results.ran or not _names_tests(regression)
            else "The test suite no longer starts"
        )
    if results.outcome(first) == "hung":
        verb = "now hangs"
    elif first.name:
        verb = "fails"
    else:
        verb = "no longer loads"
    others = f", and {count(len(tests) - 1, 'other')} with it" if len(tests) > 1 else ""
    return f"{one_line(first.name or first.file, 120)} {verb}{others}"


def _names_tests(regression: Regression) -> bool:
    """Whether the runner reports single tests, going by its run on the base."""
    return regression.on_base is not None and regression.on_base.ran > 0


def _body(regression: Regression, cause: _Cause) -> str:
    tests, pieces = cause.tests, cause.pieces
    names = ", ".join(f"`{one_line(str(test))}`" for test in tests[:5]) + (", …" if len(tests) > 5 else "")
    them = "it" if len(tests) == 1 else "them"
    sentences = [f"This change breaks {'the test suite' if tests in ([SUITE], [WHOLE_RUN]) else names}."]
    if regression.on_head.run.stopped == "time":
        sentences.append(f"The run was {regression.on_head.run.ending}.")
    if regression.needs_whole_suite:
        sentences.append("That shows only when the whole suite runs.")
    places = ", ".join(f"`{piece.file.path}:{piece.span[0]}`" for piece in pieces[:6])
    if not pieces:
        sentences = [f"{names} came with this change and did not pass."]
    elif not cause.is_smallest:
        sentences.append(f"Time ran out with the cause narrowed to {count(len(pieces), 'hunk')}; this is the largest.")
    elif len(pieces) == 1:
        sentences.append(f"Reversing this {'hunk' if pieces[0].hunk else 'file'} makes {them} pass.")
    else:
        sentences.append(f"Reversing {len(pieces)} hunks together makes {them} pass: {places}.")
    return " ".join(sentences)


def _test_location(change: Change, test: TestId) -> tuple[str, int]:
    """Return the path and line where a new test is defined, or else those of the largest hunk that may hold it."""
    name = re.split(r"::| > ", test.name.partition("[")[0])[-1]
    files = [file for file in change.files if file.path == test.file] or change.files
    # Some runners put a test's groups before its title.
    for start in [0, *(space.end() for space in re.finditer(" ", name))]:
        for file in files:
            for row in file.rows("+"):
                if name[start:] and name[start:] in row.text:
                    return file.path, row.new
    piece = _largest([Piece(file, None) for file in files])
    return piece.file.path, piece.span[0]
