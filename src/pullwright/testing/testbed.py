"""A change's suites, each made ready at its first use."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pullwright.domain.configuration.schema import ServiceName, Tests
from pullwright.git.change import Change
from pullwright.git.objects import Tree
from pullwright.sandbox.dependencies import Dependencies
from pullwright.sandbox.services import SERVICES
from pullwright.sandbox.session import SandboxSession
from pullwright.sandbox.view import CommandPlace
from pullwright.testing.definitions import ProjectDefinition, SetupCommand, SuiteRunner
from pullwright.testing.discovery import find_projects
from pullwright.testing.selection import affected, projects_of
from pullwright.testing.setups import Installer, Readiness
from pullwright.testing.suite import Builds, Suite

# What commands find in $PULLWRIGHT_TOOLS.
SCRIPTS = sorted(Path(__file__).with_name("inside").glob("pullwright*"))
_FEW_SUITES = 3
_BINARIES = (".so", ".dylib", ".node")


class Testbed:
    """Gives access to a change's test suites, and prepares each one's dependencies at its first use.

    `own` is what the user has installed. If `tests.setup` is set, it runs at once and its result takes the place of
    `own`. Raises CannotRun if that set-up fails.
    """

    __test__ = False

    def __init__(self, change: Change, rules: Tests, installer: Installer, own: Dependencies) -> None:
        self.sandbox_session: SandboxSession = installer.sandbox_session
        self.change = change
        self.rules = rules
        self._installer = installer
        self._own = own
        self._shared = Readiness(dependencies=own)
        self._readiness: dict[object, Readiness] = {}
        self._builds = Builds()
        self._locks: dict[object, threading.Lock] = {}
        if rules.setup:
            root = ProjectDefinition(path="", ecosystem=None, runner=None, configured_env=rules.env)
            self._shared = installer.configured(root, SetupCommand(folder="", command=rules.setup))
        self.sandbox_session.dependencies = self._shared.dependencies

    def projects(self, head: Tree | None = None) -> list[ProjectDefinition]:
        """List the projects of the change's head, or of a tree that was made from it."""
        return projects_of(replace(self.change, head=head) if head else self.change, self.rules)

    def edited_in(self, tree: Tree) -> list[str]:
        """List the files in which a tree differs from the change's base."""
        base = self.change.base.entries
        return sorted(path for path in base.keys() | tree.entries.keys() if base.get(path) != tree.entries.get(path))

    def affected_in(self, tree: Tree) -> list[ProjectDefinition]:
        """List the suites that a tree's differences from the base can affect. With none, list the outermost few."""
        projects, edited = self.projects(tree), self.edited_in(tree)
        outermost = sorted((project for project in projects if project.runner), key=lambda suite: len(suite.path))
        return affected(projects, edited, tree) if edited else outermost[:_FEW_SUITES]

    def suite(self, definition: ProjectDefinition, edited: Sequence[str] = ()) -> Suite:
        """Prepare a suite to run, and return it. Raises CannotRun.

        The suite is built for each version if that is always needed, or if the change's files or the `edited` ones are
        sources of its build.
        """
        assert definition.runner
        readiness = self._ready(definition)
        paths = [*edited, *(file.path for file in self.change.files)]
        build = definition.build if _needs_build(definition, paths, readiness) else None
        dependencies = readiness.dependencies
        if build:
            sources = {path: file for path, file in dependencies.files.items() if not path.endswith(_BINARIES)}
            dependencies = replace(dependencies, files=sources)
        services = tuple(name for name in definition.services if self.can_start(name))
        return Suite(
            sandbox_session=self.sandbox_session,
            definition=definition,
            runner=definition.runner,
            place=CommandPlace(
                folder=definition.path,
                uses=definition.uses,
                dependencies=dependencies,
                env=definition.env,
                services=services,
            ),
            timeout_s=self.rules.timeout_s,
            build=build,
            readiness=readiness,
            builds=self._builds,
        )

    def bare_suite(self, runner: SuiteRunner) -> Suite:
        """Make a suite from a runner alone. It runs at the root, with whatever is installed."""
        definition = ProjectDefinition(path="", ecosystem=None, runner=runner)
        place = CommandPlace(dependencies=self.sandbox_session.dependencies)
        return Suite(
            sandbox_session=self.sandbox_session,
            definition=definition,
            runner=runner,
            place=place,
            timeout_s=self.rules.timeout_s,
        )

    def can_start(self, service: ServiceName) -> bool:
        """Whether a service can be started for tests.

        Its program must be installed, and without a sandbox there is no loopback of our own to start it on.
        """
        return (
            self.sandbox_session.host.backend.confines
            and SERVICES[service].program in self.sandbox_session.tools.programs
        )

    def _ready(self, definition: ProjectDefinition) -> Readiness:
        """Find or install a suite's dependencies once, and add them to those that the sandbox session knows."""
        key = definition.name, definition.path, definition.ecosystem
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._readiness:
                own = self._shared.dependencies
                if definition.setup and self.rules.setup:
                    # `tests.setup` need not cover a suite that has a set-up of its own.
                    own = self._own | own
                readiness = self._installer.ready(definition, self._in_trusted_tree(definition), self.change.head, own)
                if readiness.source == "present":
                    readiness = replace(readiness, source=self._shared.source)
                self._readiness[key] = readiness
                self.sandbox_session.dependencies |= readiness.dependencies
            return self._readiness[key]

    def _in_trusted_tree(self, definition: ProjectDefinition) -> ProjectDefinition | None:
        """Find the same project in the tree that set-up may run on. A new member of a workspace matches its root."""
        projects = find_projects(self._installer.trusted, self.rules)
        same_kind = [project for project in projects if project.ecosystem is definition.ecosystem]
        folders = [definition.path, *([definition.setup.folder] if definition.setup else [])]
        candidates = [project for folder in folders for project in same_kind if project.path == folder]
        return min(candidates, key=lambda project: project.name != definition.name, default=None)


def _needs_build(suite: ProjectDefinition, changed: Sequence[str], readiness: Readiness) -> bool:
    """Whether the suite has to be built for each version, given the `changed` files."""
    build = suite.build
    if build is None:
        return False
    if not build.is_always_needed:
        return any(path.endswith(build.sources) for path in changed)
    # In the user's own environment, a configured command has always had to do without a build that we worked out.
    is_worked_out = bool(build.sources)
    is_configured = suite.runner is not None and suite.runner.is_configured
    return not (is_worked_out and is_configured and readiness.source == "present")
