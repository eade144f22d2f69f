"""What a connected client may ask of the daemon."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import inf

from pullwright import __version__
from pullwright.channel import notices
from pullwright.channel.hub import Hub, Window
from pullwright.channel.wire import Json
from pullwright.domain.activity import FeedEvent
from pullwright.domain.errors import Forbidden, UsageError
from pullwright.domain.pulls import PullRef
from pullwright.domain.text import timestamp
from pullwright.feed.changes import NEW_HEAD_S
from pullwright.feed.sync import sync
from pullwright.feed.wording import defused, render
from pullwright.github.events.activity import ActivityApi
from pullwright.store.sessions import Cursor, Subscription

# How long a new subscription waits to learn whether its events will come live.
_RELAY_S = 5
_SETTLING_S = 30
# A new head's checks take a moment to appear, so these results count as pending until the head is this old.
_LEAST_HEAD_AGE_S = {"none": NEW_HEAD_S, "passed": _SETTLING_S, "unknown": _SETTLING_S}


class Operations:
    """The requests that one client can make. A request's `op` names the method `op_NAME` that answers it."""

    def __init__(
        self, hub: Hub, window: Window, news: asyncio.Condition, wake: Callable[[], None], clock: Callable[[], float]
    ) -> None:
        self._hub, self._news, self._wake, self._clock = hub, news, wake, clock
        self.window = window

    def watched(self) -> Json:
        """Return what the session watches. A client remembers that, in case the database is lost."""
        return {"watched": [str(subscription.ref) for subscription in self._hub.of(self.window.session)]}

    async def op_subscribe(self, repository: str, number: int, token: str, after_loss: bool = False) -> Json:
        """Sync a pull request, subscribe the session to it, and describe its present state.

        `after_loss` renews a subscription that was lost with the database, and adds a notice of the gap.
        """
        hub, asked = self._hub, PullRef(repository, number)
        reader = hub.feeds.reader(self.window.host, token)
        feed = hub.feeds.by_host[self.window.host.server_url]
        try:
            # GitHub's spelling, which also follows a renamed repository.
            ref = (await asyncio.to_thread(ActivityApi(reader.api, repository).pull, number)).ref
        except Forbidden as refusal:
            remedy = f"Check the name and the number, and that the token may read it. {refusal.cause}"
            raise UsageError(f"There is no pull request {asked} that this token can see.", remedy) from None
        with self._arriving(ref):
            watched = hub.feeds.watched(Subscription(session="", host=self.window.host.server_url, ref=ref, since=0))
            recovered = bool(watched and watched.is_recovering)
            forge = (
                feed.forge(ref.repository)
                if watched and not watched.failures
                else ActivityApi(reader.api, ref.repository)
            )
            await asyncio.to_thread(sync, forge, feed.store, ref, self._clock(), recovered=recovered)
            hub.feeds.offer(self.window.session, ref.repository, reader)
            subscription = hub.subscribe(self.window, ref)
            await asyncio.to_thread(feed.repositories[ref.repository].relay.has_tried.wait, _RELAY_S)
            text = hub.describe(self.window, subscription)
            if after_loss:
                hub.tell(subscription, f"gap:{subscription.since:.0f}", f"{notices.GAP}\n{text}")
            return {"pr": str(ref), "text": text, **self.watched()}

    async def op_unsubscribe(self, repository: str, number: int) -> Json:
        ref = PullRef(repository, number)
        if subscription := self._hub.find(self.window, ref):
            self._hub.unsubscribe(subscription)
        others = ", ".join(str(remaining.ref) for remaining in self._hub.of(self.window.session)) or "nothing"
        text = f"{ref} {'is no longer' if subscription else 'was not'} watched. Still watched: {others}."
        return {"text": text, **self.watched()}

    async def op_next(self, cursor: Cursor, after: int | None, wait_s: float, limit: int = 50) -> Json:
        """Return the session's next events, waiting up to `wait_s` for one.

        `after` is where this client has got to, if it knows better than the stored cursor.
        """
        session = self.window.session
        if after is None and (stored := self._hub.store.session(session)):
            after = getattr(stored, cursor)
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s), self._news:
                await self._news.wait_for(lambda: self._hub.read(session, cursor, after, 1)[0])
        events, more = self._hub.read(session, cursor, after, limit)
        return {
            "events": [{"position": position, **self._public(event)} for position, event in events],
            "more": more,
            **self.watched(),
        }

    async def op_move(self, cursor: Cursor, position: int) -> Json:
        """Move one of the session's cursors forward to that position."""
        self._hub.store.move(self.window.session, cursor, position)
        return {}

    async def op_standing(self) -> Json:
        """Return each watched pull request's state, and whether the client has written every event so far."""
        pulls = {}
        for subscription in self._hub.of(self.window.session):
            feed = self._hub.feeds.by_host.get(subscription.host)
            if state := feed.store.state(subscription.ref)[1] if feed else None:
                head_age_s = self._clock() - state.heads[state.pull.head_sha]
                standing = state.standing
                is_early = head_age_s < _LEAST_HEAD_AGE_S.get(standing, -inf)
                pulls[str(subscription.ref)] = {
                    "phase": notices.phase(state),
                    "checks": "pending" if is_early else standing,
                    "text": defused(notices.checks(state)),
                }
        self._hub.deliver()
        self._wake()
        session = self._hub.store.session(self.window.session)
        return {"pulls": pulls, "is_current": bool(session and session.pushed >= session.last)}

    def _public(self, event: FeedEvent) -> Json:
        """Return an event as clients are sent it."""
        return {
            "id": event.id,
            "kind": event.item.kind,
            "time": timestamp(event.item.time),
            "pr": str(event.ref),
            "url": event.url,
            "recovered": event.recovered,
            "text": render(event, withhold_strangers=self.window.withhold_strangers),
        }

    @contextmanager
    def _arriving(self, ref: PullRef) -> Iterator[None]:
        """Mark a pull request as being subscribed to, for the length of the block.

        Meanwhile its state is kept though nobody watches it yet, and notices wait for our answer.
        """
        key = self.window.host.server_url, ref
        self._hub.arriving.append(key)
        try:
            yield
        finally:
            self._hub.arriving.remove(key)
            self._wake()


def status(hub: Hub) -> Json:
    """Describe the daemon and every watched pull request, for `channel status`."""
    lines = [f"The daemon runs: version {__version__}, process {os.getpid()}. Clients connected: {len(hub.windows)}."]
    subscriptions = hub.store.subscriptions()
    by_pull = {(subscription.host, subscription.ref): subscription for subscription in subscriptions}
    watcher_counts = Counter((subscription.host, subscription.ref) for subscription in subscriptions)
    for (host, ref), subscription in by_pull.items():
        watchers = watcher_counts[host, ref]
        if not (watched := hub.feeds.watched(subscription)):
            lines.append(f"{ref}: waits for a client with a token for {host}.")
            continue
        feed = hub.feeds.by_host[host]
        repository = feed.repositories[ref.repository]
        paused_until = repository.schedule.paused_until()
        parts = [
            f"{ref}: {notices.phase(watched.state)}. Sessions: {watchers}.",
            f"Last synced {timestamp(watched.synced_at)}." if watched.synced_at else "",
            notices.source(repository.relay.source, feed.pace.poll_s),
            f"Polling is paused until {timestamp(paused_until)}." if paused_until else "",
            f"Failing since {timestamp(watched.failing_since)}: {watched.trouble}" if watched.failures else "",
        ]
        lines.append(" ".join(filter(None, parts)))
    return {"text": "\n".join(lines if subscriptions else [*lines, "Nothing is watched."])}
