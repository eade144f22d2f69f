"""Running the feed for every repository that the server serves. A failure in one does not hold up the others."""

import logging
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from pullwright.domain.activity import UNNAMED, ActivityItem, FeedEvent
from pullwright.domain.pulls import PullRef
from pullwright.feed.repository import ONE_LOOK, follow_hints, poll
from pullwright.feed.timing import SERVER_TIMING, PollScheduler
from pullwright.github.events.webhooks import read_hint, read_rerun
from pullwright.github.quota import Throttle
from pullwright.server.accounts.served_repositories import Accounts, ServedRepository
from pullwright.server.jobs.intake.thread_updates import ThreadUpdater
from pullwright.server.logs import facts
from pullwright.server.loops import Loop, note_trouble
from pullwright.store.feed import FeedStore
from pullwright.store.repositories import RepositoryStore

log = logging.getLogger(__name__)

_AT_ONCE = 4
_DISCOVER_EVERY_S = 600
_LEAST_DISCOVERY_GAP_S = 3
# Without webhooks, pull requests with recent review comments are synced this often, to find resolved threads.
_RESOLUTIONS_EVERY_S = 900
_RECENT_S = 7 * 86400
_POLLS_PER_UNANNOUNCED_CHECK = 5
# A larger number does not fit the database's column.
_NUMBER_LIMIT = 2**31


@dataclass(kw_only=True)
class Health:
    """The state of one repository's polling and syncing.

    `polled_at` is when a poll last succeeded. `trouble` and `sync_trouble` describe the failure of the last poll and
    the last sync, and are empty after a success.
    """

    polled_at: float = 0
    polls: int = 0
    trouble: str = ""
    sync_trouble: str = ""


class Watcher:
    """Discovers the served repositories, polls them, takes their webhooks, and syncs the threads that have changed."""

    def __init__(
        self,
        accounts: Accounts,
        store: FeedStore,
        positions: RepositoryStore,
        updater: ThreadUpdater,
        on_events: Callable[[], None],
        with_checks: Callable[[], Collection[PullRef]],
        *,
        has_webhooks: bool,
    ) -> None:
        self._accounts, self._store, self._positions, self._on_events = accounts, store, positions, on_events
        self._with_checks, self._updater = with_checks, updater
        # A sync is about four requests, and GitHub allows 900 a minute.
        self._throttle = Throttle(time.time, 0.25, burst=100)
        self.health: dict[str, Health] = {}
        self._poll_schedulers: dict[str, PollScheduler] = {}
        self._syncing: set[PullRef] = set()
        self._polls, self._syncs = ThreadPoolExecutor(_AT_ONCE), ThreadPoolExecutor(_AT_ONCE)
        self.discovery = Loop(self._discover, _DISCOVER_EVERY_S)
        self._poller = Loop(self._start_polls, 0.25)
        self._syncer = Loop(self._start_syncs, 1)
        self.loops = [self.discovery, self._poller, self._syncer]
        if not has_webhooks:
            self.loops.append(Loop(self._look_for_resolutions, _RESOLUTIONS_EVERY_S))

    def hear(self, name: str, delivery: str, body: bytes) -> None:
        """Handle a webhook whose signature has been verified. What it says is stored by the time that this returns."""
        if name.startswith("installation"):
            self.discovery.wake()
        elif rerun := read_rerun(name, body):
            check, actor = rerun
            self._store_rerun(check.repository.lower(), check.numbers, check.commit, actor, delivery)
        elif (hint := read_hint(name, body)) and hint.repository.lower() in self._accounts.served:
            repository = hint.repository.lower()
            if hint.commit:
                self._hint_checks(repository, UNNAMED)
            else:
                for number in hint.numbers:
                    if 0 < number < _NUMBER_LIMIT:
                        self._positions.add_hint(PullRef(repository, number), hint.expects or UNNAMED, time.time())
            self._syncer.wake()

    def discover_soon(self) -> None:
        """Look again at where the App is installed, unless that has just been done."""
        if time.time() - self._accounts.discovered_at > _LEAST_DISCOVERY_GAP_S:
            self.discovery.wake()

    def _hint_checks(self, repository: str, expects: str) -> None:
        """Store a hint for each of the repository's pull requests that has auto-fix on.

        Only auto-fix needs checks, and their results update nothing that a poll sees.
        """
        for ref in self._with_checks():
            if ref.repository == repository:
                self._positions.add_hint(ref, expects, time.time())
                self._syncer.wake()

    def _store_rerun(self, repository: str, numbers: tuple[int, ...], commit: str, actor: str, delivery: str) -> None:
        """Store an event for a click on a check's Re-run button, which only a writer has.

        GitHub names no pull request for a fork's commit, so those are found by their head.
        """
        refs = [PullRef(repository, number) for number in numbers] if repository in self._accounts.served else []
        for ref in refs or self._store.at_head(repository, commit):
            state = self._store.state(ref)[1]
            url = state.pull.url if state else ref.url(self._store.host)
            self._store.append(
                FeedEvent(
                    ref=ref,
                    url=url,
                    item=ActivityItem(key=f"rerun:{delivery}", kind="rerun", time=time.time(), actor=actor),
                    by_writer=True,
                )
            )
        self._on_events()

    def _discover(self) -> None:
        before = set(self._accounts.served)
        try:
            self._accounts.discover()
        finally:
            if (served := set(self._accounts.served)) != before:
                log.info("serving", extra=facts(count=len(served), repositories=", ".join(sorted(served))))
            self._poller.wake()

    def _look_for_resolutions(self) -> None:
        """Store a hint for each recently reviewed pull request, since a poll may not see a thread being resolved."""
        for ref in self._store.lately_reviewed(_RECENT_S):
            self._positions.add_hint(ref, ONE_LOOK, time.time())

    def _start_polls(self) -> None:
        """Start a poll of each repository whose scheduler says that one is due."""
        now = time.time()
        for served in self._accounts.served.values():
            health = self.health.setdefault(served.repository, Health())
            scheduler = self._poll_schedulers.setdefault(served.repository, PollScheduler(SERVER_TIMING))
            if scheduler.due_at <= now:
                scheduler.start_poll(now, served.account.poll_seconds)
                self._polls.submit(self._poll, served, health, scheduler)

    def _poll(self, served: ServedRepository, health: Health, scheduler: PollScheduler) -> None:
        try:
            if poll(self._accounts.activity(served.repository), self._positions, served.repository, time.time()):
                self._syncer.wake()
            self._hint_checks(served.repository, ONE_LOOK)
            health.polls += 1
            if health.polls % _POLLS_PER_UNANNOUNCED_CHECK == 0:
                self._updater.look_for_unannounced(served)
            health.polled_at, health.trouble = time.time(), ""
        except Exception as error:  # noqa: BLE001
            health.trouble = note_trouble("poll", error, health.trouble, repository=served.repository)
        finally:
            scheduler.finish_poll(time.time(), served.account.poll_seconds)

    def _start_syncs(self) -> None:
        """Start a sync of the threads whose hints are due, as far as there are free workers."""
        busy = set(self._syncing)
        if len(busy) < _AT_ONCE:
            due = self._positions.due(list(self._accounts.served), time.time(), 2 * _AT_ONCE)
            waiting = [ref for ref in due if ref not in busy]
            for ref in waiting[: _AT_ONCE - len(busy)]:
                self._syncing.add(ref)
                self._syncs.submit(partial(self._sync, ref))

    def _sync(self, ref: PullRef) -> None:
        health = self.health.setdefault(ref.repository, Health())
        time.sleep(self._throttle.take())
        try:
            follow_hints(
                self._accounts.activity(ref.repository),
                self._store,
                self._positions,
                ref,
                time.time(),
                with_checks=ref in self._with_checks(),
            )
            self._updater.catch_up(ref)
            health.sync_trouble = ""
            self._on_events()
        except Exception as error:  # noqa: BLE001
            health.sync_trouble = note_trouble("sync", error, health.sync_trouble, thread=ref)
            # Its hints may not have been postponed, if it is the database that fails.
            time.sleep(0.5)
        finally:
            self._syncing.discard(ref)
            self._syncer.wake()
