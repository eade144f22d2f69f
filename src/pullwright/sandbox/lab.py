"""Where a project's code runs: any version of it, in the sandbox, with its tools and dependencies."""

import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pullwright.domain.errors import PullwrightError
from pullwright.domain.limits import MIB
from pullwright.domain.text import decode, encode, one_line
from pullwright.git.objects import LINK, Tree
from pullwright.sandbox import dependencies
from pullwright.sandbox.bubblewrap import Bubblewrap, Mount, in_system_folders
from pullwright.sandbox.dependencies import Dependencies
from pullwright.sandbox.snapshot import File, Snapshot, Version, read_regular, remove
from pullwright.sandbox.toolchains import Toolchains
from pullwright.sandbox.watchdog import Limits, Run, supervise

_OURS = Path("/pullwright")
_SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT")
_SYSTEM_CREDENTIALS = ("/usr/etc", "/usr/local/etc")
_MODULE_CACHE = re.compile(r"\.(?:cache|tmp|vite[\w-]*)")
_CACHE_REFUSED = re.compile(rf"(?:EROFS|ENOENT).{{0,400}}node_modules/{_MODULE_CACHE.pattern}")


class CannotRun(PullwrightError):
    """The project's code cannot be run."""


class NoSandboxToRunIn(CannotRun):
    """The machine has no working sandbox, and the operator has not allowed code to run without one."""


@dataclass(frozen=True)
class Host:
    """What the operator's machine offers. With `sandbox` None, code runs unconfined, as the operator asked.

    `private` folders stay hidden, even where they lie in one that is shown.
    """

    sandbox: Bubblewrap | None
    environ: Mapping[str, str]
    cancelled: threading.Event
    limits: Limits = Limits()  # noqa: RUF009
    private: tuple[Path, ...] = ()


class Lab:
    """Runs one command at a time. `mount_at` is the checkout's own path, which editable installs point to."""

    def __init__(self, scratch: Path, host: Host, tools: Toolchains, *, mount_at: Path, reuse_caches: bool) -> None:
        self._scratch = scratch
        self._host = host
        self._tools = tools
        self._reuse_caches = reuse_caches
        self._snapshot = Snapshot(scratch / "snapshot")
        self._dependencies = Dependencies()
        self._mounted: dict[str, Path] = {}
        self._caches_in_modules = False
        self._setup_home: list[Path] = []
        self._lock = threading.Lock()
        self._own_tools = scratch / "tools"
        for left_by_an_earlier_job in (self._own_tools, scratch / "cache"):
            remove(left_by_an_earlier_job)
        self._ours = _OURS if host.sandbox else scratch
        self.root = mount_at if host.sandbox else self._snapshot.root

    @property
    def scripts(self) -> Path:
        """Where commands find the scripts of `testing.inside`."""
        return self._ours / "tools"

    def has_program(self, name: str) -> bool:
        folders = (*self._tools.path, *map(Path, _SYSTEM_PATH))
        return name in self._tools.programs or any((folder / name).exists() for folder in folders)

    def use(self, found: Dependencies) -> None:
        """Take the dependencies that the operator installed."""
        self._dependencies = found
        if found.environment:
            source = found.folders[found.environment]
            self._tools.show_python(source / "bin/python")
            if interpreter := dependencies.base_interpreter(source):
                self._tools.show_python(interpreter)

    def set_up(self, committed: Tree, command: str, *, timeout_s: float) -> Run | None:
        """Run `tests.setup`, with the network, and keep what it installs. Pass only trusted, committed files.

        What an earlier job installed here from the same files is used again: no later run could write to it.
        Returns the run if it failed.
        """
        for name in ("GOMODCACHE", "CARGO_HOME", "PYTHONUSERBASE"):
            self._tools.env.pop(name, None)
        installed, home = self._scratch / "installed", self._scratch / "setup-home"
        key = f"{committed.id} {self.root} {sorted(map(str, self._tools.programs.values()))} {command}"
        found = dependencies.kept(installed, key) if self._host.sandbox else None
        if found is None:
            for old in (installed, home):
                remove(old)
            run = self._run(Version(committed), command, timeout_s=timeout_s, network=True)
            if run.exit_code != 0:
                return run
            (self._scratch / "run/home").rename(home)
            found = dependencies.from_setup(self._snapshot, installed, key)
        self._dependencies = found
        self._setup_home = [each for each in home.iterdir() if not each.is_symlink()]
        return None

    def run(
        self,
        version: Version,
        command: str,
        *,
        timeout_s: float,
        env: Mapping[str, str] | None = None,
        request: str = "",
    ) -> Run:
        """The command may read `request` at $PULLWRIGHT_REQUEST and write the run's report at $PULLWRIGHT_REPORT."""
        run = self._run(version, command, timeout_s=timeout_s, env=env, request=request)
        if not self._caches_in_modules and _CACHE_REFUSED.search(run.output):
            self._caches_in_modules = True
            return self._run(version, command, timeout_s=timeout_s, env=env, request=request)
        return run

    def _run(
        self,
        version: Version,
        command: str,
        *,
        timeout_s: float,
        env: Mapping[str, str] | None = None,
        request: str = "",
        network: bool = False,
    ) -> Run:
        host = self._host
        with self._lock:
            try:
                self._prepare(version, request)
                argv = ["/bin/sh", "-c", command]
                if host.sandbox:
                    mounts = list(self._mounts(network))
                    argv = host.sandbox.argv(command, mounts=mounts, cwd=self.root, network=network)
                run = supervise(
                    argv,
                    env={**self._environment(version.tree, network), **(env or {})},
                    cwd=self._snapshot.root,
                    writable=self._scratch,
                    limits=host.limits,
                    timeout_s=timeout_s,
                    cancelled=host.cancelled,
                )
            except (OSError, ValueError) as error:
                raise CannotRun(
                    f"the code could not be run ({one_line(str(error))})",
                    "Check that the temporary folder (TMPDIR) has room.",
                ) from error
            report = decode(read_regular(self._scratch / "run/io/report", 64 * MIB))
        here = f"{self.root}/"
        return replace(run, output=run.output.replace(here, ""), report=report.replace(here, ""))

    def _prepare(self, version: Version, request: str) -> None:
        installed = self._dependencies
        # A version that commits files there wins over what was installed, except for packages.
        self._mounted = {
            path: source
            for path, source in installed.folders.items()
            if path == installed.environment
            or Path(path).name == "node_modules"
            or not any(name.startswith(f"{path}/") for name in version.tree.entries)
        }
        links = {path: File(LINK, bytes(source)) for path, source in self._mounted.items()}
        if self._host.sandbox:
            self._snapshot.restore(version, extras=installed.files, reserved=self._mounted)
        else:
            self._snapshot.restore(version, extras={**installed.files, **links}, reserved=())
        remove(self._scratch / "run")
        if not self._reuse_caches:
            remove(self._scratch / "cache")
        for name in ("run/home", "run/tmp", "run/shm", "run/io", "cache"):
            (self._scratch / name).mkdir(parents=True, exist_ok=True)
        (self._scratch / "run/io/request").write_bytes(encode(request))
        if not self._host.sandbox:
            for each in self._setup_home:
                (self._scratch / "run/home" / each.name).symlink_to(each)
        if not self._own_tools.exists():
            self._install_tools()

    def _install_tools(self) -> None:
        (self._own_tools / "bin").mkdir(parents=True)
        (self._own_tools / "empty").touch()
        for script in (Path(__file__).parents[1] / "testing/inside").glob("pullwright_*.py"):
            shutil.copyfile(script, self._own_tools / script.name)
        for name, program in self._tools.programs.items():
            (self._own_tools / "bin" / name).symlink_to(program)

    def _mounts(self, network: bool) -> Iterator[Mount]:
        run = self._scratch / "run"
        yield from _without_nested(self._tools.mounts, outside=self.root)
        yield Mount(self._own_tools, self.scripts)
        yield Mount(run / "tmp", Path("/tmp"), "write")
        yield Mount(run / "shm", Path("/dev/shm"), "write")
        yield Mount(run / "home", _OURS / "run/home", "write")
        yield Mount(run / "io", _OURS / "run/io", "write")
        yield Mount(self._scratch / "cache", _OURS / "cache", "write")
        yield from (Mount(each, _OURS / "run/home" / each.name) for each in self._setup_home)
        usual = (*map(Path, _SYSTEM_CREDENTIALS), Path.home(), self._scratch.parent)
        shown = [each for each in (*usual, *self._host.private) if in_system_folders(each)]
        shown += [each for each in self._host.private if any(each.is_relative_to(m.source) for m in self._tools.mounts)]
        for hidden in shown:
            if hidden.is_dir() and not hidden.is_symlink() and set(shown).isdisjoint(hidden.parents):
                yield Mount(Path(tempfile.mkdtemp(dir=run)), hidden, "write")
        for path, source in self._mounted.items():
            yield from self._installed(source, self.root / path)
        yield Mount(self._snapshot.root, self.root, "write")
        if network:
            bundles = {Path(self._host.environ.get(name, "")) for name in _CA_VARIABLES}
            yield from (Mount(each, _OURS / "ca" / each.name) for each in bundles if each.is_file())

    def _installed(self, source: Path, target: Path) -> Iterator[Mount]:
        if target.name == "node_modules" and self._caches_in_modules:
            # Slow for many packages, so only on demand: each is read-only, in a folder that can take a cache.
            for child in source.iterdir():
                if child.is_symlink():
                    yield Mount(child.readlink(), target / child.name, "link")
                elif not _MODULE_CACHE.fullmatch(child.name):
                    yield Mount(child, target / child.name)
            return
        yield Mount(source, target)
        if (source / "pip.conf").is_file() and not (source / "pip.conf").is_symlink():
            yield Mount(self._own_tools / "empty", target / "pip.conf")

    def _environment(self, tree: Tree, network: bool) -> dict[str, str]:
        ours, cache = self._ours, self._ours / "cache"
        environment = self._dependencies.environment or (".venv" if network else None)
        path = [self.root / environment / "bin"] if environment else []
        path += [self.root / "node_modules/.bin", ours / "run/home/.local/bin", *self._tools.path]
        path += [self.scripts / "bin", *map(Path, _SYSTEM_PATH)]
        if not self._host.sandbox:
            path += map(Path, self._host.environ.get("PATH", "").split(os.pathsep))
        env = {
            **self._tools.env,
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(ours / "run/home"),
            "TMPDIR": "/tmp" if self._host.sandbox else str(ours / "run/tmp"),
            "LANG": "C.UTF-8",
            "CI": "true",
            "NO_COLOR": "1",
            "PULLWRIGHT_REQUEST": str(ours / "run/io/request"),
            "PULLWRIGHT_REPORT": str(ours / "run/io/report"),
            "PYTHONUNBUFFERED": "1",
            "XDG_CACHE_HOME": str(cache),
            "npm_config_update_notifier": "false",
        }
        if network:
            return env | self._network_variables()
        imports = [*(self.root / folder for folder in _import_roots(tree)), self.scripts]
        return env | {
            # A same-size edit within a second would run stale bytecode.
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONPATH": os.pathsep.join(map(str, imports)),
            "CARGO_TARGET_DIR": str(cache / "cargo"),
            "CARGO_NET_OFFLINE": "true",
            "GOPROXY": "off",
            "GOTOOLCHAIN": "local",
            "UV_NO_SYNC": "1",
            "npm_config_cache": str(cache / "npm"),
            "npm_config_offline": "true",
        }

    def _network_variables(self) -> dict[str, str]:
        environ = self._host.environ
        names = (*_PROXY_VARIABLES, *map(str.lower, _PROXY_VARIABLES))
        # A proxy address with a password in it is a secret.
        env = {name: environ[name] for name in names if name in environ and "@" not in environ[name]}
        for name in _CA_VARIABLES:
            if (bundle := Path(environ.get(name, ""))).is_file():
                env[name] = str(_OURS / "ca" / bundle.name if self._host.sandbox else bundle)
        return env


def _import_roots(tree: Tree) -> Iterator[str]:
    """Folders that go before any installed copy of the project, unless they would shadow the standard library."""
    for folder in ("src/", "lib/", "python/", ""):
        pattern = re.compile(rf"{folder}(\w+)(?:/__init__)?\.py")
        names = {match[1] for path in tree.entries if path.endswith(".py") and (match := pattern.fullmatch(path))}
        names -= {"test"}
        is_package = folder and "__init__" in names
        if (names or not folder) and not is_package and names.isdisjoint(sys.stdlib_module_names):
            yield folder


def _without_nested(mounts: Sequence[Mount], *, outside: Path) -> Iterator[Mount]:
    """Drop mounts inside other mounts or the snapshot: a mount point there may be a link."""
    targets = {mount.target for mount in mounts} | {outside}
    unique = {mount.target: mount for mount in mounts}
    return (mount for mount in unique.values() if targets.isdisjoint(mount.target.parents))
