"""What one command sees: its folders, its mounts and its variables."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pullwright.domain.configuration.schema import ServiceName
from pullwright.domain.paths import is_within
from pullwright.domain.text import encode
from pullwright.git.objects import LINK, Tree
from pullwright.sandbox import services
from pullwright.sandbox.backend import Mount
from pullwright.sandbox.bubblewrap import GROUP_ID, HOST_NAME, USER_ID, in_system_folders
from pullwright.sandbox.dependencies import Dependencies
from pullwright.sandbox.host import SandboxHost
from pullwright.sandbox.installations import MODULE_CACHES
from pullwright.sandbox.pool import Slot
from pullwright.sandbox.snapshot import File, Version, remove
from pullwright.sandbox.toolchains import SYSTEM_PATH, Toolchains

MODULE_CACHE = re.compile(r"\.(?:cache|tmp|vite[\w-]*)")
_MOUNT_ROOT = Path("/pullwright")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT")
_SYSTEM_CREDENTIALS = ("/usr/etc", "/usr/local/etc")
_SEARCH_PATHS = ("PATH", "PYTHONPATH")


@dataclass(frozen=True, kw_only=True)
class CommandPlace:
    """Where in the project a command runs, and with what. `copies` are files and folders to copy in, by their path.

    Python imports the projects in `uses` from the version too, and not from an installed copy.
    """

    folder: str = ""
    uses: tuple[str, ...] = ()
    dependencies: Dependencies = field(default_factory=Dependencies)
    env: Mapping[str, str] = field(default_factory=dict)
    services: tuple[ServiceName, ...] = ()
    copies: Mapping[str, Path] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class View:
    """The folders, mounts and variables of one run. Only a set-up has the `network`.

    `sandbox_session` is the folder that all of the session's runs share, `replica` holds the `.git` to show, and the
    project appears at `mount_at`. `caches_in_modules` lets tools create cache folders in node_modules.
    """

    host: SandboxHost
    tools: Toolchains
    sandbox_session: Path
    slot: Slot
    cache: Path
    replica: Path
    version: Version
    place: CommandPlace
    mount_at: Path
    network: bool
    caches_in_modules: bool

    @property
    def root(self) -> Path:
        """The project's folder, as the command sees it."""
        return self.mount_at if self.host.backend.confines else self.slot.snapshot.root

    def prepare(self, request: str) -> None:
        """Write the version and the request into the slot, and remove whatever an earlier run left there."""
        run, dependencies = self.slot.run, self.place.dependencies
        remove(run)
        for folder in (*(run / name for name in ("home", "tmp", "shm", "io", "etc")), self.cache, self.slot.build):
            folder.mkdir(parents=True, exist_ok=True)
        (run / "io/request").write_bytes(encode(request))
        if ".gitconfig" not in dependencies.home and not self.network:
            # Tests that make commits count on a user's identity.
            (run / "home/.gitconfig").write_text("[user]\n\tname = Sandbox\n\temail = sandbox@example.invalid\n")
        shutil.copytree(self.replica / "git", run / "git")
        (run / "git/objects/info/alternates").write_text(f"{self._inside(self.replica / 'objects')}\n")
        if self.host.backend.confines:
            self.slot.snapshot.restore(
                self.version, extras=dependencies.files, reserved=[*self._installed_folders, ".git"]
            )
            self._write_system_files()
        else:
            links = {path: File(LINK, bytes(source)) for path, source in self._installed_folders.items()}
            self.slot.snapshot.restore(self.version, extras={**dependencies.files, **links}, reserved=())
            (self.root / ".git").symlink_to(run / "git")
            for path, source in self._in_home.items():
                (run / "home" / path).parent.mkdir(parents=True, exist_ok=True)
                (run / "home" / path).symlink_to(source)
        self.slot.snapshot.copy_in(self.place.copies)

    def script(self, command: str) -> str:
        """Return the shell script that sets the variables, starts the services and runs the command.

        The variables are set inside, since one such as LD_PRELOAD or PATH would steer the sandbox's own program.
        """
        lines = [f"export {name}={shlex.quote(value)}" for name, value in self._variables().items()]
        for name in self.place.services:
            service = services.SERVICES[name]
            start = service.script(service.start, self.tools.programs[service.program])
            lines.append(f"({start}) || {{ echo 'Error: the service {name} did not start'; exit 125; }}")
        return "\n".join([*lines, f"cd {shlex.quote(str(self.root / self.place.folder))} || exit", command])

    def mounts(self) -> Iterator[Mount]:
        """Yield everything that the command sees besides the system's folders. Call `prepare` first."""
        run = self.slot.run
        toolchains = [*self.tools.mounts, *self.place.dependencies.mounts]
        yield from _without_nested(toolchains, outside=self.root)
        yield Mount(source=self.sandbox_session / "tools", target=self._inside(self.sandbox_session / "tools"))
        yield Mount(source=self.replica / "objects", target=self._inside(self.replica / "objects"))
        for folder in (run / "tmp", run / "home", run / "io", self.cache, self.slot.build):
            yield Mount(source=folder, target=self._inside(folder), kind="write")
        yield Mount(source=run / "shm", target=Path("/dev/shm"), kind="write")
        yield from (Mount(source=file, target=Path("/etc", file.name)) for file in (run / "etc").iterdir())
        yield from (
            Mount(source=source, target=self._inside(run / "home") / path) for path, source in self._in_home.items()
        )
        if self.place.services:
            yield Mount(source=self.sandbox_session / "services", target=services.TEMPLATES)
        yield from self._hiding_mounts(toolchains)
        for path, source in self._installed_folders.items():
            yield from self._installed_mounts(source, self.root / path)
        yield Mount(source=self.slot.snapshot.root, target=self.root, kind="write")
        yield Mount(source=run / "git", target=self.root / ".git", kind="write")
        if self.network:
            bundles = {Path(self.host.environ.get(name, "")) for name in _CA_VARIABLES}
            yield from (
                Mount(source=bundle, target=_MOUNT_ROOT / "ca" / bundle.name) for bundle in bundles if bundle.is_file()
            )

    def _inside(self, folder: Path) -> Path:
        """Return the path at which the command sees one of our own folders."""
        if not self.host.backend.confines:
            return folder
        if folder.parent == self.slot.run:
            return Path("/tmp") if folder.name == "tmp" else _MOUNT_ROOT / "run" / folder.name
        return _MOUNT_ROOT / folder.name

    @cached_property
    def _installed_folders(self) -> dict[str, Path]:
        """The installed folders to mount, by their path in the project.

        A set-up's output is left out if the version commits files there. Packages are mounted even then.
        """
        dependencies, entries = self.place.dependencies, self.version.tree.entries
        outputs = {
            path: source
            for path, source in dependencies.outputs.items()
            if not any(is_within(name, path) for name in entries)
        }
        folders = {**outputs, **dependencies.packages}
        return {path: source for path, source in folders.items() if path not in self.place.copies}

    @cached_property
    def _in_home(self) -> dict[str, Path]:
        """What to mount in the home folder: what a set-up left there, and else the operator's package caches."""
        installed = self.place.dependencies.home
        lent = {} if self.network else self.tools.in_home
        return {path: source for path, source in lent.items() if path.split("/")[0] not in installed} | dict(installed)

    def _write_system_files(self) -> None:
        """Write the sandbox's own /etc/passwd, /etc/group and /etc/hosts."""
        etc, home = self.slot.run / "etc", self._inside(self.slot.run / "home")
        (etc / "passwd").write_text(f"root:x:0:0::/root:/bin/sh\nsandbox:x:{USER_ID}:{GROUP_ID}::{home}:/bin/sh\n")
        (etc / "group").write_text(f"root:x:0:\nsandbox:x:{GROUP_ID}:\n")
        names = " ".join(("localhost", HOST_NAME, *(services.HOST_NAMES if self.place.services else ())))
        hosts = Path("/etc/hosts").read_bytes() if self.network and Path("/etc/hosts").is_file() else b""
        (etc / "hosts").write_bytes(f"127.0.0.1 {names}\n::1 ip6-localhost\n".encode() + hosts)

    def _hiding_mounts(self, toolchains: Sequence[Mount]) -> Iterator[Mount]:
        """Yield mounts that put an empty folder over each private folder that lies within a visible one."""
        private = self.host.private
        usual = (*map(Path, _SYSTEM_CREDENTIALS), Path.home(), self.sandbox_session.parent)
        exposed = [folder for folder in (*usual, *private) if in_system_folders(folder)]
        exposed += [folder for folder in private if any(folder.is_relative_to(mount.source) for mount in toolchains)]
        for folder in exposed:
            if folder.is_dir() and not folder.is_symlink() and set(exposed).isdisjoint(folder.parents):
                yield Mount(source=Path(tempfile.mkdtemp(dir=self.slot.run)), target=folder, kind="write")

    def _installed_mounts(self, source: Path, target: Path) -> Iterator[Mount]:
        """Yield the mounts for one installed folder: read-only, with writable caches and without its `pip.conf`."""
        if target.name == "node_modules" and self.caches_in_modules:
            # Slow for many packages, so only on demand: each is read-only, in a folder that can take a cache.
            for child in source.iterdir():
                if child.is_symlink():
                    yield Mount(source=child.readlink(), target=target / child.name, kind="link")
                elif not MODULE_CACHE.fullmatch(child.name):
                    yield Mount(source=child, target=target / child.name)
            return
        yield Mount(source=source, target=target)
        if target.name == "node_modules":
            for name in MODULE_CACHES:
                cache = source / name
                if cache.is_dir() and not cache.is_symlink() and not any(cache.iterdir()):
                    yield Mount(source=Path(tempfile.mkdtemp(dir=self.slot.run)), target=target / name, kind="write")
        if (source / "pip.conf").is_file() and not (source / "pip.conf").is_symlink():
            yield Mount(source=self.sandbox_session / "tools/empty", target=target / "pip.conf")

    def _variables(self) -> dict[str, str]:
        """Return the environment variables that the script exports."""
        run, cache = self.slot.run, self._inside(self.cache)
        env = {
            **self.tools.env,
            "PATH": os.pathsep.join(map(str, self._path())),
            "HOME": str(self._inside(run / "home")),
            "USER": "sandbox",
            "TMPDIR": str(self._inside(run / "tmp")),
            "LANG": "C.UTF-8",
            "CI": "true",
            "NO_COLOR": "1",
            "PULLWRIGHT_ROOT": str(self.root),
            "PULLWRIGHT_TOOLS": str(self._inside(self.sandbox_session / "tools")),
            "PULLWRIGHT_BUILD": str(self._inside(self.slot.build)),
            "PULLWRIGHT_REQUEST": str(self._inside(run / "io") / "request"),
            "PULLWRIGHT_REPORT": str(self._inside(run / "io") / "report"),
            "PYTHONUNBUFFERED": "1",
            "XDG_CACHE_HOME": str(cache),
            "npm_config_cache": str(cache / "npm"),
            "npm_config_update_notifier": "false",
        }
        env |= self._network_variables() if self.network else self._offline_variables()
        for service in self.place.services:
            env |= services.SERVICES[service].variables(self.place.env)
        for name, value in self.place.env.items():
            env[name] = f"{value}{os.pathsep}{env[name]}" if name in _SEARCH_PATHS and name in env else value
        # What the operator lists for set-up is inherited, and outranks all of these.
        return {name: value for name, value in env.items() if not (self.network and name in self.host.setup_env)}

    def _path(self) -> list[Path]:
        """List the folders of the command's PATH: the project's own first, then the toolchains', then the system's."""
        dependencies, here = self.place.dependencies, self.root / self.place.folder
        home = self._inside(self.slot.run / "home")
        path = []
        if environment := dependencies.python_environment(self.place.folder):
            path.append(self.root / environment / "bin")
        elif self.network:
            path.append(here / ".venv/bin")
        above = [folder for folder in (here, *here.parents) if folder.is_relative_to(self.root)]
        path += [folder / "node_modules/.bin" for folder in above]
        path += [home / "tools/bin", home / ".local/bin", *dependencies.path, *self.tools.path]
        path += [self._inside(self.sandbox_session / "tools") / "bin", *map(Path, SYSTEM_PATH)]
        if not self.host.backend.confines:
            path += map(Path, self.host.environ.get("PATH", "").split(os.pathsep))
        return path

    def _offline_variables(self) -> dict[str, str]:
        """Return the variables that keep package managers offline and make Python import the version under test."""
        python_projects = (
            folder for folder in self.place.uses if f"{folder}/package.json" not in self.version.tree.entries
        )
        projects = (self.place.folder, *python_projects)
        roots = [root for project in projects for root in _import_roots(self.version.tree, project)]
        imports = [*(self.root / folder for folder in roots), self._inside(self.sandbox_session / "tools")]
        return {
            # A same-size edit within a second would run stale bytecode.
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONPATH": os.pathsep.join(map(str, imports)),
            # Cargo goes by the files' times, which differ from one slot to the next.
            "CARGO_TARGET_DIR": str(self._inside(self.slot.build) / "cargo"),
            "CARGO_NET_OFFLINE": "true",
            "GOPROXY": "off",
            "GOTOOLCHAIN": "local",
            "UV_NO_SYNC": "1",
            "npm_config_offline": "true",
        }

    def _network_variables(self) -> dict[str, str]:
        """Return the operator's proxy and certificate variables, which a set-up needs to reach a registry."""
        environ = self.host.environ
        names = (*_PROXY_VARIABLES, *map(str.lower, _PROXY_VARIABLES))
        # A proxy address with a password in it is a secret.
        env = {name: environ[name] for name in names if name in environ and "@" not in environ[name]}
        for name in _CA_VARIABLES:
            if (bundle := Path(environ.get(name, ""))).is_file():
                env[name] = str(_MOUNT_ROOT / "ca" / bundle.name if self.host.backend.confines else bundle)
        return env


def _import_roots(tree: Tree, project: str) -> Iterator[str]:
    """Yield the project's folders for PYTHONPATH, where they go before any installed copy of the project.

    A folder is left out if it would shadow the standard library.
    """
    for folder in ("src/", "lib/", "python/", ""):
        root = f"{project}/{folder}".lstrip("/")
        pattern = re.compile(rf"{re.escape(root)}(\w+)(?:/__init__)?\.py")
        names = {match[1] for path in tree.entries if path.endswith(".py") and (match := pattern.fullmatch(path))}
        names -= {"test"}
        is_package = folder and "__init__" in names
        if (names or not folder) and not is_package and names.isdisjoint(sys.stdlib_module_names):
            yield root


def _without_nested(mounts: Sequence[Mount], *, outside: Path) -> Iterator[Mount]:
    """Drop mounts inside other mounts or the snapshot: a mount point there may be a link."""
    targets = {mount.target for mount in mounts} | {outside}
    unique = {mount.target: mount for mount in mounts}
    return (mount for mount in unique.values() if targets.isdisjoint(mount.target.parents))
