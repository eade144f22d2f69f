"""The feed, and the channel's sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "feed_threads",
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("repository", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
    )
    op.create_table(
        "feed_events",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("repository", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("event", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "relay_hooks",
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("repository", sa.Text, primary_key=True),
        sa.Column("hook", sa.BigInteger),
        sa.Column("asked_at", sa.Double, nullable=False),
    )
    op.create_table(
        "channel_sessions",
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
    op.create_table(
        "channel_subscriptions",
        sa.Column("session", sa.Text, sa.ForeignKey("channel_sessions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("repository", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("knows_of_polling", sa.Boolean, nullable=False),
    )
    op.create_table(
        "channel_inbox",
        sa.Column("session", sa.Text, sa.ForeignKey("channel_sessions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("event", sa.Text, nullable=False),
    )
