"""Formats a review as styled lines for a terminal. No outside text is read as markup."""

import difflib
import re
from collections.abc import Iterator

from rich.text import Text

from pullwright.domain.findings import Finding
from pullwright.domain.text import keep_ends, printable
from pullwright.review.report import wording
from pullwright.review.result import Review

Lines = Iterator[tuple[int, Text]]

_GATES = {"pass": "bold green", "tripped": "bold red", "incomplete": "bold yellow"}
_SEVERITIES = {"critical": "bold white on red", "high": "bold red", "medium": "bold yellow", "low": "bold blue"}
_SIGNS = {"+": "green", "-": "red"}


def to_text(result: Review) -> Lines:
    """Yield a review's lines, each with the number of columns to indent it by."""
    yield 0, prose(wording.headline(result), _GATES[result.gate])
    for caveat in wording.caveats(result):
        yield 2, prose(caveat)
    if result.opinion and result.opinion.summary:
        yield 0, Text()
        yield 0, prose(result.opinion.summary)
    serious, minor = wording.split_minor(result.findings)
    for finding in serious:
        yield 0, Text()
        yield from _finding(finding)
    if minor:
        yield 0, Text()
    for finding in minor:
        yield from _heading(finding)
        yield 2, prose(finding.body.replace("\n\n", "\n"))
    for number, line in enumerate(wording.footer(result)):
        if number == 0:
            yield 0, Text()
        yield 0, prose(line, "dim")


def _heading(finding: Finding) -> Lines:
    yield (
        0,
        Text.assemble((finding.severity.upper(), _SEVERITIES[finding.severity]), " ", prose(finding.title, "bold")),
    )
    yield (
        2,
        Text.assemble((printable(wording.location(finding)), "cyan"), (f"  id {finding.id}", "dim"), no_wrap=True),
    )


def _finding(finding: Finding) -> Lines:
    yield from _heading(finding)
    if finding.hunk:
        yield from _diff(finding.hunk.split("\n"))
    elif finding.code:
        for number, line in enumerate(printable(finding.code).split("\n"), finding.line):
            yield 4, Text.assemble((f"{number:>{len(str(finding.end_line))}} | ", "dim"), line, no_wrap=True)
    yield 2, prose(finding.body.replace("\n\n", "\n"))
    yield 2, Text.assemble(("Evidence: ", "bold"), prose(wording.evidence_line(finding)))
    if proof := finding.proof:
        if proof.code:
            yield 2, Text.assemble(("Test: ", "bold"), printable(proof.tests[0].file))
            yield from code_block(proof.code.strip(), 4)
            yield 2, Text("Its output on the head:", "bold")
        yield from code_block(keep_ends(proof.output, 900), 4, "dim")
        yield 2, Text.assemble(("Replay: ", "bold"), f"pullwright replay {finding.id}")
    if finding.patch:
        yield 2, Text("Fix:", "bold")
        yield from _diff([line for line in finding.patch.splitlines() if not line.startswith(("diff ", "index "))])
    elif finding.suggestion is not None:
        yield 2, Text("Fix:", "bold")
        yield from _diff(_fix_lines(finding, finding.suggestion))


def _fix_lines(finding: Finding, suggestion: str) -> list[str]:
    """Return a suggestion as the lines of a diff. If only part of the old code was kept, show the new lines alone."""
    old, new = finding.code.split("\n"), suggestion.split("\n")
    if len(old) <= finding.end_line - finding.line:
        return [f"+{line}" for line in new]
    return list(difflib.unified_diff(old, new, n=len(old), lineterm=""))[3:]


def _diff(lines: list[str]) -> Lines:
    for line in lines:
        yield 4, Text(printable(line), _SIGNS.get(line[:1], ""), no_wrap=True)


def code_block(code: str, indent: int, style: str = "") -> Lines:
    if code:
        yield indent, Text(printable(code), style, no_wrap=True)


def prose(words: str, style: str = "") -> Text:
    """Return a sentence as styled text, with the parts in backticks highlighted."""
    text = Text(printable(words), style)
    text.highlight_regex(re.compile(r"`[^`\n]+`"), "cyan")
    return text
