"""Trying each of a repository's suites once, to tell its maintainer what works."""

from dataclasses import dataclass

from pullwright.app.jobs import Job
from pullwright.domain.configuration.schema import Config
from pullwright.domain.findings import SUITE
from pullwright.domain.text import count, keep_ends, one_line
from pullwright.git.change import Change
from pullwright.git.checkout import Checkout
from pullwright.sandbox.backend import CannotRun
from pullwright.sandbox.snapshot import Version
from pullwright.testing.messages import telling_lines
from pullwright.testing.selection import projects_of
from pullwright.testing.suite import Suite

_LONGEST_ERROR = 3000
_LONGEST_OUTPUT = 200_000


@dataclass(frozen=True, kw_only=True)
class SuiteTrial:
    """The result of trying one suite.

    `line` tells a person how it went. If the suite did not run, `error` has the details for a model.
    """

    line: str
    error: str = ""
    ran_out_of_time: bool = False


def try_suites(job: Job, change: Change, config: Config, checkout: Checkout) -> list[SuiteTrial]:
    """Run each of the repository's suites once. Raises CannotRun if there is no sandbox."""
    definitions = [project for project in projects_of(change, config.tests) if project.runner]
    testbed = job.open_testbed(change, config, checkout) if definitions else None
    trials = []
    for definition in definitions:
        assert testbed and definition.runner
        services = f", with {' and '.join(definition.services)}" if definition.services else ""
        title = f"{one_line(definition.name, 80)} ({one_line(definition.runner.name, 60)}{services})"
        try:
            trials.append(_try_suite(job, change, testbed.suite(definition), title))
        except CannotRun as error:
            trials.append(SuiteTrial(line=f"{title} did not run: {error.cause}.", error=f"{title}: {error.cause}"))
    return trials


def _try_suite(job: Job, change: Change, suite: Suite, title: str) -> SuiteTrial:
    """Run one suite, and describe how it went."""
    job.progress(f"Running the tests of {one_line(suite.name, 80)}")
    results = suite.run(Version(change.head))
    ending, failures = results.run.ending, results.failures
    has_passes = "passed" in results.outcomes.values()
    if results.run.stopped == "time" and has_passes:
        return SuiteTrial(line=f"{title}: {count(results.ran, 'test')} ran, and it was {ending}.", ran_out_of_time=True)
    # A command that reports no single tests shows only by its exit code that it passed.
    passed_as_a_whole = not failures and not results.outcomes and results.total != 0
    if has_passes or passed_as_a_whole:
        ran = f"{count(results.ran, 'test')} ran, and {len(failures)} failed" if results.ran else "it passed"
        mismatch = f" {suite.readiness.mismatch}." if suite.readiness.mismatch else ""
        return SuiteTrial(line=f"{title}: {ran}.{mismatch}")
    output = results.message(failures[0] if failures else SUITE, _LONGEST_OUTPUT)
    obstacle = suite.readiness.obstacle
    cause = f"{obstacle.cause}. {obstacle.remedy}" if obstacle else f"{ending}: {telling_lines(output)}"
    setup = suite.definition.setup
    facts = (
        f"The suite {title} in `{suite.definition.path or '.'}` did not run: {cause}",
        f"Its set-up: {setup.command if setup else 'none'}",
        f"Its command: {suite.runner.command_for(())}",
        f"Its output:\n{keep_ends(output, _LONGEST_ERROR)}",
    )
    return SuiteTrial(line=f"{title} did not run: {cause}", error="\n".join(facts))
