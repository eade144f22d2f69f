"""The tables as they are now. A change here needs a migration, which may only add."""

import sqlalchemy as sa

metadata = sa.MetaData()


def _thread_columns(*, key: bool) -> list[sa.Column[str] | sa.Column[int]]:
    return [
        sa.Column("host", sa.Text, primary_key=key, nullable=False),
        sa.Column("repository", sa.Text, primary_key=key, nullable=False),
        sa.Column("number", sa.Integer, primary_key=key, nullable=False, autoincrement=False),
    ]


def _seq_column() -> sa.Column[int]:
    return sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _session_column() -> sa.Column[str]:
    return sa.Column("session", sa.Text, sa.ForeignKey("channel_sessions.id", ondelete="CASCADE"), primary_key=True)


feed_threads = sa.Table(
    "feed_threads",
    metadata,
    *_thread_columns(key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("changed_at", sa.Double),
)
feed_events = sa.Table(
    "feed_events",
    metadata,
    _seq_column(),
    *_thread_columns(key=False),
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
    _session_column(),
    *_thread_columns(key=True),
    sa.Column("since", sa.Double, nullable=False),
    sa.Column("knows_of_polling", sa.Boolean, nullable=False),
)
channel_inbox = sa.Table(
    "channel_inbox",
    metadata,
    _session_column(),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("event", sa.Text, nullable=False),
)
feed_repositories = sa.Table(
    "feed_repositories",
    metadata,
    sa.Column("host", sa.Text, primary_key=True),
    sa.Column("repository", sa.Text, primary_key=True),
    sa.Column("position", sa.Text, nullable=False),
)
feed_hints = sa.Table(
    "feed_hints",
    metadata,
    _seq_column(),
    *_thread_columns(key=False),
    sa.Column("expects", sa.Text, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False, index=True),
    sa.Column("tries", sa.Integer, nullable=False),
    sqlite_autoincrement=True,
)
threads = sa.Table(
    "threads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    *_thread_columns(key=False),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("is_waiting", sa.Boolean, nullable=False),
    sa.Column("is_archived", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("is_closed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("updated_at", sa.Double, nullable=False, index=True),
    sa.Column("stopped_at", sa.Double, nullable=False, server_default="0"),
    sa.Column("head_sha", sa.Text, nullable=False, server_default=""),
    sa.Column("is_merged", sa.Boolean, nullable=False, server_default=sa.false()),
)
thread_entries = sa.Table(
    "thread_entries",
    metadata,
    _seq_column(),
    sa.Column("thread", sa.Text, sa.ForeignKey("threads.id"), nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("entry", sa.Text, nullable=False),
    sa.Column("second", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("audience", sa.Text, nullable=False, server_default="team"),
    sa.UniqueConstraint("thread", "key", name="uq_thread_entries_key"),
    sqlite_autoincrement=True,
)
jobs = sa.Table(
    "jobs",
    metadata,
    _seq_column(),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("thread", sa.Text, sa.ForeignKey("threads.id"), nullable=False, index=True),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("asker", sa.Text, nullable=False),
    sa.Column("counts_for_stranger", sa.Boolean, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("is_stopped", sa.Boolean, nullable=False),
    sa.Column("starts", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("step", sa.Text),
    sa.Column("progress", sa.Text),
    sa.Column("worker", sa.Text),
    sa.Column("due_at", sa.Double, nullable=False, server_default="0"),
    sa.Column("waits", sa.Integer, nullable=False, server_default="0"),
    sa.Column("trouble", sa.Text, index=True),
    sa.Column("is_shadow", sa.Boolean),
    sa.UniqueConstraint("id", name="uq_jobs_id"),
    sqlite_autoincrement=True,
)
charges = sa.Table(
    "charges",
    metadata,
    _seq_column(),
    sa.Column("job", sa.Text, nullable=False, index=True),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("repository", sa.Text, nullable=False),
    sa.Column("day", sa.Text, nullable=False, index=True),
    sa.Column("is_turn", sa.Boolean, nullable=False),
    sa.Column("is_strangers", sa.Boolean, nullable=False),
    sa.Column("is_priced", sa.Boolean, nullable=False),
    sa.Column("usd", sa.Double, nullable=False),
    sa.Column("open_until", sa.Double, nullable=False, server_default="0"),
    sa.Index("ix_charges_totals", "is_turn", "repository", "open_until", "usd"),
    sqlite_autoincrement=True,
)
workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beat_at", sa.Double, nullable=False),
    sa.Column("slots", sa.Integer),
)
autofixes = sa.Table(
    "autofixes",
    metadata,
    sa.Column("thread", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("is_on", sa.Boolean, nullable=False),
    sa.Column("switch", sa.Text, nullable=False),
)
findings = sa.Table(
    "findings",
    metadata,
    sa.Column("thread", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("state", sa.Text, nullable=False),
    *(
        sa.Column(name, sa.Text, nullable=False, server_default="")
        for name in ("repository", "severity", "evidence", "title", "place", "url", "checked_commit", "noted")
    ),
    sa.Column("outcome", sa.Text, nullable=False, server_default="open"),
    sa.Column("is_posted", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.Column("created_at", sa.Double, nullable=False, server_default="0"),
    sa.Index("ix_findings_totals", "repository", "is_posted", "outcome", "severity", "evidence"),
    sa.Index("ix_findings_newest", "created_at", "repository", "is_posted", "outcome", "severity", "evidence"),
)
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("thread", sa.Text, sa.ForeignKey("threads.id"), nullable=False, index=True),
    sa.Column("repository", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("is_recheck", sa.Boolean, nullable=False),
    sa.Column("why_incomplete", sa.Text, nullable=False),
    sa.Column("why_untested", sa.Text, nullable=False),
    sa.Column("shadow_check", sa.Text),
)
held_fixes = sa.Table(
    "held_fixes",
    metadata,
    sa.Column("thread", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("head_sha", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
)
audit = sa.Table(
    "audit",
    metadata,
    _seq_column(),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("what", sa.Text, nullable=False),
    sa.Column("repository", sa.Text, nullable=False),
    sa.Column("thread", sa.Text),
    sa.UniqueConstraint("key", name="uq_audit_key"),
    sqlite_autoincrement=True,
)
users = sa.Table(
    "users",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("role", sa.Text, nullable=False, server_default="admin"),
)
github_users = sa.Table(
    "github_users",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey("users.name", ondelete="CASCADE"), primary_key=True),
    sa.Column("login", sa.Text, nullable=False),
    sa.Column("sealed_grant", sa.Text, nullable=False),
    sa.Column("access", sa.Text, nullable=False),
    sa.Column("checked_at", sa.Double, nullable=False),
)
credentials = sa.Table(
    "credentials",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("user", sa.Text, sa.ForeignKey("users.name", ondelete="CASCADE"), nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double),
)
options = sa.Table(
    "options",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
agents = sa.Table(
    "agents",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, sa.ForeignKey("users.name", ondelete="CASCADE"), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("instructions", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("edition", sa.Text, nullable=False),
    sa.Column("consent", sa.Text, nullable=False),
    sa.Column("seeding_since", sa.Double),
    sa.Column("charged_at", sa.Double),
    sa.Column("seeded_at", sa.Double),
    sa.Column("selection", sa.Text),
    sa.Column("readmes_read", sa.Text),
)
bindings = sa.Table(
    "bindings",
    metadata,
    sa.Column("account", sa.Text, primary_key=True),
    sa.Column("setting", sa.Text, nullable=False),
    sa.Column("is_resolved", sa.Boolean, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("offered_agent", sa.Text),
)
memories = sa.Table(
    "memories",
    metadata,
    _seq_column(),
    sa.Column("id", sa.Text, nullable=False, index=True),
    sa.Column("agent", sa.Text, sa.ForeignKey("agents.id", ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("tier", sa.Text, nullable=False),
    sa.Column("memory", sa.Text, nullable=False),
    sa.Column("embedding", sa.LargeBinary),
    sqlite_autoincrement=True,
)
chat_entries = sa.Table(
    "chat_entries",
    metadata,
    _seq_column(),
    sa.Column("agent", sa.Text, sa.ForeignKey("agents.id", ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("entry", sa.Text, nullable=False),
    sqlite_autoincrement=True,
)
connections = sa.Table(
    "connections",
    metadata,
    sa.Column("user", sa.Text, sa.ForeignKey("users.name", ondelete="CASCADE"), primary_key=True),
    sa.Column("connection", sa.Text, nullable=False),
)
rules = sa.Table(
    "rules",
    metadata,
    sa.Column("host", sa.Text, primary_key=True),
    sa.Column("repository", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("rule", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)
