"""The tables as they are now. A change here needs a migration, which may only add."""

import sqlalchemy as sa

metadata = sa.MetaData()


def _thread(*, key: bool) -> list[sa.Column[str] | sa.Column[int]]:
    return [
        sa.Column("host", sa.Text, primary_key=key, nullable=False),
        sa.Column("repository", sa.Text, primary_key=key, nullable=False),
        sa.Column("number", sa.Integer, primary_key=key, nullable=False, autoincrement=False),
    ]


def _session() -> sa.Column[str]:
    return sa.Column("session", sa.Text, sa.ForeignKey("channel_sessions.id", ondelete="CASCADE"), primary_key=True)


feed_threads = sa.Table(
    "feed_threads",
    metadata,
    *_thread(key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
)
feed_events = sa.Table(
    "feed_events",
    metadata,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    *_thread(key=False),
    sa.Column("event", sa.Text, nullable=False),
    sqlite_autoincrement=True,
)
relay_hooks = sa.Table(
    "relay_hooks",
    metadata,
    sa.Column("host", sa.Text, primary_key=True),
    sa.Column("repository", sa.Text, primary_key=True),
    sa.Column("hook", sa.BigInteger),
    sa.Column("asked_at", sa.Double, nullable=False),
)
channel_sessions = sa.Table(
    "channel_sessions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("is_named", sa.Boolean, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
    sa.Column("last", sa.Integer, nullable=False),
    sa.Column("pushed", sa.Integer, nullable=False),
    sa.Column("fetched", sa.Integer, nullable=False),
    sa.Column("announced", sa.Text, nullable=False),
    sa.Column("paused_until", sa.Double, nullable=False),
    sa.Column("farewell", sa.Text),
)
channel_subscriptions = sa.Table(
    "channel_subscriptions",
    metadata,
    _session(),
    *_thread(key=True),
    sa.Column("since", sa.Double, nullable=False),
    sa.Column("knows_of_polling", sa.Boolean, nullable=False),
)
channel_inbox = sa.Table(
    "channel_inbox",
    metadata,
    _session(),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("event", sa.Text, nullable=False),
)
