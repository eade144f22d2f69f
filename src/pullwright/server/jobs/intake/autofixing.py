"""Auto-fix on the server: what each switch hears from the feed, and when a round is queued."""

import time
from collections.abc import Callable

from pullwright.app.engine.requests import RoundRequest, Trigger
from pullwright.autofix.switch import Switch, after_command, after_event, next_round
from pullwright.domain.activity import FeedEvent
from pullwright.domain.errors import ForgeError
from pullwright.domain.pulls import PullRef
from pullwright.domain.turns import RequestOrigin
from pullwright.feed.repository import ONE_LOOK
from pullwright.server.accounts.served_repositories import Accounts, ServedRepository
from pullwright.server.jobs.switches import changing_switch, switch_of, switched_on
from pullwright.server.jobs.workspaces import thread_hash
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore
from pullwright.store.findings import FindingStore
from pullwright.store.options import OptionStore, autofix_default
from pullwright.store.repositories import RepositoryStore
from pullwright.store.threads import ThreadRow, thread_row

# Makes a job, and stores nothing else.
AddJob = Callable[[ServedRepository, str, Trigger], object]


class Autofixer:
    """Keeps each pull request's auto-fix switch up to date, and queues its rounds."""

    def __init__(self, database: Database, feed: FeedStore, accounts: Accounts) -> None:
        self._db, self._feed, self._accounts = database, feed, accounts
        self._positions = RepositoryStore(database, feed.host)

    def turn(self, ref: PullRef, url: str, how: str, by: str, at: float) -> None:
        """Set a pull request's switch to `how`, which is "on", "off" or "now"."""
        thread = thread_hash(self._feed.host, ref.repository, ref.number)
        with changing_switch(self._db, thread) as held:
            (conversation := Conversation(self._db, thread)).open(self._feed.host, ref, url)
            if state := self._feed.state(ref)[1]:
                conversation.follow(state.pull)
            held.switch = after_command(held.switch, how, by, at)
            # Its checks have not been read while it was off.
            self._positions.add_hint(ref, ONE_LOOK, time.time())

    def hear(self, served: ServedRepository, event: FeedEvent) -> None:
        """Tell the thread's switch of an event that starts no job of its own.

        If the event opens a pull request of ours, turn auto-fix on where that is the repository's default.
        """
        item, thread = event.item, thread_hash(self._feed.host, event.ref.repository, event.ref.number)
        me = self._accounts.me(served.account)
        is_ours = item.is_marked_by(me)
        if item.kind == "opened" and is_ours and OptionStore(self._db).get(autofix_default(served.repository)):
            self.turn(event.ref, event.url, "on", me, item.time)
        elif switch_of(self._db, thread):
            with changing_switch(self._db, thread) as held:
                held.switch = after_event(held.switch, event, me, served.account.allowed_bots)

    def start_rounds(self, add_job: AddJob) -> None:
        """Queue a round for each pull request whose switch is on and has work that is due."""
        for ref, thread in switched_on(self._db, self._feed.host).items():
            if served := self._accounts.served.get(ref.repository):
                self._start_round_if_due(served, ref, thread, add_job)

    def _start_round_if_due(self, served: ServedRepository, ref: PullRef, thread: str, add_job: AddJob) -> None:
        try:
            me = self._accounts.me(served.account)
        except ForgeError:  # Dispatching the repository's events reports that.
            return
        with changing_switch(self._db, thread) as held:
            row = thread_row(self._db, thread)
            state = self._feed.state(ref)[1]
            # The state is stored together with its events, so it counts only once they have been heard.
            is_behind = self._feed.is_behind(ref) or self._positions.is_due(ref, time.time())
            if not row or not _is_free(row, held.switch) or not state or is_behind:
                return
            has_findings = "open" in FindingStore(self._db, thread).outcomes(only_posted=True).values()
            held.switch, round = next_round(held.switch, state, me, time.time(), has_findings=has_findings)
            if round:
                key = f"autofix:{round.number}"
                origin = RequestOrigin(
                    key=f"{ref}:{key}", author=held.switch.by, is_writer=True, text="", source=key, is_local=True
                )
                add_job(served, thread, Trigger(request=RoundRequest(round=round), origin=origin))


def _is_free(row: ThreadRow, switch: Switch) -> bool:
    """Whether a round may start. While a question or a patch waits for a person, only their "now" starts one."""
    waits_for_a_person = row.awaits_answer or row.has_held_fix
    return not (row.is_busy or row.is_archived or row.is_closed) and (switch.wants_now or not waits_for_a_person)
