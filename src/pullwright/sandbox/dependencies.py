"""What tests need beside the committed files: installed packages and build products."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from pullwright.domain.limits import MIB
from pullwright.domain.text import decode, encode
from pullwright.git.command import Git
from pullwright.git.objects import EXECUTABLE, LINK, REGULAR
from pullwright.sandbox.snapshot import File, Snapshot, read_regular

# Ignored files are also where people keep secrets, so only these shapes come along.
_BUILD_PRODUCT = re.compile(
    r"(?:[^./][^/]*/)+(?:_*version_*\.(?:py|js|ts)|[^./][^/]*(?:\.so|\.dylib|\.node|_pb2(?:_grpc)?\.py|\.pb\.go)"
    r"|[\w-]*generated[\w.-]*\.(?:py|js|ts|go))"
)
_METADATA = re.compile(r"(?:[^./][^/]*/)*[^./][^/]*\.egg-info")
_LARGEST_PRODUCT = 256 * MIB


@dataclass
class Dependencies:
    """`folders` are mounted read-only and `files` are copied, each at its path in the snapshot."""

    folders: dict[str, Path] = field(default_factory=dict)
    files: dict[str, File] = field(default_factory=dict)

    @property
    def environment(self) -> str | None:
        """The project's Python environment."""
        found = [path for path, source in self.folders.items() if (source / "pyvenv.cfg").is_file()]
        return min(found, key=lambda path: (path != ".venv", path != "venv", len(path), path), default=None)


def from_checkout(git: Git) -> Dependencies:
    """Only untracked paths count: a repository must not be able to choose a mount."""
    listing = ("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    ignored = git.fields(*listing, "--ignored")
    found = Dependencies()
    for name in (*ignored, *git.fields(*listing)):
        path = name.removesuffix("/")
        source = (git.folder / path).resolve()
        is_installed = Path(path).name == "node_modules" or (source / "pyvenv.cfg").is_file()
        if source.is_dir() and (is_installed or _METADATA.fullmatch(path)):
            if not Path.home().resolve().is_relative_to(source):
                found.folders[path] = source
        elif _BUILD_PRODUCT.fullmatch(name) and name in ignored and not (git.folder / path).is_symlink():
            found.files[path] = _copy(source)
    return found


def from_setup(snapshot: Snapshot, keep_in: Path, key: str) -> Dependencies:
    """Everything that `tests.setup` added to the snapshot. `kept` finds it again by `key`."""
    found = Dependencies()
    keep_in.mkdir()
    for number, path in enumerate(snapshot.leftovers()):
        source = snapshot.root / path
        if source.is_symlink():
            found.files[path] = File(LINK, bytes(source.readlink()))
        elif source.is_dir():
            source.chmod(0o755)
            found.folders[path] = source.rename(keep_in / str(number))
        else:
            found.files[path] = _copy(source)
    folders = {path: folder.name for path, folder in found.folders.items()}
    files = {path: (file.mode, decode(file.data)) for path, file in found.files.items()}
    (keep_in / "list.json").write_text(json.dumps([key, folders, files]))
    return found


def kept(folder: Path, key: str) -> Dependencies | None:
    try:
        kept_key, folders, files = json.loads((folder / "list.json").read_text())
    except (OSError, ValueError):
        return None
    found = Dependencies({path: folder / name for path, name in folders.items()})
    found.files = {path: File(mode, encode(text)) for path, (mode, text) in files.items()}
    return found if kept_key == key else None


def base_interpreter(environment: Path) -> Path | None:
    """For an environment whose `python` is a copy and no link."""
    home = re.search(r"^home\s*=\s*(/.*?)\s*$", decode(read_regular(environment / "pyvenv.cfg", MIB)), re.M)
    return Path(home[1], "python3") if home else None


def _copy(source: Path) -> File:
    return File(EXECUTABLE if source.lstat().st_mode & 0o100 else REGULAR, read_regular(source, _LARGEST_PRODUCT))
