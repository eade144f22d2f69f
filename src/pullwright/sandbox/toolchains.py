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
from pullwright.sandbox.bubblewrap import Mount, in_system_folders

# Never a whole prefix: that may be ~/.local or the home folder, and `etc` holds registry tokens.
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "ssl", "pyvenv.cfg")


@dataclass
class Toolchains:
    mounts: list[Mount] = field(default_factory=list)
    path: list[Path] = field(default_factory=list)
    programs: dict[str, Path] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    def show(self, folder: Path) -> None:
        real = folder.resolve()
        if real.exists() and not in_system_folders(folder) and not Path.home().resolve().is_relative_to(real):
            self.mounts.append(Mount(real, folder))

    def show_prefix(self, prefix: Path) -> None:
        for part in _PREFIX_PARTS:
            self.show(prefix / part)

    def show_python(self, executable: Path) -> None:
        """Every environment and installation on the way from `executable` to the real interpreter."""
        for hop in _hops(executable):
            prefix = hop.parent.parent
            if in_system_folders(hop):
                continue
            if (prefix / "pyvenv.cfg").is_file() or any(prefix.glob("lib*/python3*/os.py")):
                self.show_prefix(prefix)
            elif hop.is_symlink():
                self.mounts.append(Mount(hop.resolve(), hop, "link"))


def find_toolchains(names: Iterable[str], *, environ: Mapping[str, str], checkout: Path | None) -> Toolchains:
    """`names` are the programs that the project's commands may call."""
    folders = [Path(part) for part in environ.get("PATH", os.defpath).split(os.pathsep) if part.startswith("/")]
    search = os.pathsep.join(str(each) for each in folders if not (checkout and each.is_relative_to(checkout)))
    finder = _Finder(Toolchains(), {**environ, "PATH": search})
    wanted = set(names)
    finder.python()
    if wanted & {"node", "npm", "npx", "pnpm", "yarn"}:
        finder.node()
    if "go" in wanted:
        finder.go()
    if "cargo" in wanted:
        finder.rust()
    for name in sorted(wanted - {"python", "python3", "node", "npm", "npx", "go", "cargo"}):
        finder.program(name)
    return finder.tools


@dataclass
class _Finder:
    tools: Toolchains
    environ: Mapping[str, str]

    def python(self) -> None:
        script = "import site, sys; print(sys.executable); print(site.getusersitepackages())"
        answer = self._ask("python3", "-I", "-c", script)
        if len(answer) != 2:
            return
        executable, user_site = map(Path, answer)
        self.tools.show_python(executable)
        self.tools.path.append(executable.parent)
        self.tools.programs["python"] = executable
        if user_site.is_dir():
            self.tools.show(user_site)
            self.tools.env["PYTHONUSERBASE"] = str(user_site.parents[2])

    def node(self) -> None:
        for line in self._ask("node", "-p", "process.execPath"):
            self.tools.show_prefix(Path(line).parent.parent)
            self.tools.path.append(Path(line).parent)

    def go(self) -> None:
        answer = self._ask("go", "env", "GOROOT", "GOMODCACHE")
        if len(answer) == 2:
            root, modules = map(Path, answer)
            self.tools.show(root)
            self.program("go")
            self.tools.env["GOROOT"] = str(root)
            if modules.is_dir():
                self.tools.show(modules)
                self.tools.env["GOMODCACHE"] = str(modules)

    def rust(self) -> None:
        for line in self._ask("rustc", "--print", "sysroot"):
            self.tools.show_prefix(Path(line))
            self.tools.path.append(Path(line, "bin"))
        home = Path(self.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        if (home / "registry").is_dir():
            # Not the whole folder, which holds credentials.toml.
            self.tools.show(home / "registry")
            self.tools.show(home / "git")
            self.tools.env["CARGO_HOME"] = str(home)

    def program(self, name: str) -> None:
        found = None if "/" in name else shutil.which(name, path=self.environ["PATH"])
        if found is None or "shims" in Path(found).parts:
            return
        real = Path(found).resolve()
        if "corepack" in real.parts:
            return  # It downloads the real program, which the sandbox forbids.
        if (real.parent.parent / "pyvenv.cfg").is_file():
            self.tools.show_python(real.with_name("python"))
        elif "node_modules" in real.parts:
            self.tools.show(Path(*real.parts[: real.parts.index("node_modules") + 1]))
        self.tools.show(real)
        self.tools.programs[name] = real

    def _ask(self, *argv: str) -> list[str]:
        try:
            result = subprocess.run(argv, env=self.environ, cwd="/", capture_output=True, timeout=30, check=True)
        except (OSError, subprocess.SubprocessError):
            return []
        return decode(result.stdout).splitlines()


def _hops(path: Path) -> Iterator[Path]:
    real = path.resolve()
    for _ in range(16):
        yield path
        if not path.is_symlink():
            break
        path = Path(os.path.normpath(path.parent / path.readlink()))
    yield real
