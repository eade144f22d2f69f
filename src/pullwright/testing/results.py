"""What a test run showed."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pullwright.domain.findings import SUITE, UNHANDLED, WHOLE_RUN, TestId
from pullwright.domain.text import encodable, keep_ends
from pullwright.sandbox.watchdog import CommandRun

TestStatus = Literal["passed", "failed", "skipped", "hung"]

# pytest's account of each part of a failed assertion.
_EXPLANATION = re.compile(r"\nE +\+ +(?:where|and) .*")
_ALL_CASES = "[*]"
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_STATUS_BY_WORD: dict[str, TestStatus] = {
    **dict.fromkeys(("passed", "pass", "ok"), "passed"),
    **dict.fromkeys(("failed", "fail", "error"), "failed"),
}
_BEST_TO_WORST = ("skipped", "passed", "failed", "hung")


@dataclass(kw_only=True)
class Results:
    """The outcome of each test in one run.

    `total` is how many tests the runner set out to run. With `must_name_tests`, a run that reports none has failed.
    `first` are the files that were moved to the front, and `first_files_ended` is set when all their tests are known to
    have ended. `compiled` lists the files that a compiler saw, if the runner reports them.
    """

    run: CommandRun
    outcomes: dict[TestId, TestStatus] = field(default_factory=dict)
    messages: dict[TestId, str] = field(default_factory=dict)
    total: int | None = None
    must_name_tests: bool = False
    first: tuple[str, ...] = ()
    first_files_ended: bool = False
    build_failed: bool = False
    compiled: frozenset[str] | None = None
    _times_seen: Counter[TestId] = field(default_factory=Counter, repr=False)

    @property
    def ran(self) -> int:
        """How many named tests ran to their end, whether they passed or failed."""
        ended = (test for test, outcome in self.outcomes.items() if outcome in ("passed", "failed"))
        return sum(test.name not in ("", UNHANDLED) for test in ended)

    @property
    def failures(self) -> list[TestId]:
        """The tests that failed or hung. If the run failed and no test accounts for that, this is `[SUITE]`."""
        named = [test for test, outcome in self.outcomes.items() if outcome in ("failed", "hung")]
        if named:
            return named
        ran_out_of_time = self.run.stopped == "time" and self.ran > 0
        never_began = self.must_name_tests and not self.outcomes and self.total is None
        succeeded = self.run.exit_code == 0 and not never_began
        return [] if succeeded or ran_out_of_time else [SUITE]

    @property
    def ended_early(self) -> bool:
        """Whether fewer tests were reported than the runner set out to run."""
        return sum(bool(test.name) for test in self.outcomes) < (self.total or 0)

    def outcome(self, test: TestId) -> TestStatus | None:
        """Return a test's status, or None if it did not run.

        `test` may also stand for all the cases of a test, a file, the suite or the whole run. A file or the suite
        passes if the tests could start.
        """
        if self.outcomes.get(test) in ("failed", "hung"):
            return self.outcomes[test]
        if test == WHOLE_RUN:
            return "hung" if self.run.stopped == "time" else "passed"
        if test.name == UNHANDLED:
            return "passed" if self.ran else None
        if test.name.endswith(_ALL_CASES):
            cases = [outcome for case, outcome in self.outcomes.items() if all_cases(case) == test]
            return max(cases, key=_BEST_TO_WORST.index, default=None)
        if test.name or test in self.outcomes:
            return self.outcomes.get(test)
        started = self.ran > 0 or (self.run.exit_code == 0 and not self.outcomes and not self.must_name_tests)
        if test == SUITE:
            return "passed" if started and SUITE not in self.failures else "failed"
        return "passed" if started else None

    def fails(self, test: TestId) -> bool:
        return self.outcome(test) in ("failed", "hung")

    def message(self, test: TestId, limit: int = 2000) -> str:
        """Return a test's failure message, or else the run's output, shortened to `limit` characters."""
        cases = (text for case, text in self.messages.items() if all_cases(case) == test)
        text = (self.messages.get(test) or next(cases, "")).strip()
        if not text:
            text = self.run.output.strip() + (f"\n[{self.run.ending}]" if self.run.stopped else "")
        return keep_ends(text.strip(), limit)

    def describe_failure(self, test: TestId) -> str:
        """Describe a test's failure for a model to read."""
        return f"FAILED {test}\n{self.message(test, 1200)}"

    def record(self, test: TestId, word: str, message: str = "") -> None:
        """Record a test's status from the runner's `word` for it. An unknown word counts as a skip.

        A test may be recorded several times, since names repeat and a teardown can fail after a pass. A failure then
        outweighs a skip, and a skip outweighs a pass.
        """
        outcome = _STATUS_BY_WORD.get(word.lower(), "skipped")
        before = self.outcomes.get(test)
        if before in (None, "hung") or (before != "failed" and outcome != "passed"):
            self.outcomes[test] = outcome
        if outcome == "failed" and message:
            self.messages.setdefault(test, _EXPLANATION.sub("", message))

    def record_next(self, test: TestId, word: str, message: str = "") -> None:
        """Record a test from a runner that reports each test once. A repeated name gets a number, as in `name (2)`."""
        self._times_seen[test] += 1
        position = self._times_seen[test]
        self.record(test._replace(name=f"{test.name} ({position})") if position > 1 else test, word, message)

    def namesakes(self, test: TestId) -> list[TestId]:
        """List the tests whose names differ from that of `test` only by an added number or crate."""
        with_suffix = re.compile(rf"{re.escape(test.name)} \((?:\d+|in [^()]*)\)")
        return [
            candidate
            for candidate in self.outcomes
            if candidate.file == test.file and with_suffix.fullmatch(candidate.name)
        ]


def all_cases(test: TestId) -> TestId:
    """Return the id that stands for every case of a parametrised test."""
    return test._replace(name=test.name.partition("[")[0] + _ALL_CASES)


def json_objects(lines: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the lines that are JSON objects."""
    for line in lines:
        if line.startswith("{"):
            try:
                record = json.loads(line)
                yield (
                    json.loads(encodable(json.dumps(record, ensure_ascii=False)))
                    if _SURROGATE_ESCAPE.search(line)
                    else record
                )
            except (ValueError, RecursionError):
                continue


def without_library_frames(text: str) -> str:
    """Remove the lines of a JavaScript stack trace that lie in Node itself or in node_modules."""
    return "\n".join(line for line in text.split("\n") if "node:" not in line and "node_modules/" not in line)
