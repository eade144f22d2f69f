"""What a command needs beside the committed files: installed packages, build products and interpreters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pullwright.domain.limits import MIB
from pullwright.domain.paths import is_within
from pullwright.git.objects import EXECUTABLE, LINK, REGULAR
from pullwright.sandbox.backend import Mount
from pullwright.sandbox.snapshot import File, read_regular

_LARGEST_FILE = 256 * MIB


@dataclass(frozen=True, kw_only=True)
class Dependencies:
    """The uncommitted files and folders that are added to a version of the project, each by its path there.

    `packages` are folders of installed packages, and `outputs` are other folders that a set-up made. Both are mounted
    read-only, and `files` are copied. `home` holds what is mounted in the home folder. `path` and `mounts` bring an
    interpreter that is not the default one.
    """

    packages: Mapping[str, Path] = field(default_factory=dict)
    outputs: Mapping[str, Path] = field(default_factory=dict)
    files: Mapping[str, File] = field(default_factory=dict)
    home: Mapping[str, Path] = field(default_factory=dict)
    path: tuple[Path, ...] = ()
    mounts: tuple[Mount, ...] = ()

    def __or__(self, other: "Dependencies") -> "Dependencies":
        """Combine two sets. Where both have something, the right one wins."""
        return Dependencies(
            packages={**self.packages, **other.packages},
            outputs={**self.outputs, **other.outputs},
            files={**self.files, **other.files},
            home={**self.home, **other.home},
            path=(*other.path, *self.path),
            mounts=(*self.mounts, *other.mounts),
        )

    @property
    def rewritten_by_builds(self) -> dict[str, Path]:
        """The folders that a build may write to, and so needs copies of."""
        return {
            **self.outputs,
            **{path: source for path, source in self.packages.items() if path.endswith(".egg-info")},
        }

    def python_environment(self, folder: str) -> str | None:
        """Return the path of the virtual environment that is nearest to `folder`."""
        environments = [path for path, source in self.packages.items() if is_environment(source)]
        enclosing = [path for path in environments if is_within(folder, path.rpartition("/")[0])]

        def rank(path: str) -> tuple[object, ...]:
            parent, _, name = path.rpartition("/")
            return -len(parent), name != ".venv", name != "venv", len(name), name

        # A command at the root may rely on an environment anywhere, such as tools/venv.
        return min(enclosing or ([] if folder else environments), key=rank, default=None)


def is_environment(folder: Path) -> bool:
    """Whether a folder is a Python virtual environment."""
    return (folder / "pyvenv.cfg").is_file()


def holds_packages(path: str, source: Path) -> bool:
    """Whether a folder that is not committed holds installed packages, and no build of the project."""
    name = path.rpartition("/")[2]
    is_composers = name == "vendor" and (source / "autoload.php").is_file()
    is_yarns = "/.yarn/" in f"/{path}/"
    return name == "node_modules" or name.endswith(".egg-info") or is_composers or is_yarns or is_environment(source)


def copy_of(source: Path) -> File:
    """Read a file into memory. A symbolic link is copied as a link, and not followed."""
    if source.is_symlink():
        return File(LINK, bytes(source.readlink()))
    return File(EXECUTABLE if source.lstat().st_mode & 0o100 else REGULAR, read_regular(source, _LARGEST_FILE))
