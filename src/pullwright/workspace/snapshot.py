"""One folder that holds any version of the project, put right again before each run.

Code under test writes here, so nothing in it is trusted: we follow no link and run no git in it.
"""

import os
import shutil
import stat
import subprocess
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pullwright.domain.paths import folders_of, stays_inside
from pullwright.workspace.objects import EXECUTABLE, LINK, SUBMODULE, Entry, Objects, Tree

# Longer than a tick of the clock that stamps files, so that any later write shows in a file's ctime.
_CLOCK_TICK_S = 0.012


class File(NamedTuple):
    mode: str
    data: bytes


@dataclass(frozen=True)
class Version:
    """A tree with some files replaced, added, or (None) removed."""

    tree: Tree
    edits: tuple[tuple[str, File | None], ...] = ()

    def edited(self, edits: Mapping[str, File | None]) -> "Version":
        return Version(self.tree, tuple(sorted({**dict(self.edits), **edits}.items())))

    def file(self, path: str) -> File | None:
        edits = dict(self.edits)
        if path in edits:
            return edits[path]
        entry = self.tree.entries.get(path)
        if entry is None or entry.mode == SUBMODULE:
            return None
        return File(entry.mode, self.tree.objects.read(entry.oid))


Stamp = tuple[int, int, int, int]


class Snapshot:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._written: dict[str, tuple[Entry | File, Stamp]] = {}
        self._folders: set[str] = set()

    def restore(self, version: Version, *, extras: Mapping[str, File], reserved: Collection[str]) -> None:
        """Make the folder hold exactly `version`, and the `extras` that it has no file for.

        `reserved` paths are mount points: empty, real folders whatever the version has there.
        """
        wanted = _layout(version, extras, reserved)
        self._folders = {folder for path in (*wanted, *reserved) for folder in folders_of(path)}
        self._folders |= {*reserved, *(path for path, file in wanted.items() if file.mode == SUBMODULE)}
        self.root.mkdir(exist_ok=True)
        kept = {}
        for path, stamp in self._walk():
            if self._written.get(path) == (wanted.get(path), stamp):
                kept[path] = self._written[path]
            else:
                remove(self.root / path)
        self._written = kept
        for folder in sorted(self._folders):
            if (self.root / folder).is_symlink():
                raise FileExistsError(f"{folder} is both a link and a folder")
            (self.root / folder).mkdir(exist_ok=True)
        missing = [path for path in wanted if path not in kept and path not in self._folders]
        for path in missing:
            self._write(path, wanted[path], version.tree.objects)
        if missing:
            time.sleep(_CLOCK_TICK_S)

    def leftovers(self) -> list[str]:
        """What the last run added. A new folder stands for all that is in it."""
        return [path for path, _ in self._walk() if path not in self._written]

    def _walk(self) -> Iterator[tuple[str, Stamp]]:
        """Everything but the folders that belong here."""
        pending = [""]
        while pending:
            prefix = pending.pop()
            (self.root / prefix).chmod(0o755)
            for entry in list(os.scandir(self.root / prefix)):
                path = prefix + entry.name
                if path in self._folders and entry.is_dir(follow_symlinks=False):
                    pending.append(f"{path}/")
                else:
                    yield path, _stamp(entry.stat(follow_symlinks=False))

    def _write(self, path: str, file: Entry | File, objects: Objects) -> None:
        data = file.data if isinstance(file, File) else objects.read(file.oid)
        target = self.root / path
        try:
            if file.mode == LINK:
                target.symlink_to(os.fsdecode(data.partition(b"\0")[0] or b"."))
            else:
                mode = 0o755 if file.mode == EXECUTABLE else 0o644
                with os.fdopen(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as out:
                    out.write(data)
        except FileExistsError:
            return  # Two names that differ only in case, on a file system that does not tell them apart.
        self._written[path] = file, _stamp(target.lstat())


def _layout(version: Version, extras: Mapping[str, File], reserved: Collection[str]) -> dict[str, Entry | File]:
    files: dict[str, Entry | File | None] = {**extras, **version.tree.entries, **dict(version.edits)}
    covered = tuple(f"{path}/" for path in reserved)
    return {
        path: file
        for path, file in files.items()
        if file is not None and stays_inside(path) and not f"{path}/".startswith(covered)
    }


def _stamp(facts: os.stat_result) -> Stamp:
    return facts.st_ino, facts.st_ctime_ns, facts.st_size, facts.st_mode


def remove(path: Path) -> None:
    """Remove whatever untrusted code left at `path`, however deep or write-protected."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        subprocess.run(["chmod", "-R", "u+rwx", path], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", path], capture_output=True, check=False)


def read_regular(path: Path, limit: int) -> bytes:
    """A file that untrusted code may have swapped for a link or a pipe. Empty if it did."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return b""
    try:
        return os.read(descriptor, limit) if stat.S_ISREG(os.fstat(descriptor).st_mode) else b""
    finally:
        os.close(descriptor)
