"""Writes a version of the project into a folder, and restores that folder before each run.

Code under test writes here, so nothing in it is trusted: we follow no link and run no git in it.
"""

import os
import shutil
import stat
import subprocess
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pullwright.domain.paths import folders_of, stays_inside
from pullwright.git.objects import EXECUTABLE, LINK, SUBMODULE, Tree, TreeEntry

# Longer than a tick of the clock that stamps files, so that any later write shows in a file's ctime.
_CLOCK_TICK_S = 0.012
_MANY_SUBFOLDERS = 100
_DEEPEST_SEARCH = 8
_REMOVING_THREADS = 4


class File(NamedTuple):
    """A file's git mode and content. For a symbolic link, the content is its target."""

    mode: str
    data: bytes


@dataclass(frozen=True)
class Version:
    """A git tree with some files replaced, added or removed. An edit of None removes the file."""

    tree: Tree
    edits: tuple[tuple[str, File | None], ...] = ()

    def edited(self, edits: Mapping[str, File | None]) -> "Version":
        """Return this version with more edits applied."""
        return Version(self.tree, tuple(sorted({**dict(self.edits), **edits}.items())))

    def file(self, path: str) -> File | None:
        """Return the file at `path`, or None if there is none, it is a submodule, or its content is unavailable."""
        edits = dict(self.edits)
        if path in edits:
            return edits[path]
        entry = self.tree.entries.get(path)
        if entry is None or entry.is_absent or entry.mode == SUBMODULE:
            return None
        return File(entry.mode, self.tree.objects.read(entry.oid))


# A file's inode, ctime, size and mode.
Stamp = tuple[int, int, int, int]


class Snapshot:
    """A folder that holds one version of the project at a time, and rewrites only the files that differ."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._written: dict[str, tuple[TreeEntry | File, Stamp]] = {}
        self._folders: set[str] = set()

    def restore(self, version: Version, *, extras: Mapping[str, File], reserved: Collection[str]) -> None:
        """Make the folder hold exactly `version`, and the `extras` that it has no file for.

        `reserved` paths are mount points: empty, real folders whatever the version has there.
        """
        wanted = _layout(version, extras, reserved)
        parents = {path.rpartition("/")[0] for path in (*wanted, *reserved)} - {""}
        self._folders = {*reserved, *parents, *(folder for parent in parents for folder in folders_of(parent))}
        self._folders |= {path for path, file in wanted.items() if file.mode == SUBMODULE}
        self.root.mkdir(exist_ok=True)
        kept = {}
        existing_folders: set[str] = set()
        for path, stamp in self._walk(existing_folders):
            if self._written.get(path) == (wanted.get(path), stamp):
                kept[path] = self._written[path]
            else:
                remove(self.root / path)
        self._written = kept
        for folder in sorted(self._folders - existing_folders):
            if (self.root / folder).is_symlink():
                raise FileExistsError(f"{folder} is both a link and a folder")
            (self.root / folder).mkdir(exist_ok=True)
        missing = {path: file for path, file in wanted.items() if path not in kept and path not in self._folders}
        oids = [file.oid for file in missing.values() if isinstance(file, TreeEntry)]
        with closing(version.tree.objects.read_all(oids)) as blobs:
            for path, file in missing.items():
                self._write(path, file, file.data if isinstance(file, File) else next(blobs))
        if missing:
            time.sleep(_CLOCK_TICK_S)

    def leftovers(self) -> list[str]:
        """List the paths that the last run added. A new folder is listed without its contents."""
        return [path for path, _ in self._walk(set()) if path not in self._written]

    def move_out(self, folder: Path) -> dict[str, Path]:
        """Move what the last run added or rewrote into `folder`, and return where each path went."""
        stamps = {path: stamp for path, (_, stamp) in self._written.items()}
        paths = [path for path, stamp in self._walk(set()) if stamps.get(path) != stamp and path != ".git"]
        return {path: (self.root / path).rename(folder / str(number)) for number, path in enumerate(paths)}

    def copy_in(self, copies: Mapping[str, Path]) -> None:
        """Copy files and folders to their paths, over any file, where the version has the folder above."""
        for path, source in copies.items():
            parent = path.rpartition("/")[0]
            if (not parent or parent in self._folders) and path not in self._folders:
                remove(self.root / path)
                # Unlike shutil, `cp -a` takes pipes and sockets as they are.
                subprocess.run(["cp", "-a", source, self.root / path], capture_output=True, check=False)

    def _walk(self, folders: set[str]) -> Iterator[tuple[str, Stamp]]:
        """Yield the path and stamp of everything but the expected folders, which are entered and added to `folders`."""
        pending = [""]
        self.root.chmod(0o755)
        while pending:
            prefix = pending.pop()
            for entry in list(os.scandir(f"{self.root}/{prefix}")):
                path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
                if path in self._folders and stat.S_ISDIR(status.st_mode):
                    if stat.S_IMODE(status.st_mode) != 0o755:
                        Path(entry).chmod(0o755)
                    folders.add(path)
                    pending.append(f"{path}/")
                else:
                    yield path, _stamp(status)

    def _write(self, path: str, file: TreeEntry | File, data: bytes) -> None:
        """Create one file or link, and remember its stamp so that a later change to it is noticed."""
        target = f"{self.root}/{path}"
        try:
            if file.mode == LINK:
                Path(target).symlink_to(os.fsdecode(data.partition(b"\0")[0] or b"."))
            else:
                mode = 0o755 if file.mode == EXECUTABLE else 0o644
                with os.fdopen(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb", 2**16) as out:
                    out.write(data)
        except FileExistsError:
            return  # Two names that differ only in case, on a file system that does not tell them apart.
        self._written[path] = file, _stamp(os.lstat(target))


def _layout(version: Version, extras: Mapping[str, File], reserved: Collection[str]) -> dict[str, TreeEntry | File]:
    """Return the files that a snapshot should hold, by path, without unsafe paths and those under a mount point."""
    absent = dict.fromkeys(version.tree.absent)
    files: dict[str, TreeEntry | File | None] = {**extras, **version.tree.entries, **absent, **dict(version.edits)}
    covered = tuple(f"{path}/" for path in reserved)
    return {
        path: file
        for path, file in files.items()
        if file is not None and stays_inside(path) and not f"{path}/".startswith(covered)
    }


def _stamp(status: os.stat_result) -> Stamp:
    """Return the parts of a file's status that change when it is written or replaced."""
    return status.st_ino, status.st_ctime_ns, status.st_size, status.st_mode


def remove(path: Path) -> None:
    """Remove whatever untrusted code left at `path`, however deep or write-protected."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        if len(subfolders := _many_subfolders(path)) >= _MANY_SUBFOLDERS:
            # Removing a folder may wait for the disk, and those waits can overlap.
            with ThreadPoolExecutor(_REMOVING_THREADS) as pool:
                list(pool.map(shutil.rmtree, subfolders))
        shutil.rmtree(path)
    except (OSError, RuntimeError):  # Too deep, or no thread to be had.
        subprocess.run(["chmod", "-R", "u+rwx", path], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", path], capture_output=True, check=False)


def _many_subfolders(root: Path) -> list[str]:
    """List the subfolders at the first depth that has many, so that they can be removed in parallel.

    If no depth near the top has many, the list is short or empty.
    """
    level = [str(root)]
    for _ in range(_DEEPEST_SEARCH):
        level = [entry.path for folder in level for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
        if len(level) >= _MANY_SUBFOLDERS:
            break
    return level


def read_regular(path: Path, limit: int) -> bytes:
    """Read up to `limit` bytes of a file that untrusted code may have swapped for a link or a pipe.

    The result is empty unless it is a readable, regular file.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return b""
    try:
        return os.read(descriptor, limit) if stat.S_ISREG(os.fstat(descriptor).st_mode) else b""
    finally:
        os.close(descriptor)
