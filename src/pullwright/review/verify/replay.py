"""Whether a stored proof still fails."""

from dataclasses import dataclass
from typing import Literal

from pullwright.domain.config import Tests
from pullwright.domain.findings import SUITE, Proof
from pullwright.git.change import Change
from pullwright.git.objects import REGULAR
from pullwright.review.checks.regressions import lacks_dependency
from pullwright.review.checks.suites import find_runner
from pullwright.sandbox.lab import Lab
from pullwright.sandbox.snapshot import File, Version
from pullwright.testing.runners import proof_runner
from pullwright.testing.suite import Suite


@dataclass(frozen=True)
class Replayed:
    result: Literal["fails", "passes", "not_run"]
    output: str = ""


def replay_proof(proof: Proof, change: Change, rules: Tests, lab: Lab) -> Replayed:
    """On the change's head. A test that is gone or skipped did not run, and is no pass."""
    version, runner = Version(change.head), find_runner(change, rules, lab)
    if proof.code is not None:
        path = proof.tests[0].file
        version, runner = (
            version.edited({path: File(REGULAR, proof.code.encode())}),
            proof_runner(path, proof.code, change.head, runner),
        )
    if runner is None:
        return Replayed("not_run", "No tests were found. Set `tests.command`.")
    suite = Suite(lab, runner, rules.timeout_s)
    results = suite.run(version, () if proof.needs_whole_suite else proof.tests)
    tests = list(proof.tests)
    if proof.code is not None:
        own = [test for test in results.outcomes if test.file == tests[0].file]
        # Where a runner names no files, the proof's tests are those whose titles end in words of its code.
        mentioned = [
            test
            for test in results.outcomes
            if "".join(test.name.split()[-1:]).split("::")[-1].split("/")[0] in proof.code
        ]
        tests = own or mentioned or [SUITE]
    failing = [test for test in tests if results.fails(test)]
    if failing and not (not failing[0].name and lacks_dependency(results.message(failing[0], 20_000), change)):
        return Replayed("fails", results.message(failing[0]))
    if all(results.outcome(test) == "passed" for test in tests):
        return Replayed("passes")
    said = results.message(results.failures[0]) if results.failures else ""
    return Replayed("not_run", f"The test is gone, is skipped, or could not start.\n{said}".strip())
