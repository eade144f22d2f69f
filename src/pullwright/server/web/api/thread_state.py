"""A thread as the API shows it. It is worked out from the database on each request, for the person who asks."""

import hashlib
from dataclasses import asdict
from typing import Literal

from pydantic import BaseModel, Field

from pullwright.app.engine.requests import ApprovalRequest, JobRequest, request_for
from pullwright.autofix.switch import MOST_TURNS, Switch, open_comments
from pullwright.domain.outcomes import FindingOutcome
from pullwright.domain.text import one_line, printable, timestamp
from pullwright.domain.turns import TranscriptEntry
from pullwright.server.accounts.people import Person
from pullwright.server.jobs.intake.watcher import Health
from pullwright.server.jobs.old_jobs import read_trigger
from pullwright.server.jobs.shadow import was_in_shadow
from pullwright.server.jobs.switches import switch_of
from pullwright.server.status import ServerState
from pullwright.server.web.rendering import render
from pullwright.store.feed import FeedStore
from pullwright.store.findings import FindingStore
from pullwright.store.held_fixes import HeldFixes
from pullwright.store.jobs import JobStore
from pullwright.store.spend import SpendStore
from pullwright.store.threads import ThreadRow, thread_row

ThreadAction = Literal["message", "archive", "review", "autofix", "fix_now", "approve", "reject"]
_ACTIONS: tuple[ThreadAction, ...] = ("message", "archive", "review", "autofix", "fix_now", "approve", "reject")


class ThreadSummary(BaseModel):
    id: str
    repository: str
    number: int
    kind: Literal["pull", "issue"]
    url: str
    title: str
    state: str = Field(description="working, waiting, idle, merged, closed or archived.")
    archived: bool
    autofix: bool


class ThreadDetail(ThreadSummary):
    autofix_turns: int = 0
    autofix_turn_limit: int = MOST_TURNS
    autofix_open_comments: int = 0
    cost_usd: float = 0
    reserved_usd: float = Field(0, description="The worst case of the model calls that are running.")
    shadow: bool = Field(False, description="Whether its repository is in shadow mode.")
    waiting_for: str | None = Field(None, description="What its work waits for, in words.")
    fixes: dict[str, str] = Field({}, description="By id: held, approved, delivered, rejected or outdated.")
    outcomes: dict[str, FindingOutcome] = Field({}, description="What has become of each finding, by id.")
    cannot: dict[ThreadAction, str] = Field({}, description="Why you cannot do this at present, by action.")
    revision: str = Field("", description="Changes whenever any other field does.")


class EntryOut(BaseModel):
    seq: int
    role: str = Field(description="message, reply, tool, note or summary.")
    author: str
    time: str
    text: str
    detail: str = Field(description="A tool's result, or where this stands on GitHub.")
    fix: str | None = Field(description="The id of a fix that waits for approval.")
    patch: str | None
    findings: list[dict[str, str]]
    cost_usd: float | None
    html: str


def summary(row: ThreadRow) -> ThreadSummary:
    """Return a thread as a list shows it."""
    kind: Literal["pull", "issue"] = "pull" if row.is_pull else "issue"
    names = {"id": row.id, "repository": row.ref.repository, "url": row.url, "title": row.title, "state": row.state}
    return ThreadSummary(number=row.ref.number, kind=kind, archived=row.is_archived, autofix=row.has_autofix, **names)


def detail(server: ServerState, who: Person, id: str) -> ThreadDetail:
    """Return a thread's full state as this person may see it, with the actions that they cannot take and why."""
    database, row = server.database, thread_row(server.database, id)
    assert row
    shown = ThreadDetail(**dict(summary(row.as_seen_with(who.visibility))))
    sees_all = who.visibility.sees_all_of(row.ref.repository)
    shown.outcomes = FindingStore(database, id).outcomes(only_posted=not sees_all)
    if sees_all:
        switch, served = switch_of(database, id) or Switch(), server.accounts.served.get(row.ref.repository)
        shown.autofix_turns, shown.autofix_open_comments = switch.turns, open_comments(switch)
        shown.cost_usd = SpendStore(database).of_thread(id)
        shown.reserved_usd = SpendStore(database).of_thread(id, reserved=True)
        shown.shadow = bool(served and was_in_shadow(database, served))
        shown.waiting_for, shown.fixes = _waiting_for(server, row), _fix_states(server, row)
    reasons = {
        action: who.why_not_in(row.ref.repository) or _why_not(action, server, row, shown) for action in _ACTIONS
    }
    shown.cannot = {action: why for action, why in reasons.items() if why}
    shown.revision = hashlib.sha256(repr(shown).encode(errors="replace")).hexdigest()[:12]
    return shown


def pending_requests(server: ServerState, row: ThreadRow) -> list[tuple[JobRequest, str, str]]:
    """Return what has been asked for and is not done yet, each with who asked and in what words."""
    # An event leaves the feed only once its job is queued, so reading in this order misses nothing.
    items = [event.item for event in FeedStore(server.database, server.setup.host.server_url).waiting(row.ref)]
    jobs = [read_trigger(job.request) for job in JobStore(server.database).unfinished(row.id) if not job.is_stopped]
    return [
        *(
            (request_for(item.facts.verb, item.facts.argument), item.actor, item.body)
            for item in items
            if item.kind == "web"
        ),
        *((trigger.request, trigger.origin.author, trigger.origin.text) for trigger in jobs),
    ]


def entry_out(seq: int, entry: TranscriptEntry, thread: ThreadDetail, *, with_cost: bool) -> EntryOut:
    """Return an entry of the transcript as the API shows it, with the present state of its findings and its fix."""
    facts, cost_usd = entry.facts, entry.facts.cost_usd if with_cost else None
    findings = [
        asdict(finding) | {"state": thread.outcomes.get(finding.id, finding.state)} for finding in facts.findings
    ]
    return EntryOut(
        seq=seq,
        role=entry.role,
        author=one_line(entry.author),
        time=timestamp(entry.time),
        text=printable(facts.markdown or entry.text),
        detail=printable(entry.detail),
        fix=facts.fix if facts.proposal and thread.fixes.get(facts.fix) == "held" else None,
        patch=printable(facts.patch) or None,
        findings=findings,
        cost_usd=cost_usd,
        html=render("entry", entry=entry, seq=seq, **vars(facts) | {"cost_usd": cost_usd}),
    )


def _fix_states(server: ServerState, row: ThreadRow) -> dict[str, str]:
    """Return the state of each fix that was held in the thread. One whose approval is under way is "approved"."""
    fixes = HeldFixes(server.database, row.id)
    if "held" not in (states := fixes.states()).values():
        return dict(states)
    approved = {request.fix for request, _, _ in pending_requests(server, row) if isinstance(request, ApprovalRequest)}
    # An approval may have finished since the first look.
    return {id: "approved" if state == "held" and id in approved else state for id, state in fixes.states().items()}


def _waiting_for(server: ServerState, row: ThreadRow) -> str | None:
    """Return what holds up the thread's work, in words, or None if nothing does."""
    repository = row.ref.repository
    jobs = JobStore(server.database).unfinished(row.id) if row.is_busy else []
    if not jobs:
        is_held_up = repository in server.dispatcher.troubles
        is_behind = is_held_up and FeedStore(server.database, server.setup.host.server_url).is_behind(row.ref)
        return "GitHub" if is_behind else None
    if jobs[0].waits or server.watcher.health.get(repository, Health()).trouble:
        return "GitHub"
    return "a free worker" if jobs[0].state == "queued" else None


def _why_not(action: ThreadAction, server: ServerState, row: ThreadRow, shown: ThreadDetail) -> str:
    """Return why nobody can take this action in the thread at present, or an empty string if it is possible."""
    if action in ("archive", "reject"):
        return ""
    if row.ref.repository not in server.accounts.served:
        return f"This server does not serve {row.ref.repository}."
    if action in ("review", "autofix", "fix_now") and (not row.is_pull or row.is_closed):
        return f"{'A review' if action == 'review' else 'Auto-fix'} is for open pull requests."
    if action in ("autofix", "fix_now", "approve") and shown.shadow:
        return "Shadow mode is on, so nothing is pushed."
    if action == "fix_now" and row.is_archived:
        return "Auto-fix rests while the thread is archived. Unarchive it first."
    return ""
