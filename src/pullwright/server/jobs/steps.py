"""Runs the engine's steps durably. Each stores its progress, and a last one updates the server's own records."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace

from pullwright.app.engine.progress import DURABLE_STEPS, STEPS, JobProgress, JobStep, ReplyProgress
from pullwright.app.engine.publishing import react
from pullwright.app.engine.requests import RoundRequest
from pullwright.app.engine.review_steps import void_old_check
from pullwright.app.engine.steps import LEFT_TO_ANOTHER, after_failure, run_step
from pullwright.app.engine.turns import plain_answer
from pullwright.domain.errors import Cancelled, ForgeError, PullwrightError, Unauthorized, first_error
from pullwright.domain.pulls import REVIEW_LABEL
from pullwright.domain.stopping import check_stop, stopped_by
from pullwright.domain.turns import EntryFacts, TranscriptEntry
from pullwright.server.jobs import records, rule_learning
from pullwright.server.jobs.context import ServerContext
from pullwright.server.jobs.ledger import DayIsSpent, day_of
from pullwright.server.jobs.retries import is_our_own_outage, pause_for
from pullwright.server.logs import facts
from pullwright.store import values
from pullwright.store.jobs import JobStore
from pullwright.store.queue import Queue
from pullwright.store.threads import thread_row
from pullwright.threads import wording

log = logging.getLogger(__name__)

_MOST_STARTS = 5


class StepRunner:
    """Runs a job's next step, and decides whether a failure postpones the job or ends it."""

    def __init__(self, context: ServerContext, stop: threading.Event) -> None:
        self._context, self._stop, self._queue = context, stop, Queue(context.database)
        self._record, self._trigger = context.record, context.trigger

    def run_step(self) -> bool:
        """Run the job's next step, and return whether another should follow at once.

        It raises only if the database is unavailable or the disk is full.
        """
        record = self._record
        before = values.load(JobProgress, record.progress) if record.progress else JobProgress()
        step = next((name for name in STEPS if name == record.step), None)
        if step is None:
            self._finish(before)
            return False
        try:
            after = self._publish(before) if step == "publish" else self._run_stoppably(step, before)
        except Exception as raised:
            if is_our_own_outage(raised, self._context.setup.home):
                JobStore(self._context.database).count_start(record.id, 0)
                raise
            error = self._unless_abandoned(step, first_error(raised))
            if self._put_off(error):
                return False
            after = self._give_up(step, before, error)
        self._queue.advance(record, DURABLE_STEPS[DURABLE_STEPS.index(step) + 1], values.dump(after))
        return True

    def _run_stoppably(self, step: JobStep, before: JobProgress) -> JobProgress:
        """Run a step before "publish", which a Stop may interrupt, and return the job's new progress."""
        context, record = self._context, self._record
        if step == "gather":
            if self._stop.is_set() and not self._trigger.is_for_a_new_base:
                return JobProgress(state="stopped", is_over=True)
            context.find_out_about_shadow()
            if self._stop.is_set():
                return replace(void_old_check(context), state="stopped")
        has_fix = before.reply.answer and before.reply.answer.fix
        if before.is_over or (step == "deliver" and not has_fix):
            return before
        if step == "decide":
            if record.starts >= _MOST_STARTS:
                raise PullwrightError("the work was cut off again and again")
            JobStore(context.database).count_start(record.id, record.starts + 1)
        with stopped_by(self._stop):
            check_stop()
            after = run_step(step, self._trigger, context, before)
        if step == "gather" and after.skipped:
            log.info("skipped", extra=facts(event=record.id, reason=after.skipped))
        elif step == "gather" and self._trigger.workflow:
            # The dispatcher could not yet know whether the comment is ours to deal with.
            react(context.api, context.origin, "eyes")
        return after

    def _publish(self, decided: JobProgress) -> JobProgress:
        """Post the job's result and store it. This runs even after a Stop, since a fix may have been pushed."""
        if decided.reply.ruling:
            rule_learning.apply(self._context, decided.reply.ruling)
        published = run_step("publish", self._trigger, self._context, decided)
        records.keep(self._context, published)
        return published

    def _pause_for(self, error: BaseException) -> float | None:
        is_personal = not self._context.accounts.posts_as_app(self._context.served.account)
        return pause_for(error, self._record.waits, has_personal_token=is_personal)

    def _unless_abandoned(self, step: JobStep, error: BaseException) -> BaseException:
        """Return the error, or Cancelled in place of a temporary one if nobody wants the job's result any more."""
        # A check that passed against another base must not be left standing, whatever has become of the job.
        is_owed = step == "publish" or (step == "gather" and self._trigger.is_for_a_new_base)
        if is_owed or self._pause_for(error) is None:
            return error
        thread = thread_row(self._context.database, self._record.thread)
        is_pointless = (
            bool(thread and thread.is_closed) and not self._trigger.is_asked_for and self._trigger.kind != "outcomes"
        )
        return Cancelled() if is_pointless or self._stop.is_set() else error

    def _put_off(self, error: BaseException) -> bool:
        """Queue the job for a later retry if the error is temporary, and return whether it was queued."""
        if (pause_s := self._pause_for(error)) is None or not isinstance(error, PullwrightError):
            return False
        log.warning("waiting for GitHub", extra=facts(job=self._record.id, cause=error.cause, seconds=pause_s))
        self._queue.put_off(self._record, pause_s, error.cause)
        return True

    def _give_up(self, step: JobStep, before: JobProgress, error: BaseException) -> JobProgress:
        """Log a failure that will not be retried, and return the progress that reports it."""
        is_ours = isinstance(error, PullwrightError)
        log.warning("gave up", exc_info=None if is_ours else error, extra=facts(job=self._record.id, cause=error))
        failed = after_failure(step, self._trigger, self._context, before, error)
        if isinstance(error, DayIsSpent):
            failed = replace(failed, reply=self._say_once_that_the_day_is_spent(error))
        if isinstance(error, Unauthorized):
            failed = replace(failed, trouble=error.cause)
        if step == "publish":
            # The same fault may well strike again, and the job must still reach its last step.
            with suppress(Exception):
                self._publish(failed)
        return failed

    def _say_once_that_the_day_is_spent(self, error: DayIsSpent) -> ReplyProgress:
        """Note in the thread that the daily budget is spent, and return the reply that says so.

        On GitHub, a thread gets that reply once a day for each ceiling.
        """
        conversation, key = self._context.conversation, f"budget:{day_of(time.time())}:{error.cause}"
        conversation.add(
            TranscriptEntry(
                key=key,
                role="note",
                text=f"Not answered: {error.cause}.",
                facts=EntryFacts(job=self._record.id),
                is_writer=True,
            )
        )
        note = conversation.entry(key)
        is_first = note and note.facts.job == self._record.id
        answer = plain_answer(f"{wording.failure(error)} {error.remedy}", "budget spent")
        return ReplyProgress(answer=answer if is_first or self._context.origin.is_local else None)

    def _finish(self, progress: JobProgress) -> None:
        """Settle the job's auto-fix round, propose rules, react to the request, and mark the job as finished."""
        context, trigger = self._context, self._trigger
        if isinstance(trigger.request, RoundRequest):
            records.settle_round(context, trigger.request.round, progress)
        if not context.options.is_shadow:
            with stopped_by(self._stop):
                rule_learning.propose(context, progress)
        with suppress(ForgeError):
            if trigger.gets_reactions and progress.state != "stopped" and progress.skipped != LEFT_TO_ANOTHER:
                react(context.api, context.origin, "rocket" if progress.state == "done" else "confused")
            if trigger.is_by_label:
                context.api.remove_label(REVIEW_LABEL)
        if progress.state == "done":
            self._queue.forget_troubles(self._record.ref.repository)
        self._queue.finish(self._record, progress.state, progress.trouble)
        log.info(progress.state, extra=facts(job=self._record.id, usd=f"{context.cost_usd:.4f}"))
