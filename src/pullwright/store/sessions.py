"""The channel's rows: sessions, what each watches, and its numbered inbox."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from pullwright.domain.activity import FeedEvent
from pullwright.domain.pulls import PullRef
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import channel_inbox, channel_sessions, channel_subscriptions

Cursor = Literal["pushed", "fetched"]
MOST_HELD = 1000


@dataclass(frozen=True, kw_only=True)
class Session:
    """A channel session's row.

    `last` is the position of the newest event in its inbox. `pushed` and `fetched` are cursors: how far events have
    been sent to the client, and how far its tool has fetched them. `farewell` is set once the session is forgotten.
    """

    id: str
    is_named: bool
    seen_at: float
    last: int = 0
    pushed: int = 0
    fetched: int = 0
    announced: str = ""
    paused_until: float = 0
    farewell: FeedEvent | None = None


@dataclass(frozen=True, kw_only=True)
class Subscription:
    """One session's watch on one pull request. `knows_of_polling` means it was told that events are not live."""

    session: str
    host: str
    ref: PullRef
    since: float
    knows_of_polling: bool = False

    @property
    def url(self) -> str:
        return self.ref.url(self.host)


class SessionStore:
    """Reads and writes the channel's sessions, subscriptions and inboxes."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def sessions(self, **which: str) -> list[Session]:
        return [
            Session(**{**row._asdict(), "farewell": row.farewell and values.load(FeedEvent, row.farewell)})
            for row in self._db.rows(sa.select(channel_sessions).filter_by(**which))
        ]

    def session(self, id: str) -> Session | None:
        return next(iter(self.sessions(id=id)), None)

    def create(self, session: Session) -> None:
        farewell = session.farewell and values.dump(session.farewell)
        self._db.run(sa.insert(channel_sessions).values(vars(session) | {"farewell": farewell}))

    def update(self, id: str, **changes: object) -> None:
        self._db.run(sa.update(channel_sessions).filter_by(id=id).values(changes))

    def delete(self, id: str) -> None:
        """Delete a session, with its subscriptions and its inbox."""
        self._db.run(sa.delete(channel_sessions).filter_by(id=id))

    def subscriptions(self, **which: object) -> list[Subscription]:
        columns = channel_subscriptions.c
        query = sa.select(channel_subscriptions).filter_by(**which).order_by(columns.repository, columns.number)
        return [
            Subscription(
                session=row.session,
                host=row.host,
                ref=PullRef(row.repository, row.number),
                since=row.since,
                knows_of_polling=row.knows_of_polling,
            )
            for row in self._db.rows(query)
        ]

    def subscribe(self, subscription: Subscription) -> None:
        """Store a subscription, replacing the session's earlier one to that pull request."""
        facts = {"since": subscription.since, "knows_of_polling": subscription.knows_of_polling}
        with self._db.transaction():
            self.unsubscribe(subscription)
            self._db.run(sa.insert(channel_subscriptions).values(_key(subscription) | facts))

    def unsubscribe(self, subscription: Subscription) -> None:
        self._db.run(sa.delete(channel_subscriptions).filter_by(**_key(subscription)))

    def post(self, id: str, event: FeedEvent) -> None:
        """Add an event to the session's inbox, and drop the oldest if the inbox is full.

        Positions keep rising, so a reader can count what it missed.
        """
        step = sa.update(channel_sessions).filter_by(id=id).values(last=channel_sessions.c.last + 1)
        with self._db.transaction():
            self._db.run(step)
            position = self._db.rows(sa.select(channel_sessions.c.last).filter_by(id=id))[0].last
            self._db.run(sa.insert(channel_inbox).values(session=id, position=position, event=values.dump(event)))
            self._db.run(sa.delete(channel_inbox).filter_by(session=id, position=position - MOST_HELD))

    def inbox(self, id: str, after: int, limit: int) -> list[tuple[int, FeedEvent]]:
        """Return the session's events after that position, each with its own position."""
        position = channel_inbox.c.position
        query = sa.select(channel_inbox).filter_by(session=id).where(position > after).order_by(position).limit(limit)
        return [(row.position, values.load(FeedEvent, row.event)) for row in self._db.rows(query)]

    def move(self, id: str, cursor: Cursor, position: int) -> None:
        """Move a cursor forward. It never moves back, since another client of the session may be ahead."""
        behind = channel_sessions.c[cursor] < position
        self._db.run(sa.update(channel_sessions).filter_by(id=id).where(behind).values({cursor: position}))


def _key(subscription: Subscription) -> dict[str, object]:
    return {"session": subscription.session, "host": subscription.host, **vars(subscription.ref)}
