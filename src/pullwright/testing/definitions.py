"""What is known about a test suite before anything runs: where it is, and how it is set up, built and run."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pullwright.domain.configuration.schema import ServiceName
from pullwright.domain.findings import TestId
from pullwright.testing.manifests import Manifests
from pullwright.testing.pins import Pin
from pullwright.testing.results import Results

TARGET = "{target}"
# A set-up runs this if it had to leave something out. That may have been bad luck, so it is tried again the next day.
PARTLY = "touch ~/.partly-installed"
C_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp")

# Records a runner's test outcomes in the results, given the lines of its output.
ReportReader = Callable[[Results, list[str]], None]


def file_arguments(tests: Sequence[TestId]) -> list[str]:
    """Return the tests' files as command-line arguments. If any file is unknown, return none, which runs everything."""
    if not all(test.file for test in tests):
        return []
    return [f"./{file}" if file[0] == "-" else file for file in sorted({test.file for test in tests})]


@dataclass(frozen=True, kw_only=True)
class SuiteRunner:
    """A command that runs tests. It holds TARGET where the `arguments` that select some of them go.

    A runner that `orders_itself` reads which tests to run, and which first, from a request file. `reports` are patterns
    of the JUnit files that it writes. One that `keeps_build` compiles into its slot, so it is quickest when its runs
    take turns there. One that `is_configured` comes from the config, and was not discovered.
    """

    name: str
    command: str
    arguments: Callable[[Sequence[TestId]], Sequence[str]] = file_arguments
    env: Mapping[str, str] = field(default_factory=dict)
    reports: tuple[str, ...] = ()
    orders_itself: bool = False
    keeps_build: bool = False
    is_configured: bool = False

    def command_for(self, tests: Sequence[TestId]) -> str:
        """Return the command that runs these tests, or all tests if none are given."""
        return self.command.replace(TARGET, shlex.join(self.arguments(tests)))


@dataclass(frozen=True, kw_only=True)
class SetupCommand:
    """A command that installs dependencies in `folder`.

    `check` is an offline command that succeeds if they are installed already. A configured set-up has no check, and
    always runs.
    """

    folder: str
    command: str
    check: str | None = None


@dataclass(frozen=True, kw_only=True)
class Build:
    """A command that builds a version of the project, offline.

    `sources` are the endings of the files that it builds from; if it is empty, any file counts. Unless the build
    `is_always_needed`, set-up has already run it, and it runs again only if the change touches its sources.
    """

    command: str
    sources: tuple[str, ...] = ()
    is_always_needed: bool = False


@dataclass(frozen=True, kw_only=True)
class ProjectDefinition:
    """A project in the folder `path`, and how it is set up, built and tested. It is a suite if it has a `runner`.

    `uses` are the folders of other projects that it depends on. `before` runs after the services have started. Of
    `env`, set-up gets only the part in `configured_env`. A configured command that we do not recognise has no
    `ecosystem`, and is taken to test every language.
    """

    path: str
    ecosystem: "Ecosystem | None"
    runner: SuiteRunner | None
    name: str = ""
    setup: SetupCommand | None = None
    build: Build | None = None
    before: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    configured_env: Mapping[str, str] = field(default_factory=dict)
    services: tuple[ServiceName, ...] = ()
    pin: Pin | None = None
    uses: tuple[str, ...] = ()

    def runs_code_in(self, path: str) -> bool:
        """Whether the suite runs or compiles source files of this kind."""
        if self.ecosystem is None or (self.build and not self.build.sources):
            return True
        built = self.build.sources if self.build else ()
        return path.endswith((*self.ecosystem.suffixes, *self.ecosystem.also_compiles, *built))


@dataclass(frozen=True, kw_only=True, eq=False)
class Ecosystem:
    """A language with its package managers and test runners.

    `manifests` matches the files that decide what a set-up installs. `recognise` takes a configured command and its
    folder, and returns a runner if the command is one of this ecosystem's. `install` tells a person what to install.
    """

    name: str
    suffixes: tuple[str, ...]
    also_compiles: tuple[str, ...] = ()
    manifests: re.Pattern[str]
    programs: tuple[str, ...]
    discover: Callable[[Manifests], Iterable[ProjectDefinition]]
    recognise: Callable[[str, Manifests, str], SuiteRunner | None] = lambda *_: None
    readers: tuple[ReportReader, ...] = ()
    install: str


def named(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that matches a path by its last parts."""
    return re.compile(rf"(?:^|/)(?:{pattern})$")


def last_command(script: str) -> str:
    """Return the last command of a shell line, which arguments added to the line's end would reach.

    The result is empty if a redirection, a comment or a closing parenthesis makes adding them unsafe.
    """
    last = re.split(r"&&|\|\||[;|\n]", script.replace(TARGET, ""))[-1]
    return "" if re.search(r"[<>#)]", last) else last.strip()


def all_used(uses: Mapping[str, Iterable[str]], starts: Iterable[str]) -> list[str]:
    """List the folders that `starts` depend on, directly or not, with each one after its own dependencies."""
    ordered: list[str] = []
    seen: set[str] = set()

    def visit(folder: str) -> None:
        if folder not in seen:
            seen.add(folder)
            for used in uses.get(folder, ()):
                visit(used)
            ordered.append(folder)

    for start in starts:
        for used in uses.get(start, ()):
            visit(used)
    return ordered
