"""The poll scheduler that the channel and the server share, and the waits before a thread is synced again.

This module does no I/O and reads no clock. `schedule.py` carries out its decisions for the channel, and
`repository.py` and the server's watcher do so for the server.
"""

from collections.abc import Set
from dataclasses import dataclass
from math import inf

from pullwright.domain.activity import UNNAMED

LONGEST_RETRY_S = 60
_MOST_DOUBLINGS = 12


@dataclass(frozen=True, kw_only=True)
class Timing:
    """The settings in which the channel's timing differs from the server's.

    `counts_from_end` says whether the interval between two polls counts from the end of the first, or from its start.
    GitHub's API can lag behind a webhook or a list, so a sync that does not find the item that a hint expects is
    repeated after each of `resync_waits_s`. A hint that names no item gets only the first `unnamed_resyncs` of these.
    """

    counts_from_end: bool
    resync_waits_s: tuple[float, ...]
    unnamed_resyncs: int

    def needs_resync(self, expects: str, seen: Set[str], resyncs: int) -> bool:
        """Whether to sync again for the item with the key `expects`, after that many resyncs."""
        most_resyncs = self.unnamed_resyncs if expects == UNNAMED else len(self.resync_waits_s)
        return expects not in seen and resyncs < most_resyncs


CHANNEL_TIMING = Timing(counts_from_end=True, resync_waits_s=(1, 4, 15, 40, 120), unnamed_resyncs=3)
SERVER_TIMING = Timing(counts_from_end=False, resync_waits_s=(2, 15, 60, 300), unnamed_resyncs=2)


class PollScheduler:
    """Decides when one repository is polled: at once at first, then once an interval, and never twice at a time."""

    def __init__(self, timing: Timing) -> None:
        self._timing = timing
        self._due_at = 0.0
        self._is_polling = False

    @property
    def due_at(self) -> float:
        """The time of the next poll, which is infinite while a poll runs."""
        return inf if self._is_polling else self._due_at

    def start_poll(self, now: float, interval_s: float) -> None:
        """Record that a poll has begun. `finish_poll` must follow, even if the poll fails."""
        self._is_polling = True
        self._due_at = now + interval_s

    def finish_poll(self, now: float, interval_s: float) -> None:
        """Record that the poll has ended, so that the next one can become due."""
        if self._timing.counts_from_end:
            self._due_at = now + interval_s
        self._is_polling = False


def backoff_s(earlier_failures: int, *, first_s: float = 1, longest_s: float = LONGEST_RETRY_S) -> float:
    """Return the wait after a failure. It doubles with every earlier failure, up to `longest_s`."""
    return min(first_s * (1 << min(earlier_failures, _MOST_DOUBLINGS)), longest_s)
