"""The connection to GitHub's webhook relay for one repository, and the deletion of the hook that it needs."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pullwright.domain.errors import Forbidden, PullwrightError, Rejected
from pullwright.domain.text import one_line
from pullwright.feed.ports import Forwarder, RelayStream, Store
from pullwright.feed.schedule import ChannelSchedule
from pullwright.feed.timing import backoff_s

log = logging.getLogger(__name__)

_HOUR_S = 3600
# The first wait after GitHub has refused the relay, and after it could not be reached.
_REFUSED_S = 300
_UNREACHABLE_S = 5
# A connection that ends sooner than this is a quick drop.
_STEADY_S = 10
_MOST_QUICK_DROPS = 5


@dataclass(frozen=True)
class EventSource:
    """The source of a repository's events: live through the relay, or by polling for the given `reason`.

    If it is not live and there is no reason, the relay is still being tried.
    """

    is_live: bool = False
    reason: str = ""


class Relay:
    """Receives one repository's webhooks and hands them to its schedule, which polls while the relay is down.

    One thread calls `attempt` again and again. Any thread may call the other methods.
    """

    def __init__(
        self,
        repository: str,
        forwarder: Callable[[], Forwarder],
        store: Store,
        schedule: ChannelSchedule,
        clock: Callable[[], float],
        on_change: Callable[[], None],
    ) -> None:
        self._repository, self._forwarder, self._store = repository, forwarder, store
        self._schedule, self._clock, self._on_change = schedule, clock, on_change
        self.source = EventSource()
        self.has_tried = threading.Event()
        self._stream: RelayStream | None = None
        self._hook_creator: Forwarder | None = None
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
        if stored_hook := self._store.hooks().get(self._repository):
            creator, self._hook_creator = self._hook_creator, None
            (creator or self._forwarder()).remove(*stored_hook)
            self._store.forget_hook(self._repository)

    def reconnect(self) -> None:
        """Close the present connection without waiting, so that the next attempt opens a new one."""
        if stream := self._stream:
            threading.Thread(target=stream.close, daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True
        self.reconnect()

    def _listen(self) -> None:
        """Create a hook, and hand its hints to the schedule until the connection ends."""
        asked_at, self._hook_creator = self._clock(), self._forwarder()
        self._store.keep_hook(self._repository, None, asked_at)
        try:
            with self._hook_creator.open(
                asked_at, lambda hook: self._store.keep_hook(self._repository, hook, asked_at)
            ) as self._stream:
                self._outages = 0
                self._set_source(EventSource(is_live=True))
                if not self._is_stopped:
                    for hint in self._stream.hints():
                        self._schedule.hear(hint)
        except (Forbidden, Rejected):
            if self._store.hooks()[self._repository][0] is None:
                self._store.forget_hook(self._repository)
            self.clean_up()
            raise
        finally:
            self._stream = None
            if self.source.is_live:
                self._was_live = True
                self._set_source(EventSource())
        if self._clock() - asked_at >= _STEADY_S:
            self._refusals = self._quick_drops = 0
        elif (drops := self._quick_drops + 1) >= _MOST_QUICK_DROPS and not self._is_stopped:
            self._quick_drops = 0
            self.clean_up()
            raise Rejected("GitHub's relay keeps closing the connection.")
        else:
            self._quick_drops = drops

    def _poll_instead(self, reason: str, retry_s: float) -> float:
        """Record why the repository is polled, and return `retry_s`."""
        self._set_source(EventSource(reason=reason))
        return retry_s

    def _set_source(self, source: EventSource) -> None:
        """Record how events arrive now. A switch between live and polled syncs every thread."""
        if source != self.source:
            log.info("%s: %s", self._repository, "live" if source.is_live else source.reason or "the relay closed")
        if source.is_live != self.source.is_live:
            self._schedule.is_live = source.is_live
            self._schedule.catch_up(recovering=self._was_live and not self.source.reason)
        self.source = source
        self.has_tried.set()
        self._on_change()
