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


class Said(BaseModel, extra="allow"):
    """A finding, in the review's JSON."""

    path: str
    line: int
    end_line: int
    severity: str
    title: str
    body: str
    evidence: str
    proof: dict[str, Any] | None = None


class Read(BaseModel, extra="allow"):
    """A review's JSON."""

    gate: str
    headline: str
    reasons: list[str]
    summary: str | None
    cost_usd: float | None
    findings: list[Said]

    @property
    def posted_findings(self) -> list[Said]:
        """The findings that are scored. A minor one would never be the reason for a post."""
        return [finding for finding in self.findings if finding.severity != "low"]


class Scored(Case, frozen=True):
    """`review` is None for a case that has not been reviewed. `caught` and `proved` are for bugs."""

    caught: bool | None = None
    proved: bool | None = None
    seconds: float | None = None
    review: Read | None = None

    def is_on_the_fault(self, finding: Said) -> bool:
        return any(
            finding.line <= last and first <= finding.end_line for first, last in self.lines.get(finding.path, ())
        )


class Scores(BaseModel):
    caught: Figure
    proved: Figure
    controls_flagged: Figure
    findings_per_control: Figure
    cost_usd: Figure
    seconds: Figure


class Report(BaseModel):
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
    """Each run is cut down to the cases that both have reviewed."""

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
    reviewed = {each.commit: each for each in second.cases if each.review}
    pairs = [(each, reviewed[each.commit]) for each in first.cases if each.review and each.commit in reviewed]
    if not pairs:
        raise UsageError("These runs have reviewed no case in common.", "Compare two runs on one repository.")
    one, other = (
        run.model_copy(update={"cases": list(cases), "scores": _scores(cases)})
        for run, cases in zip((first, second), zip(*pairs, strict=True), strict=True)
    )
    caught = [(bool(a.caught), bool(b.caught)) for a, b in pairs]
    flagged = [(bool(_findings(a)), bool(_findings(b))) for a, b in pairs if a.kind == "control"]
    return Comparison(runs=(one, other), caught=_split(caught), controls_flagged=_split(flagged))


def _split(pairs: Sequence[tuple[bool, bool]]) -> Split:
    first, second = pairs.count((True, False)), pairs.count((False, True))
    return Split(only_first=first, only_second=second, p=round(chance_of_split(first, second), 4))


def _scored(case: Case, result: CaseResult | None) -> Scored:
    if result is None:
        return Scored(**case.model_dump())
    scored = Scored(**case.model_dump(), seconds=result.seconds, review=Read(**result.review))
    hits = list(filter(scored.is_on_the_fault, _findings(scored)))
    marks = {"caught": bool(hits), "proved": any(each.evidence == "reproduced" for each in hits)}
    return scored.model_copy(update=marks) if case.kind == "bug" else scored


def _findings(case: Scored) -> list[Said]:
    return case.review.posted_findings if case.review else []


def _scores(cases: Sequence[Scored]) -> Scores:
    reviewed = [each for each in cases if each.review]
    bugs = [each for each in reviewed if each.kind == "bug"]
    on_controls = [len(_findings(each)) for each in reviewed if each.kind == "control"]
    return Scores(
        caught=rate([bool(each.caught) for each in bugs]),
        proved=rate([bool(each.proved) for each in bugs]),
        controls_flagged=rate(list(map(bool, on_controls))),
        findings_per_control=mean_count(on_controls),
        cost_usd=mean([each.review.cost_usd for each in cases if each.review and each.review.cost_usd is not None]),
        seconds=mean([each.seconds or 0 for each in reviewed]),
    )
