"""Runs a model's test, and decides what it shows."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pullwright.domain.findings import SUITE, TestId
from pullwright.domain.paths import folders_of, is_source, stays_inside
from pullwright.git.change import Change
from pullwright.git.objects import LINK, REGULAR
from pullwright.review.checks.tests import TestsRun
from pullwright.review.verify.mutants import poisoned, with_text_of
from pullwright.sandbox.snapshot import File, Version
from pullwright.testing.proofs import proof_suite
from pullwright.testing.results import Results
from pullwright.testing.testbed import Testbed

_LONGEST_PROOF_S = 60
_LONGEST_PROOF = 20_000
# A proof that does any of this may be looking at the source's text. Further runs then decide whether it is.
_MAY_READ_SOURCE = re.compile(
    r"\bopen\(|\bread_(?:text|bytes|to_string)\b|\b[rR]eadFile|\bget(?:source|doc)|\blinecache\b|__doc__"
    r"|include_str!|\btoString\(|\bString\(|\b(?:grep|sed|awk|cat)\b"
)

# The files that a suggested fix changes, by path.
EditedFiles = tuple[tuple[str, File], ...]


@dataclass(frozen=True, kw_only=True)
class ProofTrial:
    """What running a model's test showed, with a `verdict` in words.

    `mended` is whether the replacement makes the test pass, or None if that was not tried.
    """

    result: Literal["reproduced", "passes", "nothing"]
    verdict: str
    output: str = ""
    mended: bool | None = None


class Prover:
    """Runs proofs and suggested fixes in the sandbox, and remembers what each showed."""

    def __init__(self, change: Change, tests: TestsRun, testbed: Testbed, timeout_s: float) -> None:
        self._change = change
        self._testbed = testbed
        self._ran = [(run.suite, run.results) for run in tests.runs if run.suite and run.results]
        slowest_s = max((known.run.seconds for _, known in self._ran), default=0)
        self._timeout_s = min(timeout_s, _LONGEST_PROOF_S + slowest_s)
        self._trials: dict[object, ProofTrial] = {}
        self._broken: dict[EditedFiles, TestId | None] = {}
        self._lock = threading.Lock()

    def trial(self, path: str, code: str, fix: EditedFiles | None, *, about: str | None) -> ProofTrial:
        """Run the test `code` as a new file at `path`, and say whether it proves a defect.

        `about` is the file that the finding is on, if that is known.
        """
        paths = [about] if about else [file.path for file in self._change.files if not file.path.endswith(".md")]
        # For a data file, reading it is using it.
        must_run_code = all(map(is_source, paths))
        key = (path, code, fix, must_run_code)
        with self._lock:
            if key not in self._trials:
                self._trials[key] = self._trial(path, code, fix, must_run_code)
            return self._trials[key]

    def breaks(self, fix: EditedFiles) -> TestId | None:
        """Return a test that passes on the head and fails twice with the fix, or None if there is none."""
        if fix not in self._broken:
            self._broken[fix] = self._first_broken(fix)
        return self._broken[fix]

    def _first_broken(self, fix: EditedFiles) -> TestId | None:
        fixed = Version(self._change.head).edited(dict(fix))
        for suite, known in self._ran:
            timeout_s = min(suite.timeout_s, 5 * known.run.seconds + 10)
            failures = suite.run(fixed, timeout_s=timeout_s).failures
            if broken := [test for test in failures if known.outcome(test) == "passed"]:
                again = suite.run(fixed, broken, timeout_s=timeout_s)
                if failing := [test for test in broken if again.fails(test)]:
                    return failing[0]
        return None

    def _trial(self, path: str, code: str, fix: EditedFiles | None, must_run_code: bool) -> ProofTrial:
        """Run a proof and decide what it shows.

        It reproduces a defect if it fails twice on the head, and passes on the base or with the fix. With
        `must_run_code`, it must also run the changed code and not only read its text.
        """
        change = self._change
        problem = self._objection(path, code)
        suite = None if problem else proof_suite(self._testbed, path, code)
        if suite is None:
            return ProofTrial(
                result="nothing", verdict=f"Proves nothing: {problem or 'there is no way to run such a file'}."
            )
        proof = {path: File(REGULAR, code.encode())}

        def run(version: Version) -> Results:
            return suite.run(version.edited(proof), [TestId(path, "")], timeout_s=self._timeout_s)

        head = Version(change.head)
        on_head = run(head)
        tests = self._its_tests(path, on_head)
        failing = [test for test in tests if on_head.fails(test)]
        if not failing:
            if any(on_head.outcome(test) == "passed" for test in tests):
                return ProofTrial(result="passes", verdict="The test passes on the head.")
            return ProofTrial(
                result="nothing", verdict="Proves nothing: no test in it ran.", output=on_head.message(SUITE)
            )

        def passes(version: Version) -> bool:
            results = run(version)
            ran = self._its_tests(path, results)
            # A file that did not load on the head has no names to compare, so all of it must pass.
            whole = bool(ran) and all(results.outcome(test) == "passed" for test in ran)
            return any(results.outcome(test) == "passed" if test.name else whole for test in failing)

        output = on_head.message(failing[0])
        sides = {"on the base": Version(change.base)}
        if fix:
            sides["with the replacement"] = head.edited(dict(fix))
        passing = [where for where, version in sides.items() if passes(version)]
        mended = "with the replacement" in passing if fix else None
        if not passing:
            return ProofTrial(
                result="nothing",
                verdict=f"Proves nothing: it fails on the head, and {' and '.join(sides)} too.",
                output=output,
            )
        if must_run_code and not self._runs_the_code(code, sides[passing[0]], fix, passes):
            return ProofTrial(
                result="nothing", verdict="Proves nothing: it never runs the changed code.", output=output
            )
        if passes(head):
            return ProofTrial(
                result="nothing", verdict="Proves nothing: it fails on the head only some of the time.", output=output
            )
        verdict = f"Fails on the head and passes {' and '.join(passing)}."
        if mended is False:
            verdict += " The replacement does not make it pass."
        elif "on the base" not in passing:
            verdict += " The base lacks this code, or has the same fault."
        return ProofTrial(result="reproduced", verdict=verdict, output=output, mended=mended)

    def _objection(self, path: str, code: str) -> str | None:
        """Return why a proof may not be run, or None if it may."""
        both_sides = (self._change.head.entries, self._change.base.entries)
        if not stays_inside(path) or not re.fullmatch(r"\w[\w./-]{0,200}", path):
            return "its path must be a plain one inside the repository"
        if any(name in entries for entries in both_sides for name in (path, *folders_of(path))):
            return "that path is taken; a proof is a new file"
        if len(code) > _LONGEST_PROOF:
            return "it is too long"
        return None

    def _its_tests(self, path: str, results: Results) -> Sequence[TestId]:
        """Pick the proof's own tests from a run. Some runners run others beside the given file, and some name none."""
        if own := [test for test in results.outcomes if test.file == path]:
            return own
        if not results.outcomes and results.total is None:
            return [SUITE]
        known = {test for _, before in self._ran for test in before.outcomes}
        return [test for test in results.outcomes if test not in known]

    def _runs_the_code(
        self, code: str, good: Version, fix: EditedFiles | None, passes: Callable[[Version], bool]
    ) -> bool:
        """Whether a proof that passes on `good` and fails on the head does so by what the source files do.

        It must fail once they cannot run. If it reads files, it must also not be swayed by text in comments.
        """
        head = Version(self._change.head)
        paths = {path for file in self._change.files for path in (file.path, file.old_path)}
        sources = [path for path in paths | set(dict(fix or ())) if is_source(path)]
        if not sources:
            return True

        def altered(version: Version, counterpart: Version, alter: Callable[[str, bytes, bytes], bytes]) -> Version:
            pairs = {path: (version.file(path), counterpart.file(path)) for path in sources}
            edits = {
                path: File(file.mode, alter(path, file.data, twin.data if twin else file.data))
                for path, (file, twin) in pairs.items()
                if file and file.mode != LINK
            }
            return version.edited(edits)

        if passes(altered(good, head, lambda _, source, counterpart: poisoned(source, counterpart))):
            return False
        if not _MAY_READ_SOURCE.search(code):
            return True
        return passes(altered(good, head, with_text_of)) and not passes(altered(head, good, with_text_of))
