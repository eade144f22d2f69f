"""A backtest, put together: find or resume the run, and review its cases side by side."""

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

MOST_CASES, _LARGEST_REPORT = 200, 64 * MIB
_AT_ONCE = min(4, max(2, os.cpu_count() or 1))


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """The config and the rule files are those of the working tree, so that an edit can be tried."""

    job: Job
    checkout: Checkout
    objects: Objects
    today: Tree
    config: Config

    def find_cases(self, wanted: int) -> tuple[list[Case], list[str]]:
        """With notes on what was wanted and not found."""
        git, config = self.checkout.git, self.config
        miner = CaseFinder(
            git=git,
            objects=self.objects,
            tests=config.tests,
            open_testbed=lambda change: self.job.open_testbed(change, config, self.checkout),
            progress=self.job.progress,
        )
        cases, notes = miner.find(wanted), []
        bugs = [each for each in cases if each.kind == "bug"]
        if len(bugs) < wanted:
            deeper = " This clone is shallow: git fetch --unshallow" * self.checkout.is_shallow()
            size = f"it edits at most {MOST_FIX_LINES} lines in {MOST_FIX_FILES} source files"
            what = f"its message says so or its test shows it, and {size}"
            notes.append(f"Found {len(bugs)} of the {wanted} bugs wanted. A fix counts if {what}.{deeper}")
        if len(cases) < 2 * len(bugs):
            notes.append("There are fewer controls than bugs: a control is a small commit that no later fix touched.")
        if miner.why_unconfirmed and not all(each.confirmed for each in bugs):
            notes.append(f"Some tests could not confirm their bug, as {miner.why_unconfirmed}.")
        return cases, notes

    @contextmanager
    def journal(self, wanted: int, roles: ModelRoles | NoModel, *, fresh: bool) -> Iterator[Journal]:
        """The newest run that does the same, if it is unfinished; else a new one. No other process has it meanwhile."""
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
            notes += [f"{roles.cause}."] if isinstance(roles, NoModel) else []
            notes += ["Every review gets today's rule files, which may tell of these bugs."] * bool(rules)
            notes += ["With no sandbox, a model's commands could read the later history."] * (sandbox == "none")
            reviewer, judge = (
                (None, None) if isinstance(roles, NoModel) else (str(roles.reviewer[0]), str(roles.judge[0]))
            )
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
        return choose_models(self.config, self.job.settings, self.job.environ)

    def review(
        self, journal: Journal, roles: ModelRoles | NoModel, total_usd: float, advance: Callable[[], None]
    ) -> str:
        """Why it ended early, if it did. A case starts only with a whole review's budget, so that none is starved."""
        each_usd, ledger = min(self.config.budget_usd, total_usd), TotalLedger(journal, total_usd)
        tokens = int(min(self.config.budget_tokens, total_usd / NOTIONAL_USD))
        config = self.config.model_copy(update={"budget_usd": each_usd, "budget_tokens": tokens})
        needed_usd = 0 if isinstance(roles, NoModel) else each_usd - 1e-9
        waiting, running, stop, why = journal.left, set[Future[str]](), threading.Event(), ""

        def work(case: Case) -> str:
            with stopped_by(stop):
                return self._review(case, config, roles, ledger)

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                while True:
                    while (
                        waiting
                        and not why
                        and len(running) < _AT_ONCE
                        and ledger.left_usd >= needed_usd * (len(running) + 1)
                    ):
                        running.add(pool.submit(work, waiting.pop(0)))
                    if not running:
                        break
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    why = next(filter(None, [why, *(each.result() for each in done)]), "")
                    advance()
            finally:
                stop.set()
        short = f"What is left of ${total_usd:g} does not cover a review of ${each_usd:g}. Raise --budget to go on."
        return why or (short if waiting else "")

    def _review(self, case: Case, config: Config, roles: ModelRoles | NoModel, ledger: TotalLedger) -> str:
        """Why it does not count, if so: a model that is down, or that the total starves, has not missed a bug."""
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
    checkout = Checkout.find(folder)
    if not checkout.git.ask("rev-parse", "--verify", "--quiet", "HEAD"):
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
    return platformdirs.user_state_path("pullwright") / "backtests"


def find_run(name: str) -> Report:
    """By its id, or from a file that holds its JSON."""
    if re.fullmatch(r"[0-9a-f]{8}", name) and (path := next(runs_folder().glob(f"*/{name}.jsonl"), None)):
        return report_of(Journal.read(path))
    if not Path(name).is_file():
        known = sorted(runs_folder().glob("*/*.jsonl"), key=os.path.getmtime, reverse=True)[:5]
        remedy = f"The newest are {', '.join(each.stem for each in known)}." if known else "Run a backtest first."
        raise UsageError(f'"{one_line(name)}" is neither a run\'s id nor a file.', remedy)
    with suppress(ValueError, RecursionError):
        return Report.model_validate(json.loads(without_bom(read_at_most(Path(name), _LARGEST_REPORT))))
    raise UsageError(f"{name} is not a backtest's report.", "Give a run's id, or what `--format json` printed for it.")
