"""A finished review, as plain data for any entrance to show."""

from dataclasses import dataclass
from typing import Literal

from pullwright.domain.diff import Status
from pullwright.domain.findings import Finding
from pullwright.llm.budget import total_usd

Gate = Literal["pass", "tripped", "incomplete"]


@dataclass(frozen=True)
class Gap:
    """Something that was not done: why, and what would mend it. One that `may_pass` is a model that was not there."""

    cause: str
    remedy: str = ""
    may_pass: bool = False


@dataclass(frozen=True)
class FileCoverage:
    """`counts` is false for ignored and binary files, which may go unread."""

    path: str
    status: Status
    reviewed: bool
    reason: str | None = None
    counts: bool = True


@dataclass(frozen=True)
class TestSummary:
    """`ran` is None where the command does not name its tests. `required` means that one was configured."""

    not_run: Gap | None = None
    required: bool = False
    runner: str | None = None
    ran: int | None = None
    total: int | None = None
    new_failures: int = 0
    seconds: float = 0
    stopped: str | None = None


@dataclass(frozen=True)
class Dropped:
    """A model's claim that did not survive."""

    path: str
    title: str
    stage: Literal["quote", "proof", "reflection"]
    reason: str


@dataclass(frozen=True)
class Spend:
    """`usd` is None if a model without a price took part."""

    role: str
    calls: int
    input_tokens: int
    output_tokens: int
    usd: float | None


@dataclass(frozen=True)
class Opinion:
    """What the models made of the change."""

    model: str
    judge_model: str | None = None
    summary: str = ""
    score: float | None = None
    look_at: tuple[str, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    unfinished: tuple[Gap, ...] = ()
    spend: tuple[Spend, ...] = ()
    budget_usd: float = 0
    budget_tokens: int = 0

    @property
    def cost_usd(self) -> float | None:
        return total_usd(each.usd for each in self.spend)


@dataclass(frozen=True)
class Review:
    """Without an `opinion`, `no_model` says why, unless there was nothing for a model to read."""

    label: str
    base: str | None
    head: str | None
    gate: Gate
    reasons: tuple[Gap, ...]
    files: tuple[FileCoverage, ...]
    findings: tuple[Finding, ...]
    tests: TestSummary
    notes: tuple[str, ...]
    opinion: Opinion | None
    no_model: Gap | None
    is_unsure: bool = False
    fixed: tuple[str, ...] = ()
