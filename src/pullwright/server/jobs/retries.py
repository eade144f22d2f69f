"""Which failures are temporary, and how long a job waits before it tries again."""

import errno
import os
import shutil
from pathlib import Path

from pullwright.domain.errors import (
    Forbidden,
    ForgeError,
    RateLimited,
    Rejected,
    Unauthorized,
    Unreachable,
    first_error,
)
from pullwright.store.database import is_outage

# About four hours in all.
_PAUSES_S = (2, 10, 30, 60, 120, *[600] * 24)
_FULL_BYTES, _NEARLY_FULL_BYTES = 2**20, 2**28


def pause_for(error: BaseException, waits: int, *, has_personal_token: bool) -> float | None:
    """Return the seconds until a job that GitHub has failed `waits` times before is retried, or None to give up."""
    if not isinstance(error, ForgeError | Unreachable) or isinstance(error, Forbidden | Rejected):
        return None
    # An App gets a new token by itself, but nobody renews a person's while we wait.
    if waits >= len(_PAUSES_S) or (has_personal_token and isinstance(error, Unauthorized)):
        return None
    return max(_PAUSES_S[waits], error.wait_s if isinstance(error, RateLimited) else 0)


def is_our_own_outage(raised: BaseException, home: Path) -> bool:
    """Whether the database is down or the disk is full. No other job could run either, so a job waits in its slot."""
    error = first_error(raised)
    if is_outage(error) or (isinstance(error, OSError) and error.errno == errno.ENOSPC):
        return True
    # Programs that we start fail in many ways on a full disk, and may free some of it as they end. Their words
    # alone prove nothing, since those may quote a remote or a stranger.
    says_so = os.strerror(errno.ENOSPC) in str(error)
    return shutil.disk_usage(home).free < (_NEARLY_FULL_BYTES if says_so else _FULL_BYTES)
