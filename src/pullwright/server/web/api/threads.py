"""The API for reading threads."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from pullwright.domain.errors import UsageError
from pullwright.domain.pulls import PullRef, parse_pull
from pullwright.domain.text import one_line, safe_link
from pullwright.feed.changes import latest
from pullwright.server.accounts.people import Person
from pullwright.server.accounts.served_repositories import ServedRepository
from pullwright.server.status import ServerState
from pullwright.server.web.api.thread_state import EntryOut, ThreadDetail, ThreadSummary, detail, entry_out, summary
from pullwright.server.web.dependencies import Server, Thread, Who
from pullwright.server.web.errors import Refusal
from pullwright.server.web.fields import Limit, Number, Search
from pullwright.store.conversations import Conversation
from pullwright.store.threads import ThreadRow, list_threads

router = APIRouter(tags=["threads"])
_LONG_POLL_S = 25


class Entries(BaseModel):
    entries: list[EntryOut]
    thread: ThreadDetail
    cursor: int = Field(description="Send this as `after` to get what is stored from now on.")


class CheckOut(BaseModel):
    name: str
    result: str
    url: str | None


class Checks(BaseModel):
    branch: str
    commit: str
    checks: list[CheckOut]


@router.get("/threads")
def threads(
    server: Server, who: Who, q: Search = "", archived: bool | None = None, limit: Limit = 100, offset: Number = None
) -> list[ThreadSummary]:
    """Lists threads, the last active first. `q` is words or a URL, and by default finds archived ones too."""
    return [summary(row) for row in find_threads(server, who, q, archived, limit, offset or 0)]


@router.get("/threads/{id}")
def thread(server: Server, who: Who, thread: Thread) -> ThreadDetail:
    return detail(server, who, thread.id)


@router.get("/threads/{id}/entries")
async def entries(
    server: Server,
    who: Who,
    thread: Thread,
    after: Number = None,
    before: Number = None,
    limit: Limit = 100,
    order: Annotated[Literal["seq", "time"], Query(description="How to order them, unless `after` is set.")] = "seq",
    while_state: Annotated[
        str, Query(description="Wait up to 25 s for an entry, while the thread is in this state.")
    ] = "",
    revision: Annotated[str, Query(description="Do not wait if the thread's `revision` is another by now.")] = "",
) -> Entries:
    """Returns the first entries `after` that number, or else the last ones."""

    def read() -> Entries:
        return read_entries(server, who, thread, after=after, before=before, limit=limit, by_time=order == "time")

    deadline, page = time.monotonic() + _LONG_POLL_S, await run_in_threadpool(read)
    known = (while_state, revision or page.thread.revision)
    while not page.entries and (page.thread.state, page.thread.revision) == known and time.monotonic() < deadline:
        await asyncio.sleep(0.3)
        page = await run_in_threadpool(read)
    return page


@router.get("/threads/{id}/checks")
def checks(server: Server, thread: Thread) -> Checks:
    """Returns the checks of a pull request's head, as GitHub has them now."""
    activity = server.accounts.activity(need_served(server, thread.ref).repository)
    pull = activity.pull(thread.ref.number)
    items = activity.checks(pull.head_sha)
    links = [item.link for item in {item.facts.check: item for item in items}.values()]
    results = [
        CheckOut(name=one_line(name), result=one_line(result), url=link if safe_link(link) else None)
        for (name, result), link in zip(latest(items).items(), links, strict=True)
    ]
    return Checks(branch=one_line(pull.head_branch), commit=pull.head_sha, checks=results)


def find_threads(
    server: ServerState, who: Person, words: str, archived: bool | None, limit: int, offset: int = 0
) -> list[ThreadRow]:
    """Return the threads that the person may see and that match some words or a URL.

    With `archived` None, a search includes archived threads and a plain listing leaves them out.
    """
    search: str | PullRef = words
    if words.count("/") > 2:
        with suppress(UsageError):
            search = parse_pull(words.strip(), server.setup.host.server_url)
    archived = False if archived is None and not words.strip() else archived
    return list_threads(
        server.database, search, archived=archived, limit=limit, offset=offset, visibility=who.visibility
    )


def read_entries(
    server: ServerState,
    who: Person,
    row: ThreadRow,
    *,
    after: int | None,
    before: int | None,
    limit: int,
    by_time: bool,
) -> Entries:
    """Return a page of the entries that the person may see, with the thread's state and a cursor for later ones."""
    conversation, sees_all = Conversation(server.database, row.id), who.visibility.sees_all_of(row.ref.repository)
    cursor = conversation.last_number(only_public=not sees_all) if after is None else after
    page = conversation.page(after=after, before=before, limit=limit, by_time=by_time, only_public=not sees_all)
    shown = detail(server, who, row.id)
    return Entries(
        entries=[entry_out(seq, entry, shown, with_cost=sees_all) for seq, entry in page],
        thread=shown,
        cursor=page[-1][0] if page and after is not None else cursor,
    )


def need_served(server: ServerState, ref: PullRef) -> ServedRepository:
    """Return the thread's repository with its account, or refuse the request if it is not served."""
    if served := server.accounts.served.get(ref.repository):
        return served
    raise not_served(ref)


def not_served(ref: PullRef) -> Refusal:
    return Refusal(409, "conflict", f"This server does not serve {ref.repository}.")
