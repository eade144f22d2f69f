"""The file that records a backtest's run, so that it can be resumed.

It has a line of JSON for the plan, for each sum reserved or given back, and for each case reviewed. Lines are only
added, so a run that is killed loses nothing, and what it had reserved stays spent.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pullwright.backtest.cases import Case
from pullwright.domain.errors import UsageError
from pullwright.llm.cost.prices import Unit, in_usd
from pullwright.llm.errors import OverBudget


class BacktestPlan(BaseModel):
    """The cases that a run is to review, and with which models and rules. Runs that would do the same share a `key`."""

    version: int = 1
    key: str
    repository: str
    head: str
    started_at: str
    model: str | None
    judge_model: str | None
    rules: list[str]
    notes: list[str]
    cases: list[Case]


class CaseResult(BaseModel):
    """The review of one case, and how long it took. `review` is in the public JSON format."""

    commit: str
    seconds: float
    review: dict[str, Any]


class _Line(BaseModel):
    """One line of a journal, which sets one of these fields."""

    plan: BacktestPlan | None = None
    usd: float = 0
    result: CaseResult | None = None


@dataclass(kw_only=True)
class Journal:
    """A run's plan, spending and results, kept in step with its file."""

    path: Path
    plan: BacktestPlan
    spent_usd: float = 0
    results: dict[str, CaseResult] = field(default_factory=dict)

    @classmethod
    def begin(cls, path: Path, plan: BacktestPlan) -> "Journal":
        journal = cls(path=path, plan=plan)
        journal.add(plan=plan)
        return journal

    @classmethod
    def read(cls, path: Path) -> "Journal":
        lines = []
        for text in path.read_bytes().splitlines():
            with suppress(ValidationError):  # A line that a crash cut short.
                lines.append(_Line.model_validate_json(text))
        if not lines or not lines[0].plan:
            raise UsageError(f"{path} is damaged.", "Delete it, and run the backtest again.")
        results = {line.result.commit: line.result for line in lines if line.result}
        return cls(path=path, plan=lines[0].plan, spent_usd=sum(line.usd for line in lines), results=results)

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def left(self) -> list[Case]:
        """The cases that have not been reviewed yet."""
        return [case for case in self.plan.cases if case.commit not in self.results]

    def add(self, *, plan: BacktestPlan | None = None, usd: float = 0, result: CaseResult | None = None) -> None:
        """Append a line to the file, and apply it to this object."""
        line = _Line(plan=plan, usd=usd, result=result).model_dump_json(exclude_defaults=not plan)
        with self.path.open("ab") as file:
            file.write(f"\n{line}".encode())
        self.spent_usd += usd
        if result:
            self.results[result.commit] = result


class TotalLedger:
    """A ledger that holds all the reviews of a run to one budget, whichever thread they are on."""

    def __init__(self, journal: Journal, total_usd: float) -> None:
        self._journal, self._total_usd = journal, total_usd
        self._held: list[float] = []
        self._lock = threading.Lock()

    @property
    def left_usd(self) -> float:
        return self._total_usd - self._journal.spent_usd

    def cap(self, unit: Unit, wanted: float) -> float:
        """Return `wanted` as it is, since a single review keeps its own budget."""
        return wanted

    def hold(self, unit: Unit, amount: float) -> int:
        """Reserve an amount, and return a ticket for `settle`. Raises OverBudget if too little is left."""
        with self._lock:
            if (usd := in_usd(unit, amount)) > self.left_usd:
                raise OverBudget("the backtest's budget is spent", "Raise --budget.")
            self._journal.add(usd=usd)
            self._held.append(usd)
            return len(self._held) - 1

    def settle(self, ticket: int, unit: Unit, amount: float) -> None:
        """Replace a ticket's reservation by the amount that was really spent."""
        with self._lock:
            self._journal.add(usd=in_usd(unit, amount) - self._held[ticket])

    def record(self, result: CaseResult) -> None:
        with self._lock:
            self._journal.add(result=result)
