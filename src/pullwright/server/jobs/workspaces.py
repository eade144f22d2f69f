"""The folders in which threads work. Any can be lost: it is made again from the mirror."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pullwright.domain.stopping import POLL_S, check_stop
from pullwright.git.locks import try_lock
from pullwright.sandbox.snapshot import remove

_OURS = re.compile(r"[0-9a-f]{24}|throwaway-\w+")


def thread_hash(host: str, repository: str, number: int) -> str:
    return hashlib.sha256(f"{host} {repository.lower()} {number}".encode()).hexdigest()[:24]


@contextmanager
def workspace(root: Path, name: str | None) -> Iterator[Path]:
    """With no `name`, a new one that is removed afterwards."""
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = root.resolve() / name if name else Path(tempfile.mkdtemp(prefix="throwaway-", dir=root.resolve()))
    while True:
        folder.mkdir(exist_ok=True, mode=0o700)
        with _held(folder) as is_held:
            if is_held:
                try:
                    remove(folder / "git")
                    yield folder
                finally:
                    os.utime(folder) if name else remove(folder)
                return
        check_stop()
        time.sleep(POLL_S)


def sweep(root: Path, older_than: float) -> None:
    """Remove those last used before that time, and throwaways that a crash left. Any in use stays."""
    for folder in root.iterdir() if root.is_dir() else ():
        if _OURS.fullmatch(folder.name):
            limit = time.time() - 60 if folder.name.startswith("throwaway") else older_than
            with _held(folder) as is_held:
                if is_held and folder.stat().st_mtime < limit:
                    remove(folder)


@contextmanager
def _held(folder: Path) -> Iterator[bool]:
    descriptor = None
    with suppress(FileNotFoundError, NotADirectoryError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    if descriptor is None:
        yield False
        return
    try:
        yield try_lock(descriptor) and os.fstat(descriptor).st_nlink > 0 and folder.exists()
    finally:
        os.close(descriptor)
