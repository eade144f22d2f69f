"""Threads that do one thing again and again, whatever goes wrong."""

import errno
import logging
import threading
from collections.abc import Callable

from pullwright.domain.errors import PullwrightError, first_error
from pullwright.domain.text import one_line
from pullwright.server.logs import facts
from pullwright.store.database import OUTAGES

log = logging.getLogger(__name__)

_RETRY_WITHIN_S = 15


class Loop:
    """A background thread that calls `work` every `every_s` seconds, and at once after `wake`.

    `trouble` describes the last call's failure, and is empty after a success.
    """

    def __init__(self, work: Callable[[], object], every_s: float) -> None:
        self._work, self._every_s = work, every_s
        self._wake, self._is_stopped = threading.Event(), False
        self.trouble = ""

    def start(self) -> None:
        threading.Thread(target=self._run, name=self._work.__name__, daemon=True).start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._is_stopped = True
        self.wake()

    def _run(self) -> None:
        while not self._is_stopped:
            self._wake.clear()
            try:
                self._work()
                self.trouble = ""
            except Exception as error:  # noqa: BLE001
                self.trouble = note_trouble(self._work.__name__.strip("_"), error, self.trouble)
            self._wake.wait(min(self._every_s, _RETRY_WITHIN_S) if self.trouble else self._every_s)


def note_trouble(what: str, error: Exception, before: str, **more: object) -> str:
    """Return the error in words for the operator, and log it unless it is the same as `before`."""
    cause = first_error(error)
    is_disk_full = isinstance(cause, OSError) and cause.errno == errno.ENOSPC
    is_expected = is_disk_full or isinstance(error, (PullwrightError, *OUTAGES))
    trouble = str(error) if is_expected else f"Internal error: {type(error).__name__}"
    if is_disk_full:
        trouble = "The disk is full. Jobs go on once there is room."
    if isinstance(error, OUTAGES):
        trouble = f"The database cannot be used: {one_line(str(getattr(error, 'orig', error)), 300)}"
    if trouble != before:
        log.warning(f"{what} failed", exc_info=None if is_expected else error, extra=facts(cause=trouble, **more))
    return trouble
