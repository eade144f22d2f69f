"""Keeping one repository's relay up, and its hook from outliving it."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pullwright.domain.errors import Forbidden, PullwrightError, Rejected
from pullwright.domain.text import one_line
from pullwright.feed.ports import Forwarder, RelayStream, Store
from pullwright.feed.schedule import Schedule
from pullwright.feed.timing import backoff_s

log = logging.getLogger(__name__)

_HOUR_S, _REFUSED_S, _UNREACHABLE_S = 3600, 300, 5
_STEADY_S, _MOST_QUICK_DROPS = 10, 5


@dataclass(frozen=True)
class Source:
    """Not live and with no `reason`, a relay is still being tried."""

    is_live: bool = False
    reason: str = ""


class Relay:
    """One thread calls `attempt` again and again. Any thread may call the rest."""

    def __init__(
        self,
        repository: str,
        forwarder: Callable[[], Forwarder],
        store: Store,
        schedule: Schedule,
        clock: Callable[[], float],
        on_change: Callable[[], None],
    ) -> None:
        self._repository, self._forwarder, self._store = repository, forwarder, store
        self._schedule, self._clock, self._on_change = schedule, clock, on_change
        self.source = Source()
        self.has_tried = threading.Event()
        self._line: RelayStream | None = None
        self._maker: Forwarder | None = None
        self._is_stopped = self._was_live = False
        self._refusals = self._outages = self._quick_drops = 0

    def attempt(self) -> float:
        """Connect, and listen until the connection ends. Returns the seconds until the next attempt."""
        try:
            with suppress(Forbidden):
                self.clean_up()
            if not self._forwarder().is_admin():
                return self._poll_instead("Live events need admin access to the repository.", _HOUR_S)
            self._listen()
        except (Forbidden, Rejected) as error:
            self._refusals += 1
            retry_s = backoff_s(self._refusals - 1, first_s=_REFUSED_S, longest_s=_HOUR_S)
            return self._poll_instead(error.cause, retry_s)
        except Exception as error:  # noqa: BLE001  Whatever went wrong, polling goes on.
            self._outages += 1
            reason = error.cause if isinstance(error, PullwrightError) else f"Internal error: {one_line(repr(error))}"
            retry_s = backoff_s(self._outages - 1, first_s=_UNREACHABLE_S, longest_s=_REFUSED_S)
            return self._poll_instead(reason, retry_s)
        return 0

    def clean_up(self) -> None:
        """Delete the hook that we made last, in this process or one that crashed."""
        if ours := self._store.hooks().get(self._repository):
            maker, self._maker = self._maker, None
            (maker or self._forwarder()).remove(*ours)
            self._store.forget_hook(self._repository)

    def reconnect(self) -> None:
        if line := self._line:
            threading.Thread(target=line.close, daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True
        self.reconnect()

    def _listen(self) -> None:
        asked_at, self._maker = self._clock(), self._forwarder()
        self._store.keep_hook(self._repository, None, asked_at)
        try:
            with self._maker.open(
                asked_at, lambda hook: self._store.keep_hook(self._repository, hook, asked_at)
            ) as self._line:
                self._outages = 0
                self._become(Source(is_live=True))
                for hint in () if self._is_stopped else self._line.hints():
                    self._schedule.hear(hint)
        except (Forbidden, Rejected):
            if self._store.hooks()[self._repository][0] is None:
                self._store.forget_hook(self._repository)
            self.clean_up()
            raise
        finally:
            self._line = None
            if self.source.is_live:
                self._was_live = True
                self._become(Source())
        if self._clock() - asked_at >= _STEADY_S:
            self._refusals = self._quick_drops = 0
        elif (drops := self._quick_drops + 1) >= _MOST_QUICK_DROPS and not self._is_stopped:
            self._quick_drops = 0
            self.clean_up()
            raise Rejected("GitHub's relay keeps closing the connection.")
        else:
            self._quick_drops = drops

    def _poll_instead(self, reason: str, retry_s: float) -> float:
        self._become(Source(reason=reason))
        return retry_s

    def _become(self, source: Source) -> None:
        if source != self.source:
            log.info("%s: %s", self._repository, "live" if source.is_live else source.reason or "the relay closed")
        if source.is_live != self.source.is_live:
            self._schedule.is_live = source.is_live
            self._schedule.catch_up(recovering=self._was_live and not self.source.reason)
        self.source = source
        self.has_tried.set()
        self._on_change()
