"""The state folder, and the locks by which clients and daemons know of each other. A lock dies with its process."""

import fcntl
import hashlib
import os
import re
import stat
import time
from contextlib import suppress
from pathlib import Path

from pullwright.domain.errors import ConfigError
from pullwright.git.locks import try_lock

_LONGEST_SOCKET_PATH = 100


def version_key(version: str) -> tuple[int, ...]:
    """Return a version's first three numbers, by which versions are compared."""
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])


class ChannelHome:
    """The channel's state folder, with its database, log, socket and lock files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = folder / "channel.db"
        self.log = folder / "daemon.log"
        self.socket = folder / "pullwright.sock"
        self._lock = folder / "pullwright.lock"
        if len(os.fsencode(self.socket)) > _LONGEST_SOCKET_PATH:
            name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
            self.socket = Path(f"/tmp/pullwright-{os.getuid()}/{name}.sock")

    def prepare(self) -> None:
        """Create the folders, for this user alone. Raises ConfigError if that is not possible."""
        for folder in dict.fromkeys((self.folder, self.socket.parent)):
            remedy = "Set PULLWRIGHT_CHANNEL_STATE_DIR to a short path of your own."
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise ConfigError(f"The folder {folder} cannot be made: {error.strerror}.", remedy) from None
            status = folder.stat()
            is_ours = {status.st_uid, folder.lstat().st_uid} == {os.getuid()}
            is_shared = status.st_mode & stat.S_ISVTX
            if not is_ours or is_shared:
                raise ConfigError(f"The folder {folder} is not yours alone.", remedy)
            folder.chmod(0o700)

    def become_daemon(self) -> bool:
        """Take the daemon's lock for the life of this process. Return False if another process holds it."""
        descriptor = private_file(self._lock)
        # A client that looks at the lock holds it for an instant.
        for _ in range(10):
            if try_lock(descriptor, fcntl.LOCK_EX):
                os.ftruncate(descriptor, 0)
                os.write(descriptor, f"{os.getpid()}\n".encode())
                return True
            time.sleep(0.02)
        return False

    def daemon_pid(self) -> int | None:
        """Return the daemon's process id, 0 if it has only just started, or None if none is running."""
        if not _is_held(self._lock, fcntl.LOCK_SH):
            return None
        text = self._lock.read_text().strip()
        return int(text) if text.isdecimal() else 0

    def use_version(self, version: str) -> int:
        """Mark a version as in use by a client, until the returned file descriptor is closed."""
        descriptor = private_file(self.folder / f"in-use-{version}")
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        return descriptor

    def newest_in_use(self) -> tuple[int, ...]:
        """Return the newest version that a running client uses, or an empty tuple."""
        held = (path for path in self.folder.glob("in-use-*") if _is_held(path, fcntl.LOCK_EX))
        return max((version_key(path.name) for path in held), default=())

    def set_database_aside(self) -> None:
        """Rename a corrupt database, with SQLite's files beside it, so that the next daemon starts a new one."""
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{self.database}{suffix}").replace(f"{self.database}.damaged{suffix}")

    def last_logged(self) -> str:
        """Return the last line of the daemon's log, or an empty string."""
        with suppress(OSError, IndexError):
            return self.log.read_bytes()[-2000:].decode(errors="replace").strip().splitlines()[-1]
        return ""


def private_file(path: Path, flags: int = os.O_RDWR) -> int:
    """Open or create a file that only this user may read, and return its descriptor."""
    descriptor = os.open(path, flags | os.O_CREAT, 0o600)
    os.fchmod(descriptor, 0o600)
    return descriptor


def _is_held(path: Path, against: int) -> bool:
    """Whether someone holds a lock on the file that conflicts with a lock of the kind `against`."""
    try:
        with path.open("rb") as file:
            return not try_lock(file.fileno(), against)
    except FileNotFoundError:
        return False
