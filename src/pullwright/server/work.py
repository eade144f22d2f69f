"""A job's steps. Deciding restarts clean after a crash, and each step after it looks before it writes."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from pullwright.app import pulls, turns
from pullwright.app.jobs import Job
from pullwright.app.settings import Settings
from pullwright.app.turns import Answer, plain_answer
from pullwright.domain import yamlfile
from pullwright.domain.activity import FeedEvent, Item
from pullwright.domain.config import CONFIG_NAME, Config
from pullwright.domain.errors import (
    Cancelled,
    ConfigError,
    Forbidden,
    ForgeError,
    LimitError,
    PullwrightError,
    Rejected,
    Unreachable,
    first_error,
)
from pullwright.domain.pulls import REVIEW_LABEL, CheckResult, Pull
from pullwright.domain.stopping import check_stop, stopped_by
from pullwright.domain.text import one_line
from pullwright.domain.turns import Entry
from pullwright.github.checks import Check
from pullwright.github.threads import ThreadApi
from pullwright.llm.errors import OverBudget
from pullwright.review.posting import verdicts
from pullwright.review.posting.plan import Plan
from pullwright.server.accounts import Accounts
from pullwright.server.config import Setup
from pullwright.server.dispatch import STRANGERS_TURNS
from pullwright.server.ledger import DailyLedger, DayIsSpent, day_of
from pullwright.server.logs import facts
from pullwright.store import values
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore
from pullwright.store.jobs import JobRecord, JobStore, State
from pullwright.store.spend import SpendStore
from pullwright.threads import wording
from pullwright.threads.delivery import Delivery
from pullwright.threads.triggers import Trigger
from pullwright.workspace.homes import workspace

log = logging.getLogger(__name__)
T = TypeVar("T")

# While GitHub cannot be reached, a step waits, and its thread with it: about four hours in all.
_RETRIES_S = (2, 10, 30, 60, 120, *[600] * 24)
_MOST_STARTS = 5
_ABOUT_A_COMMIT = ("review", "push", "rework", "override")


@dataclass(frozen=True)
class Decision:
    """What the steps hand on. Stored as JSON in the queue, so a new field needs a default.

    `pull` is pinned for a review. `verdict` completes its check where there is no `plan`.
    """

    state: State = "done"
    is_over: bool = False
    pull: Pull | None = None
    checks_only: bool = False
    plan: Plan | None = None
    verdict: CheckResult | None = None
    answer: Answer | None = None
    delivery: Delivery | None = None


class Work:
    def __init__(
        self, setup: Setup, database: Database, accounts: Accounts, record: JobRecord, stop: threading.Event
    ) -> None:
        self._setup, self._db, self._accounts, self._record, self._stop = setup, database, accounts, record, stop
        self._served = accounts.of_job(record.account, record.ref)
        self._trigger = values.load(Trigger, record.request)
        self._ask = self._trigger.ask
        self._conversation = Conversation(database, record.thread)

    def gather(self, _: Decision) -> Decision:
        """Pins the commit of a review, so that a restart finds the check that it began."""
        if self._record.is_stopped:
            return Decision("stopped", is_over=True)
        return self._guarded(Decision(), self._gather) if self._trigger.kind in _ABOUT_A_COMMIT else Decision()

    def decide(self, before: Decision) -> Decision:
        if before.is_over:
            return before
        JobStore(self._db).start(self._record.id)
        if self._record.starts >= _MOST_STARTS:
            return self._failed(before, PullwrightError("the work was cut off again and again"))
        return self._guarded(before, lambda: self._review(before, before.pull) if before.pull else self._turn())

    def deliver(self, before: Decision) -> Decision:
        def deliver() -> Decision:
            with self._job(throwaway=True) as job:
                return replace(
                    before, delivery=turns.deliver(job, self._api, before.answer or plain_answer(""), self._ask.author)
                )

        return self._guarded(before, deliver) if before.answer and before.answer.fix else before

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
        with suppress(ForgeError):
            if self._trigger.gets_reactions and before.state != "stopped":
                turns.react(self._api, self._ask, "rocket" if before.state == "done" else "confused")
            if self._trigger.argument == "label":
                self._api.remove_label(REVIEW_LABEL)
        JobStore(self._db).finish(self._record.id, before.state)
        log.info(
            before.state, extra=facts(job=self._record.id, usd=f"{SpendStore(self._db).of_job(self._record.id):.4f}")
        )
        return Decision(before.state)

    @cached_property
    def _api(self) -> ThreadApi:
        return self._accounts.thread_api(self._served, self._record.ref)

    @property
    def _summons(self) -> str:
        return f"@{self._accounts.rules(self._served.account).mention}"

    def _gather(self) -> Decision:
        pull, kind, why_not = self._api.pull(), self._trigger.kind, ""
        self._conversation.update(title=one_line(pull.title, 300))
        checks_only = kind == "rework"
        if self._trigger.is_asked_for and not self._ask.is_writer and self._has_verdict(pull):
            # Else a stranger could replace it, with a review that they then stop.
            return Decision(is_over=True, answer=plain_answer("This commit has been reviewed. A writer can ask again."))
        if not pull.is_open and not self._trigger.is_asked_for:
            why_not = "the pull request is closed"
        elif kind == "review" and pull.is_draft and not self._trigger.is_asked_for:
            why_not = "it has become a draft"
        elif kind == "push":
            why_not, checks_only = self._on_push(pull)
        elif kind == "rework" and not self._has_verdict(pull):
            why_not = "its head has no check of ours"
        if why_not:
            log.info("skipped", extra=facts(event=self._record.id, reason=why_not))
        return Decision(is_over=bool(why_not), pull=pull, checks_only=checks_only)

    def _has_verdict(self, pull: Pull) -> bool:
        return bool(pulls.record_of(self._settings, self._api, pull, self._api.me).verdict)

    def _on_push(self, pull: Pull) -> tuple[str, bool]:
        """Why it starts nothing, if so; and whether it asks for the checks alone."""
        try:
            config = yamlfile.load(Config, self._api.file(CONFIG_NAME, pull.base_branch), name=CONFIG_NAME)
        except (ConfigError, LimitError):
            return "", False  # The review's check then shows the error.
        if self._served.account.strangers == "ignore" and not self._ask.is_writer:
            return "it is a stranger's, and `strangers` is `ignore`", False
        if config.gate.required:
            return "", False
        if config.on_push == "none" or pull.is_draft:
            return "it is a draft" if pull.is_draft else "`on_push` is `none`", False
        return "it is a bot's" if self._ask.author.endswith("[bot]") else "", config.on_push == "recheck"

    def _review(self, before: Decision, pull: Pull) -> Decision:
        if self._trigger.kind == "override":
            self._need_a_writer()
            return replace(before, verdict=verdicts.of_override(self._ask.author, self._trigger.argument))
        ledger = self._ledger(is_turn=False, is_strangers=not self._ask.is_writer)
        if not before.checks_only:
            ledger.check()
        order = pulls.Order(post=True, full=self._trigger.argument.lower() == "full", checks_only=before.checks_only)
        with self._job(throwaway=True, ledger=ledger) as job:
            return replace(before, plan=pulls.decide_review(job, self._api, pull, order, self._check(pull))[1].plan)

    def _turn(self) -> Decision:
        if self._trigger.kind == "help":
            return Decision(answer=plain_answer(wording.help(self._summons)))
        if self._trigger.kind == "refuse":
            words = f"I answer someone who is not a writer {STRANGERS_TURNS} times a day. Ask again tomorrow."
            return Decision(answer=plain_answer(words, "limit reached"))
        subject = self._api.subject()
        self._conversation.update(title=one_line(subject.title, 300))
        if self._trigger.kind == "approve":
            self._need_a_writer()
            return Decision(answer=turns.decide_approval(self._api, subject, self._trigger.argument))
        # Access can be taken away while a job waits.
        ask = replace(self._ask, is_writer=self._ask.is_writer and self._api.is_writer(self._ask.author))
        ledger, account = self._ledger(is_turn=True, is_strangers=not ask.is_writer), self._served.account
        ledger.check()
        terms = turns.Terms(self._summons, self._summons, bots=account.allowed_bots)
        try:
            with self._job(throwaway=not ask.is_writer, ledger=ledger) as job:
                return Decision(answer=turns.decide_turn(job, self._api, subject, ask, terms, self._conversation))
        except OverBudget as error:
            raise ledger.spent_by(error, account.turn_budget_usd) from None

    def _publish(self, decided: Decision) -> None:
        api, pull, answer = self._api, decided.pull, decided.answer
        if pull and decided.plan:
            url = pulls.publish_once(self._settings, api, pull, decided.plan, self._check(pull), api.me)
            note = f"Reviewed {pull.head_sha[:10]}: {decided.plan.check.title}"
            self._conversation.add(Entry(f"review:{self._record.id}", "note", note, detail=url or ""))
        elif pull and decided.verdict:
            with suppress(Forbidden):
                self._check(pull).finish(decided.verdict)
        if answer:
            body = turns.reply_body(api, self._ask, answer, decided.delivery, self._summons)
            url = api.answer(self._ask, body)
            key, text = f"reply:{wording.reply_key(self._ask)}", body.partition("\n")[2].strip()
            self._conversation.add(Entry(key, "reply", text, api.me, detail=url))
            is_proposed = decided.delivery is not None and decided.delivery.how == "proposed"
            self._conversation.update(is_waiting=answer.status == wording.WAITING or is_proposed)
        if answer and answer.withdraws:
            self._after_withdrawal()

    def _after_withdrawal(self) -> None:
        """The check is worked out again, as after a dismissal."""
        turns.resolve_withdrawn(self._api, self._ask)
        ref, item = self._record.ref, Item(f"withdrawn:{self._ask.source}", "withdrawn", time.time(), self._ask.author)
        host = self._setup.host.server_url
        FeedStore(self._db, host).append(FeedEvent(ref, f"{host}/{ref.repository}/pull/{ref.number}", item, True))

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
        error = first_error(raised)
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
            self._conversation.add(Entry(key, "note", f"Not answered: {error.cause}.", detail=self._record.id))
            is_first = (said := self._conversation.entry(key)) and said.detail == self._record.id
            answer = plain_answer(f"{wording.failure(error)} {error.remedy}", "budget spent") if is_first else None
        elif not self._trigger.gets_reactions:
            answer = None
        return Decision("stopped" if is_stopped else "failed", True, before.pull, verdict=verdict, answer=answer)

    def _need_a_writer(self) -> None:
        if not self._api.is_writer(self._ask.author):
            raise PullwrightError("only a writer may ask for that")

    def _check(self, pull: Pull) -> Check:
        return Check(self._api, pull.head_sha, hashlib.sha256(self._record.id.encode()).hexdigest()[:16])

    def _ledger(self, *, is_turn: bool, is_strangers: bool) -> DailyLedger:
        return DailyLedger(SpendStore(self._db), self._served, self._record.id, is_turn, is_strangers, time.time)

    @property
    def _settings(self) -> Settings:
        return self._accounts.settings(self._served.account)

    @contextmanager
    def _job(self, *, throwaway: bool, ledger: DailyLedger | None = None) -> Iterator[Job]:
        setup = self._setup
        private = setup.home, *(setup.workspaces(each) for each in setup.accounts.values())
        with workspace(setup.workspaces(self._served.account), None if throwaway else self._record.thread) as folder:
            yield Job(
                self._settings,
                setup.environ,
                lambda message: log.debug(message),
                folder,
                mirrors=setup.home / "mirrors",
                ledger=ledger,
                private=private,
                git_token=lambda repository: self._accounts.git_token(self._served, repository),
            )
