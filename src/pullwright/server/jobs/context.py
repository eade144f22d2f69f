"""What the server gives the engine for one step of a job: its account, its budget, and the thread's stored state."""

import hashlib
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pullwright.app.engine.autofix import RoundResult
from pullwright.app.engine.context import JobContext, JobOptions, Purpose
from pullwright.app.engine.forge import CommitCheck, ThreadForge
from pullwright.app.engine.outcome_steps import unposted
from pullwright.app.engine.progress import ReplyProgress
from pullwright.app.engine.requests import ApprovalRequest, CommandRequest, Trigger
from pullwright.app.engine.turns import TurnOptions
from pullwright.app.jobs import Job
from pullwright.app.settings import Settings
from pullwright.autofix.switch import Switch
from pullwright.domain.errors import Cancelled
from pullwright.domain.memories import NOBODY, Persona
from pullwright.domain.outcomes import TrackedFinding
from pullwright.domain.pulls import Pull
from pullwright.llm.errors import OverBudget
from pullwright.memory.consent import SOURCE, Consent
from pullwright.memory.recall import Recall
from pullwright.review.posting.record import ReviewRecord, record_of_checks
from pullwright.server.accounts.served_repositories import Accounts
from pullwright.server.agents.bindings import Bindings
from pullwright.server.config import ServerSetup
from pullwright.server.jobs.action_overlap import reaches_the_action
from pullwright.server.jobs.commands import ServerCommands
from pullwright.server.jobs.ledger import DailyLedger
from pullwright.server.jobs.old_jobs import read_trigger
from pullwright.server.jobs.shadow import is_in_shadow, was_in_shadow
from pullwright.server.jobs.switches import switch_of
from pullwright.server.jobs.workspaces import workspace
from pullwright.store import values
from pullwright.store.agents import Agent
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.store.findings import FindingStore
from pullwright.store.held_fixes import HeldFixes
from pullwright.store.jobs import JobRecord, JobStore
from pullwright.store.reviews import shadow_checks
from pullwright.store.rules import RuleStore
from pullwright.store.spend import SpendStore
from pullwright.store.threads import thread_row
from pullwright.threads.fixes import Fix
from pullwright.threads.transcript import PublicPart, Transcript

log = logging.getLogger(__name__)


def findings_fix_key(commit: str) -> str:
    """Return the key of the note that we pushed this commit to mend our own findings."""
    return f"findings:{commit}"


class ServerContext(JobContext):
    """The context of a job on the server, which answers the engine's questions from the database."""

    def __init__(
        self, setup: ServerSetup, database: Database, accounts: Accounts, recall: Recall, record: JobRecord
    ) -> None:
        self.setup, self.database, self.accounts, self.record = setup, database, accounts, record
        self._recall = recall
        self.rules = RuleStore(database, setup.host.server_url, record.ref.repository)
        self.served = accounts.of_job(record.account, record.ref)
        self.ignores_strangers = self.served.account.strangers == "ignore"
        self.trigger = read_trigger(record.request)
        self.origin = self.trigger.origin
        self._seeded_agent: Agent | None = None
        self._checks: dict[str, CommitCheck] = {}
        self.conversation = Conversation(database, record.thread)
        self.findings, self.held_fixes = FindingStore(database, record.thread), HeldFixes(database, record.thread)
        is_shadow = was_in_shadow(database, self.served) if record.is_shadow is None else record.is_shadow
        self._use_shadow(is_shadow or self.served.account.shadow)

    def find_out_about_shadow(self) -> None:
        """Settle whether this job runs in shadow mode, for all its steps. Call it before `api` is first used."""
        is_shadow = is_in_shadow(self.database, self.accounts, self.served)
        JobStore(self.database).set_shadow(self.record.id, is_shadow)
        self._use_shadow(is_shadow)

    def _use_shadow(self, is_shadow: bool) -> None:
        self.options = JobOptions(post=not is_shadow, is_shadow=is_shadow)

    @cached_property
    def api(self) -> ThreadForge:
        api = self.accounts.thread_api(self.served, self.record.ref)
        if self.options.is_shadow or self.trigger.kind == "outcomes":
            api.forbid_writes()
        return api

    @property
    def settings(self) -> Settings:
        return self.accounts.settings(self.served.account)

    @property
    def command_prefix(self) -> str:
        return f"@{self.accounts.rules(self.served.account).mention}"

    @property
    def autofix_command_prefix(self) -> str:
        return self.command_prefix

    @property
    def cost_usd(self) -> float:
        return SpendStore(self.database).of_job(self.record.id)

    def check(self, commit: str) -> CommitCheck:
        key = hashlib.sha256(self.record.id.encode()).hexdigest()[:16]
        return self._checks.setdefault(commit, self.api.check(commit, key, self.api.me))

    def subject(self) -> Pull:
        subject = self.api.subject()
        self.conversation.follow(subject)
        if self.trigger.kind != "outcomes":
            self.conversation.update()
        return subject

    def earlier_reviews(self, pull: Pull) -> ReviewRecord:
        """Return the record of our earlier reviews. In shadow mode the forge has none, so the database supplies it."""
        if not self.options.is_shadow:
            return super().earlier_reviews(pull)
        findings = {tracked.id: posted for tracked in self.tracked_findings() if (posted := unposted(tracked))}
        return replace(record_of_checks(shadow_checks(self.database, self.record.thread), pull), findings=findings)

    def tracked_findings(self) -> list[TrackedFinding]:
        return list(self.findings.tracked().values())

    def is_rejected(self, fix: str) -> bool:
        return self.held_fixes.states().get(fix) == "rejected"

    def transcript(self, *, for_writer: bool) -> Transcript:
        return self.conversation if for_writer else PublicPart(self.conversation)

    def turn_options(self, trigger: Trigger, subject: Pull, *, for_writer: bool) -> TurnOptions:
        persona = self._persona(f"{self.origin.text}\n{subject.title}", for_writer=for_writer)
        follow_up = "" if self.origin.is_private else self.command_prefix
        return TurnOptions(
            command_prefix=self.command_prefix,
            follow_up=follow_up,
            bots=self.served.account.allowed_bots,
            persona=persona,
            may_fix=True,
        )

    def command(self, request: CommandRequest, subject: Pull) -> ReplyProgress | None:
        commands = ServerCommands(
            context=self,
            trigger=self.trigger,
            account=self.served.account,
            database=self.database,
            thread=self.record.thread,
            rules=self.rules,
        )
        return commands.carry_out(request, subject)

    def is_for_another(self, trigger: Trigger) -> bool:
        """Whether the repository's Action acts on the same comment, so that the server must leave it alone."""
        request = trigger.request
        # The Action does not believe an App's comment, so it cannot deliver a fix that the App holds.
        if isinstance(request, ApprovalRequest) and self.held_fix(request.fix) and not self.api.user:
            return False
        return bool(trigger.workflow) and reaches_the_action(self.api, trigger)

    def explains_failure(self, trigger: Trigger) -> bool:
        return trigger.kind not in ("push", "rework", "outcomes")

    def held_fix(self, id: str) -> Fix | None:
        shown = self.conversation.proposals(id)
        return Fix.unpacked(shown[0].facts.proposal) if shown else None

    def held_round(self, fix: str) -> RoundResult | None:
        stored = (entry.facts.round for entry in self.conversation.proposals(fix) if entry.facts.round)
        return next((values.load(RoundResult, text) for text in stored), None)

    def is_round_called_off(self) -> bool:
        row, switch = thread_row(self.database, self.record.thread), switch_of(self.database, self.record.thread)
        return not (switch or Switch()).is_on or bool(row and row.is_archived)

    def has_later_push(self) -> bool:
        return JobStore(self.database).has_later(self.record, "push")

    def was_pushed_for_findings(self, commit: str) -> bool:
        return self.conversation.entry(findings_fix_key(commit)) is not None

    def ledger(self, *, is_turn: bool, is_strangers: bool) -> DailyLedger:
        """Return the ledger that charges this job's model calls to its account's daily budget."""
        return DailyLedger(
            store=SpendStore(self.database),
            served=self.served,
            job=self.record.id,
            is_turn=is_turn,
            is_strangers=is_strangers,
            clock=time.time,
        )

    @contextmanager
    def job(self, purpose: Purpose, *, for_writer: bool) -> Iterator[Job]:
        """Yield a `Job` with a folder and the daily budget. Only a writer's turn gets the thread's own folder."""
        is_turn, account = purpose == "turn", self.served.account
        ledger = self.ledger(is_turn=is_turn, is_strangers=not for_writer)
        if purpose in ("turn", "review"):
            ledger.check()
        thread = self.record.thread if is_turn and for_writer else None
        try:
            with workspace(self.setup.workspaces(account), thread) as folder:
                yield self._job_in(folder, ledger)
        except OverBudget as error:
            raise (ledger.spent_by(error, account.turn_budget_usd) if is_turn else error) from None
        finally:
            # A turn may have gone on while its seed was revoked.
            if self._seeded_agent:
                Consent(self.database).clean_up_after(self._seeded_agent)

    def _job_in(self, folder: Path, ledger: DailyLedger) -> Job:
        setup = self.setup
        return Job(
            settings=self.settings.model_copy(update={"setup_env": self._setup_env()}),
            environ=setup.environ,
            progress=log.debug,
            scratch=folder,
            mirrors=setup.home / "mirrors",
            installations=setup.home / "installations",
            ledger=ledger,
            private=(setup.home, *(setup.workspaces(account) for account in setup.accounts.values())),
            git_token=lambda repository: self.accounts.git_token(self.served, repository),
            before_push=self._refuse_after_a_stop,
            learned=self.rules.kept(),
            entrance="server",
        )

    def _refuse_after_a_stop(self) -> None:
        """Raise Cancelled if the job has been stopped.

        This asks the database, since the job's stop event is set only a moment later.
        """
        if JobStore(self.database).stopped([self.record.id]):
            raise Cancelled()

    def _persona(self, about: str, *, for_writer: bool) -> Persona:
        """Return the instructions of the account's agent, with its memories that bear on the text `about`.

        A stranger could have the memories read out, and so gets none.
        """
        if not (agent := Bindings(self.database, self.setup.accounts).agent_of(self.served.name)):
            return NOBODY
        memories = self._recall.memories_for_turn(agent, about) if for_writer else ()
        self._seeded_agent = agent if any(memory.context["source"] == SOURCE for memory in memories) else None
        return Persona(
            instructions=agent.instructions,
            memories=tuple(memory.text for memory in memories),
            seeded=agent.id if self._seeded_agent else "",
        )

    def _setup_env(self) -> tuple[str, ...]:
        """Return the names of the variables that this repository's set-up may see.

        A server has many repositories, so each gets only those that are listed for it by name.
        """
        listed = self.served.account.setup_env.items()
        return next(
            (names for repository, names in listed if repository.lower() == self.record.ref.repository.lower()), ()
        )
