"""The `backtest` command."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.text import Text

from pullwright.app.backtest import MOST_CASES, find_run, open_backtest
from pullwright.app.jobs import start_job
from pullwright.app.settings import load_settings
from pullwright.backtest import wording
from pullwright.backtest.cases import Case
from pullwright.backtest.page import to_html
from pullwright.backtest.report import CAVEATS, Comparison, Report, Scored, compared, report_of
from pullwright.cli import terminal
from pullwright.cli.commands import job_for
from pullwright.domain.errors import UsageError
from pullwright.domain.text import printable
from pullwright.review.report.json_v1 import dumps
from pullwright.review.report.text import Lines, prose
from pullwright.review.result import NoModel

_COLOURS = {"proved": "green", "caught": "green", "quiet": "green", "missed": "red", "flagged": "red"}
_TITLE_WIDTH = 25
_VALUE_WIDTH = 19


def list_cases(folder: Path, wanted: int, format: str, **flags: Any) -> int:
    """Print the cases that a backtest would review, and call no model."""
    _check_case_count(wanted)
    if format == "html":
        raise UsageError("--list has no page.", "Use --format text or json.")
    with job_for(format=format, **flags) as job, open_backtest(job, folder) as backtest:
        cases, notes = backtest.find_cases(wanted)
    if format == "json":
        terminal.write(dumps({"cases": [case.model_dump() for case in cases], "notes": notes}))
    else:
        rows = [(0, _case_title(case)) for case in cases]
        terminal.show([*rows, *((0, prose(line, "dim")) for line in (f"{wording.mix(cases)}.", *notes))])
    return 0


def run(
    folder: Path, wanted: int, total_usd: float | None, format: str, *, fresh: bool, against: str | None, **flags: Any
) -> int:
    """Run or resume a backtest, and print its report. Return 0 if it is complete, or else 3.

    `against` names an earlier run to compare it with.
    """
    _check_case_count(wanted)
    if total_usd is not None and not (0 < total_usd < math.inf):
        raise UsageError("--budget must be more than 0.", "It is the cap on all the reviews together, in US dollars.")
    earlier = find_run(against) if against else None
    settings = load_settings(os.environ, **flags)
    with (
        terminal.signals_as_interrupts(),
        terminal.Bar(shown=format == "text") as bar,
        start_job(settings, os.environ, bar.say) as job,
        open_backtest(job, folder) as backtest,
    ):
        roles, review_usd = backtest.roles(), backtest.config.budget_usd
        total_usd = total_usd or 2 * wanted * review_usd
        cap = (
            f"At most {_dollars(total_usd)} is spent in all, and {_dollars(min(review_usd, total_usd))} on one review."
        )
        terminal.tell(
            f"{roles.cause}. {roles.remedy}"
            if isinstance(roles, NoModel)
            else f"{cap} The model is {roles.reviewer[0]}."
        )
        with backtest.journal(wanted, roles, fresh=fresh) as journal:
            cases = journal.plan.cases
            if earlier:
                reviewed_earlier = {case.commit for case in earlier.cases if case.review}
                if reviewed_earlier.isdisjoint(case.commit for case in cases):
                    raise UsageError(
                        f"{against} has reviewed none of these cases.", "Compare two runs on one repository."
                    )
            resumed = ""
            if journal.results or journal.spent_usd:
                resumed = f" Going on, with {len(journal.results)} done and ${journal.spent_usd:.2f} spent."
            terminal.tell(f"Run {journal.id}: {wording.mix(cases)}.{resumed}")

            def advance() -> None:
                done = len(journal.results)
                bar.say(
                    f"Reviewed {done} of {len(cases)}, ${journal.spent_usd:.2f} spent or reserved", done, len(cases)
                )

            try:
                advance()
                why = backtest.review(journal, roles, total_usd, advance)
            except KeyboardInterrupt:
                terminal.tell(f"The same command goes on with this run; --show {journal.id} prints what it has.")
                raise
    report, page = report_of(journal), journal.path.with_suffix(".html")
    shown = compared(earlier, report) if earlier and journal.results else report
    page.write_text(to_html(shown))
    _print(shown, format)
    for line in filter(None, (why, f"As a page with charts: {page}")):
        terminal.tell(line)
    return 0 if report.complete else 3


def show(names: Sequence[str], format: str) -> int:
    """Print the report of one earlier run, or the comparison of two."""
    first, *rest = map(find_run, names)
    _print(compared(first, *rest) if rest else first, format)
    return 0


def _dollars(usd: float) -> str:
    """Format an amount with two decimals, unless that would round it or it is huge."""
    return f"${usd:.2f}" if usd == round(usd, 2) < 1e9 else f"${usd:g}"


def _check_case_count(wanted: int) -> None:
    if not 1 <= wanted <= MOST_CASES:
        raise UsageError(
            f"--cases must be from 1 to {MOST_CASES}.", "It is the number of bugs. As many controls join them."
        )


def _print(shown: Report | Comparison, format: str) -> None:
    if format == "text":
        terminal.show(_text(shown))
    else:
        terminal.write(to_html(shown) if format == "html" else dumps(shown.model_dump(mode="json")))


def _text(shown: Report | Comparison) -> Lines:
    """Yield a report or a comparison as text: each case, then the measures, then the caveats."""
    runs = shown.runs if isinstance(shown, Comparison) else (shown,)
    letters = ("A: ", "B: ") if len(runs) == 2 else ("",)
    for cases in zip(*(run.cases for run in runs), strict=True):
        marks = (
            (f"{letter}{wording.outcome(case):8} ", _COLOURS.get(wording.outcome(case), ""))
            for letter, case in zip(letters, cases, strict=True)
        )
        yield 0, Text.assemble(*marks, _case_title(cases[0]), no_wrap=True)
        if cases[0].lines:
            yield 4, prose(f"The faulty lines: {wording.faulty_lines(cases[0])}", "dim")
        for letter, case in zip(letters, cases, strict=True):
            yield from _review_lines(case, letter)
    yield 0, Text()
    yield 0, prose(f"Backtest of {runs[0].repository}: {wording.mix(runs[0].cases)}", "bold")
    for letter, run in zip(letters, runs, strict=True):
        yield 0, prose(f"{letter}Run {run.id}. {wording.about(run)}")
    yield 0, Text()
    yield from _measure_table(runs, letters)
    yield 0, Text()
    if isinstance(shown, Comparison):
        yield from ((0, prose(line)) for line in wording.differences(shown))
    warnings = dict.fromkeys(line for run in runs for line in wording.warnings(run))
    yield from ((0, prose(line, "yellow")) for line in warnings)
    yield 0, prose("What these numbers are not:", "dim")
    yield from ((2, prose(line, "dim")) for line in CAVEATS)


def _measure_table(runs: Sequence[Report], letters: Sequence[str]) -> Lines:
    """Yield a row for each measure and run, with its value and its confidence interval."""
    interval_column = _TITLE_WIDTH + len(letters[0]) + _VALUE_WIDTH
    yield 0, Text(" " * interval_column + "95% interval", "dim", no_wrap=True)
    for measure in wording.MEASURES:
        for title, letter, run in zip((measure.title, ""), letters, runs, strict=False):
            value = f"{measure.value(run):{_VALUE_WIDTH}}", "bold"
            yield 0, Text.assemble(f"{title:{_TITLE_WIDTH}}{letter}", value, measure.interval(run), no_wrap=True)


def _review_lines(case: Scored, letter: str) -> Lines:
    """Yield a case's findings, and the reasons why its review is incomplete, if it is."""
    if not case.review:
        return
    for finding in case.review.findings:
        where = f"{finding.path}:{finding.line}, {finding.severity}, {finding.evidence}"
        yield 4, prose(f"{letter}{finding.title} ({where})")
    if case.review.gate == "incomplete":
        for reason in case.review.reasons:
            yield 4, prose(f"{letter}{reason}", "yellow")


def _case_title(case: Case) -> Text:
    """Return the line that names a case: its kind, its commit and that commit's subject."""
    return Text.assemble(
        (f"{wording.kind(case):14}", "dim"),
        (printable(case.commit[:10]), "cyan"),
        f" {printable(case.subject)}",
        no_wrap=True,
    )
