"""The daemon's subscriptions: who watches what and for how long. It hands the feed's events to each one's inbox."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pullwright.channel import notices
from pullwright.channel.feeds import Feeds
from pullwright.channel.settings import ChannelSettings
from pullwright.domain.activity import ActivityItem, FeedEvent, ThreadState
from pullwright.domain.pulls import PullRef
from pullwright.feed.wording import notice
from pullwright.github.hosts import GitHubHost
from pullwright.store.database import Database
from pullwright.store.feed import take_events
from pullwright.store.sessions import Cursor, Session, SessionStore, Subscription

log = logging.getLogger(__name__)

_JUST_OPENED_S = 120
_BEAT_S = 240
# How long a client with no session id has to find a restarted daemon.
_RETURN_S = 60


@dataclass(eq=False, kw_only=True)
class Window:
    """One connected client. A session may have several.

    A session that `is_named` has an id from its client, and outlives the connection.
    """

    session: str
    is_named: bool
    host: GitHubHost
    withhold_strangers: bool = False
    beat_dir: Path | None = None
    beat_at: float = 0


class Hub:
    """Keeps the sessions and their subscriptions, and fills their inboxes. It is used from one thread only.

    `arriving` lists the pull requests, with their hosts, that a client is subscribing to just now.
    """

    def __init__(self, database: Database, feeds: Feeds, settings: ChannelSettings, clock: Callable[[], float]) -> None:
        self._db, self._settings, self._clock = database, settings, clock
        self.feeds = feeds
        self.store = SessionStore(database)
        self.windows: list[Window] = []
        self.arriving: list[tuple[str, PullRef]] = []
        self._started_at = clock()
        self._subscriptions = self.store.subscriptions()

    @property
    def is_idle(self) -> bool:
        return not self.windows and not self._subscriptions

    def of(self, session: str) -> list[Subscription]:
        """Return the session's subscriptions."""
        return [subscription for subscription in self._subscriptions if subscription.session == session]

    def connect(self, window: Window, token: str | None, *, is_new: bool) -> None:
        """Register a client, create or resume its session, and offer its token to the feeds.

        A client that `is_new` has just started. Any other has only lost its daemon.
        """
        with self._db.transaction():
            self.deliver()
            if is_new:
                self._forget_absent()
            session = self.store.session(window.session)
            if not session:
                self.store.create(Session(id=window.session, is_named=window.is_named, seen_at=self._clock()))
            elif session.farewell:
                self.store.update(session.id, farewell=None)
                self.store.post(session.id, session.farewell)
            elif is_new and (subscriptions := self.of(session.id)):
                summary = " ".join(str(subscription.ref) for subscription in subscriptions)
                if summary != session.announced or session.pushed < session.last:
                    self.store.update(session.id, announced=summary)
                    self.tell(subscriptions[0], "resumed", notices.resumed(subscriptions))
            self.store.update(window.session, seen_at=self._clock())
        self.windows.append(window)
        if token:
            reader = self.feeds.reader(window.host, token)
            for subscription in self.of(window.session):
                if subscription.host == window.host.server_url:
                    self.feeds.offer(window.session, subscription.ref.repository, reader)
        self.refresh()

    def disconnect(self, window: Window) -> None:
        """Remove a client. A session that is not named ends with its last client."""
        self.windows.remove(window)
        if window.is_named:
            self.store.update(window.session, seen_at=self._clock())
        elif all(client.session != window.session for client in self.windows):
            self.store.delete(window.session)
            self.refresh()

    def subscribe(self, window: Window, ref: PullRef) -> Subscription:
        """Subscribe the session to a pull request, from the stored state on. The caller has just synced that."""
        now, feed = self._clock(), self.feeds.by_host[window.host.server_url]
        with self._db.transaction():
            self.deliver()
            state, known = feed.store.state(ref)[1], self.find(window, ref)
            assert state
            subscription = Subscription(session=window.session, host=window.host.server_url, ref=ref, since=now)
            self.store.subscribe(subscription)
            if not known:
                for item in _items_for_new_subscriber(state, now):
                    event = FeedEvent(ref=ref, url=state.pull.url, item=item, by_writer=state.author_is_writer)
                    self.store.post(window.session, event)
        window.beat_at = 0
        self.refresh()
        feed.repositories[ref.repository].schedule.ring(ref.number)
        return subscription

    def describe(self, window: Window, subscription: Subscription) -> str:
        """Describe the pull request's present state, and record that the subscriber knows how its events arrive."""
        feed = self.feeds.by_host[subscription.host]
        state, repository = feed.store.state(subscription.ref)[1], feed.repositories.get(subscription.ref.repository)
        if not state or not repository or not self.find(window, subscription.ref):
            return f"{subscription.ref} is no longer watched."
        source = repository.relay.source
        self._set_knows_of_polling(subscription, knows_of_polling=bool(source.reason))
        text = notices.source(source, self._settings.poll_seconds)
        ends_at = self._ends_at(subscription, state)
        return notices.present_state(state, text, ends_at, withhold_strangers=window.withhold_strangers)

    def find(self, window: Window, ref: PullRef) -> Subscription | None:
        """Return the session's subscription to that pull request, ignoring case, or None."""
        for subscription in self.of(window.session):
            if subscription.host == window.host.server_url and str(subscription.ref).lower() == str(ref).lower():
                return subscription
        return None

    def unsubscribe(self, subscription: Subscription) -> None:
        self.deliver()
        self.store.unsubscribe(subscription)
        self.refresh()

    def read(
        self, session: str, cursor: Cursor, after: int | None, limit: int
    ) -> tuple[list[tuple[int, FeedEvent]], int]:
        """Return inbox events with their positions, and how many more there are.

        They start after the position `after`, or else after the stored cursor. A notice stands in for any that were
        dropped.
        """
        stored = self.store.session(session)
        assert stored
        # A position past the end is from before the state folder was emptied.
        start = getattr(stored, cursor) if after is None or after > stored.last else after
        events = self.store.inbox(session, start, limit)
        if events and (missed := events[0][0] - start - 1):
            position, first = events[0]
            gap = notice(first.ref, first.url, "overflow", first.item.time, notices.overflowed(missed))
            events.insert(0, (position - 1, gap))
        return events, stored.last - events[-1][0] if events else 0

    def deliver(self) -> None:
        """Move the feeds' new events into their subscribers' inboxes."""
        with self._db.transaction():
            for host, event in take_events(self._db):
                for subscription in self._subscriptions:
                    if (subscription.host, subscription.ref) == (host, event.ref):
                        self.store.post(subscription.session, event)
                        self._announce_end(subscription, event.item)

    def tick(self) -> None:
        """Do the periodic work: write heartbeats, deliver events and notices, and end what has expired."""
        for window in self.windows:
            self._write_heartbeats(window)
        # What a thread has synced by now is in the store, and so is delivered before its last notice.
        ended = [subscription for subscription in self._subscriptions if self._is_over(subscription)]
        with self._db.transaction():
            self.deliver()
            self._tell_sources()
            for subscription in ended:
                watched = self.feeds.watched(subscription)
                is_merged = watched and watched.state.pull.is_merged
                self.tell(subscription, "ended", notices.ENDED_AFTER_MERGE if is_merged else notices.ENDED_AFTER_CLOSE)
                self.store.unsubscribe(subscription)
            has_forgotten = self._forget_absent()
        if ended or has_forgotten:
            self.refresh()

    def refresh(self) -> None:
        """Reload the subscriptions, and make the feeds watch exactly their pull requests."""
        self._subscriptions = self.store.subscriptions()
        self.feeds.keep_offers(self._subscriptions)
        for host, feed in self.feeds.by_host.items():
            refs = {subscription.ref for subscription in self._subscriptions if subscription.host == host}
            feed.watch(refs, keep={ref for its_host, ref in self.arriving if its_host == host})

    def _ends_at(self, subscription: Subscription, state: ThreadState) -> float | None:
        """Return when the subscription ends, or None while its pull request is open."""
        pull = state.pull
        return None if pull.is_open else max(pull.closed_at, subscription.since) + self._grace_s(pull.is_merged)

    def _grace_s(self, is_merged: bool) -> float:
        """Return how long a pull request is still watched after it is merged or closed."""
        return self._settings.merged_grace_minutes * 60 if is_merged else self._settings.reopen_hours * 3600

    def _announce_end(self, subscription: Subscription, item: ActivityItem) -> None:
        """Tell the subscriber when watching will end, if the item is a merge or a closing."""
        if item.kind in ("merged", "closed"):
            ends_at = max(item.time, subscription.since) + self._grace_s(item.kind == "merged")
            self.tell(subscription, f"until:{item.key}", notices.window(item.kind == "merged", ends_at))

    def _is_over(self, subscription: Subscription) -> bool:
        """Whether the subscription has ended.

        That takes a successful sync after its end, which is requested here, so being offline ends nothing.
        """
        watched = self.feeds.watched(subscription)
        ends_at = self._ends_at(subscription, watched.state) if watched else None
        if not watched or ends_at is None or self._clock() < ends_at:
            return False
        if watched.synced_at < ends_at and not watched.failures:
            ref = subscription.ref
            self.feeds.by_host[subscription.host].repositories[ref.repository].schedule.ring(ref.number)
        return watched.synced_at >= ends_at

    def _tell_sources(self) -> None:
        """Tell each session once when a repository is polled instead of live, and when polling is paused."""
        groups = defaultdict(list)
        for subscription in self._subscriptions:
            if (subscription.host, subscription.ref) not in self.arriving and self.feeds.watched(subscription):
                groups[subscription.session, subscription.host, subscription.ref.repository].append(subscription)
        for (id, host, name), group in groups.items():
            repository = self.feeds.by_host[host].repositories[name]
            source = repository.relay.source
            if source.reason and not any(subscription.knows_of_polling for subscription in group):
                self.tell(group[0], "polling", f"is not live. {notices.source(source, self._settings.poll_seconds)}")
            if source.reason or source.is_live:
                is_polled = not source.is_live
                for subscription in group:
                    if subscription.knows_of_polling != is_polled:
                        self._set_knows_of_polling(subscription, knows_of_polling=is_polled)
            until = 0 if source.is_live else repository.schedule.paused_until()
            if until and (session := self.store.session(id)) and session.paused_until < self._clock():
                self.store.update(id, paused_until=until)
                self.tell(group[0], "paused", notices.paused(self._settings.poll_reserve, until))

    def _set_knows_of_polling(self, subscription: Subscription, *, knows_of_polling: bool) -> None:
        self.store.subscribe(replace(subscription, knows_of_polling=knows_of_polling))
        self._subscriptions = self.store.subscriptions()

    def _forget_absent(self) -> bool:
        """Delete the sessions that have been away for too long, and return whether there were any.

        A named session is first reduced to a farewell notice, which it gets if it comes back.
        """
        now, ttl_s = self._clock(), self._settings.session_ttl_hours * 3600
        present = {window.session for window in self.windows}
        gone: list[tuple[Session, FeedEvent | None]] = []
        for session in self.store.sessions():
            away_s = now - session.seen_at
            if session.id in present:
                if away_s > min(60, ttl_s / 2):
                    self.store.update(session.id, seen_at=now)
            elif not session.is_named:
                if now - self._started_at > _RETURN_S:
                    gone.append((session, None))
            elif away_s > 2 * ttl_s:
                gone.append((session, None))
            elif away_s > ttl_s and not session.farewell:
                gone.append((session, self._farewell(session, self.of(session.id))))
        for session, farewell in gone:
            self.store.delete(session.id)
            if farewell:
                self.store.create(Session(id=session.id, is_named=True, seen_at=session.seen_at, farewell=farewell))
            self._subscriptions = self.store.subscriptions()
        return bool(gone)

    def _farewell(self, session: Session, subscriptions: Sequence[Subscription]) -> FeedEvent | None:
        """Return the notice for a session that is being forgotten, or None if it loses nothing."""
        read = max(session.pushed, session.fetched)
        subjects: list[Subscription | FeedEvent] = [
            *subscriptions,
            *(event for _, event in self.store.inbox(session.id, read, 1)),
        ]
        text = notices.forgotten(subscriptions, session.last - read, self._settings.session_ttl_hours)
        return notice(subjects[0].ref, subjects[0].url, "forgotten", self._clock(), text) if subjects else None

    def _write_heartbeats(self, window: Window) -> None:
        """Touch a file for each watched pull request every few minutes, if the client has named a folder for them."""
        if not window.beat_dir or self._clock() < window.beat_at:
            return
        window.beat_at = self._clock() + _BEAT_S
        try:
            window.beat_dir.mkdir(parents=True, exist_ok=True)
            for subscription in self.of(window.session):
                ref = subscription.ref
                (window.beat_dir / f"{ref.repository.replace('/', '_')}_{ref.number}").touch()
        except OSError as error:
            log.warning("No beat can be written to %s: %s", window.beat_dir, error.strerror)

    def tell(self, subscription: Subscription, name: str, text: str) -> None:
        """Put a notice about the subscription's pull request into its session's inbox."""
        self.store.post(subscription.session, notice(subscription.ref, subscription.url, name, self._clock(), text))


def _items_for_new_subscriber(state: ThreadState, now: float) -> list[ActivityItem]:
    """Return the past items that a new subscriber is sent: a very recent opening, and a present merge conflict."""
    pull = state.pull
    items = []
    if now - pull.created_at < _JUST_OPENED_S:
        items.append(ActivityItem(key="opened", kind="opened", time=pull.created_at, actor=pull.author))
    if pull.is_open and state.conflict:
        items.append(state.conflict)
    return items
