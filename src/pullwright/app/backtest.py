"""Running a backtest: start or resume the run, and review its cases in parallel."""

import hashlib
import json
import os
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from pullwright.app.connecting import shared_reader
from pullwright.app.files import read_at_most
from pullwright.app.jobs import Job, start_job
from pullwright.app.models import ModelRoles, choose_models
from pullwright.app.repo_config import load_config
from pullwright.backtest.cases import Case, CaseFinder
from pullwright.backtest.history import MOST_FIX_FILES, MOST_FIX_LINES
from pullwright.backtest.journal import BacktestPlan, CaseResult, Journal, TotalLedger
from pullwright.backtest.report import Report, report_of
from pullwright.domain.configuration.schema import Config
from pullwright.domain.errors import UsageError
from pullwright.domain.limits import MIB
from pullwright.domain.stopping import run_stoppable, stopped_by
from pullwright.domain.text import one_line, timestamp, valid, without_bom
from pullwright.git.checkout import Checkout
from pullwright.git.locks import try_lock
from pullwright.git.objects import Objects, Tree
from pullwright.llm.cost.prices import NOTIONAL_USD
from pullwright.llm.prompts import is_rule_file
from pullwright.review.incremental import EarlierReview
from pullwright.review.report.json_v1 import dumps, to_json
from pullwright.review.result import NoModel
from pullwright.review.work import OUTAGES, Reason

MOST_CASES = 200
_LARGEST_REPORT = 64 * MIB
_AT_ONCE = min(4, max(2, os.cpu_count() or 1))
_ROUNDING_ERROR_USD = 1e-9


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """A backtest of one checkout, which puts its past bugs back and reviews them.

    The config and the rule files are those of the working tree (`today`), so that an edit can be tried.
    """

    job: Job
    checkout: Checkout
    objects: Objects
    today: Tree
    config: Config

    def find_cases(self, wanted: int) -> tuple[list[Case], list[str]]:
        """Return up to `wanted` bugs with their controls, and notes on whatever could not be found."""
        git, config = self.checkout.git, self.config
        finder = CaseFinder(
            git=git,
            objects=self.objects,
            tests=config.tests,
            open_testbed=lambda change: self.job.open_testbed(change, config, self.checkout),
            progress=self.job.progress,
        )
        cases = finder.find(wanted)
        notes = []
        bugs = [case for case in cases if case.kind == "bug"]
        if len(bugs) < wanted:
            deeper = " This clone is shallow: git fetch --unshallow" if self.checkout.is_shallow() else ""
            size = f"it edits at most {MOST_FIX_LINES} lines in {MOST_FIX_FILES} source files"
            what = f"its message says so or its test shows it, and {size}"
            notes.append(f"Found {len(bugs)} of the {wanted} bugs wanted. A fix counts if {what}.{deeper}")
        if len(cases) < 2 * len(bugs):
            notes.append("There are fewer controls than bugs: a control is a small commit that no later fix touched.")
        if finder.why_unconfirmed and not all(bug.confirmed for bug in bugs):
            notes.append(f"Some tests could not confirm their bug, as {finder.why_unconfirmed}.")
        return cases, notes

    @contextmanager
    def journal(self, wanted: int, roles: ModelRoles | NoModel, *, fresh: bool) -> Iterator[Journal]:
        """Open the journal of the newest run with the same inputs if it is unfinished, or else of a new run.

        With `fresh` it is always a new run. A lock keeps other processes out while the journal is open.
        """
        rules = {path: entry.oid for path, entry in self.today.entries.items() if is_rule_file(path)}
        head, sandbox = self.checkout.git.line("rev-parse", "HEAD"), self.job.settings.sandbox
        facts = json.dumps(
            [str(self.checkout.root), head, wanted, rules, self.config.model_dump(), repr(roles), sandbox]
        )
        key = hashlib.sha256(facts.encode()).hexdigest()[:16]
        (folder := runs_folder() / key).mkdir(0o700, parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            if not try_lock(lock.fileno()):
                raise UsageError("This backtest is running in another process.", "Wait for it, or stop it.")
            newest = None if fresh else max(folder.glob("*.jsonl"), key=os.path.getmtime, default=None)
            if newest and (journal := Journal.read(newest)).left:
                yield journal
                return
            cases, notes = self.find_cases(wanted)
            if not cases:
                raise UsageError("This history has no small bug fix to test with.", notes[0])
            if isinstance(roles, NoModel):
                reviewer = judge = None
                notes.append(f"{roles.cause}.")
            else:
                reviewer, judge = str(roles.reviewer[0]), str(roles.judge[0])
            if rules:
                notes.append("Every review gets today's rule files, which may tell of these bugs.")
            if sandbox == "none":
                notes.append("With no sandbox, a model's commands could read the later history.")
            plan = BacktestPlan(
                key=key,
                repository=valid(self.checkout.root.name),
                head=head,
                started_at=timestamp(time.time()),
                model=reviewer,
                judge_model=judge,
                rules=[f"{valid(path)} ({oid[:7]})" for path, oid in rules.items()],
                notes=notes,
                cases=cases,
            )
            yield Journal.begin(folder / f"{secrets.token_hex(4)}.jsonl", plan)

    def roles(self) -> ModelRoles | NoModel:
        """Choose the models that will review the cases."""
        return choose_models(self.config, self.job.settings, self.job.environ)

    def review(
        self, journal: Journal, roles: ModelRoles | NoModel, total_usd: float, advance: Callable[[], None]
    ) -> str:
        """Review the journal's remaining cases. Return why the run ended early, or "" if it finished.

        A case starts only if a whole review's budget is left for it, so that none runs out of money halfway. `advance`
        is called whenever cases have ended.
        """
        review_usd = min(self.config.budget_usd, total_usd)
        ledger = TotalLedger(journal, total_usd)
        tokens = int(min(self.config.budget_tokens, total_usd / NOTIONAL_USD))
        config = self.config.model_copy(update={"budget_usd": review_usd, "budget_tokens": tokens})
        needed_usd = 0 if isinstance(roles, NoModel) else review_usd - _ROUNDING_ERROR_USD
        waiting = journal.left
        running: set[Future[str]] = set()
        stop = threading.Event()
        why_ended = ""

        def work(case: Case) -> str:
            with stopped_by(stop):
                return self._review(case, config, roles, ledger)

        def has_room_for_another() -> bool:
            return len(running) < _AT_ONCE and ledger.left_usd >= needed_usd * (len(running) + 1)

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                while True:
                    while waiting and not why_ended and has_room_for_another():
                        running.add(pool.submit(work, waiting.pop(0)))
                    if not running:
                        break
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in done:
                        reason = future.result()
                        why_ended = why_ended or reason
                    advance()
            finally:
                stop.set()
        short = f"What is left of ${total_usd:g} does not cover a review of ${review_usd:g}. Raise --budget to go on."
        return why_ended or (short if waiting else "")

    def _review(self, case: Case, config: Config, roles: ModelRoles | NoModel, ledger: TotalLedger) -> str:
        """Review one case and record its result. Return why the review does not count, or "" if it does.

        A model that is down, or that the total budget cuts short, has not missed a bug.
        """
        began = time.monotonic()
        with (
            start_job(self.job.settings, self.job.environ, lambda _: None, "backtest") as job,
            self.checkout.objects(job.scratch / "git") as objects,
        ):
            change = case.change(objects, self.today)
            review = run_stoppable(
                replace(job, ledger=ledger).review(change, config, roles, self.checkout, EarlierReview())
            )
        if outage := next((shortfall for shortfall in review.shortfalls if shortfall.reason in OUTAGES), None):
            return f"{outage.message}. {outage.remedy}"
        is_starved = any(shortfall.reason in (Reason.BUDGET, Reason.TOKEN_BUDGET) for shortfall in review.shortfalls)
        if is_starved and config.budget_usd < self.config.budget_usd:
            return f"A review did not finish within ${config.budget_usd:g}. Raise --budget to go on."
        seconds = round(time.monotonic() - began, 2)
        ledger.record(CaseResult(commit=case.commit, seconds=seconds, review=json.loads(dumps(to_json(review)))))
        return ""


@contextmanager
def open_backtest(job: Job, folder: Path) -> Iterator[Backtest]:
    """Open a backtest of the checkout at `folder`. Raises UsageError if it has no commits or is a partial clone."""
    checkout = Checkout.find(folder)
    if not checkout.git.line_or_none("rev-parse", "--verify", "--quiet", "HEAD"):
        raise UsageError("This repository has no commits.", "A backtest needs a history with bug fixes.")
    if checkout.is_partial():
        raise UsageError("This is a partial clone, which lacks the files of its history.", "Clone it without --filter.")
    with checkout.objects(job.scratch / "git") as objects:
        today = checkout.working_tree(objects)
        yield Backtest(
            job=job,
            checkout=checkout,
            objects=objects,
            today=today,
            config=load_config(today, job.settings, shared_reader(job, checkout)),
        )


def runs_folder() -> Path:
    """Return the folder that holds the journals of all this user's backtests."""
    return platformdirs.user_state_path("pullwright") / "backtests"


def find_run(name: str) -> Report:
    """Return the report of an earlier run, given its id or the path of a file that holds its JSON."""
    if re.fullmatch(r"[0-9a-f]{8}", name) and (path := next(runs_folder().glob(f"*/{name}.jsonl"), None)):
        return report_of(Journal.read(path))
    if not Path(name).is_file():
        known = sorted(runs_folder().glob("*/*.jsonl"), key=os.path.getmtime, reverse=True)[:5]
        remedy = f"The newest are {', '.join(run.stem for run in known)}." if known else "Run a backtest first."
        raise UsageError(f'"{one_line(name)}" is neither a run\'s id nor a file.', remedy)
    with suppress(ValueError, RecursionError):
        return Report.model_validate(json.loads(without_bom(read_at_most(Path(name), _LARGEST_REPORT))))
    raise UsageError(f"{name} is not a backtest's report.", "Give a run's id, or what `--format json` printed for it.")
