"""Turns the feed's events into queued jobs. An event leaves the feed only once its job is in the queue."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pullwright.app.engine.publishing import react
from pullwright.app.engine.requests import CommandRequest, Trigger
from pullwright.app.engine.shadow import IN_SHADOW
from pullwright.app.engine.triggers import outcome_trigger_of, trigger_of
from pullwright.domain.activity import FeedEvent
from pullwright.domain.errors import ForgeError
from pullwright.domain.pulls import Skip
from pullwright.domain.turns import Reaction
from pullwright.server.accounts.served_repositories import Accounts, ServedRepository
from pullwright.server.jobs.commands import STRANGERS_TURNS
from pullwright.server.jobs.intake.autofixing import Autofixer
from pullwright.server.jobs.intake.stopping import came_before_a_stop, stop_thread
from pullwright.server.jobs.intake.thread_updates import ThreadUpdater
from pullwright.server.jobs.shadow import is_in_shadow
from pullwright.server.jobs.workspaces import thread_hash
from pullwright.server.logs import facts
from pullwright.server.loops import Loop, note_trouble
from pullwright.store import values
from pullwright.store.audit import Action, AuditLog
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore
from pullwright.store.findings import FindingStore
from pullwright.store.jobs import JobStore

log = logging.getLogger(__name__)

_CHANGES_HEAD_OR_STATE = ("closed", "merged", "reopened", "push", "force_push")
_DAY_S = 86400


class Dispatcher:
    """Reads the feed in a loop, and queues a job for each event that calls for one."""

    def __init__(self, database: Database, feed: FeedStore, accounts: Accounts, on_job: Callable[[], None]) -> None:
        self._db, self._feed, self._accounts, self._on_job = database, feed, accounts, on_job
        self._jobs, self.autofixer = JobStore(database), Autofixer(database, feed, accounts)
        self.thread_updater = ThreadUpdater(database, feed, accounts)
        # Reactions bypass the queue, so that they show at once.
        self._reactions = ThreadPoolExecutor(2)
        self.loop = Loop(self._dispatch, 1)
        # Why a repository's events wait, by its name.
        self.troubles: dict[str, str] = {}

    def _dispatch(self) -> None:
        """Handle every event in the feed, and then start the auto-fix rounds that are due.

        If an event cannot be handled, its repository's later events wait behind it, and other repositories go on.
        """
        last, waiting = 0, dict[str, str]()
        while events := self._feed.events(100, after=last):
            for last, event in events:
                repository = event.ref.repository
                if repository not in self._accounts.served and not self._accounts.is_discovered:
                    waiting.setdefault(repository, "")
                if repository in waiting:
                    continue
                try:
                    skip = self._handle_event(event)
                except Exception as error:  # noqa: BLE001
                    before = self.troubles.get(repository, "")
                    waiting[repository] = note_trouble("dispatch", error, before, repository=repository)
                    continue
                if skip:
                    log.info("skipped", extra=facts(event=event.id, reason=skip.reason))
                self._feed.dealt_with(last)
        self.troubles = {repository: trouble for repository, trouble in waiting.items() if trouble}
        self.autofixer.start_rounds(self._add_job)
        self._on_job()

    def _handle_event(self, event: FeedEvent) -> Skip | None:
        """Update the event's thread and queue its jobs. Return the reason if the event starts no work."""
        served = self._accounts.served.get(event.ref.repository)
        if served is None:
            return Skip("its repository is not served")
        conversation = Conversation(self._db, thread_hash(self._feed.host, event.ref.repository, event.ref.number))
        if event.item.kind in _CHANGES_HEAD_OR_STATE:
            self.thread_updater.catch_up(event.ref)
        if event.item.kind in ("closed", "merged") and not event.is_issue:
            self._jobs.stop_waiting(conversation.id)
        rules = self._accounts.rules(served.account)
        self.thread_updater.show(event, rules.me)
        skip = self._start_work(served, event, trigger_of(event, rules), conversation)
        if trigger := outcome_trigger_of(event, rules):
            self._update_outcomes(served, conversation.id, trigger)
        return skip

    def _update_outcomes(self, served: ServedRepository, thread: str, trigger: Trigger) -> None:
        """Queue a job that updates the outcomes of the thread's findings.

        None is queued if the thread has no findings and no unfinished review, or if such a job is last in line.
        """
        jobs = self._jobs.unfinished(thread)
        if jobs and (jobs[-1].kind, jobs[-1].step, jobs[-1].is_stopped) == ("outcomes", "gather", False):
            return
        if any(job.kind == "review" for job in jobs) or FindingStore(self._db, thread).tracked():
            self._add_job(served, thread, trigger)

    def _start_work(
        self, served: ServedRepository, event: FeedEvent, trigger: Trigger | Skip, conversation: Conversation
    ) -> Skip | None:
        """Queue the job that an event asks for, or carry out its Stop. Return the reason if nothing is done."""
        if isinstance(trigger, Skip) or trigger.kind == "rework":
            self.autofixer.hear(served, event)
        if isinstance(trigger, Skip):
            return trigger
        if trigger.kind == "stop":
            return self._stop(served, event, trigger, conversation.id)
        if not self._jobs.get(event.id):
            if not (allowed := self._within_limit(served, trigger)):
                return Skip(f"this stranger has had {STRANGERS_TURNS} turns today")
            trigger = allowed
            if skip := self._queue_new_job(served, event, trigger, conversation):
                return skip
        job = self._jobs.get(event.id)
        if not job or job.state not in ("queued", "running"):
            return Skip("it has been dealt with")
        if trigger.gets_reactions and not trigger.workflow:
            self._react(served, event, trigger, "eyes")
        self._on_job()
        log.info("queued", extra=facts(event=event.id, kind=trigger.kind, by=trigger.origin.author))
        return None

    def _queue_new_job(
        self, served: ServedRepository, event: FeedEvent, trigger: Trigger, conversation: Conversation
    ) -> Skip | None:
        """Open the thread, turn the switch for an `autofix` command, and add the job. Return the reason if not."""
        request, me = trigger.request, self._accounts.me(served.account)
        is_switch = isinstance(request, CommandRequest) and request.verb == "autofix" and not trigger.origin.is_local
        if is_switch and is_in_shadow(self._db, self._accounts, served):
            return Skip(IN_SHADOW)
        # A Stop takes the same lock, so it finds either this job or nothing that would make one.
        with self._db.exclusively(f"autofix {conversation.id}"):
            may_push = trigger.kind in ("turn", "approve", "autofix")
            if trigger.is_asked_for and came_before_a_stop(self._db, conversation.id, event.item, may_push=may_push):
                return Skip("a writer has stopped the thread's work since")
            conversation.open(self._feed.host, event.ref, event.url)
            if is_switch and isinstance(request, CommandRequest):
                self.autofixer.turn(event.ref, event.url, request.argument, trigger.origin.author, event.item.time)
                self._audit(event, conversation.id, "switched", f"auto-fix {request.argument}")
            self._add_job(served, conversation.id, trigger)
            self.thread_updater.show(event, me)
        return None

    def _stop(self, served: ServedRepository, event: FeedEvent, trigger: Trigger, thread: str) -> Skip | None:
        """Stop all of the thread's work for a writer, or only their own jobs for a stranger."""
        origin = trigger.origin
        if origin.is_writer:
            stopped = stop_thread(self._db, thread, origin.author, event.item.time)
        elif not (stopped := self._jobs.stop(thread, origin.author.lower())):
            return Skip("a stranger may stop only their own jobs")
        self._audit(event, thread, "stopped", "the work" if origin.is_writer else "their own requests")
        log.info("stopping", extra=facts(event=event.id, jobs=stopped))
        self._react(served, event, trigger, "rocket")
        return None

    def _audit(self, event: FeedEvent, thread: str, action: Action, what: str) -> None:
        place = {"repository": event.ref.repository, "thread": thread}
        AuditLog(self._db).add(f"@{event.item.actor}", action, what, key=event.id, **place)

    def _within_limit(self, served: ServedRepository, trigger: Trigger) -> Trigger | None:
        """Apply the daily limit on a stranger's requests, and return the trigger to queue, or None.

        The first request over the limit becomes a refusal that says so, and later ones get no answer.
        """
        if not trigger.counts_for_stranger:
            return trigger
        midnight = time.time() // _DAY_S * _DAY_S
        asked = self._jobs.asked_since(served.name, trigger.origin.author.lower(), midnight)
        if asked == STRANGERS_TURNS:
            return replace(trigger, request=CommandRequest(verb="refuse"))
        return trigger if asked < STRANGERS_TURNS else None

    def _add_job(self, served: ServedRepository, thread: str, trigger: Trigger) -> None:
        self._jobs.add(
            id=trigger.origin.key,
            thread=thread,
            account=served.name,
            kind=trigger.kind,
            request=values.dump(trigger),
            asker=trigger.origin.author.lower(),
            counts_for_stranger=trigger.counts_for_stranger,
            created_at=time.time(),
        )

    def _react(self, served: ServedRepository, event: FeedEvent, trigger: Trigger, reaction: Reaction) -> None:
        """Add a reaction to the request in the background, unless the repository is in shadow mode."""

        def work() -> None:
            try:
                if not is_in_shadow(self._db, self._accounts, served):
                    react(self._accounts.thread_api(served, event.ref), trigger.origin, reaction)
            except ForgeError as error:
                log.warning("no reaction", extra=facts(event=event.id, cause=error.cause))

        self._reactions.submit(work)
