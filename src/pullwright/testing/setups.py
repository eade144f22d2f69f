"""Getting a suite's dependencies: the user's own, an installation from the cache, or a set-up that runs now."""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from pullwright.domain.paths import is_within
from pullwright.domain.text import one_line
from pullwright.git.objects import Tree
from pullwright.sandbox.backend import CannotRun
from pullwright.sandbox.dependencies import Dependencies
from pullwright.sandbox.installations import InstallCache, read_installation
from pullwright.sandbox.interpreters import find_interpreter
from pullwright.sandbox.session import SandboxSession
from pullwright.sandbox.snapshot import Version
from pullwright.sandbox.view import CommandPlace
from pullwright.testing.definitions import PARTLY, Ecosystem, ProjectDefinition, SetupCommand, named
from pullwright.testing.ecosystems import python
from pullwright.testing.ecosystems.known import ECOSYSTEMS
from pullwright.testing.manifests import join
from pullwright.testing.messages import telling_lines
from pullwright.testing.pins import Pin

SetupMode = Literal["ask", "auto", "never"]
DependencySource = Literal["present", "cached", "installed", "missing"]

_SETUP_TIMEOUT_FACTOR = 3
_NOT_FETCHED = "The pinned version was not fetched"
_PARTLY_MARKER = PARTLY.rpartition("/")[2]
_RECIPES = named(r"(?:GNUm|[Mm])akefile|[\w.-]+\.mk|[Jj]ustfile|Taskfile\.ya?ml|noxfile\.py")
# A set-up may build the project. That build is of an older commit, and must not stand in for the change's.
_BUILD_FOLDER = re.compile(r"(?:^|/)(?:dist|build|lib|out|target|\.gradle)$")
# Tests write to these folders of the home, and a set-up that we worked out leaves only its caches there.
_HOME_CACHES = frozenset((".cache", ".config", ".local", ".npm"))
_SETUP_CONDITIONS = (
    "It runs on committed files, with the network and with none of your home folder or variables but `setup_env`."
)


class SetupNotAllowed(CannotRun):
    """Dependencies are missing, and the operator has not allowed a worked-out set-up to install them."""


class SetupFailed(CannotRun):
    """A set-up ran, and did not succeed."""


@dataclass(frozen=True, kw_only=True)
class Readiness:
    """A suite's dependencies, and where they came from.

    `obstacle` is what kept them from being installed. `mismatch` describes the difference, if the tests run on another
    version of their language than the project asks for.
    """

    dependencies: Dependencies = field(default_factory=Dependencies)
    source: DependencySource = "present"
    obstacle: CannotRun | None = None
    mismatch: str = ""

    @property
    def is_partial(self) -> bool:
        """Whether the set-up had to leave something out, or to do without the lock file."""
        return _PARTLY_MARKER in self.dependencies.home


@dataclass(kw_only=True)
class Installer:
    """Installs dependencies by running set-ups on the `trusted` tree, and caches the results.

    `may_run` is asked, with the project's name and the command, about each set-up that we worked out and that is not in
    the config. There is no `cache` where tests could write to what is installed.
    """

    sandbox_session: SandboxSession
    trusted: Tree
    cache: InstallCache | None
    may_run: Callable[[str, str], bool]
    timeout_s: float
    progress: Callable[[str], None]
    _done: dict[object, Readiness] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def ready(
        self, suite: ProjectDefinition, trusted: ProjectDefinition | None, head: Tree, own: Dependencies
    ) -> Readiness:
        """Find or install what a suite needs. `trusted` is the same project, as the trusted tree describes it.

        Raises SetupFailed if a configured set-up fails. If any other fails, the tests may still run with what is there.
        """
        setup = trusted.setup if trusted else None
        pin = trusted.pin if trusted else None
        if trusted and setup and setup.check is None:
            return self.configured(trusted, setup)
        has_own = _has_own_environment(suite, own)
        version = self._version_in_use(pin, head, suite.path, own)
        interpreter = Dependencies()
        if pin and not pin.accepts(version):
            interpreter = find_interpreter(pin.program, pin.accepts, self.sandbox_session.host.environ) or interpreter
        # Python's packages belong to one interpreter, so another one is of use only to a set-up.
        if pin and interpreter.path and pin.program != "python3":
            own |= interpreter
            version = self._version_in_use(pin, head, suite.path, own)
        present = Readiness(dependencies=own, mismatch=_mismatch(pin, version))
        wants_other_version = bool(present.mismatch and pin and pin.fetch and not has_own)
        if not wants_other_version and self._is_installed(suite, trusted, head, own):
            return present
        if not (trusted and setup):
            cause = "its dependencies are missing, and set-up runs only on the base, which lacks this project"
            return replace(present, source="missing", obstacle=CannotRun(cause, "Install them in the checkout."))
        if pin and present.mismatch and pin.fetch and not interpreter.path:
            setup = replace(setup, command=f"({pin.fetch}) || echo {_NOT_FETCHED}\n{setup.command}")
        installed = self._set_up_once(trusted, setup, interpreter)
        if installed.obstacle:
            return replace(present, source="missing", obstacle=installed.obstacle)
        return replace(
            installed, mismatch=_mismatch(pin, self._version_in_use(pin, head, suite.path, installed.dependencies))
        )

    def configured(self, project: ProjectDefinition, setup: SetupCommand) -> Readiness:
        """Run a configured set-up, which needs no permission. Raises SetupFailed."""
        readiness = self._set_up_once(project, setup, Dependencies())
        if readiness.obstacle:
            raise readiness.obstacle
        return readiness

    def _is_installed(
        self, suite: ProjectDefinition, trusted: ProjectDefinition | None, head: Tree, own: Dependencies
    ) -> bool:
        """Whether the dependencies that the head declares, or those that the trusted tree declares, are installed.

        The second is enough, because set-up runs on the trusted tree and so could not add what only the head needs.
        """
        sides = [(suite, head), *([(trusted, self.trusted)] if trusted else [])]
        for project, tree in sides:
            if project.setup is None or project.setup.check is None:
                return True
            place = CommandPlace(folder=project.path, dependencies=own, env=project.configured_env)
            run = self.sandbox_session.run(Version(tree), project.setup.check, timeout_s=self.timeout_s, place=place)
            if run.exit_code == 0:
                return True
        return False

    def _version_in_use(self, pin: Pin | None, tree: Tree, folder: str, dependencies: Dependencies) -> str:
        """Return the version of the pinned program that commands get, or an empty string if there is none."""
        if pin is None:
            return ""
        place = CommandPlace(folder=folder, dependencies=dependencies)
        run = self.sandbox_session.run(Version(tree), pin.ask, timeout_s=self.timeout_s, place=place)
        version = re.search(r"\d{1,4}\.\d{1,4}(?:\.\d{1,4})?", run.output) if run.exit_code == 0 else None
        return version[0] if version else ""

    def _set_up_once(self, project: ProjectDefinition, setup: SetupCommand, interpreter: Dependencies) -> Readiness:
        """Return the result of a set-up, running it only if it has not run in this job and is not cached.

        The members of a workspace share one set-up, and set-ups run one at a time.
        """
        key = self._key(project, setup, interpreter)
        with self._lock:
            if key not in self._done:
                readiness = self._cached(key) or self._install(project, setup, interpreter, key)
                installed = readiness.dependencies if setup.check is None else _without_builds(readiness.dependencies)
                self._done[key] = replace(readiness, dependencies=interpreter | installed)
            return self._done[key]

    def _cached(self, key: tuple[object, ...]) -> Readiness | None:
        """Return a cached installation, whether stored for good, for the trusted tree only, or for today only."""
        keys = (key, (*key, self.trusted.id), (*key, date.today()))
        cached = next(filter(None, map(self.cache.get, keys)), None) if self.cache else None
        return Readiness(dependencies=cached, source="cached") if cached else None

    def _install(
        self, project: ProjectDefinition, setup: SetupCommand, interpreter: Dependencies, key: tuple[object, ...]
    ) -> Readiness:
        """Run a set-up if it is allowed, and cache what it installed. A refusal or a failure becomes the `obstacle`."""
        is_configured = setup.check is None
        change_folder = f"cd {setup.folder}\n" if setup.folder else ""
        if not is_configured and not self.may_run(project.name, change_folder + setup.command):
            remedy = "Pass --setup auto to let Pullwright install them, or install them yourself."
            return Readiness(
                obstacle=SetupNotAllowed("its dependencies are missing, and set-up was not allowed", remedy)
            )
        self.progress(f"Setting up ({one_line(setup.command if is_configured else project.name, 60)})")
        place = CommandPlace(folder=setup.folder, dependencies=interpreter, env=project.configured_env)
        timeout_s = self.timeout_s * _SETUP_TIMEOUT_FACTOR
        with self.cache.new_folder() if self.cache else nullcontext(self.sandbox_session.new_folder()) as folder:
            run = self.sandbox_session.set_up(
                self.trusted, setup.command, timeout_s=timeout_s, place=place, into=folder
            )
            if run.exit_code != 0:
                where = f" in `{one_line(setup.folder, 80)}`" if setup.folder else ""
                what = "`tests.setup`" if is_configured and not setup.folder else f"set-up{where}"
                reason = telling_lines(run.output)
                if project.pin and _NOT_FETCHED in run.output:
                    reason += f"; {_asked_for(project.pin)}, and could not be fetched"
                remedy = (
                    _SETUP_CONDITIONS
                    if is_configured
                    else f"Give the suite a `setup` under `tests.suites`. {_SETUP_CONDITIONS}"
                )
                return Readiness(obstacle=SetupFailed(f"{what} failed ({run.ending}{reason and ': '}{reason})", remedy))
            installed = read_installation(folder)
            if self.cache:
                if is_configured and (installed.outputs or installed.files):
                    # A configured command that leaves more than packages may have built this very commit.
                    key = (*key, self.trusted.id)
                elif _PARTLY_MARKER in installed.home:
                    key = (*key, date.today())
                installed = self.cache.put(key, folder)
        return Readiness(dependencies=installed, source="installed")

    def _key(self, project: ProjectDefinition, setup: SetupCommand, interpreter: Dependencies) -> tuple[object, ...]:
        """Return all that decides what a set-up installs: the repository, the toolchain, the manifests, the command."""
        sandbox_session, tree = self.sandbox_session, self.trusted
        kinds = [project.ecosystem] if project.ecosystem and setup.check else ECOSYSTEMS
        names = sorted({"python3", *(name for kind in kinds for name in kind.programs)})
        programs = [path.resolve() for name in names if (path := sandbox_session.tools.find(name))]
        toolchain = [(str(path), path.stat().st_mtime_ns) for path in programs]
        named_in_command = {join(setup.folder, word) for word in re.findall(r"[\w./-]+", setup.command)}
        compiled = project.build.sources if project.build and not project.build.is_always_needed else ()
        files = [
            (path, entry.oid)
            for path, entry in tree.entries.items()
            if path in named_in_command
            or (setup.check is None and _RECIPES.search(path))
            or (is_within(path, setup.folder) and (path.endswith(compiled) or _is_manifest(path, kinds)))
        ]
        # Python's check lists the requirements of included files too.
        required = setup.check if project.path == setup.folder and project.ecosystem is python.ECOSYSTEM else ""
        settings = sorted(project.configured_env.items()), sorted(sandbox_session.host.setup_env), required
        parts = tree.objects.borrowed.resolve(), sandbox_session.mount_at, toolchain, interpreter.path, files, settings
        return (*map(str, parts), setup.folder, setup.command)


def _is_manifest(path: str, kinds: Sequence[Ecosystem]) -> bool:
    return any(kind.manifests.search(path) for kind in kinds)


def _has_own_environment(suite: ProjectDefinition, own: Dependencies) -> bool:
    """Whether the user has an environment for the suite: node_modules if it pins Node, or else a virtual one."""
    modules = (path.rpartition("/")[0] for path in own.packages if path.rpartition("/")[2] == "node_modules")
    if suite.pin and suite.pin.program == "node":
        return any(is_within(suite.path, folder) for folder in modules)
    return own.python_environment(suite.path) is not None


def _mismatch(pin: Pin | None, version: str) -> str:
    """Describe how `version` differs from what the pin asks for, or return an empty string if it fits."""
    if pin is None or pin.accepts(version):
        return ""
    here = f"{version} is in use" if version else "none is installed"
    return f"{_asked_for(pin)}, and {here}"


def _asked_for(pin: Pin) -> str:
    return f"{pin.title} {one_line(pin.wanted, 60)} is asked for by {one_line(pin.source, 80)}"


def _without_builds(installed: Dependencies) -> Dependencies:
    """Remove from an installation the project's own build output and the caches in the home folder."""
    return replace(
        installed,
        outputs={path: source for path, source in installed.outputs.items() if not _BUILD_FOLDER.search(path)},
        home={name: source for name, source in installed.home.items() if name not in _HOME_CACHES},
    )
