"""Rendering a backtest's report as one HTML page, which has no script and fetches nothing."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources

from pullwright.backtest import wording
from pullwright.backtest.report import CAVEATS, Comparison, Report, Scored
from pullwright.domain.text import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def to_html(shown: Report | Comparison) -> str:
    runs = shown.runs if isinstance(shown, Comparison) else (shown,)
    letters = ("A", "B") if len(runs) == 2 else ("",)
    title = f"Backtest of {runs[0].repository}"
    notes = [
        *(wording.differences(shown) if isinstance(shown, Comparison) else ()),
        *(line for run in runs for line in wording.warnings(run)),
    ]
    body = [
        _tag("h1", title),
        _tag("p", f"{wording.mix(runs[0].cases)}, at {runs[0].head[:10]}.", "muted"),
        *(
            f"<p><i class='key run{n}'></i>{_tag('b', f'{letters[n]} {run.id}')} {_text(wording.about(run))}</p>"
            for n, run in enumerate(runs)
        ),
        *(_tag("p", line, "note") for line in dict.fromkeys(notes)),
        f"<div class=charts>{''.join(_chart(measure, runs, letters) for measure in wording.MEASURES)}</div>",
        _tag("p", "A bar is the figure, and the line across it its 95% interval.", "muted"),
        "<h2>What these numbers are not</h2>",
        f"<ul>{''.join(_tag('li', caveat) for caveat in CAVEATS)}</ul>",
        "<h2>The cases</h2>",
        *(_case(cases, letters) for cases in zip(*(run.cases for run in runs), strict=True)),
    ]
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="content-security-policy" content="{_POLICY}">{_tag("title", title)}<style>{style}</style>'
    )
    page = "\n".join(
        ["<!doctype html>", f'<html lang="en"><head>{head}</head><body><main>', *body, "</main></body></html>\n"]
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _chart(measure: wording.Measure, runs: Sequence[Report], letters: Sequence[str]) -> str:
    """Return the chart of one measure, with a bar and its interval for each run."""
    figures = [measure.of(run) for run in runs]
    is_rate = figures[0].count is not None
    top = 1.0 if is_rate else max(figure.high or figure.value or 0 for figure in figures) or 1.0
    rows = []
    for n, (run, figure) in enumerate(zip(runs, figures, strict=True)):
        # The track runs from 1 to 99 on a drawing that is 100 wide.
        value, low, high = (f"{1 + (number or 0) / top * 98:.1f}" for number in (figure.value, figure.low, figure.high))
        ends = "" if figure.low is None else f'<path d="M{low} 5H{high}M{low} 2V8M{high} 2V8"/>'
        interval = _tag("span", measure.interval(run), "muted")
        rows.append(
            f"<p class=row>{_tag('b', f'{letters[n]} {measure.value(run)}')}{interval}</p>"
            '<svg viewBox="0 0 100 10" preserveAspectRatio="none" aria-hidden="true">'
            '<rect class="track" x="1" width="98" height="10"/>'
            f'<rect class="run{n}" x="1" width="{float(value) - 1:.1f}" height="10"/>{ends}</svg>'
        )
    scale = "".join(_tag("span", measure.form.format(end)) for end in (0, top))
    return f"<figure>{_tag('figcaption', measure.title)}{''.join(rows)}<p class='row scale muted'>{scale}</p></figure>"


def _case(cases: Sequence[Scored], letters: Sequence[str]) -> str:
    """Return the collapsible section of one case. `cases` holds its result in each run."""
    first = cases[0]
    marks = (
        _tag("span", f"{letter} {wording.outcome(case)}", f"mark {wording.outcome(case)}")
        for letter, case in zip(letters, cases, strict=True)
    )
    name = f"{_tag('code', first.commit[:10])} {_text(first.subject)} {_tag('span', wording.kind(first), 'muted')}"
    faulty = _tag("p", f"The faulty lines: {wording.faulty_lines(first)}", "muted") if first.lines else ""
    reviews = (
        f"<section>{''.join(_review(case, letter))}</section>" for letter, case in zip(letters, cases, strict=True)
    )
    summary = f"<summary>{''.join(marks)} {name}</summary>"
    return f"<details>{summary}{faulty}<div class=reviews>{''.join(reviews)}</div></details>"


def _review(case: Scored, letter: str) -> Iterator[str]:
    """Yield the HTML of one run's review of a case."""
    if not (review := case.review):
        return
    cost = "" if review.cost_usd is None else f", ${review.cost_usd:.3f}"
    yield _tag("h3", f"{letter and f'{letter}: '}{review.headline} ({case.seconds:.1f} s{cost})")
    yield from (_tag("p", line, "muted") for line in (*review.reasons, review.summary) if line)
    for finding in review.findings:
        where = f"{finding.path}:{finding.line}, {finding.evidence}"
        if case.is_on_the_fault(finding):
            where += ", on the fault"
        yield f"<p>{_tag('b', f'{finding.severity.capitalize()}: {finding.title}')}<br>{_tag('code', where)}</p>"
        yield _tag("p", finding.body, "body")
        yield from (_tag("pre", str(text)) for key in ("code", "output") if (text := (finding.proof or {}).get(key)))


def _tag(name: str, text: str, classes: str = "") -> str:
    """Return an element that holds `text`, escaped."""
    return f"<{name}{classes and f' class={classes!r}'}>{_text(text)}</{name}>"


def _text(text: str) -> str:
    return escape(printable(text).strip())
