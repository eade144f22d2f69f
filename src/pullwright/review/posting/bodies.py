"""Writes the Markdown of our reviews and inline comments."""

from collections.abc import Iterable, Sequence

from pullwright import __version__
from pullwright.domain.findings import Finding
from pullwright.domain.markup.markdown import fenced, folded, inert, inert_line, span
from pullwright.domain.text import count
from pullwright.review.posting.markers import Marker, StoredFinding
from pullwright.review.report import wording
from pullwright.review.report.markdown import (
    as_patch,
    bullets,
    finding_blocks,
    folded_evidence,
    folded_minor,
    language_of,
)
from pullwright.review.result import Review

# GitHub's limit is 65,535 characters, or possibly bytes.
BODY_BYTES = 65_000
_SHORTENED = "*Shortened to fit GitHub's limit. `pullwright review` prints all of it.*"


def fitted(blocks: Iterable[str], limit: int = BODY_BYTES) -> str:
    """Join Markdown blocks into a body of at most `limit` bytes, and end it with a notice if any was left out.

    A block is kept or left out whole, so that no fence or marker is cut.
    """
    kept = []
    room = limit - len(_SHORTENED)
    is_short = False
    for block in filter(None, blocks):
        size = len(block.encode()) + 2
        if size <= room:
            kept.append(block)
            room -= size
        else:
            is_short = True
    if is_short:
        kept.append(_SHORTENED)
    return "\n\n".join(kept)


def replay_address(pull_url: str, finding: Finding) -> str:
    """Return the address by which `pullwright replay` finds a posted finding.

    It is made from the pull request's URL, as a comment's own address is not known until it is posted.
    """
    return f"{pull_url}#pullwright-{finding.id}"


def comment_body(finding: Finding, pull_url: str, *, can_suggest: bool) -> str:
    """Write the inline comment for a finding.

    GitHub puts a suggestion in place of the commented lines, so set `can_suggest` only if those are exactly the
    finding's lines.
    """
    fix = as_patch(finding)
    if finding.suggestion is not None and can_suggest:
        fix = fenced(finding.suggestion, "suggestion")
    elif finding.suggestion is not None and not fix:
        code = fenced(finding.suggestion, language_of(finding.path))
        fix = f"In place of {span(wording.location(finding))}:\n\n{code}"
    return fitted(
        [
            Marker(kind="finding", findings=[StoredFinding.of(finding)]).line(),
            f"**{finding.severity.capitalize()}: {inert_line(finding.title)}**",
            inert(finding.body),
            fix,
            folded_evidence(finding, replay_address(pull_url, finding)),
            f"<sub>Found by: {inert_line(finding.found_by)}</sub>",
        ]
    )


def review_blocks(
    review: Review, pull_url: str, *, in_full: Sequence[Finding], earlier: Sequence[Finding]
) -> list[str]:
    """Lay out a review's body: the verdict, what the change does, the findings, and then the folded details.

    `in_full` are the findings that have no comment. `earlier` were posted before, and get a line each, as do
    the findings that have a comment.
    """
    serious, minor = wording.split_minor(review.findings)
    inline = [finding for finding in serious if finding not in in_full and finding not in earlier]
    still_open = [finding for finding in serious if finding in earlier]
    spelled_out = [finding for finding in serious if finding in in_full]
    footer = [*wording.footer(review), f"Pullwright {__version__}, at {(review.head or '')[:10]}."]
    return [
        f"### {inert_line(wording.headline(review))}",
        bullets(wording.caveats(review)),
        inert(review.opinion.summary) if review.opinion else "",
        _listed(inline),
        f"Still open:\n\n{_listed(still_open)}" if still_open else "",
        f"{count(len(review.fixed), 'finding')} fixed since the last review." if review.fixed else "",
        *("\n\n".join(finding_blocks(finding, replay_address(pull_url, finding))) for finding in spelled_out),
        folded_minor(minor),
        folded("Coverage, confidence and cost", bullets(footer)),
    ]


def _listed(findings: Sequence[Finding]) -> str:
    return bullets(
        [f"{finding.severity.capitalize()}, `{wording.location(finding)}`: {finding.title}" for finding in findings]
    )


def fixed_reply(commit: str) -> str:
    """Write the reply that tells a finding's thread that it is fixed."""
    return f"{Marker(kind='fixed').line()}\n\nFixed as of {commit[:10]}."
