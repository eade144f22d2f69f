"""A report's sentences, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import NamedTuple

from pullwright.backtest.cases import Case
from pullwright.backtest.report import Comparison, Report, Scored, Split
from pullwright.backtest.statistics import Figure
from pullwright.domain.text import count


class Measure(NamedTuple):
    """One of a run's scores as it is shown: its field in `Scores`, its title, and the format of its numbers."""

    key: str
    title: str
    form: str

    def of(self, report: Report) -> Figure:
        figure: Figure = getattr(report.scores, self.key)
        return figure

    def value(self, report: Report) -> str:
        figure = self.of(report)
        if figure.value is None:
            return "not measured"
        return self.form.format(figure.value) + ("" if figure.count is None else f" ({figure.count} of {figure.n})")

    def interval(self, report: Report) -> str:
        figure = self.of(report)
        return "" if figure.low is None else f"{self.form.format(figure.low)} to {self.form.format(figure.high)}"


MEASURES = (
    Measure("caught", "Bugs caught", "{:.0%}"),
    Measure("proved", "Bugs caught with proof", "{:.0%}"),
    Measure("controls_flagged", "Controls with a finding", "{:.0%}"),
    Measure("findings_per_control", "Findings on a control", "{:.2f}"),
    Measure("cost_usd", "Cost of a review", "${:.3f}"),
    Measure("seconds", "Time of a review", "{:.1f} s"),
)


def kind(case: Case) -> str:
    return "confirmed bug" if case.confirmed else case.kind


def outcome(case: Scored) -> str:
    """Say in a word or two how the review of a case went."""
    if not case.review:
        return "not reviewed"
    if case.kind == "bug":
        if case.proved:
            return "proved"
        return "caught" if case.caught else "missed"
    return "flagged" if case.review.posted_findings else "quiet"


def faulty_lines(case: Case) -> str:
    places = (
        f"{path}:{first}" + (f"-{last}" if last > first else "")
        for path, spans in case.lines.items()
        for first, last in spans
    )
    return ", ".join(places)


def about(report: Report) -> str:
    """Describe a run's models, rule files and spending."""
    judge = f", judged by {report.judge_model}" if report.judge_model != report.model else ""
    rules = ", ".join(report.rules) or "none"
    return f"{report.model or 'No model'}{judge}. Rule files: {rules}. ${report.spent_usd:.2f} of the budget was spent."


def mix(cases: list[Case] | list[Scored]) -> str:
    """Say how many bugs and controls there are."""
    bugs = [case for case in cases if case.kind == "bug"]
    confirmed = sum(bug.confirmed for bug in bugs)
    return f"{count(len(bugs), 'bug')} ({confirmed} confirmed by a test) and {count(len(cases) - len(bugs), 'control')}"


def warnings(report: Report) -> Iterator[str]:
    """Yield what a reader must know before trusting a run's figures."""
    if left := sum(not case.review for case in report.cases):
        yield f"Not finished: the figures leave out {count(left, 'case')}. The same command goes on from here."
    if incomplete := sum(bool(case.review and case.review.gate == "incomplete") for case in report.cases):
        yield f"Incomplete, and counted with what they found: {count(incomplete, 'review')}."
    yield from report.notes


def differences(comparison: Comparison) -> Iterator[str]:
    """Yield a line on how two runs differ in bugs caught, and one on controls flagged."""
    for what, split in (("Bugs caught", comparison.caught), ("Controls flagged", comparison.controls_flagged)):
        yield f"{what}: {_difference(split)}"


def _difference(split: Split) -> str:
    if not split.only_first + split.only_second:
        return "the same ones in both."
    verdict = "Chance hardly explains that" if split.p < 0.05 else "That may well be chance"
    return f"{split.only_first} by A alone, {split.only_second} by B alone. {verdict} (sign test, p = {split.p:.2g})."
