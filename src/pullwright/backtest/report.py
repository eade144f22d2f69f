"""A run's scores, and two runs side by side. These models are the public JSON: keys may only be added."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from pullwright.backtest.cases import Case
from pullwright.backtest.journal import CaseResult, Journal
from pullwright.backtest.statistics import Figure, chance_of_split, mean, mean_count, rate
from pullwright.domain.errors import UsageError

CAVEATS = (
    "A reversed fix is easier than a natural bug: the change is small, and the right code is in plain sight.",
    "A model may have seen this history, if it is public.",
    "A finding on a control may be right: no later fix touched it, which does not prove it sound.",
    "Caught means a finding on the faulty lines. Whether it names the right fault is for you to read.",
)


class ReportedFinding(BaseModel, extra="allow"):
    """A finding as a review's public JSON holds it."""

    path: str
    line: int
    end_line: int
    severity: str
    title: str
    body: str
    evidence: str
    proof: dict[str, Any] | None = None


class ReportedReview(BaseModel, extra="allow"):
    """A review as its public JSON holds it."""

    gate: str
    headline: str
    reasons: list[str]
    summary: str | None
    cost_usd: float | None
    findings: list[ReportedFinding]

    @property
    def posted_findings(self) -> list[ReportedFinding]:
        """The findings that are scored. A minor one would never be the reason for a post."""
        return [finding for finding in self.findings if finding.severity != "low"]


class Scored(Case, frozen=True):
    """A case with its review and its outcome.

    `review` is None for a case that has not been reviewed. `caught` and `proved` are set only for bugs.
    """

    caught: bool | None = None
    proved: bool | None = None
    seconds: float | None = None
    review: ReportedReview | None = None

    def is_on_the_fault(self, finding: ReportedFinding) -> bool:
        """Whether a finding overlaps the case's faulty lines."""
        return any(
            finding.line <= last and first <= finding.end_line for first, last in self.lines.get(finding.path, ())
        )


class Scores(BaseModel):
    """The figures that sum up a run."""

    caught: Figure
    proved: Figure
    controls_flagged: Figure
    findings_per_control: Figure
    cost_usd: Figure
    seconds: Figure


class Report(BaseModel):
    """The result of one run: its settings, its scores and its cases."""

    version: Literal[1] = 1
    id: str
    repository: str
    head: str
    started_at: str
    model: str | None
    judge_model: str | None
    rules: list[str]
    complete: bool
    spent_usd: float
    scores: Scores
    notes: list[str]
    caveats: tuple[str, ...] = CAVEATS
    cases: list[Scored]


class Split(BaseModel):
    """The cases on which the runs differ, and how likely chance alone makes such a split."""

    only_first: int
    only_second: int
    p: float


class Comparison(BaseModel):
    """Two runs side by side, each cut down to the cases that both have reviewed."""

    version: Literal[1] = 1
    runs: tuple[Report, Report]
    caught: Split
    controls_flagged: Split
    caveats: tuple[str, ...] = CAVEATS


def report_of(journal: Journal) -> Report:
    cases = [_scored(case, journal.results.get(case.commit)) for case in journal.plan.cases]
    return Report(
        **journal.plan.model_dump(exclude={"key", "cases"}),
        id=journal.id,
        complete=not journal.left,
        spent_usd=max(0.0, round(journal.spent_usd, 6)),
        scores=_scores(cases),
        cases=cases,
    )


def compared(first: Report, second: Report) -> Comparison:
    """Compare two runs on the cases that both have reviewed. Raises UsageError if there are none."""
    reviewed = {case.commit: case for case in second.cases if case.review}
    pairs = [(case, reviewed[case.commit]) for case in first.cases if case.review and case.commit in reviewed]
    if not pairs:
        raise UsageError("These runs have reviewed no case in common.", "Compare two runs on one repository.")
    first_cases, second_cases = zip(*pairs, strict=True)
    runs = (_cut_down(first, first_cases), _cut_down(second, second_cases))
    caught = [(bool(a.caught), bool(b.caught)) for a, b in pairs]
    flagged = [(bool(_findings(a)), bool(_findings(b))) for a, b in pairs if a.kind == "control"]
    return Comparison(runs=runs, caught=_split(caught), controls_flagged=_split(flagged))


def _cut_down(run: Report, cases: Sequence[Scored]) -> Report:
    """Return the report with only these cases, scored anew."""
    return run.model_copy(update={"cases": list(cases), "scores": _scores(cases)})


def _split(pairs: Sequence[tuple[bool, bool]]) -> Split:
    """Count the cases that only one of two runs marks, and test whether chance explains that."""
    first, second = pairs.count((True, False)), pairs.count((False, True))
    return Split(only_first=first, only_second=second, p=round(chance_of_split(first, second), 4))


def _scored(case: Case, result: CaseResult | None) -> Scored:
    if result is None:
        return Scored(**case.model_dump())
    scored = Scored(**case.model_dump(), seconds=result.seconds, review=ReportedReview(**result.review))
    hits = list(filter(scored.is_on_the_fault, _findings(scored)))
    marks = {"caught": bool(hits), "proved": any(hit.evidence == "reproduced" for hit in hits)}
    return scored.model_copy(update=marks) if case.kind == "bug" else scored


def _findings(case: Scored) -> list[ReportedFinding]:
    return case.review.posted_findings if case.review else []


def _scores(cases: Sequence[Scored]) -> Scores:
    reviewed = [case for case in cases if case.review]
    bugs = [case for case in reviewed if case.kind == "bug"]
    on_controls = [len(_findings(case)) for case in reviewed if case.kind == "control"]
    return Scores(
        caught=rate([bool(case.caught) for case in bugs]),
        proved=rate([bool(case.proved) for case in bugs]),
        controls_flagged=rate(list(map(bool, on_controls))),
        findings_per_control=mean_count(on_controls),
        cost_usd=mean([case.review.cost_usd for case in cases if case.review and case.review.cost_usd is not None]),
        seconds=mean([case.seconds or 0 for case in reviewed]),
    )
