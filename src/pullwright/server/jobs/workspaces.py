"""The folders in which jobs work. Losing one does no harm: it is made again from the repository's mirror."""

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

_WORKSPACE_NAME = re.compile(r"[0-9a-f]{24}|throwaway-\w+")
# A throwaway this new may be about to be locked by the job that made it.
_THROWAWAY_GRACE_S = 60


def thread_hash(host: str, repository: str, number: int) -> str:
    """Return the id of an issue's or a pull request's thread, which also names its workspace."""
    return hashlib.sha256(f"{host} {repository.lower()} {number}".encode()).hexdigest()[:24]


@contextmanager
def workspace(root: Path, name: str | None) -> Iterator[Path]:
    """Lock and yield the folder `name` under `root`, waiting while another job has it.

    With no `name`, yield a new folder that is removed afterwards.
    """
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = root.resolve() / name if name else Path(tempfile.mkdtemp(prefix="throwaway-", dir=root.resolve()))
    while True:
        folder.mkdir(exist_ok=True, mode=0o700)
        with _locked(folder) as is_locked:
            if is_locked:
                try:
                    remove(folder / "git")
                    yield folder
                finally:
                    if name:
                        os.utime(folder)
                    else:
                        remove(folder)
                return
        check_stop()
        time.sleep(POLL_S)


def sweep(root: Path, older_than: float) -> None:
    """Remove the workspaces last used before `older_than`, and throwaways that a crash left. Any in use stays."""
    for folder in root.iterdir() if root.is_dir() else ():
        if _WORKSPACE_NAME.fullmatch(folder.name):
            limit = time.time() - _THROWAWAY_GRACE_S if folder.name.startswith("throwaway") else older_than
            with _locked(folder) as is_locked:
                if is_locked and folder.stat().st_mtime < limit:
                    remove(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Try to lock a folder, and yield whether it is locked and still exists."""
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
