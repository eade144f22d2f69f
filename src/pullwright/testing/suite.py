"""A project's tests, run on any version of it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pullwright.domain.findings import SUITE, WHOLE_RUN, TestId
from pullwright.sandbox.lab import Lab
from pullwright.sandbox.snapshot import Version
from pullwright.testing.results import Results, read_results
from pullwright.testing.runners import TARGET, Runner, python_test_files

_PLUGIN = {"PYTEST_PLUGINS": "pullwright_pytest"}
# For a command that sets its own PYTHONPATH, and so cannot load our plugin.
_SUMMARY = {"PYTEST_ADDOPTS": "-rpfE --continue-on-collection-errors --tb=short"}


@dataclass(frozen=True)
class Suite:
    lab: Lab
    runner: Runner
    timeout_s: float

    def run(self, version: Version, only: Sequence[TestId] = (), *, timeout_s: float | None = None) -> Results:
        """Run `only` those tests, or all. A runner that cannot select runs more than was asked."""
        return self._run(version, () if SUITE in only or WHOLE_RUN in only else only, (), timeout_s or self.timeout_s)

    def run_all(self, version: Version, *, first: Sequence[str]) -> Results:
        """Run as many tests as fit in the time limit, starting with the files in `first`."""
        related = [TestId(file, "") for file in first]
        runner = self.runner
        if (
            runner.orders_itself
            or TARGET not in runner.command
            or runner.command_for(related) == runner.command_for(())
        ):
            results = self._to_the_end(version, first)
            return replace(results, first_files_ended=runner.orders_itself and _got_past(first, results))
        early = self._run(version, related, (), self.timeout_s)
        if early.run.stopped == "time":
            return early
        rest = self._run(version, (), (), max(1, self.timeout_s - early.run.seconds))
        if rest.run.stopped == "time":
            # The related tests must count, also where a stopped runner reports nothing.
            named = {test: outcome for test, outcome in early.outcomes.items() if test.name}
            rest = replace(rest, outcomes=rest.outcomes | named, messages=early.messages | rest.messages)
        return replace(rest, first_files_ended=not early.run.stopped and not early.ended_early)

    def _to_the_end(self, version: Version, first: Sequence[str]) -> Results:
        """A test that kills its process must not hide those after it."""
        results = self._run(version, (), first, self.timeout_s)
        for _ in range(3):
            if results.run.stopped or not results.ended_early:
                break
            left_s = max(1, self.timeout_s - results.run.seconds)
            rest = self._run(version, (), first, left_s, skip=list(results.outcomes))
            run = replace(rest.run, seconds=results.run.seconds + rest.run.seconds)
            outcomes, messages = rest.outcomes | results.outcomes, rest.messages | results.messages
            results = replace(results, run=run, outcomes=outcomes, messages=messages)
        return results

    def _run(
        self,
        version: Version,
        only: Sequence[TestId],
        first: Sequence[str],
        timeout_s: float,
        skip: Sequence[TestId] = (),
    ) -> Results:
        files = python_test_files(version.tree)
        request = {"only": only, "first": [file for file in first if file in files], "files": files, "skip": skip}
        command = self.runner.command_for(only)
        for reporting in (_PLUGIN, _SUMMARY):
            env = {**self.runner.env, **reporting, "PULLWRIGHT_ROOT": str(self.lab.root)}
            run = self.lab.run(version, command, timeout_s=timeout_s, env=env, request=json.dumps(request))
            if 'Error importing plugin "pullwright_pytest"' not in run.output:
                break
        is_ours = self.runner.orders_itself and not self.runner.is_configured
        return replace(read_results(run), must_name_tests=is_ours)


def _got_past(first: Sequence[str], results: Results) -> bool:
    """Whether a runner that starts with the files in `first` ended their tests, and went on to another file's."""
    named = {test: outcome for test, outcome in results.outcomes.items() if test.name}
    is_stuck = any(test.file in first and outcome == "hung" for test, outcome in named.items())
    return not is_stuck and any(test.file not in first for test in named)
