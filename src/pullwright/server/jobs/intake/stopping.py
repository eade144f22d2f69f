"""A writer's Stop, from a comment or from the web app."""

import time

import sqlalchemy as sa

from pullwright.autofix.switch import after_command
from pullwright.domain.activity import ActivityItem
from pullwright.domain.turns import TranscriptEntry
from pullwright.server.jobs.switches import changing_switch
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.store.jobs import JobStore
from pullwright.store.tables import threads

_REST_OF_THE_SECOND = 0.999


def stop_thread(database: Database, thread: str, by: str, at: float) -> int:
    """End the thread's running, queued and due work, and return how many jobs that was."""
    conversation = Conversation(database, thread)
    with changing_switch(database, thread) as held:
        if held.switch.is_on:
            conversation.add(
                TranscriptEntry(
                    key=f"stop:{at}", role="note", text=f"{by} stopped the work, so auto-fix is off.", is_writer=True
                )
            )
            held.switch = after_command(held.switch, "off", by, time.time())
        database.run(sa.update(threads).filter_by(id=thread).where(threads.c.stopped_at < at).values(stopped_at=at))
        return JobStore(database).stop(thread)


def came_before_a_stop(database: Database, thread: str, item: ActivityItem, *, may_push: bool) -> bool:
    """Whether a request had been made when Stop was pressed, though we had not yet heard of it.

    GitHub's times are cut off at the second, so a comment from the same second as the web app's Stop may have come
    before it or after. It is taken to have come before only if it `may_push`.
    """
    made_at = item.time if item.kind == "web" or may_push else item.time + _REST_OF_THE_SECOND
    return bool(database.rows(sa.select(threads.c.id).filter_by(id=thread).where(threads.c.stopped_at > made_at)))
