"""The channel's task list for one repository: its polls, its threads' syncs, and cheap probes for a needed sync."""

import logging
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from math import inf

from pullwright.domain.activity import UNNAMED, Hint, RecentChanges, ThreadState
from pullwright.domain.errors import PullwrightError, RateLimited
from pullwright.domain.pulls import PullRef
from pullwright.domain.text import one_line, timestamp
from pullwright.feed import wording
from pullwright.feed.changes import busy_heads
from pullwright.feed.ports import FeedForge, Store
from pullwright.feed.sync import checks_moved, sync
from pullwright.feed.timing import CHANNEL_TIMING, PollScheduler, backoff_s

log = logging.getLogger(__name__)

SWEEP_S = 30 * 60
_QUIET_CHECKS_S = 120
# After a push to the base, GitHub may give its old answer for a moment.
_LEAST_MERGE_CHECKS = 3
_MERGE_CHECK_WAITS_S = (2, 6, 18, 54, 60)
_FAILURES_BEFORE_NOTICE = 5


@dataclass(frozen=True)
class Pace:
    """The seconds between two polls, and how many calls of the hourly rate limit polling leaves unused."""

    poll_s: float = 15
    reserve: int = 500


@dataclass(kw_only=True)
class Watched:
    """The scheduling state of one watched pull request.

    `sync_at`, `sweep_at`, `checks_at` and `merge_at` are when a requested sync, a routine sync, a probe of the checks
    and a probe for a merge conflict are next due. `synced_at` is when the last successful sync began. `awaited` holds
    the keys of the items that hints have announced and no sync has found yet.
    """

    ref: PullRef
    state: ThreadState
    sync_at: float = inf
    sweep_at: float = inf
    checks_at: float = inf
    merge_at: float = inf
    merge_asks: int = 0
    awaited: set[str] = field(default_factory=set)
    echoes: int = 0  # How many resyncs have looked for the awaited items.
    is_recovering: bool = False
    synced_at: float = 0
    failures: int = 0
    failing_since: float = 0
    trouble: str = ""


class ChannelSchedule:
    """Runs the polls, syncs and probes for one repository's watched pull requests, each when it is due.

    One thread calls `step`. Any thread may call the other methods, and `wake` then asks for a step. While `is_live`, a
    relay delivers webhooks and the repository is not polled.
    """

    def __init__(
        self,
        forge: Callable[[], FeedForge],
        store: Store,
        pace: Pace,
        clock: Callable[[], float],
        *,
        wake: Callable[[], None],
        on_events: Callable[[], None],
    ) -> None:
        self._forge, self._store, self._pace, self._clock = forge, store, pace, clock
        self._wake, self._on_events = wake, on_events
        self._lock = threading.RLock()
        self.watched: dict[int, Watched] = {}
        self.is_live = False
        self._poll_scheduler = PollScheduler(CHANNEL_TIMING)
        self._listings: list[RecentChanges] | None = None
        self._tips: dict[str, str] = {}

    def add(self, ref: PullRef, state: ThreadState, *, recovering: bool) -> None:
        """Start watching a thread. It is synced once more, since a hint may have come just before it was added."""
        with self._lock:
            self.watched.setdefault(ref.number, Watched(ref=ref, state=state, is_recovering=recovering))
            self.ring(ref.number)

    def remove(self, number: int) -> None:
        with self._lock:
            self.watched.pop(number, None)

    def ring(self, number: int, expects: str | None = None) -> None:
        """Ask for a sync of the thread now. `expects` is the key of an item that the sync should find."""
        with self._lock:
            if thread := self.watched.get(number):
                thread.sync_at = min(thread.sync_at, self._clock())
                if expects:
                    thread.awaited.add(expects)
                    thread.echoes = 0
        self._wake()

    def hear(self, hint: Hint) -> None:
        """Plan a sync of the threads that a hint concerns, or a conflict probe if it is about their base branch."""
        with self._lock:
            for number, thread in self.watched.items():
                if hint.commit in thread.state.heads:
                    self.ring(number, hint.expects)
                elif number in hint.numbers:
                    # A result for a commit that is not a head will never be seen.
                    self.ring(number, UNNAMED if hint.commit else hint.expects)
                elif hint.branch and hint.branch == thread.state.pull.base_branch:
                    thread.merge_at, thread.merge_asks = self._clock(), 0
        self._wake()

    def catch_up(self, *, recovering: bool) -> None:
        """Ask for a sync of every thread. With `recovering`, the events that these find are marked as recovered."""
        with self._lock:
            for number, thread in self.watched.items():
                thread.is_recovering |= recovering
                self.ring(number)

    def paused_until(self) -> float:
        """Return when polling may resume if the hourly rate limit is down to its reserve, or else 0."""
        until = self._forge().quota.low_until(self._pace.reserve)
        return until if until > self._clock() else 0

    def step(self) -> float:
        """Run the most urgent task that is due and return 0, or return the seconds until one is due."""
        with self._lock:
            now = self._clock()
            tasks = list(self._tasks())
            task = next((task for at, task in tasks if at <= now), None)
        if task is None:
            return min((at for at, _ in tasks), default=inf) - now
        task()
        return 0

    def _tasks(self) -> Iterable[tuple[float, Callable[[], None]]]:
        """Yield every task with the time when it may run, the most urgent first.

        Syncs for live events may use the rate limit's reserve. Nothing runs while GitHub says to wait.
        """
        blocked = self._forge().quota.blocked_until()
        paused = max(blocked, self.paused_until())
        syncs_from = blocked if self.is_live else paused
        threads = sorted(self.watched.values(), key=lambda thread: (not thread.awaited, thread.sync_at))
        # The lists are read before the first syncs, so that no change falls between the two.
        if threads and not self.is_live and self._listings is None:
            yield max(self._poll_scheduler.due_at, paused), self._poll
        for thread in threads:
            yield max(thread.sync_at, syncs_from), partial(self._sync, thread)
        if threads and not self.is_live:
            yield max(self._poll_scheduler.due_at, paused), self._poll
        for thread in threads:
            if not thread.failures:
                yield max(thread.merge_at, syncs_from), partial(self._sync_if, self._has_conflict_changed, thread)
                yield max(thread.checks_at, paused), partial(self._sync_if, self._have_checks_changed, thread)
                yield max(thread.sweep_at, paused), partial(self._sync, thread)

    @property
    def _poll_s(self) -> float:
        return max(self._pace.poll_s, self._forge().quota.poll_interval_s)

    def _sync(self, thread: Watched) -> None:
        """Sync the thread, and plan its next syncs and probes."""
        began = self._clock()
        with self._lock:
            recovering = thread.is_recovering
            thread.is_recovering = False
            thread.sync_at = inf
        try:
            outcome = sync(self._forge(), self._store, thread.ref, began, recovered=recovering)
        except Exception as error:  # noqa: BLE001  Whatever went wrong, the watching goes on.
            self._record_failure(thread, error)
            return
        with self._lock:
            now, state = self._clock(), outcome.state
            if thread.failures >= _FAILURES_BEFORE_NOTICE:
                self._add_notice(thread, "back", "can be read again. Nothing that left a trace on GitHub was lost.")
            thread.state, thread.synced_at = state, began
            thread.failures, thread.trouble = 0, ""
            thread.sweep_at = now + SWEEP_S
            thread.checks_at = now + self._checks_interval_s(state)
            if state.pull.is_open and state.pull.conflicts is None and thread.merge_at == inf:
                thread.merge_at, thread.merge_asks = now + 1, 0
            if outcome.is_partial:
                thread.sync_at = now + outcome.wait_s
                thread.is_recovering |= recovering
            elif thread.sync_at == inf:
                self._plan_resync(thread, now)
        self._on_events()

    def _plan_resync(self, thread: Watched, now: float) -> None:
        """Plan another sync if the last one did not find an item that a hint expects."""
        seen = thread.state.seen
        thread.awaited = {key for key in thread.awaited if CHANNEL_TIMING.needs_resync(key, seen, thread.echoes)}
        if thread.awaited:
            thread.sync_at = now + CHANNEL_TIMING.resync_waits_s[thread.echoes]
            thread.echoes += 1

    def _record_failure(self, thread: Watched, error: Exception) -> None:
        """Plan a retry of a failed sync, and add a notice once the thread has failed several times in a row."""
        is_expected = isinstance(error, PullwrightError)
        trouble = one_line(str(error) if is_expected else f"Internal error: {error!r}", 400)
        if trouble != thread.trouble:
            log.warning("%s was not synced: %s", thread.ref, trouble, exc_info=None if is_expected else error)
        with self._lock:
            now = self._clock()
            thread.is_recovering = True
            thread.trouble = trouble
            if isinstance(error, RateLimited):
                thread.sync_at = now + 1
                return
            if not thread.failures:
                thread.failing_since = now
            thread.failures += 1
            thread.sync_at = now + backoff_s(thread.failures - 1)
            if thread.failures == _FAILURES_BEFORE_NOTICE:
                since = timestamp(thread.failing_since)
                self._add_notice(thread, "failing", f"could not be read since {since}. {thread.trouble} Still trying.")
        self._on_events()

    def _add_notice(self, thread: Watched, name: str, text: str) -> None:
        self._store.append(wording.notice(thread.ref, thread.state.pull.url, name, self._clock(), text))

    def _checks_interval_s(self, state: ThreadState) -> float:
        """Return the seconds until the thread's checks are probed again."""
        if self.is_live:
            return _QUIET_CHECKS_S if state.pending_heads else SWEEP_S + 1
        return self._poll_s if busy_heads(state, self._clock()) else max(self._poll_s, _QUIET_CHECKS_S)

    def _sync_if(self, question: Callable[[Watched], bool], thread: Watched) -> None:
        """Run a probe, and ask for a sync if it finds a change or fails."""
        try:
            needs_sync = question(thread)
        except Exception:  # noqa: BLE001  The sync meets the same fault, and reports it.
            needs_sync = True
        if needs_sync:
            self.ring(thread.ref.number)

    def _have_checks_changed(self, thread: Watched) -> bool:
        """Whether the checks differ from the stored state. This also plans the next probe."""
        thread.checks_at = self._clock() + self._checks_interval_s(thread.state)
        return checks_moved(self._forge(), thread.state, self._clock())

    def _has_conflict_changed(self, thread: Watched) -> bool:
        """Whether a merge conflict has appeared or gone. The probe is repeated until GitHub's answer is settled."""
        with self._lock:
            asks = thread.merge_asks
            thread.merge_asks += 1
            wait_s = _MERGE_CHECK_WAITS_S[min(asks, len(_MERGE_CHECK_WAITS_S) - 1)]
            thread.merge_at = planned = self._clock() + wait_s
        pull = self._forge().pull(thread.ref.number)
        with self._lock:
            is_settled = not pull.is_open or (pull.conflicts is not None and asks + 1 >= _LEAST_MERGE_CHECKS)
            if is_settled and thread.merge_at == planned:
                thread.merge_at = inf
        return pull.conflicts not in (None, thread.state.pull.conflicts)

    def _poll(self) -> None:
        """Read the repository's lists and its base branches' tips, and plan work for the threads that have changed."""
        forge = self._forge()
        with self._lock:
            threads = list(self.watched.values())
        self._poll_scheduler.start_poll(self._clock(), self._poll_s)
        try:
            listings = forge.listings()
            bases = {thread.state.pull.base_branch for thread in threads if thread.state.pull.is_open}
            tips = {branch: forge.tip(branch) for branch in bases}
        except Exception as error:  # noqa: BLE001  The syncs meet the same fault, and report it.
            log.debug("A poll failed: %s", one_line(str(error), 500))
            for thread in threads:
                if not thread.failures:
                    self.ring(thread.ref.number)
            return
        finally:
            self._poll_scheduler.finish_poll(self._clock(), self._poll_s)
        if self._listings is None:
            self.catch_up(recovering=False)
        for before, listing in zip(self._listings or listings, listings, strict=True):
            changed = listing.entries - before.entries
            has_overflowed = listing.is_full and changed == listing.entries
            numbers = [thread.ref.number for thread in threads] if has_overflowed else [number for number, _ in changed]
            for number in numbers:
                self.ring(number, UNNAMED)
        for branch, tip in tips.items():
            if self._tips.get(branch) != tip:
                self.hear(Hint(repository="", branch=branch))
        self._listings, self._tips = listings, tips
