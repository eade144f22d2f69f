"""The API for acting in a thread. A request that is still under way is not made a second time."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pullwright.app.engine.requests import ReviewRequest, RoundRequest, TurnRequest
from pullwright.autofix.switch import Switch
from pullwright.domain.activity import ActivityItem, FeedEvent
from pullwright.domain.item_facts import ItemFacts
from pullwright.domain.pulls import PullRef, parse_pull
from pullwright.domain.turns import EntryFacts, TranscriptEntry
from pullwright.server.accounts.people import Person
from pullwright.server.jobs.intake.stopping import stop_thread
from pullwright.server.jobs.switches import switch_of
from pullwright.server.jobs.workspaces import thread_hash
from pullwright.server.status import ServerState
from pullwright.server.web.api.thread_state import ThreadAction, ThreadDetail, detail, pending_requests
from pullwright.server.web.api.threads import need_served, not_served
from pullwright.server.web.dependencies import Server, Thread, ThreadToActIn, Who, need_to_act
from pullwright.server.web.errors import Refusal, forbidden
from pullwright.server.web.fields import Text, Words, matching
from pullwright.store.audit import Action, AuditLog
from pullwright.store.conversations import Conversation
from pullwright.store.feed import FeedStore
from pullwright.store.held_fixes import HeldFixes
from pullwright.store.threads import ThreadRow

router = APIRouter(tags=["threads"])
_NO_LONGER_HELD = {
    "approved": "That fix has been approved, and is being pushed.",
    "delivered": "That fix has been pushed.",
    "rejected": "That fix has been rejected.",
    "outdated": "That fix is outdated: the thread has new commits, or is closed. Ask for a new one.",
}


class NewThread(BaseModel):
    ref: Text = Field(max_length=500, description="A URL, or owner/repo#N.")


class Changes(BaseModel):
    archived: bool


class Message(BaseModel):
    text: Annotated[Words, Field(max_length=12_000)]


class Approval(BaseModel):
    fix: Annotated[str, matching(r"[0-9a-f]{12}", "must be a fix's id, which has 12 characters")]


class Autofix(BaseModel):
    enabled: bool
    now: bool = Field(False, description="Start with what has failed already.")


@router.post("/threads")
def open_thread(server: Server, who: Who, body: NewThread) -> ThreadDetail:
    """Opens the thread of any issue or pull request in a served repository."""
    host = server.setup.host.server_url
    given = parse_pull(body.ref.strip(), host)
    ref = PullRef(given.repository.lower(), given.number)
    if not who.visibility.sees(ref.repository):
        raise not_served(ref)
    served = need_served(server, ref)
    need_to_act(server, who, ref.repository)
    subject = server.accounts.thread_api(served, ref).subject()
    conversation = Conversation(server.database, thread_hash(host, ref.repository, ref.number))
    conversation.open(host, ref, subject.url)
    conversation.follow(subject)
    conversation.update()
    conversation.add(TranscriptEntry(key="listed", role="note", text="Opened in the web app.", is_writer=True))
    return detail(server, who, conversation.id)


@router.patch("/threads/{id}")
def change_thread(server: Server, who: Who, thread: ThreadToActIn, body: Changes) -> ThreadDetail:
    with _acting(server, who, thread, "archive") as now:
        if body.archived != now.archived:
            Conversation(server.database, thread.id).update(is_archived=body.archived)
            _audit(server, who, thread, "changed", f"the thread to {'archived' if body.archived else 'unarchived'}")
    return detail(server, who, thread.id)


@router.post("/threads/{id}/messages", status_code=202)
def send(server: Server, who: Who, thread: ThreadToActIn, body: Message) -> ThreadDetail:
    """Starts a turn, whose reply stays in the web app."""
    with _acting(server, who, thread, "message"):
        if (TurnRequest(may_fix=True), _actor(who), body.text) not in pending_requests(server, thread):
            key = _add_request(server, who, thread, ItemFacts(verb="turn"), body.text)
            conversation = Conversation(server.database, thread.id)
            conversation.add(
                TranscriptEntry(
                    key=key,
                    role="message",
                    text=body.text,
                    author=who.shown_name,
                    facts=EntryFacts(is_private=True),
                    is_writer=True,
                )
            )
            conversation.update(is_archived=False)
    return detail(server, who, thread.id)


@router.post("/threads/{id}/stop")
def stop(server: Server, who: Who, thread: Thread) -> ThreadDetail:
    """Ends the running, queued and due work, and turns auto-fix off. It does not wait for GitHub."""
    if why := who.why_not_in(thread.ref.repository):
        raise forbidden(why)
    with server.database.exclusively(f"autofix {thread.id}"):
        had_work = pending_requests(server, thread) or (switch_of(server.database, thread.id) or Switch()).is_on
        stop_thread(server.database, thread.id, who.shown_name, time.time())
        if had_work:
            _audit(server, who, thread, "stopped", "the work")
    return detail(server, who, thread.id)


@router.post("/threads/{id}/review", status_code=202)
def review_again(server: Server, who: Who, thread: ThreadToActIn) -> ThreadDetail:
    """Reviews all of the pull request again."""
    with _acting(server, who, thread, "review"):
        if all(request != ReviewRequest(full=True) for request, _, _ in pending_requests(server, thread)):
            key = _add_request(server, who, thread, ItemFacts(verb="review", argument="full"))
            _note(server, thread, key, f"{who.shown_name} asked for another review.")
            _audit(server, who, thread, "requested", "another review")
    return detail(server, who, thread.id)


@router.post("/threads/{id}/approve", status_code=202)
def approve(server: Server, who: Who, thread: ThreadToActIn, body: Approval) -> ThreadDetail:
    """Pushes a held fix. It is answered where it was shown."""
    with _acting(server, who, thread, "approve") as now:
        if _is_held(now, body.fix, is_done_if=("approved", "delivered")):
            shown = Conversation(server.database, thread.id).proposals(body.fix)
            facts = ItemFacts(verb="approve", argument=body.fix, is_public=bool(shown[-1].detail))
            _note(
                server,
                thread,
                _add_request(server, who, thread, facts),
                f"{who.shown_name} approved the fix {body.fix}.",
            )
            _audit(server, who, thread, "approved", f"the fix {body.fix}")
    return detail(server, who, thread.id)


@router.post("/threads/{id}/reject")
def reject(server: Server, who: Who, thread: ThreadToActIn, body: Approval) -> ThreadDetail:
    """Drops a held fix, so that nobody can approve it."""
    with _acting(server, who, thread, "reject") as now:
        if _is_held(now, body.fix, is_done_if=("rejected", "outdated")):
            HeldFixes(server.database, thread.id).settle(body.fix, "rejected")
            _note(server, thread, _new_key(), f"{who.shown_name} rejected the fix {body.fix}.")
            _audit(server, who, thread, "rejected", f"the fix {body.fix}")
    return detail(server, who, thread.id)


@router.put("/threads/{id}/autofix")
def autofix(server: Server, who: Who, thread: ThreadToActIn, body: Autofix) -> ThreadDetail:
    action: ThreadAction
    if not body.enabled:
        # Turning auto-fix off is possible wherever sending a message is.
        how, action = "off", "message"
    elif body.now:
        how, action = "now", "fix_now"
    else:
        how, action = "on", "autofix"
    with _acting(server, who, thread, action) as now:
        if body.enabled != now.autofix or (how == "now" and not _is_fixing_now(server, thread)):
            _add_request(server, who, thread, ItemFacts(verb="autofix", argument=how))
            server.dispatcher.autofixer.turn(thread.ref, thread.url, how, _actor(who), time.time())
            _audit(server, who, thread, "switched", f"auto-fix {how}")
    return detail(server, who, thread.id)


@contextmanager
def _acting(server: ServerState, who: Person, thread: ThreadRow, action: ThreadAction) -> Iterator[ThreadDetail]:
    """Yield the thread's present state, in a transaction that its other actions wait for.

    Refuse the request if the action is not possible. Afterwards, wake the dispatcher.
    """
    with server.database.exclusively(f"autofix {thread.id}"):
        now = detail(server, who, thread.id)
        if why := now.cannot.get(action):
            raise Refusal(409, "conflict", why)
        yield now
    server.dispatcher.loop.wake()


def _is_held(thread: ThreadDetail, fix: str, *, is_done_if: tuple[str, ...]) -> bool:
    """Whether a fix still waits for approval. Refuse the request unless it does, or its state is in `is_done_if`."""
    if not (state := thread.fixes.get(fix)):
        raise Refusal(404, "not_found", "No fix with that id has been shown here.")
    if state not in ("held", *is_done_if):
        raise Refusal(409, "conflict", _NO_LONGER_HELD[state])
    return state == "held"


def _is_fixing_now(server: ServerState, thread: ThreadRow) -> bool:
    """Whether an auto-fix round that someone asked for with "now" is due, queued or running."""
    rounds = (request.round for request, _, _ in pending_requests(server, thread) if isinstance(request, RoundRequest))
    return (switch_of(server.database, thread.id) or Switch()).wants_now or any(round.is_asked_for for round in rounds)


def _add_request(server: ServerState, who: Person, thread: ThreadRow, facts: ItemFacts, text: str = "") -> str:
    """Add a request to the feed, from which it is dispatched like any other, and return its key."""
    item = ActivityItem(key=_new_key(), kind="web", time=time.time(), actor=_actor(who), body=text, facts=facts)
    FeedStore(server.database, server.setup.host.server_url).append(
        FeedEvent(ref=thread.ref, url=thread.url, item=item, by_writer=True)
    )
    return item.key


def _note(server: ServerState, thread: ThreadRow, key: str, text: str) -> None:
    Conversation(server.database, thread.id).add(TranscriptEntry(key=key, role="note", text=text, is_writer=True))


def _audit(server: ServerState, who: Person, thread: ThreadRow, action: Action, what: str) -> None:
    AuditLog(server.database).add(who.shown_name, action, what, repository=thread.ref.repository, thread=thread.id)


def _new_key() -> str:
    return f"web:{secrets.token_hex(8)}"


def _actor(who: Person) -> str:
    """Return the name under which a person's requests from the web app are made. No account on GitHub can have it."""
    return f"{who.shown_name} (web)"
