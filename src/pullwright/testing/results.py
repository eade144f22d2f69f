"""What a test run showed, read from the runners' reports and output."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pullwright.domain.findings import SUITE, WHOLE_RUN, TestId
from pullwright.domain.text import encodable, keep_ends
from pullwright.sandbox.watchdog import Run

Outcome = Literal["passed", "failed", "skipped", "hung"]

_TAP = re.compile(r"( *)(not )?ok \d+(?: -)? ?(.*)")
_TAP_DIRECTIVE = re.compile(r" ?(?<!\\)# ?(?:(skip|todo)|time=)", re.IGNORECASE)
_SCRIPT_FILE = re.compile(r"(?:file://)?(\S+\.[cm]?[jt]sx?)")
_CARGO = re.compile(r"test (\S.*?)(?: \(line \d+\))?(?: - should panic)? \.\.\. ?(ok|FAILED|ignored)?")
_UNITTEST = re.compile(r"\b(\w+) \(([\w.]+)\)")
_UNITTEST_END = re.compile(r"(?:^|\.\.\. )(ok|FAIL|ERROR|skipped|expected failure)\b")
_PYTEST = re.compile(r"(PASSED|FAILED|ERROR) ((?>\S+?\.py(?=::| |$)))(?:::([^\s\[]+(?:\[.*?\])?))?(?: - .*)?")
# pytest's account of each part of a failed assertion.
_EXPLANATION = re.compile(r"\nE +\+ +(?:where|and) .*")
_ALL_CASES = "[*]"
_HALF = re.compile(r"\\u[dD][89a-fA-F]")
_GO_TEXT = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+)")
# These bound what is copied into the name or the message of every test below it.
_LONGEST_HEADING, _DEEPEST_INDENT, _LONGEST_BUILD_OUTPUT = 500, 100, 20_000
_WORDS: dict[str, Outcome] = {
    **dict.fromkeys(("passed", "pass", "ok"), "passed"),
    **dict.fromkeys(("failed", "fail", "error"), "failed"),
}


@dataclass
class Results:
    """`first_files_ended` is set when every test in the files that were to run first is known to have ended."""

    run: Run
    outcomes: dict[TestId, Outcome] = field(default_factory=dict)
    messages: dict[TestId, str] = field(default_factory=dict)
    total: int | None = None
    must_name_tests: bool = False
    first_files_ended: bool = False

    @property
    def ran(self) -> int:
        return sum(bool(test.name) and outcome in ("passed", "failed") for test, outcome in self.outcomes.items())

    @property
    def failures(self) -> list[TestId]:
        """What failed or hung. A failure that no test accounts for is the suite's."""
        named = [test for test, outcome in self.outcomes.items() if outcome in ("failed", "hung")]
        ran_out_of_time = self.run.stopped == "time" and self.ran > 0
        never_began = self.must_name_tests and not self.outcomes and self.total is None
        return named or ([] if (self.run.exit_code == 0 and not never_began) or ran_out_of_time else [SUITE])

    @property
    def ended_early(self) -> bool:
        return sum(bool(test.name) for test in self.outcomes) < (self.total or 0)

    def outcome(self, test: TestId) -> Outcome | None:
        """None if the test did not run. A file or the suite passes when it starts."""
        if self.outcomes.get(test) in ("failed", "hung"):
            return self.outcomes[test]
        if test == WHOLE_RUN:
            return "hung" if self.run.stopped == "time" else "passed"
        if test.name.endswith(_ALL_CASES):
            cases = [outcome for each, outcome in self.outcomes.items() if all_cases(each) == test]
            return max(cases, key=("skipped", "passed", "failed", "hung").index, default=None)
        if test.name or test in self.outcomes:
            return self.outcomes.get(test)
        started = self.ran > 0 or (self.run.exit_code == 0 and not self.outcomes and not self.must_name_tests)
        if test == SUITE:
            return "passed" if started and SUITE not in self.failures else "failed"
        return "passed" if started else None

    def fails(self, test: TestId) -> bool:
        return self.outcome(test) in ("failed", "hung")

    def message(self, test: TestId, limit: int = 2000) -> str:
        cases = (text for each, text in self.messages.items() if all_cases(each) == test)
        text = (self.messages.get(test) or next(cases, "")).strip()
        if not text:
            text = self.run.output.strip() + (f"\n[{self.run.ending}]" if self.run.stopped else "")
        return keep_ends(text.strip(), limit)

    def told(self, test: TestId) -> str:
        """A failure, for a model."""
        return f"FAILED {test}\n{self.message(test, 1200)}"

    def record(self, test: TestId, word: str, message: str = "") -> None:
        """A failure outweighs a skip, and that a pass: names repeat, and teardowns fail after a pass."""
        outcome = _WORDS.get(word.lower(), "skipped")
        before = self.outcomes.get(test)
        if before in (None, "hung") or (before != "failed" and outcome != "passed"):
            self.outcomes[test] = outcome
        if outcome == "failed" and message:
            self.messages.setdefault(test, _EXPLANATION.sub("", message))


def all_cases(test: TestId) -> TestId:
    """Stands for every case of a parametrised test."""
    return test._replace(name=test.name.partition("[")[0] + _ALL_CASES)


def read_results(run: Run) -> Results:
    """Never raises: code under test can write anything. Tests are marked `hung` from their start to their end."""
    results = Results(run)
    lines = run.output.replace("\r\n", "\n").split("\n")
    for reader in (_own_events, _jest, _go_events, _pytest_summary, _cargo, _unittest, _go_text, _tap):
        reader(results, lines)
        if results.outcomes:
            break
    # A test without a name cannot vouch for the suite.
    if results.outcomes.get(SUITE) in ("passed", "skipped"):
        del results.outcomes[SUITE]
    if run.stopped != "time":
        results.outcomes = {test: "failed" if was == "hung" else was for test, was in results.outcomes.items()}
    return results


def _objects(lines: list[str]) -> Iterator[dict[str, Any]]:
    for line in lines:
        if line.startswith("{"):
            try:
                record = json.loads(line)
                yield json.loads(encodable(json.dumps(record, ensure_ascii=False))) if _HALF.search(line) else record
            except (ValueError, RecursionError):
                continue


def _own_events(results: Results, _: list[str]) -> None:
    for record in _objects(results.run.report.split("\n")):
        match record:
            case {"event": "total", "message": str(number)} if number.isdecimal() and len(number) < 10:
                results.total = (results.total or 0) + int(number)
            case {"event": "started", "test": [str(file), str(name)]}:
                results.outcomes.setdefault(TestId(file, name), "hung")
            case {"event": str(word), "test": [str(file), str(name)], "message": str(message)}:
                results.record(TestId(file, name), word, message)


def _pytest_summary(results: Results, lines: list[str]) -> None:
    for match in filter(None, map(_PYTEST.fullmatch, lines)):
        results.record(TestId(match[2], match[3] or ""), match[1])


def _jest(results: Results, _: list[str]) -> None:
    """Jest's JSON report, which Vitest writes too."""
    report = next(_objects([results.run.report]), {}).get("testResults")
    for suite in report if isinstance(report, list) else ():
        match suite:
            case {"name": str(file), "assertionResults": [], "status": "failed"}:
                results.record(TestId(file, ""), "failed", str(suite.get("message")))
            case {"name": str(file), "assertionResults": list(tests)}:
                for test in tests:
                    match test:
                        case {"fullName": str(name), "status": str(word)}:
                            messages = test.get("failureMessages")
                            text = "\n".join(map(str, messages)) if isinstance(messages, list) else ""
                            results.record(TestId(file, name.strip()), word, _without_library_frames(text))


def _go_events(results: Results, lines: list[str]) -> None:
    said: dict[TestId, list[str]] = {}
    failed_packages = []
    build_output = [line + "\n" for line in lines if not line.startswith("{")]
    for record in _objects(lines):
        test = TestId(str(record.get("Package")), str(record.get("Test", "")))
        match record:
            case {"Action": "build-output", "Output": str(text)}:
                build_output.append(text)
            case {"Action": "output", "Output": str(text)}:
                said.setdefault(test, []).append(text)
            case {"Action": "run" | "cont", "Test": str()}:
                results.outcomes[test] = "hung"
            case {"Action": "pause", "Test": str()}:
                results.outcomes.pop(test, None)
            case {"Action": "pass" | "fail" | "skip" as word, "Test": str()}:
                results.record(test, word, "".join(said.pop(test, ())))
            case {"Action": "fail", "Package": str()}:
                failed_packages.append(test)
    explained = {test.file for test in results.failures}
    if unexplained := [test for test in failed_packages if test.file not in explained]:
        build = keep_ends("".join(build_output), _LONGEST_BUILD_OUTPUT)
        for test in unexplained:
            results.record(test, "fail", "".join([build, *said.pop(test, ())]))
    # A test fails with its subtests, which say more.
    for test in results.failures:
        if "/" in test.name:
            results.outcomes.pop(TestId(test.file, test.name.rpartition("/")[0]), None)


def _go_text(results: Results, lines: list[str]) -> None:
    if any(line.startswith("=== RUN") for line in lines):
        for match in filter(None, map(_GO_TEXT.match, lines)):
            results.record(TestId("", match[2]), match[1])


def _cargo(results: Results, lines: list[str]) -> None:
    for match in filter(None, map(_CARGO.match, lines)):
        if match[2]:
            results.record(TestId("", match[1]), match[2])
        else:
            results.outcomes.setdefault(TestId("", match[1]), "hung")
    for section in ("\n" + "\n".join(lines)).split("\n---- ")[1:]:
        name, _, text = section.partition(" stdout ----")
        results.messages[TestId("", name)] = text.partition("\nfailures:")[0]


def _unittest(results: Results, lines: list[str]) -> None:
    """The output of `python -m unittest -v`. Without `-v` passes are not named, so nothing is read."""
    current = None
    for index, line in enumerate(lines):
        if (start := _UNITTEST.match(line)) and " ... " in line + "".join(lines[index + 1 : index + 2]):
            current = _unittest_id(start)
            results.outcomes.setdefault(current, "hung")
        if line.startswith(("FAIL: ", "ERROR: ")) and (named := _UNITTEST.search(line)):
            if results.outcomes:
                text = "\n".join(lines[index + 2 : index + 200]).partition("\n\n=====")[0].partition("\n\n-----")[0]
                results.record(_unittest_id(named), "failed", text)
        elif current and (end := _UNITTEST_END.search(line)):
            results.record(current, end[1])
            current = None


def _unittest_id(match: re.Match[str]) -> TestId:
    if "._FailedTest" in match[2]:
        return TestId(match[1], "")
    return TestId("", f"{match[2].removesuffix(f'.{match[1]}')}.{match[1]}")


def _tap(results: Results, lines: list[str]) -> None:
    """TAP from node, mocha, ava, tap and tape. A line that closes a group of subtests is no test itself."""
    groups: dict[int, str] = {}
    points = [(index, match) for index, line in enumerate(lines) if (match := _TAP.fullmatch(line))]
    seen: Counter[str] = Counter()
    done = last_depth = 0
    # Tape numbers assertions, under a comment that names their test.
    is_tape, heading = "TAP version 13" in lines and not any("# Subtest" in line for line in lines), ""
    for number, (index, match) in enumerate(points):
        for line in lines[done:index]:
            indent, marker, title = line.partition("# Subtest: ")
            if marker and not indent.strip() and len(indent) <= _DEEPEST_INDENT:
                groups[len(indent)] = title[:_LONGEST_HEADING]
            elif is_tape and line.startswith("# "):
                heading = line[2:][:_LONGEST_HEADING]
        done, depth = index, len(match[1])
        closes_group, last_depth = depth < last_depth, depth
        if closes_group:
            continue
        title, *directive = _TAP_DIRECTIVE.split(match[3], maxsplit=1)
        name = " > ".join(
            [*(groups[level] for level in sorted(groups) if level < depth), heading or title or "unnamed"]
        )
        end = points[number + 1][0] if number + 1 < len(points) else len(lines)
        detail = "\n".join(line for line in lines[index + 1 : end] if not line.lstrip().startswith("# "))
        word = "skipped" if directive and directive[0] else "failed" if match[2] else "passed"
        file = _SCRIPT_FILE.fullmatch(name)
        if file and word == "failed":
            results.record(TestId(file[1], ""), word)
        else:
            # Titles repeat across files, and an old failure must not hide its namesake's new one.
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 and not is_tape else ""
            results.record(TestId("", name), word, _without_library_frames(detail))


def _without_library_frames(text: str) -> str:
    return "\n".join(line for line in text.split("\n") if "node:" not in line and "node_modules/" not in line)
