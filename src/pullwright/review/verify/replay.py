"""Runs a stored proof again, to see whether it still fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pullwright.domain.findings import SUITE, Proof, TestId
from pullwright.git.objects import REGULAR, Tree
from pullwright.sandbox.snapshot import File, Version
from pullwright.testing.definitions import ProjectDefinition
from pullwright.testing.messages import lacks_dependency
from pullwright.testing.proofs import proof_suite
from pullwright.testing.results import Results
from pullwright.testing.selection import owner
from pullwright.testing.suite import Suite
from pullwright.testing.testbed import Testbed


@dataclass(frozen=True)
class Replayed:
    """The result of running a proof again. `output` is the failure's message, or why it did not run."""

    result: Literal["fails", "passes", "not_run"]
    output: str = ""


def replay_proof(proof: Proof, testbed: Testbed, tree: Tree | None = None) -> Replayed:
    """Run a proof on a tree, by default the change's head. A test that is gone or skipped is no pass."""
    version = Version(tree or testbed.change.head)
    replayed = Replayed("not_run", "No suite was found to run it. Add one under `tests.suites`.")
    if proof.code is not None:
        path = proof.tests[0].file
        suite = proof_suite(testbed, path, proof.code)
        with_proof = version.edited({path: File(REGULAR, proof.code.encode())})
        return _replay(proof, suite, with_proof, testbed) if suite else replayed
    for definition in _candidates(proof, testbed.projects()):
        replayed = _replay(proof, testbed.suite(definition, _all_sources(definition)), version, testbed)
        if replayed.result != "not_run":
            break
    return replayed


def _candidates(proof: Proof, projects: Sequence[ProjectDefinition]) -> list[ProjectDefinition]:
    """List the suites that a proof's tests may be in. A proof that names no suite is of one at the root."""
    suites = [project for project in projects if project.runner]
    named = [suite for suite in suites if suite.name == proof.suite]
    by_file = owner(projects, proof.tests[0].file)
    return named or ([by_file] if by_file else [suite for suite in suites if not suite.path])


def _all_sources(suite: ProjectDefinition) -> Sequence[str]:
    """Return all the sources of a suite's build, so that a replay always builds.

    The working tree may be far from what was last built.
    """
    return suite.build.sources if suite.build else ()


def _replay(proof: Proof, suite: Suite, version: Version, testbed: Testbed) -> Replayed:
    results = suite.run(version, () if proof.needs_whole_suite else proof.tests)
    tests = _tests_of(proof, results)
    sides = testbed.change.base, testbed.change.head
    failing = [test for test in tests if results.fails(test)]
    if failing:
        first = failing[0]
        could_not_load = not first.name and lacks_dependency(results.message(first, 20_000), sides)
        if not could_not_load:
            return Replayed("fails", results.message(first))
    if all(results.outcome(test) == "passed" for test in tests):
        return Replayed("passes")
    said = results.message(results.failures[0]) if results.failures else ""
    if obstacle := suite.readiness.obstacle:
        return Replayed("not_run", f"The test could not start: {obstacle.cause}. {obstacle.remedy}")
    return Replayed("not_run", f"The test is gone, is skipped, or could not start.\n{said}".strip())


def _tests_of(proof: Proof, results: Results) -> list[TestId]:
    """Pick the tests of a run whose outcomes decide whether the proof fails."""
    tests = list(proof.tests)
    if not proof.suite:
        # Earlier releases took the tests of one name for one test.
        groups = (
            [known for known in (test, *results.namesakes(test)) if results.outcome(known)] or [test] for test in tests
        )
        tests = [test for group in groups for test in group]
    if proof.code is None:
        return tests
    own = [test for test in results.outcomes if test.file == tests[0].file]
    # Where a runner names no files, the proof's tests are those whose titles end in words of its code.
    mentioned = [test for test in results.outcomes if _last_word(test.name) in proof.code]
    return own or mentioned or [SUITE]


def _last_word(test_name: str) -> str:
    """Return the last word of a test's name, without a `module::` before it or a `/subtest` after it."""
    word = "".join(test_name.split()[-1:])
    return word.split("::")[-1].split("/")[0]
