"""A finished review, as plain data that the command line, the Action and the server can all show."""

from dataclasses import dataclass
from typing import Literal

from pullwright.domain.diff import Status
from pullwright.domain.findings import Finding
from pullwright.llm.cost.budget import total_usd
from pullwright.review.work import Reason, Shortfall, WorkKind

Gate = Literal["pass", "tripped", "incomplete"]


@dataclass(frozen=True, kw_only=True)
class NoModel:
    """Why a job has no model, and how to add one. `is_recheck` means that a push asked for the checks alone."""

    cause: str
    remedy: str = ""
    is_recheck: bool = False


@dataclass(frozen=True, kw_only=True)
class FileCoverage:
    """Whether one changed file was reviewed, and the reason if it was not.

    `counts` is false for ignored and binary files, which may go unread.
    """

    path: str
    status: Status
    reviewed: bool
    reason: str | None = None
    counts: bool = True


@dataclass(frozen=True, kw_only=True)
class TestSummary:
    """How one suite's run went, or that of all the `suites` together.

    `not_run` says why there was no run, and `stopped` why it ended early. `ran` is None where the command does not
    name its tests. `has_none` means that the changed code has no tests. `dependencies` says where those came from.
    """

    name: str = ""
    path: str = ""
    suites: tuple["TestSummary", ...] = ()
    dependencies: str | None = None
    not_run: str | None = None
    has_none: bool = False
    runner: str | None = None
    ran: int | None = None
    total: int | None = None
    new_failures: int = 0
    seconds: float = 0
    stopped: str | None = None


@dataclass(frozen=True, kw_only=True)
class Dropped:
    """A suspicion that did not become a finding, and why. `reflection` is the verify stage's public name."""

    path: str
    title: str
    stage: Literal["quote", "proof", "reflection"]
    reason: str


@dataclass(frozen=True, kw_only=True)
class RoleSpend:
    """What one role spent. `usd` is None if a model without a price took part.

    `max_usd` is the most that it can have cost, which is also known for a hosted model without a price.
    """

    role: str
    calls: int
    input_tokens: int
    output_tokens: int
    usd: float | None
    max_usd: float | None


@dataclass(frozen=True, kw_only=True)
class ModelAssessment:
    """What the models made of the change. `score` is the judge's confidence in the review."""

    model: str
    judge_model: str | None = None
    summary: str = ""
    score: float | None = None
    look_at: tuple[str, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    spend: tuple[RoleSpend, ...] = ()
    budget_usd: float = 0
    budget_tokens: int = 0

    @property
    def cost_usd(self) -> float | None:
        return total_usd(spend.usd for spend in self.spend)

    @property
    def max_cost_usd(self) -> float | None:
        return total_usd(spend.max_usd for spend in self.spend)


@dataclass(frozen=True, kw_only=True)
class Review:
    """A review's result: the gate, the findings, and what was and was not done.

    `tripping` are the findings that trip the gate. `required` are those of the `shortfalls` that keep the gate from
    passing. `opinion` is the models' assessment, or None if no model took part. `fixed` holds the ids of the earlier
    findings that are now fixed.
    """

    label: str
    base: str | None
    head: str | None
    gate: Gate
    tripping: tuple[Finding, ...]
    threshold: float
    shortfalls: tuple[Shortfall, ...]
    required: tuple[Shortfall, ...]
    files: tuple[FileCoverage, ...]
    findings: tuple[Finding, ...]
    tests: TestSummary
    notes: tuple[str, ...]
    opinion: ModelAssessment | None
    is_unsure: bool = False
    fixed: tuple[str, ...] = ()
    is_recheck_unfinished: bool = False

    @property
    def no_model(self) -> Shortfall | None:
        """The shortfall that says why no model read the change, if none was asked."""
        return next(
            (shortfall for shortfall in self.shortfalls if shortfall.reason in (Reason.NO_MODEL, Reason.RECHECK_ONLY)),
            None,
        )

    @property
    def counts_as_read(self) -> bool:
        """Whether a later review may build on this one's reading. One that is unsure or unfinished does not count."""
        is_verified_and_judged = not any(
            shortfall.work.kind in (WorkKind.VERIFY, WorkKind.JUDGE) for shortfall in self.shortfalls
        )
        return not self.no_model and not self.is_unsure and is_verified_and_judged

    @property
    def is_all_ignored(self) -> bool:
        """Whether every changed file is one that is not reviewed, such as a lock file or an image."""
        return bool(self.files) and not any(file.counts for file in self.files)
