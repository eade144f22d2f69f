"""What a set-up installed, and the cache that keeps it for later reviews."""

import fcntl
import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pullwright.git.locks import try_lock
from pullwright.sandbox.dependencies import Dependencies, copy_of, holds_packages
from pullwright.sandbox.pool import Slot
from pullwright.sandbox.snapshot import remove

# JavaScript's tools write to these folders of node_modules. Each run gets empty ones of its own.
MODULE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")
_LISTING, _LOCK = "listing.json", "lock"
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}|partial-\w+")


def collect(slot: Slot, folder: Path) -> None:
    """Move what a set-up added to its snapshot and its home folder into `folder`."""
    paths = [path for path in slot.snapshot.leftovers() if path != ".git" and not path.endswith("__pycache__")]
    for path in paths:
        source, target = slot.snapshot.root / path, folder / "tree" / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            source.chmod(0o755)
            if source.name == "node_modules":
                for name in MODULE_CACHES:
                    with suppress(FileExistsError):
                        (source / name).mkdir()
        source.rename(target)
    (slot.run / "home").rename(folder / "home")
    (folder / _LISTING).write_text(json.dumps({"paths": paths}))


def read_installation(folder: Path) -> Dependencies:
    """Read an installation that `collect` has put in `folder`, as dependencies that commands can use."""
    packages: dict[str, Path] = {}
    outputs: dict[str, Path] = {}
    files = {}
    for path in json.loads((folder / _LISTING).read_text())["paths"]:
        source = folder / "tree" / path
        if source.is_symlink() or source.is_file():
            files[path] = copy_of(source)
        elif source.is_dir():
            if holds_packages(path, source):
                packages[path] = source
            else:
                outputs[path] = source
    home = {child.name: child for child in (folder / "home").iterdir() if not child.is_symlink()}
    return Dependencies(packages=packages, outputs=outputs, files=files, home=home)


class InstallCache:
    """A cache of installations on disk, limited in size and shared between processes.

    An entry that this object has handed out stays locked, and so is not removed, for as long as the object lives.
    """

    def __init__(self, folder: Path, *, most_bytes: int) -> None:
        self.folder = folder
        self._most_bytes = most_bytes
        self._held: list[IO[bytes]] = []

    def __del__(self) -> None:
        for lock in self._held:
            lock.close()

    def get(self, key: Iterable[object]) -> Dependencies | None:
        """Return the installation with this key and mark it as just used, or return None if there is none."""
        entry = self._entry(key)
        try:
            self._hold(entry)
            os.utime(entry)
            return read_installation(entry)
        except (OSError, ValueError, KeyError):
            return None

    @contextmanager
    def new_folder(self) -> Iterator[Path]:
        """Yield a temporary folder to install in. It is removed afterwards, unless `put` has taken it."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder = Path(tempfile.mkdtemp(prefix="partial-", dir=self.folder))
        self._hold(folder)
        try:
            yield folder
        finally:
            remove(folder)

    def put(self, key: Iterable[object], folder: Path) -> Dependencies:
        """Keep an installation, and remove those that were used longest ago until the cache fits."""
        entry = self._entry(key)
        (folder / "bytes").write_text(str(_disk_bytes(folder)))
        if entry.exists() and not (entry / _LISTING).exists():
            remove(entry)
        # If another review has stored the same installation first, that one is used.
        with suppress(OSError):
            folder.rename(entry)
        self._hold(entry)
        os.utime(entry)
        self._trim()
        return read_installation(entry)

    def size(self) -> int:
        """Return the total size of the cached installations, in bytes."""
        return sum(map(_recorded_size, self._entries()))

    def _entry(self, key: Iterable[object]) -> Path:
        return self.folder / hashlib.sha256(json.dumps([*map(str, key)]).encode()).hexdigest()[:32]

    def _entries(self) -> list[Path]:
        return [entry for entry in self.folder.glob("*") if _ENTRY_NAME.fullmatch(entry.name)]

    def _hold(self, entry: Path) -> None:
        """Take a shared lock on an entry, so that no process removes it while this object lives."""
        lock = (entry / _LOCK).open("ab")
        self._held.append(lock)
        fcntl.flock(lock, fcntl.LOCK_SH)

    def _trim(self) -> None:
        """Remove abandoned partial installations, and the least recently used entries until the cache fits.

        Entries that are in use stay.
        """
        excess = self.size() - self._most_bytes
        for entry in sorted(self._entries(), key=_last_use):
            if excess > 0 or entry.name.startswith("partial-"):
                with suppress(OSError), (entry / _LOCK).open("rb") as lock:
                    if try_lock(lock.fileno()):
                        excess -= _recorded_size(entry)
                        (entry / _LISTING).unlink(missing_ok=True)
                        remove(entry)


def _last_use(entry: Path) -> float:
    with suppress(OSError):
        return entry.stat().st_mtime
    return 0


def _recorded_size(entry: Path) -> int:
    with suppress(OSError, ValueError):
        return int((entry / "bytes").read_text())
    return 0


def _disk_bytes(folder: Path) -> int:
    """Return how many bytes a folder takes on disk."""
    du = subprocess.run(["du", "-sk", folder], capture_output=True, check=False)
    return int(du.stdout.split()[0]) * 1024
