"""Roles, sign-in with GitHub, the audit log, agents' bindings, findings' outcomes, and who may see an entry."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_BATCH = 2000


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _fill_threads()
    _fill_from_entries()
    op.execute("UPDATE findings SET repository = (SELECT repository FROM threads WHERE threads.id = findings.thread)")
    op.execute(
        "UPDATE findings SET outcome = CASE WHEN state != 'open' THEN state ELSE ("
        "SELECT CASE WHEN is_merged THEN 'unknown' WHEN is_closed THEN 'closed' ELSE 'open' END"
        " FROM threads WHERE threads.id = findings.thread) END"
    )
    # A held fix now has a row of its own, and `is_waiting` is left for a question that waits.
    op.execute("UPDATE threads SET is_waiting = false WHERE id IN (SELECT thread FROM held_fixes WHERE state = 'held')")


def _text(name: str, default: str | None = None) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, server_default=default)


def _add_columns() -> None:
    op.add_column("users", _text("role", "admin"))
    op.add_column("agents", sa.Column("readmes_read", sa.Text))
    op.add_column("jobs", sa.Column("is_shadow", sa.Boolean))
    op.add_column("threads", _text("head_sha", ""))
    op.add_column("threads", sa.Column("is_merged", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("thread_entries", sa.Column("second", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("thread_entries", _text("audience", "team"))
    for name in ("repository", "severity", "evidence", "title", "place", "url", "checked_commit", "noted"):
        op.add_column("findings", _text(name, ""))
    op.add_column("findings", _text("outcome", "open"))
    op.add_column("findings", sa.Column("is_posted", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("findings", sa.Column("created_at", sa.Double, nullable=False, server_default="0"))
    filters = ["repository", "is_posted", "outcome", "severity", "evidence"]
    op.create_index("ix_findings_totals", "findings", filters)
    op.create_index("ix_findings_newest", "findings", ["created_at", *filters])
    op.create_index("ix_charges_totals", "charges", ["is_turn", "repository", "open_until", "usd"])


def _add_tables() -> None:
    op.create_table(
        "reviews",
        sa.Column("job", sa.Text, primary_key=True),
        sa.Column("thread", sa.Text, sa.ForeignKey("threads.id"), nullable=False, index=True),
        _text("repository"),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
        sa.Column("is_recheck", sa.Boolean, nullable=False),
        _text("why_incomplete"),
        _text("why_untested"),
        sa.Column("shadow_check", sa.Text),
    )
    op.create_table(
        "held_fixes",
        sa.Column("thread", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        _text("head_sha"),
        _text("state"),
    )
    op.create_table(
        "audit",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _text("key"),
        sa.Column("created_at", sa.Double, nullable=False),
        *map(_text, ("actor", "action", "what", "repository")),
        sa.Column("thread", sa.Text),
        sa.UniqueConstraint("key", name="uq_audit_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "github_users",
        sa.Column("name", sa.Text, sa.ForeignKey("users.name", ondelete="CASCADE"), primary_key=True),
        *map(_text, ("login", "sealed_grant", "access")),
        sa.Column("checked_at", sa.Double, nullable=False),
    )
    op.create_table(
        "bindings",
        sa.Column("account", sa.Text, primary_key=True),
        _text("setting"),
        sa.Column("is_resolved", sa.Boolean, nullable=False),
        sa.Column("agent", sa.Text),
        sa.Column("offered_agent", sa.Text),
    )


def _run(sql: str, **values: object) -> Any:
    return op.get_bind().execute(sa.text(sql), values)


def _fill_threads() -> None:
    """Take each pull request's head, and whether it is merged, from the feed's last state of it."""
    for id, state in _run("SELECT id, state FROM threads JOIN feed_threads USING (host, repository, number)").all():
        pull = json.loads(state)["pull"]
        update = "UPDATE threads SET head_sha = :head, is_merged = :is_merged WHERE id = :id"
        _run(update, id=id, head=pull["head_sha"], is_merged=pull.get("is_merged", False))


def _entries() -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Yield every transcript entry with its number and thread, reading them in batches."""
    query, last = f"SELECT seq, thread, entry FROM thread_entries WHERE seq > :last ORDER BY seq LIMIT {_BATCH}", 0
    while rows := _run(query, last=last).all():
        yield from ((seq, thread, json.loads(entry)) for seq, thread, entry in rows)
        last = rows[-1].seq


def _fill_from_entries() -> None:
    """Fill in the entries' times and audiences, the findings' details and the held fixes from the transcripts."""
    reviewed: set[str] = set()
    for seq, thread, entry in _entries():
        facts = entry.get("facts") or {}
        update = "UPDATE thread_entries SET second = :second, audience = :audience WHERE seq = :seq"
        _run(update, seq=seq, second=int(entry.get("time", 0)), audience=_audience(entry, thread in reviewed))
        if entry["role"] == "note" and entry["key"].startswith("review:"):
            reviewed.add(thread)
        for finding in facts.get("findings", ()):
            _run(
                "UPDATE findings SET severity = :severity, evidence = :evidence, title = :title, place = :place,"
                " url = :url, created_at = :time WHERE thread = :thread AND id = :id AND severity = ''",
                **{name: finding.get(name, "") for name in ("id", "severity", "evidence", "title", "place")},
                thread=thread,
                url=entry.get("detail", ""),
                time=entry.get("time", 0),
            )
        if facts.get("proposal"):
            _run("DELETE FROM held_fixes WHERE thread = :thread AND id = :id", thread=thread, id=facts["fix"])
            insert = "INSERT INTO held_fixes VALUES (:thread, :id, :head, 'held')"
            _run(insert, thread=thread, id=facts["fix"], head=json.loads(facts["proposal"])["base"])
        elif facts.get("fix"):
            update = "UPDATE held_fixes SET state = 'delivered' WHERE thread = :thread AND id = :id"
            _run(update, thread=thread, id=facts["fix"])


def _audience(entry: dict[str, Any], follows_a_review: bool) -> str:
    """Decide who is shown an existing entry."""
    key, role, facts = entry["key"], entry["role"], entry.get("facts") or {}
    if role == "reply" and key.startswith(("review:", "review_comment:")) and follows_a_review:
        return "model"
    is_posted = {
        "message": not key.startswith(("web:", "autofix:")),
        "reply": bool(entry.get("detail")) or not facts.get("status"),
        "note": key.startswith("review:"),
    }.get(role, False)
    return "public" if is_posted and not facts.get("is_private") else "team"
