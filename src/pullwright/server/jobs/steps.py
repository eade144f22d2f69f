"""A job's steps. Deciding restarts clean after a crash, and each step after it looks before it writes."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pullwright.app.engine import publishing
from pullwright.app.engine.turns import Answer, plain_answer
from pullwright.domain.errors import (
    Cancelled,
    Forbidden,
    ForgeError,
    PullwrightError,
    Rejected,
    Unreachable,
    first_error,
)
from pullwright.domain.pulls import REVIEW_LABEL
from pullwright.domain.stopping import check_stop, stopped_by
from pullwright.domain.turns import Entry
from pullwright.review.posting import verdicts
from pullwright.server.jobs import answering, learning, reviewing
from pullwright.server.jobs.context import Context, Decision
from pullwright.server.jobs.ledger import DayIsSpent, day_of
from pullwright.server.logs import facts
from pullwright.store.jobs import JobStore
from pullwright.threads import wording

log = logging.getLogger(__name__)
T = TypeVar("T")

# While GitHub cannot be reached, a step waits, and its thread with it: about four hours in all.
_RETRIES_S = (2, 10, 30, 60, 120, *[600] * 24)
_MOST_STARTS = 5


class Work:
    def __init__(self, context: Context, stop: threading.Event) -> None:
        self._context, self._stop = context, stop
        self._record, self._trigger = context.record, context.trigger

    def gather(self, _: Decision) -> Decision:
        if self._record.is_stopped:
            return Decision("stopped", is_over=True)
        is_review = self._trigger.kind in reviewing.KINDS
        return self._guarded(Decision(), lambda: reviewing.gather(self._context)) if is_review else Decision()

    def decide(self, before: Decision) -> Decision:
        if before.is_over:
            return before
        JobStore(self._context.database).start(self._record.id)
        if self._record.starts >= _MOST_STARTS:
            return self._failed(before, PullwrightError("the work was cut off again and again"))
        if pull := before.pull:
            return self._guarded(before, lambda: reviewing.decide(self._context, before, pull))
        return self._guarded(before, lambda: answering.decide(self._context))

    def deliver(self, before: Decision) -> Decision:
        context, answer = self._context, before.answer
        if not answer or not answer.fix:
            return before
        return self._guarded(before, lambda: replace(before, delivery=answering.deliver(context, answer)))

    def publish(self, before: Decision) -> Decision:
        """What has been decided is published even after a `stop`: a fix may have been pushed."""
        try:
            self._patiently(lambda: self._publish(before), threading.Event())
        except Exception as error:  # noqa: BLE001
            before = self._failed(before, error)
            with suppress(PullwrightError):
                self._publish(before)
        return before

    def finish(self, before: Decision) -> Decision:
        context = self._context
        with stopped_by(self._stop):
            learning.propose(context, before)
        with suppress(ForgeError):
            if self._trigger.gets_reactions and before.state != "stopped":
                publishing.react(context.api, context.ask, "rocket" if before.state == "done" else "confused")
            if self._trigger.is_by_label:
                context.api.remove_label(REVIEW_LABEL)
        answering.finish(context, before)
        JobStore(context.database).finish(self._record.id, before.state)
        log.info(before.state, extra=facts(job=self._record.id, usd=f"{context.cost_usd:.4f}"))
        return Decision(before.state)

    def _publish(self, decided: Decision) -> None:
        if decided.pull:
            reviewing.publish(self._context, decided, decided.pull)
        if decided.answer:
            answering.publish(self._context, decided, decided.answer)

    def _guarded(self, before: Decision, work: Callable[[], Decision]) -> Decision:
        try:
            with stopped_by(self._stop):
                check_stop()
                return self._patiently(work, self._stop)
        except Exception as error:  # noqa: BLE001
            return self._failed(before, error)

    def _patiently(self, work: Callable[[], T], stop: threading.Event) -> T:
        for wait_s in _RETRIES_S:
            try:
                return work()
            except (ForgeError, Unreachable) as error:
                if isinstance(error, Forbidden | Rejected):
                    raise
                log.warning("waiting for GitHub", extra=facts(job=self._record.id, cause=error.cause, seconds=wait_s))
            stop.wait(wait_s)
            check_stop()
        return work()

    def _failed(self, before: Decision, raised: BaseException) -> Decision:
        error, conversation = first_error(raised), self._context.conversation
        is_ours, is_stopped = isinstance(error, PullwrightError), isinstance(error, Cancelled)
        log.warning("gave up", exc_info=None if is_ours else error, extra=facts(job=self._record.id, cause=error))
        answer: Answer | None = plain_answer(wording.failure(error), wording.FAILED)
        verdict = verdicts.of_error(error) if before.pull and self._trigger.kind != "override" else None
        if is_stopped:
            # A push that was under way may have arrived.
            words = "Stopped." if before.answer and before.answer.fix else "Stopped. Nothing was changed."
            answer = None if before.pull else plain_answer(words, wording.STOPPED)
        elif isinstance(error, DayIsSpent):
            key = f"budget:{day_of(time.time())}:{error.cause}"
            conversation.add(Entry(key, "note", f"Not answered: {error.cause}.", facts={"job": self._record.id}))
            is_first = (said := conversation.entry(key)) and said.facts["job"] == self._record.id
            words = f"{wording.failure(error)} {error.remedy}"
            answer = plain_answer(words, "budget spent") if is_first or self._context.ask.is_local else None
        elif self._trigger.kind in ("push", "rework"):
            answer = None
        return Decision("stopped" if is_stopped else "failed", True, before.pull, verdict=verdict, answer=answer)
