"""The folders in which commands run side by side."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pullwright.sandbox.snapshot import Snapshot

_MAX_WIDTH = 4


class Slot:
    """The folders of one running command. `last_user` says whose incremental build is in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.snapshot = Snapshot(folder / "snapshot")
        self.run = folder / "run"
        self.build = folder / "build"
        self.last_user: object = None


def usual_width() -> int:
    """Return how many commands should run at once on this machine. Many test runners use several cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, max(2, cores // 2), _MAX_WIDTH)


class Pool:
    """A fixed number of slots, which limits how many commands run at once."""

    def __init__(self, folder: Path, width: int) -> None:
        self.width = width
        self._free = [Slot(folder / f"slot-{number}") for number in range(width)]
        self._changed = threading.Condition()
        self._waiting_to_be_alone = 0

    @contextmanager
    def take(self, user: object, *, alone: bool = False) -> Iterator[Slot]:
        """Wait for a slot, and prefer the one that `user` had last. With `alone`, nothing else runs meanwhile."""
        with self._changed:
            self._waiting_to_be_alone += alone
            if alone:
                self._changed.wait_for(lambda: len(self._free) == self.width)
            else:
                self._changed.wait_for(lambda: self._free and not self._waiting_to_be_alone)
            self._waiting_to_be_alone -= alone
            self._free.sort(key=lambda slot: (slot.last_user != user, slot.folder))
            taken = self._free[: self.width if alone else 1]
            del self._free[: len(taken)]
        taken[0].last_user = user
        try:
            yield taken[0]
        finally:
            with self._changed:
                self._free += taken
                self._changed.notify_all()
