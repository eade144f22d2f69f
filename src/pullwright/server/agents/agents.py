"""An agent's work outside threads: chats and seeds. Both are paid for as turns."""

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from pullwright.app.models import Cost, run_with_model
from pullwright.app.repo_config import config_without_repository
from pullwright.domain.accounts import Selection
from pullwright.domain.errors import UsageError
from pullwright.domain.memories import Memory, Persona
from pullwright.domain.text import timestamp
from pullwright.domain.turns import EntryFacts, TranscriptEntry
from pullwright.github.account import AccountApi
from pullwright.llm.errors import ModelError
from pullwright.llm.model import Model
from pullwright.memory import chat, seeding
from pullwright.memory.consent import Consent
from pullwright.memory.recall import Recall
from pullwright.server.accounts.served_repositories import Accounts, ServedRepository
from pullwright.server.agents.bindings import Bindings
from pullwright.server.agents.chats import RunningChats
from pullwright.server.config import Account, ServerSetup
from pullwright.server.jobs.ledger import DailyLedger
from pullwright.store.agents import Agent, AgentStore
from pullwright.store.database import Database
from pullwright.store.spend import SpendStore

T = TypeVar("T")

_ENTRIES_OF_HISTORY = 40
# A message with fewer words than this is taken for a follow-up.
_FOLLOW_UP_WORDS = 6


@dataclass(frozen=True, kw_only=True)
class Seed:
    """The result of seeding an agent: the facts that it has learned from its owner's GitHub account."""

    username: str
    facts: list[Memory]
    selection: Selection
    readmes_read: list[str]
    seeded_at: float


@dataclass(frozen=True, kw_only=True)
class Agents:
    """Chats with agents and seeds them, and gives access to their store, consent and bindings."""

    setup: ServerSetup
    database: Database
    accounts: Accounts
    recall: Recall
    chats: RunningChats = field(default_factory=RunningChats)

    @property
    def store(self) -> AgentStore:
        return AgentStore(self.database)

    @property
    def consent(self) -> Consent:
        return Consent(self.database)

    @property
    def bindings(self) -> Bindings:
        return Bindings(self.database, self.setup.accounts)

    def chat(self, agent: Agent, message: str, author: str) -> list[TranscriptEntry]:
        """Have the agent answer a message, and return both. They are stored together or not at all."""
        asked = TranscriptEntry(key="", role="message", text=message, author=author, time=time.time(), is_writer=True)

        def store(reply: TranscriptEntry) -> None:
            with self.consent.over(agent):
                self.store.add_to_chat(agent.id, asked, reply)

        return self.chats.run(agent.id, asked, partial(self._reply, agent, message), store)

    def clear_chat(self, agent: Agent) -> None:
        self.chats.forget(agent.id)
        self.store.clear_chat(agent.id)
        self.database.scrub()

    def _reply(self, agent: Agent, message: str) -> TranscriptEntry:
        """Ask the model for the agent's reply, given the end of the chat and the memories that bear on the message."""
        earlier = self.store.chat(agent.id, _ENTRIES_OF_HISTORY)
        # A follow-up often names nothing, so memories are also sought for the message before it.
        is_follow_up = len(message.split()) < _FOLLOW_UP_WORDS
        previous_message = earlier[-2:-1] if is_follow_up else []
        about = "\n".join([message, *(entry.text for entry in previous_message)])
        memories = tuple(memory.text for memory in self.recall.memories_for_turn(agent, about))
        persona = Persona(instructions=agent.instructions, memories=memories)
        text, cost = self._run_with_model(
            agent, lambda model: chat.answer(model, agent.name, persona, earlier, message)
        )
        facts = EntryFacts(cost_usd=cost.usd, memories=len(persona.memories))
        return TranscriptEntry(
            key="", role="reply", text=text, author=agent.name, time=time.time(), facts=facts, is_writer=True
        )

    def seed(self, agent: Agent, github: AccountApi, asked: Selection) -> Seed:
        """Read the selected parts of a GitHub account, distil facts from them, and store those as memories.

        `agent` must have been read before the connection was, so that no revocation falls between the two.
        """
        catalog, check = github.catalog(), partial(self.consent.check, agent)
        selection = seeding.within(catalog, asked)
        with self.consent.window(agent, time.time()):
            readmes = {}
            for key in selection.readmes:
                check()
                readmes[key] = github.readme(key)
            material = seeding.material(catalog, selection, readmes)
            try:
                facts, _ = self._run_with_model(agent, lambda model: seeding.distil(model, material, check), check)
            except (UsageError, ModelError) as error:
                raise seeding.NoAnswer(error.cause, error.remedy) from None
            now, handle = time.time(), catalog.profile.login
            memories = seeding.as_memories(facts, handle, selection, now, timestamp(now))
            readmes_read = [key for key, text in readmes.items() if text.strip()]
            self.consent.store(agent, memories, selection, readmes_read, now)
        return Seed(username=handle, facts=memories, selection=selection, readmes_read=readmes_read, seeded_at=now)

    def _run_with_model(
        self, agent: Agent, work: Callable[[Model], Awaitable[T]], check: Callable[[], None] = lambda: None
    ) -> tuple[T, Cost]:
        """Run `work` with the model and daily budget of the account that the agent works for, or else of the first.

        `check` is called before each model call, and may raise to end the work.
        """
        name = next(iter(self.bindings.worked_by(agent) or self.setup.accounts), "default")
        account = self.setup.accounts.get(name) or Account()
        served = ServedRepository(repository="", name=name, account=account)
        job = f"agent:{secrets.token_hex(8)}"
        ledger = DailyLedger(
            store=SpendStore(self.database),
            served=served,
            job=job,
            is_turn=True,
            is_strangers=False,
            clock=time.time,
            before_call=check,
        )
        ledger.check()
        settings = self.accounts.settings(account)
        return run_with_model(config_without_repository(settings), settings, self.setup.environ, ledger, work)
