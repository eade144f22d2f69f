"""Reading files that the user names."""

import sys
from pathlib import Path

from pullwright.domain.errors import UsageError


def read_at_most(path: Path, limit: int) -> bytes:
    """Read up to `limit` + 1 bytes of a file, so that the caller can tell that it is too large.

    The path `-` stands for standard input.
    """
    try:
        if str(path) == "-":
            return sys.stdin.buffer.read(limit + 1)
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions.") from None
