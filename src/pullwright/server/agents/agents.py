"""An agent's work outside threads: chats and seeds. Both are paid for as turns."""

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from pullwright.app.models import Cost, run_with_model
from pullwright.app.repo_config import load_config
from pullwright.domain.accounts import Selection
from pullwright.domain.errors import UsageError
from pullwright.domain.memories import Memory, Persona
from pullwright.domain.text import timestamp
from pullwright.domain.turns import Entry, EntryFacts
from pullwright.github.account import AccountApi
from pullwright.llm.errors import ModelError
from pullwright.llm.model import Model
from pullwright.memory import chat, seeding
from pullwright.memory.consent import Consent
from pullwright.memory.recall import Recall
from pullwright.server.accounts.serving import Accounts, Served
from pullwright.server.config import Account, Setup
from pullwright.server.jobs.ledger import DailyLedger
from pullwright.store.agents import Agent, AgentStore
from pullwright.store.database import Database
from pullwright.store.spend import SpendStore

T = TypeVar("T")


@dataclass(frozen=True)
class Seed:
    username: str
    facts: list[Memory]
    selection: Selection
    readmes_read: list[str]
    seeded_at: float


@dataclass(frozen=True)
class Agents:
    setup: Setup
    database: Database
    accounts: Accounts
    recall: Recall

    @property
    def store(self) -> AgentStore:
        return AgentStore(self.database)

    @property
    def consent(self) -> Consent:
        return Consent(self.database)

    def accounts_of(self, agent: Agent) -> list[str]:
        """Those whose threads it works."""
        chosen = ((name, self.store.named(account.agent)) for name, account in self.setup.accounts.items())
        return [name for name, each in chosen if each and each.id == agent.id]

    def chat(self, agent: Agent, message: str) -> list[Entry]:
        """The message and its reply, which are stored together or not at all."""
        earlier, asked = self.store.chat(agent.id, 40), Entry("", "message", message, agent.owner, time=time.time())
        # A follow-up often names nothing.
        about = "\n".join([message, *(each.text for each in earlier[-2:-1] if len(message.split()) < 6)])
        persona = Persona(agent.instructions, tuple(each.text for each in self.recall.carried(agent, about)))
        text, cost = self._ask(agent, lambda model: chat.answer(model, agent.name, persona, earlier, message))
        facts = EntryFacts(cost_usd=cost.usd, memories=len(persona.memories))
        reply = Entry("", "reply", text, agent.name, time=time.time(), facts=facts)
        with self.consent.over(agent):
            self.store.add_to_chat(agent.id, asked, reply)
        return [asked, reply]

    def seed(self, agent: Agent, github: AccountApi, asked: Selection) -> Seed:
        """`agent` must have been read before the connection was, so that no revocation falls between the two."""
        catalog, check = github.catalog(), partial(self.consent.check, agent)
        selection = seeding.within(catalog, asked)
        with self.consent.window(agent, time.time()):
            readmes = {}
            for key in selection.readmes:
                check()
                readmes[key] = github.readme(key)
            material = seeding.material(catalog, selection, readmes)
            try:
                facts, _ = self._ask(agent, lambda model: seeding.distil(model, material, check), check)
            except (UsageError, ModelError) as error:
                raise seeding.NoAnswer(error.cause, error.remedy) from None
            now, handle = time.time(), catalog.profile.login
            memories = seeding.as_memories(facts, handle, selection, now, timestamp(now))
            self.consent.store(agent, memories, selection, now)
        return Seed(handle, memories, selection, [key for key, text in readmes.items() if text.strip()], now)

    def _ask(
        self, agent: Agent, work: Callable[[Model], Awaitable[T]], check: Callable[[], None] = lambda: None
    ) -> tuple[T, Cost]:
        """With the model and the ceilings of the account that it works for, or else of the first."""
        name = next(iter(self.accounts_of(agent) or self.setup.accounts), "default")
        account = self.setup.accounts.get(name) or Account()
        served, job = Served("", name, account), f"agent:{secrets.token_hex(8)}"
        ledger = DailyLedger(SpendStore(self.database), served, job, True, False, time.time, check)
        ledger.check()
        settings = self.accounts.settings(account)
        return run_with_model(load_config(None, settings), settings, self.setup.environ, ledger, work)
