"""The channel's running feed for one GitHub host. Each repository has a thread that syncs and one that listens."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Set

from pullwright.domain.errors import Forbidden, ForgeError
from pullwright.domain.pulls import PullRef
from pullwright.feed.ports import FeedForge, Forwarder, Store
from pullwright.feed.relay import Relay
from pullwright.feed.schedule import ChannelSchedule, Pace
from pullwright.feed.timing import backoff_s

log = logging.getLogger(__name__)

_WAIT_AFTER_FAILURE_S = 5
_LONGEST_WAIT_S = 60


class WatchedRepository:
    """One repository's schedule and relay, and the two threads that run them.

    `previous` is a stopped instance for the same repository, which must finish deleting its hook before this one
    connects.
    """

    def __init__(self, feed: "Feed", name: str, previous: "WatchedRepository | None") -> None:
        self._wake, self._retry, self._gives_up = threading.Event(), threading.Event(), threading.Event()
        self.is_stopped = False
        self.schedule = ChannelSchedule(
            lambda: feed.forge(name), feed.store, feed.pace, feed.clock, wake=self._wake.set, on_events=feed.on_change
        )
        self.relay = Relay(name, lambda: feed.forwarder(name), feed.store, self.schedule, feed.clock, feed.on_change)
        self._previous = previous
        self._threads = [threading.Thread(target=loop, name=name, daemon=True) for loop in (self._work, self._listen)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def after_sleep(self) -> None:
        """Sync everything and reconnect the relay, after the machine has slept."""
        self.schedule.catch_up(recovering=True)
        self.relay.reconnect()
        self.retry_relay()

    def retry_relay(self) -> None:
        """Try to connect the relay now, unless it is live."""
        if not self.relay.source.is_live:
            self._retry.set()

    def stop(self) -> None:
        self.is_stopped = True
        self.relay.stop()
        self._wake.set()
        self._retry.set()

    def join(self, timeout_s: float | None = None) -> None:
        """Wait, after `stop`, until the relay's hook is deleted or one more try to delete it has failed."""
        self._gives_up.set()
        self._threads[1].join(timeout_s)

    def _work(self) -> None:
        """Run the schedule's tasks until the repository is stopped."""
        while True:
            self._wake.clear()
            if self.is_stopped:
                return
            try:
                wait_s = self.schedule.step()
            except Exception:  # Such as a full disk.
                log.exception("A step failed")
                wait_s = _WAIT_AFTER_FAILURE_S
            self._wake.wait(min(wait_s, _LONGEST_WAIT_S))

    def _listen(self) -> None:
        """Keep the relay connected until the repository is stopped, and then delete its hook."""
        if self._previous:
            self._previous.join()
            self._previous = None
        while not self.is_stopped:
            if self._retry.wait(self.relay.attempt()) and not self.is_stopped:
                self._retry.clear()
        # A hook that cannot be deleted stays on record for the next start.
        for tries in itertools.count():
            try:
                return self.relay.clean_up()
            except ForgeError as error:
                if isinstance(error, Forbidden) or self._gives_up.wait(backoff_s(tries)):
                    return None
        return None


class Feed:
    """Watches a set of pull requests on one GitHub host, and stores their events.

    `on_change` is called from its threads when there may be events to take, or a relay's state has changed.
    """

    def __init__(
        self,
        forge: Callable[[str], FeedForge],
        forwarder: Callable[[str], Forwarder],
        store: Store,
        pace: Pace,
        on_change: Callable[[], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.forge, self.forwarder, self.store, self.pace = forge, forwarder, store, pace
        self.on_change, self.clock = on_change, clock
        self.repositories: dict[str, WatchedRepository] = {}
        self._stopped: dict[str, WatchedRepository] = {}
        self._from_before = store.threads()
        self._left_hooks = set(store.hooks())

    def watch(self, refs: Set[PullRef], *, keep: Set[PullRef] = frozenset()) -> None:
        """Watch exactly these pull requests, which must have been synced before.

        The stored state of any other is dropped, unless it is in `keep`.
        """
        for name in {ref.repository for ref in refs} | self._left_hooks | self.repositories.keys():
            wanted = {ref.number: ref for ref in refs if ref.repository == name}
            is_new = name not in self.repositories
            if is_new:
                self.repositories[name] = WatchedRepository(self, name, self._stopped.pop(name, None))
            repository = self.repositories[name]
            for number in repository.schedule.watched.keys() - wanted.keys():
                repository.schedule.remove(number)
            for number in wanted.keys() - repository.schedule.watched.keys():
                if state := self.store.state(wanted[number])[1]:
                    repository.schedule.add(wanted[number], state, recovering=wanted[number] in self._from_before)
            if not wanted:
                self._stopped[name] = self.repositories.pop(name)
                repository.stop()
            if is_new:
                repository.start()
        for ref in self.store.threads() - refs - keep:
            self.store.forget(ref)
        self._from_before, self._left_hooks = set(), set()

    def after_sleep(self) -> None:
        for repository in self.repositories.values():
            repository.after_sleep()

    def close(self, timeout_s: float = 3) -> None:
        """Stop every repository, and wait up to `timeout_s` for their hooks to be deleted."""
        deadline = time.monotonic() + timeout_s
        for repository in self.repositories.values():
            repository.stop()
        for repository in (*self.repositories.values(), *self._stopped.values()):
            repository.join(max(0, deadline - time.monotonic()))
