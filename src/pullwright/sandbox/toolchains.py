"""The operator's interpreters and compilers, as read-only mounts.

They are found from the operator's PATH and from outside the checkout, so that no repository can choose
a mount, and a `.python-version` cannot mislead a version manager's shim.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pullwright.domain.text import decode
from pullwright.sandbox.backend import Mount
from pullwright.sandbox.bubblewrap import in_system_folders

SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_MOST_LINKS = 16
# Never a whole prefix: that may be ~/.local or the home folder, and `etc` holds registry tokens.
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "ssl", "pyvenv.cfg")
# What some programs need from their prefix beside those.
_MORE_PARTS = {
    "java": ("conf", "jmods", "release"),
    "mvn": ("boot", "conf/logging"),
    "gradle": (),
    "cmake": ("share/cmake*",),
    "php": (),
    "initdb": ("share/postgresql*",),
    "redis-server": (),
}


@dataclass(kw_only=True)
class Toolchains:
    """The programs that sandboxed commands can call, with the mounts, PATH folders and variables that they need.

    `in_home` holds the operator's downloaded packages, by their place in a home folder.
    """

    mounts: list[Mount] = field(default_factory=list)
    path: list[Path] = field(default_factory=list)
    programs: dict[str, Path] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    in_home: dict[str, Path] = field(default_factory=dict)

    def find(self, name: str) -> Path | None:
        """Return the program that a command gets by this name."""
        candidates = (folder / name for folder in (*self.path, *map(Path, SYSTEM_PATH)))
        return self.programs.get(name) or next((path for path in candidates if path.exists()), None)

    def show(self, folder: Path) -> None:
        """Mount a file or folder read-only, unless it is missing, is visible already, or contains the home folder."""
        real = folder.resolve()
        if real.exists() and not in_system_folders(folder) and not Path.home().resolve().is_relative_to(real):
            self.mounts.append(Mount(source=real, target=folder))

    def show_prefix(self, prefix: Path, more: Iterable[str] = ()) -> None:
        """Mount the usual parts of an installation, such as `bin` and `lib`, and those that match `more`."""
        is_conda = (prefix / "conda-meta").is_dir()
        for pattern in (*_PREFIX_PARTS, *more, *(["share"] if is_conda else [])):
            for part in prefix.glob(pattern):
                self.show(part)

    def show_python(self, executable: Path) -> None:
        """Mount every environment and installation on the way from `executable` to the real interpreter."""
        for hop in _link_chain(executable):
            prefix = hop.parent.parent
            if in_system_folders(hop):
                continue
            if (prefix / "pyvenv.cfg").is_file() or any(prefix.glob("lib*/python3*/os.py")):
                self.show_prefix(prefix)
            elif hop.is_symlink():
                self.mounts.append(Mount(source=hop.resolve(), target=hop, kind="link"))

    def lend(self, place: str, folder: Path) -> None:
        """Make one of the operator's package caches visible at `place` in the sandbox's home folder, if it exists."""
        if folder.is_dir():
            self.in_home[place] = folder


def find_toolchains(names: Iterable[str], *, environ: Mapping[str, str], checkout: Path | None) -> Toolchains:
    """Find Python, and the programs with these `names`, which the project's commands may call."""
    folders = [Path(part) for part in environ.get("PATH", os.defpath).split(os.pathsep) if part.startswith("/")]
    search = os.pathsep.join(str(folder) for folder in folders if not (checkout and folder.is_relative_to(checkout)))
    finder = _Finder(Toolchains(), {**environ, "PATH": search})
    families = {
        finder.python: {"python", "python3"},
        finder.node: {"node", "npm", "npx"},
        finder.go: {"go"},
        finder.rust: {"cargo"},
        finder.ruby: {"ruby", "gem", "bundle", "rake", "rspec"},
        finder.java: {"java", "javac"},
    }
    wanted = {"python3", *names}
    if wanted & {"pnpm", "yarn"}:
        wanted.add("node")
    if wanted & {"mvn", "gradle"}:
        wanted.add("java")
    for find, family in families.items():
        if wanted & family:
            find()
    for name in sorted(wanted.difference(*families.values())):
        finder.program(name)
    return finder.tools


@dataclass(eq=False)
class _Finder:
    """Locates toolchains on the operator's machine and adds them to `tools`. Each language has a method."""

    tools: Toolchains
    environ: Mapping[str, str]

    def python(self) -> None:
        script = "import site, sys; print(sys.executable); print(site.getusersitepackages())"
        answer = self._output_of("python3", "-I", "-c", script)
        if len(answer) != 2:
            return
        executable, user_site = map(Path, answer)
        self.tools.show_python(executable)
        self.tools.path.append(executable.parent)
        self.tools.programs["python"] = executable
        self.tools.lend(f".local/{user_site.relative_to(user_site.parents[2])}", user_site)

    def node(self) -> None:
        for line in self._output_of("node", "-p", "process.execPath"):
            self._add_prefix(Path(line).parent.parent)

    def go(self) -> None:
        answer = self._output_of("go", "env", "GOROOT", "GOMODCACHE")
        if len(answer) == 2:
            root, modules = map(Path, answer)
            self.tools.show(root)
            self.program("go")
            self.tools.env["GOROOT"] = str(root)
            self.tools.lend("go/pkg/mod", modules)

    def rust(self) -> None:
        for line in self._output_of("rustc", "--print", "sysroot"):
            self._add_prefix(Path(line))
        home = Path(self.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        # Not the whole folder, which holds credentials.toml.
        for part in ("registry", "git"):
            self.tools.lend(f".cargo/{part}", home / part)

    def ruby(self) -> None:
        answer = self._output_of("ruby", "-e", "puts RbConfig.ruby, Gem.path")
        if answer:
            self._add_prefix(Path(answer[0]).parent.parent)
            for gems in answer[1:]:
                self.tools.show(Path(gems))
            self.tools.env["GEM_PATH"] = os.pathsep.join(answer[1:])

    def java(self) -> None:
        home = self.environ.get("JAVA_HOME")
        executable = shutil.which("java", path=f"{home}/bin" if home else self.environ["PATH"])
        if executable and "shims" not in Path(executable).parts:
            prefix = Path(executable).resolve().parent.parent
            self._add_prefix(prefix, _MORE_PARTS["java"])
            self.tools.env["JAVA_HOME"] = str(prefix)
        # Not settings.xml or gradle.properties, which hold credentials.
        self.tools.lend(".m2/repository", Path.home() / ".m2/repository")
        gradle = Path(self.environ.get("GRADLE_USER_HOME") or Path.home() / ".gradle")
        for part in ("caches/modules-2", "wrapper"):
            self.tools.lend(f".gradle/{part}", gradle / part)

    def program(self, name: str) -> None:
        """Add a single program from the PATH, with the parts of its installation that it needs. Shims are skipped."""
        # Debian keeps PostgreSQL's server programs off the PATH.
        postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True) if name == "initdb" else []
        search = os.pathsep.join([self.environ["PATH"], *map(str, postgres)])
        executable = None if "/" in name else shutil.which(name, path=search)
        if executable is None or "shims" in Path(executable).parts:
            return
        real = Path(executable).resolve()
        if "corepack" in real.parts:
            return  # It downloads the real program, which the sandbox forbids.
        if (real.parent.parent / "pyvenv.cfg").is_file():
            self.tools.show_python(real.with_name("python"))
        elif "node_modules" in real.parts:
            self.tools.show(Path(*real.parts[: real.parts.index("node_modules") + 1]))
        elif name in _MORE_PARTS or (real.parent.parent / "conda-meta").is_dir():
            self.tools.show_prefix(real.parent.parent, _MORE_PARTS.get(name, ()))
        self.tools.show(real)
        # A program such as redis-server goes by the name that it is called with, which our link keeps.
        self.tools.programs[name] = real

    def _add_prefix(self, prefix: Path, more: Iterable[str] = ()) -> None:
        """Mount an installation, and put its `bin` folder on the PATH."""
        self.tools.show_prefix(prefix, more)
        if str(prefix / "bin") not in SYSTEM_PATH:
            self.tools.path.append(prefix / "bin")

    def _output_of(self, *argv: str) -> list[str]:
        """Run a program outside the sandbox and return the lines that it prints, or none if it fails."""
        try:
            result = subprocess.run(argv, env=self.environ, cwd="/", capture_output=True, timeout=30, check=True)
        except (OSError, subprocess.SubprocessError):
            return []
        return decode(result.stdout).splitlines()


def _link_chain(path: Path) -> Iterator[Path]:
    """Yield `path`, each path that its chain of symbolic links leads to, and then the real path."""
    real = path.resolve()
    for _ in range(_MOST_LINKS):
        yield path
        if not path.is_symlink():
            break
        path = Path(os.path.normpath(path.parent / path.readlink()))
    yield real
