"""A suite that is ready to run, on any version of the project."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pullwright.domain.findings import SUITE, WHOLE_RUN, TestId
from pullwright.domain.paths import is_test, is_within
from pullwright.git.objects import Tree
from pullwright.sandbox.session import SandboxSession
from pullwright.sandbox.snapshot import Version
from pullwright.sandbox.view import CommandPlace
from pullwright.sandbox.watchdog import CommandRun
from pullwright.testing.definitions import Build, ProjectDefinition, SuiteRunner
from pullwright.testing.ecosystems import python, ruby
from pullwright.testing.junit import with_reports
from pullwright.testing.manifests import join, relative
from pullwright.testing.result_reader import read_results
from pullwright.testing.results import Results
from pullwright.testing.setups import Readiness

_PYTEST_PLUGIN_ENV = {"PYTEST_PLUGINS": "pullwright_pytest"}
# For a command that sets its own PYTHONPATH, and so cannot load our plugin.
_PYTEST_SUMMARY_ENV = {"PYTEST_ADDOPTS": "-rpfE --continue-on-collection-errors --tb=short"}
_CLASS_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
_MOST_RESUMES = 3


@dataclass
class Builds:
    """The result of each version's build, so that a version is built once however many runs ask for it."""

    locks: dict[object, threading.Lock] = field(default_factory=dict)
    done: dict[object, tuple[CommandRun, dict[str, Path]]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Suite:
    """A test suite with its dependencies in place, which can be run on any version of the project.

    `build` is set if each version has to be built. `readiness` says how its dependencies were found.
    """

    sandbox_session: SandboxSession
    definition: ProjectDefinition
    runner: SuiteRunner
    place: CommandPlace
    timeout_s: float
    build: Build | None = None
    readiness: Readiness = field(default_factory=Readiness)
    builds: Builds = field(default_factory=Builds)

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def width(self) -> int:
        """How many of its runs are worth starting at once."""
        return 1 if self.runner.keeps_build else self.sandbox_session.width

    def run(
        self,
        version: Version,
        only: Sequence[TestId] = (),
        *,
        timeout_s: float | None = None,
        first: Sequence[str] = (),
    ) -> Results:
        """Run `only` those tests, or all. A runner that cannot select runs more than was asked."""
        only = () if SUITE in only or WHOLE_RUN in only else only
        return self._run(version, only, first, timeout_s or self.timeout_s)

    def run_all(self, version: Version, *, first: Sequence[str]) -> Results:
        """Run as many tests as fit in the time limit, starting with the files in `first`."""
        related = [TestId(file, "") for file in first]
        runner = self.runner
        if runner.orders_itself or self._command(related) == self._command(()):
            results = self._run_resuming(version, first)
            return replace(results, first_files_ended=runner.orders_itself and _finished_first_files(first, results))
        early = self._run(version, related, (), self.timeout_s)
        if early.run.stopped == "time" or early.build_failed:
            return early
        rest = self._run(version, (), (), max(1, self.timeout_s - early.run.seconds))
        if rest.run.stopped:
            # The related tests must count, also where a stopped runner reports nothing.
            named = {test: outcome for test, outcome in early.outcomes.items() if test.name}
            rest = replace(rest, outcomes=rest.outcomes | named, messages=early.messages | rest.messages)
        return replace(rest, first_files_ended=not early.run.stopped and not early.ended_early)

    def _run_resuming(self, version: Version, first: Sequence[str]) -> Results:
        """Run all tests, and resume with the rest if a test kills its process, so that it hides none after it."""
        results = self._run(version, (), first, self.timeout_s)
        for _ in range(_MOST_RESUMES):
            if results.run.stopped or not results.ended_early:
                break
            left_s = max(1, self.timeout_s - results.run.seconds)
            rest = self._run(version, (), first, left_s, skip=list(results.outcomes))
            run = replace(rest.run, seconds=results.run.seconds + rest.run.seconds)
            outcomes = rest.outcomes | results.outcomes
            messages = rest.messages | results.messages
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
        """Build the version if that is needed, run the runner once, and read its results."""
        place = self.place
        if self.build:
            built, products = self._built(version, self.build)
            if built.exit_code != 0:
                return Results(run=built, must_name_tests=True, build_failed=True)
            place = replace(place, copies=products)
        files = self._test_files(version.tree)
        first = [file for file in first if file in files] if self.runner.orders_itself else []
        request = json.dumps({"only": only, "first": first, "files": files, "skip": skip})
        for reporting in (_PYTEST_PLUGIN_ENV, _PYTEST_SUMMARY_ENV):
            env = {**reporting, **place.env, **self.runner.env}
            if "NODE_OPTIONS" in place.env and "NODE_OPTIONS" in self.runner.env:
                env["NODE_OPTIONS"] += f" {place.env['NODE_OPTIONS']}"
            command = self._command(only)
            run = self.sandbox_session.run(
                version, command, timeout_s=timeout_s, place=replace(place, env=env), request=request
            )
            if 'Error importing plugin "pullwright_pytest"' not in run.output:
                break
        must_name_tests = self.runner.orders_itself and not self.runner.is_configured
        return replace(
            self._with_full_paths(read_results(run), version), must_name_tests=must_name_tests, first=tuple(first)
        )

    def _command(self, only: Sequence[TestId]) -> str:
        """Return the shell script that runs `only` those tests, or all, after the project's `before` steps."""
        folder = self.definition.path
        here = [
            test._replace(file=relative(test.file, folder)) if test.file and is_within(test.file, folder) else test
            for test in only
        ]
        command = self.runner.command_for(here)
        command = with_reports(command, self.runner.reports) if self.runner.reports else command
        # What CI does first may need more than the sandbox has. If it mattered, the tests will say so.
        return "\n".join([*(f"(\n{step}\n)" for step in self.definition.before), command])

    def _built(self, version: Version, build: Build) -> tuple[CommandRun, dict[str, Path]]:
        """Build a version, unless that was done before, and return the run with the files that it wrote."""
        # A build that we worked out leaves the tests alone, so a proof needs no new one.
        edits = tuple((path, file) for path, file in version.edits if not (build.sources and is_test(path)))
        key = self.definition.path, build.command, version.tree.id, edits
        with self.builds.locks.setdefault(key, threading.Lock()):
            if key not in self.builds.done:
                place = replace(self.place, services=(), copies=self.place.dependencies.rewritten_by_builds)
                self.builds.done[key] = self.sandbox_session.build(
                    Version(version.tree, edits), build.command, timeout_s=self.timeout_s, place=place
                )
            return self.builds.done[key]

    def _test_files(self, tree: Tree) -> list[str]:
        is_test_file = ruby.is_test_file if self.definition.ecosystem is ruby.ECOSYSTEM else python.is_test_file
        return [path for path in tree.entries if is_test_file(path) and is_within(path, self.definition.path)]

    def _with_full_paths(self, results: Results, version: Version) -> Results:
        """Return the results with each test's file as a path from the repository's root.

        A runner may have given a class instead, or a path from its own folder.
        """
        folder = self.definition.path
        files = {*version.tree.entries, *dict(version.edits)}
        classes = [path for path in files if path.endswith(_CLASS_SUFFIXES) and is_within(path, folder)]

        def full_path(file: str) -> str:
            if not file or (file in files and is_within(file, folder)):
                return file
            if join(folder, file) in files:
                return join(folder, file)
            ending = "/" + file.replace(".", "/")
            matching = [path for path in classes if f"/{path}".rpartition(".")[0].endswith(ending)]
            return matching[0] if len(matching) == 1 else file

        paths = {file: full_path(file) for file in {test.file for test in results.outcomes}}
        outcomes = {TestId(paths[test.file], test.name): outcome for test, outcome in results.outcomes.items()}
        messages = {TestId(paths.get(test.file, test.file), test.name): text for test, text in results.messages.items()}
        return replace(results, outcomes=outcomes, messages=messages)


def _finished_first_files(first: Sequence[str], results: Results) -> bool:
    """Whether a runner that starts with the files in `first` ended their tests, and went on to another file's."""
    named = {test: outcome for test, outcome in results.outcomes.items() if test.name}
    is_stuck = any(test.file in first and outcome == "hung" for test, outcome in named.items())
    return not is_stuck and any(test.file not in first for test in named)
