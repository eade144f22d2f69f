"""The API for threads."""

import asyncio
import secrets
import time
from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, StringConstraints

from pullwright.autofix.switch import MOST_TURNS, Switch, open_comments
from pullwright.domain.activity import FeedEvent, Item
from pullwright.domain.item_facts import ItemFacts
from pullwright.domain.pulls import PullRef, parse_pull
from pullwright.domain.text import one_line, printable, safe_link, timestamp
from pullwright.domain.turns import Entry, EntryFacts
from pullwright.feed.changes import latest
from pullwright.server.accounts.serving import Served
from pullwright.server.jobs.stopping import stop_thread
from pullwright.server.jobs.switches import switch_of
from pullwright.server.jobs.workspaces import thread_hash
from pullwright.server.status import Status
from pullwright.server.web.errors import Refusal
from pullwright.server.web.given import Server, Text, Thread, User
from pullwright.server.web.rendering import render
from pullwright.store.conversations import Conversation
from pullwright.store.feed import FeedStore
from pullwright.store.overview import ThreadRow, list_threads, thread_cost, thread_row

router = APIRouter(tags=["threads"])
Number = Annotated[int | None, Query(ge=0, le=2**53)]
_WAIT_S = 25


class ThreadSummary(BaseModel):
    id: str
    repository: str
    number: int
    kind: Literal["pull", "issue"]
    url: str
    title: str
    state: str = Field(description="working, waiting, idle, closed or archived.")
    archived: bool
    autofix: bool


class ThreadDetail(ThreadSummary):
    autofix_turns: int
    autofix_turn_limit: int = MOST_TURNS
    autofix_open_comments: int
    cost_usd: float
    reserved_usd: float = Field(description="The worst case of the model calls that are running.")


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


class Entries(BaseModel):
    entries: list[EntryOut]
    thread: ThreadDetail


class NewThread(BaseModel):
    ref: Text = Field(max_length=500, description="A URL, or owner/repo#N.")


class Changes(BaseModel):
    archived: bool


class Message(BaseModel):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=12_000)]


class Approval(BaseModel):
    fix: str = Field(pattern=r"^[0-9a-f]{12}$")


class Autofix(BaseModel):
    enabled: bool
    now: bool = Field(False, description="Start with what has failed already.")


class CheckOut(BaseModel):
    name: str
    result: str
    url: str | None


class Checks(BaseModel):
    branch: str
    commit: str
    checks: list[CheckOut]


def summary(row: ThreadRow) -> ThreadSummary:
    kind: Literal["pull", "issue"] = "pull" if row.is_pull else "issue"
    names = {"id": row.id, "repository": row.ref.repository, "url": row.url, "title": row.title, "state": row.state}
    return ThreadSummary(number=row.ref.number, kind=kind, archived=row.is_archived, autofix=row.has_autofix, **names)


def detail(server: Status, id: str) -> ThreadDetail:
    row, switch = thread_row(server.database, id), switch_of(server.database, id) or Switch()
    assert row
    return ThreadDetail(
        **dict(summary(row)),
        autofix_turns=switch.turns,
        autofix_open_comments=open_comments(switch),
        cost_usd=thread_cost(server.database, id),
        reserved_usd=thread_cost(server.database, id, reserved=True),
    )


def page_of(server: Status, id: str, after: int | None, before: int | None, limit: int) -> list[EntryOut]:
    return [_entry(*each) for each in Conversation(server.database, id).page(after=after, before=before, limit=limit)]


@router.get("/threads")
def threads(
    server: Server,
    q: Annotated[Text, Query(max_length=200)] = "",
    archived: bool = False,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    offset: Number = None,
) -> list[ThreadSummary]:
    return [
        summary(each) for each in list_threads(server.database, q, archived=archived, limit=limit, offset=offset or 0)
    ]


@router.post("/threads")
def open_thread(server: Server, body: NewThread) -> ThreadDetail:
    """For any issue or pull request of a served repository."""
    host = server.setup.host.server_url
    given = parse_pull(body.ref.strip(), host)
    ref = PullRef(given.repository.lower(), given.number)
    subject = server.accounts.thread_api(_served(server, ref), ref).subject()
    conversation = Conversation(server.database, thread_hash(host, ref.repository, ref.number))
    conversation.open(host, ref, subject.url)
    conversation.update(title=one_line(subject.title, 300), is_closed=not subject.is_open)
    conversation.add(Entry("listed", "note", "Opened in the web app."))
    return detail(server, conversation.id)


@router.get("/threads/{id}")
def thread(server: Server, thread: Thread) -> ThreadDetail:
    return detail(server, thread.id)


@router.patch("/threads/{id}")
def change_thread(server: Server, thread: Thread, body: Changes) -> ThreadDetail:
    Conversation(server.database, thread.id).update(is_archived=body.archived)
    return detail(server, thread.id)


@router.get("/threads/{id}/entries")
async def entries(
    server: Server,
    thread: Thread,
    after: Number = None,
    before: Number = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    while_state: Annotated[
        str, Query(description="Wait up to 25 s for an entry, while the thread is in this state.")
    ] = "",
) -> Entries:
    """The first ones `after` that number, or else the last ones."""

    def read() -> Entries:
        return Entries(entries=page_of(server, thread.id, after, before, limit), thread=detail(server, thread.id))

    deadline, found = time.monotonic() + _WAIT_S, await run_in_threadpool(read)
    first = found.thread
    while not found.entries and found.thread == first and first.state == while_state and time.monotonic() < deadline:
        await asyncio.sleep(0.3)
        found = await run_in_threadpool(read)
    return found


@router.post("/threads/{id}/messages", status_code=202)
def send(server: Server, thread: Thread, user: User, body: Message) -> ThreadDetail:
    """Starts a turn, whose reply stays in the web app."""
    with server.database.transaction():
        key = _ask(server, thread, user, body.text, ItemFacts(verb="turn"))
        conversation = Conversation(server.database, thread.id)
        conversation.add(Entry(key, "message", body.text, user, facts=EntryFacts(is_private=True)))
        conversation.update(is_archived=False)
    server.dispatcher.loop.wake()
    return detail(server, thread.id)


@router.post("/threads/{id}/stop")
def stop(server: Server, thread: Thread, user: User) -> ThreadDetail:
    """Ends the running, queued and due work, and turns auto-fix off."""
    stop_thread(server.database, thread.id, user, time.time())
    return detail(server, thread.id)


@router.post("/threads/{id}/approve", status_code=202)
def approve(server: Server, thread: Thread, user: User, body: Approval) -> ThreadDetail:
    conversation = Conversation(server.database, thread.id)
    if not (shown := conversation.proposals(body.fix)):
        raise Refusal(404, "not_found", "No fix with that id has been shown here.")
    with server.database.transaction():
        # It is answered where it was shown.
        facts = ItemFacts(verb="approve", argument=body.fix, is_public=bool(shown[-1].detail))
        key = _ask(server, thread, user, "", facts)
        conversation.add(Entry(key, "note", f"{user} approved the fix {body.fix}."))
    server.dispatcher.loop.wake()
    return detail(server, thread.id)


@router.put("/threads/{id}/autofix")
def autofix(server: Server, thread: Thread, user: User, body: Autofix) -> ThreadDetail:
    if body.enabled and (not thread.is_pull or thread.is_closed):
        raise Refusal(409, "conflict", "Auto-fix is for open pull requests.")
    how = "off" if not body.enabled else "now" if body.now else "on"
    if how == "now" or body.enabled != thread.has_autofix:
        with server.database.transaction():
            _ask(server, thread, user, "", ItemFacts(verb="autofix", argument=how))
            server.dispatcher.autofixer.turn(thread.ref, thread.url, how, _actor(user), time.time())
        server.dispatcher.loop.wake()
    return detail(server, thread.id)


@router.get("/threads/{id}/checks")
def checks(server: Server, thread: Thread) -> Checks:
    """Of a pull request's head, as GitHub has them now."""
    activity = server.accounts.activity(_served(server, thread.ref).repository)
    pull = activity.pull(thread.ref.number)
    items = activity.checks(pull.head_sha)
    links = [each.link for each in {each.facts.check: each for each in items}.values()]
    found = [
        CheckOut(name=one_line(name), result=one_line(result), url=link if safe_link(link) else None)
        for (name, result), link in zip(latest(items).items(), links, strict=True)
    ]
    return Checks(branch=one_line(pull.head_branch), commit=pull.head_sha, checks=found)


def _served(server: Status, ref: PullRef) -> Served:
    if served := server.accounts.served.get(ref.repository):
        return served
    raise Refusal(409, "conflict", f"This server does not serve {ref.repository}.")


def _ask(server: Status, thread: ThreadRow, user: str, text: str, facts: ItemFacts) -> str:
    """By way of the feed, like any other request. Returns its key."""
    _served(server, thread.ref)
    item = Item(f"web:{secrets.token_hex(8)}", "web", time.time(), _actor(user), text, facts=facts)
    FeedStore(server.database, server.setup.host.server_url).append(
        FeedEvent(thread.ref, thread.url, item, by_writer=True)
    )
    return item.key


def _actor(user: str) -> str:
    """A name that no account on GitHub can have."""
    return f"{user} (web)"


def _entry(seq: int, entry: Entry) -> EntryOut:
    facts = entry.facts
    return EntryOut(
        seq=seq,
        role=entry.role,
        author=one_line(entry.author),
        time=timestamp(entry.time),
        text=printable(facts.markdown or entry.text),
        detail=printable(entry.detail),
        fix=facts.fix if facts.proposal else None,
        patch=printable(facts.patch) or None,
        findings=[asdict(finding) for finding in facts.findings],
        cost_usd=facts.cost_usd,
        html=render("entry", entry=entry, seq=seq, **vars(facts)),
    )
