"""What a job's steps work with, and what they hand on."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from pullwright.app.engine.autofix import Outcome
from pullwright.app.engine.triggers import Trigger
from pullwright.app.engine.turns import Answer
from pullwright.app.jobs import Job
from pullwright.domain.errors import PullwrightError
from pullwright.domain.memories import NOBODY, Persona
from pullwright.domain.pulls import CheckResult, Pull
from pullwright.domain.text import one_line
from pullwright.github.threads import ThreadApi
from pullwright.memory.consent import SOURCE, Consent
from pullwright.memory.recall import Recall
from pullwright.memory.rules import Ruling
from pullwright.review.posting.plan import Plan
from pullwright.server.accounts.serving import Accounts
from pullwright.server.config import Setup
from pullwright.server.jobs.ledger import DailyLedger
from pullwright.server.jobs.workspaces import workspace
from pullwright.store import values
from pullwright.store.agents import Agent, AgentStore
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.store.jobs import JobRecord, State
from pullwright.store.rules import RuleStore
from pullwright.store.spend import SpendStore
from pullwright.threads.delivery import Delivery

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decision:
    """Stored as JSON in the queue, so a new field needs a default.

    `pull` is pinned for a review. `verdict` completes its check where there is no `plan`. `findings` are for the web
    app. `round` is auto-fix's. `ruling` changes the repository's rules.
    """

    state: State = "done"
    is_over: bool = False
    pull: Pull | None = None
    checks_only: bool = False
    plan: Plan | None = None
    findings: tuple[dict[str, str], ...] = ()
    verdict: CheckResult | None = None
    answer: Answer | None = None
    delivery: Delivery | None = None
    round: Outcome | None = None
    ruling: Ruling | None = None


class Context:
    def __init__(self, setup: Setup, database: Database, accounts: Accounts, recall: Recall, record: JobRecord) -> None:
        self._recall, self.rules = recall, RuleStore(database, setup.host.server_url, record.ref.repository)
        self.setup, self.database, self.accounts, self.record = setup, database, accounts, record
        self.served = accounts.of_job(record.account, record.ref)
        self.settings = accounts.settings(self.served.account)
        self.trigger = values.load(Trigger, record.request)
        self.ask = self.trigger.ask
        self._seeded: Agent | None = None
        self.conversation = Conversation(database, record.thread)

    @cached_property
    def api(self) -> ThreadApi:
        return self.accounts.thread_api(self.served, self.record.ref)

    @property
    def summons(self) -> str:
        return f"@{self.accounts.rules(self.served.account).mention}"

    @property
    def cost_usd(self) -> float:
        return SpendStore(self.database).of_job(self.record.id)

    def subject(self) -> Pull:
        subject = self.api.subject()
        self.conversation.update(title=one_line(subject.title, 300), is_closed=not subject.is_open)
        return subject

    def is_by_a_writer(self) -> bool:
        """Asked again, since access can be taken away while a job waits."""
        return self.ask.is_writer and (self.ask.is_local or self.api.is_writer(self.ask.author))

    def need_a_writer(self) -> None:
        if not self.is_by_a_writer():
            raise PullwrightError("only a writer may ask for that")

    def persona(self, about: str, *, for_writer: bool) -> Persona:
        """A stranger could have memories read out, and so gets none."""
        if not (agent := AgentStore(self.database).named(self.served.account.agent)):
            return NOBODY
        memories = self._recall.carried(agent, about) if for_writer else ()
        self._seeded = agent if any(each.context["source"] == SOURCE for each in memories) else None
        return Persona(agent.instructions, tuple(each.text for each in memories), agent.id if self._seeded else "")

    def honour_revocation(self) -> None:
        """After a turn, which may have gone on while its seed was revoked."""
        if self._seeded:
            Consent(self.database).clean_up_after(self._seeded)

    def ledger(self, *, is_turn: bool, is_strangers: bool) -> DailyLedger:
        return DailyLedger(SpendStore(self.database), self.served, self.record.id, is_turn, is_strangers, time.time)

    def _setup_env(self) -> tuple[str, ...]:
        """A server has many repositories, so each gets only the variables that are listed for it by name."""
        listed = self.served.account.setup_env.items()
        return next(
            (names for repository, names in listed if repository.lower() == self.record.ref.repository.lower()), ()
        )

    @contextmanager
    def job(self, *, throwaway: bool, ledger: DailyLedger | None = None) -> Iterator[Job]:
        setup = self.setup
        with workspace(setup.workspaces(self.served.account), None if throwaway else self.record.thread) as folder:
            yield Job(
                self.settings.model_copy(update={"setup_env": self._setup_env()}),
                setup.environ,
                log.debug,
                folder,
                mirrors=setup.home / "mirrors",
                installations=setup.home / "installations",
                ledger=ledger,
                private=(setup.home, *(setup.workspaces(each) for each in setup.accounts.values())),
                git_token=lambda repository: self.accounts.git_token(self.served, repository),
                learned=self.rules.kept(),
                entrance="server",
            )
