"""Keeping what we show of a thread in step with GitHub: its title and head, its comments, and its 👎."""

import time

from pullwright.domain.activity import TALK, ActivityItem, FeedEvent
from pullwright.domain.pulls import PullRef
from pullwright.domain.text import keep_ends
from pullwright.domain.turns import TranscriptEntry
from pullwright.server.accounts.served_repositories import Accounts, ServedRepository
from pullwright.server.jobs.shadow import is_in_shadow, was_in_shadow
from pullwright.server.jobs.workspaces import thread_hash
from pullwright.store.conversations import SEEN, Conversation
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore
from pullwright.store.findings import active_pulls_with_findings
from pullwright.store.options import OptionStore
from pullwright.store.threads import is_listed

_LONGEST_COMMENT = 20_000


class ThreadUpdater:
    """Copies what happens on GitHub into the stored threads that the web app shows."""

    def __init__(self, database: Database, feed: FeedStore, accounts: Accounts) -> None:
        self._db, self._feed, self._accounts = database, feed, accounts

    def catch_up(self, ref: PullRef) -> None:
        """Give the thread the title, head and state that the feed has last read."""
        if state := self._feed.state(ref)[1]:
            self._conversation(ref).follow(state.pull)

    def show(self, event: FeedEvent, me: str) -> None:
        """Add a description or a comment to a listed thread. Our own posts are stored by the jobs that make them."""
        item, conversation = event.item, self._conversation(event.ref)
        is_said = item.kind == "opened" or (item.kind in TALK and item.body.strip())
        if is_said and not item.is_marked_by(me) and is_listed(self._db, conversation.id):
            place = f"(On {item.place})\n" if item.place else ""
            text = place + (keep_ends(item.body, _LONGEST_COMMENT).strip() or "*No description.*")
            link = item.link or event.url
            conversation.add(
                TranscriptEntry(
                    key=SEEN + item.key,
                    role="message",
                    text=text,
                    author=item.actor,
                    is_writer=event.by_writer,
                    detail=link,
                    time=item.time,
                )
            )

    def look_for_unannounced(self, served: ServedRepository) -> None:
        """Poll for the changes that no webhook and no list of updates reports: a 👎, and the end of shadow mode."""
        if was_in_shadow(self._db, served):
            is_in_shadow(self._db, self._accounts, served)
        options = OptionStore(self._db)
        for number in active_pulls_with_findings(self._db, served.repository):
            ref = PullRef(served.repository, number)
            counts = self._accounts.activity(served.repository).thumbs_down(number)
            option = f"dislikes {ref}"
            fingerprint = str(sorted(counts.items())) if counts else ""
            if fingerprint != options.get(option):
                now = time.time()
                self._feed.append(
                    FeedEvent(
                        ref=ref,
                        url=ref.url(self._feed.host),
                        item=ActivityItem(key=f"disliked:{now}", kind="disliked", time=now),
                        by_writer=False,
                    )
                )
                options.set(option, fingerprint)

    def _conversation(self, ref: PullRef) -> Conversation:
        return Conversation(self._db, thread_hash(self._feed.host, ref.repository, ref.number))
