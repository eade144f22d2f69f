"""Formats a review as Markdown that is safe to paste anywhere."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from pullwright.domain.findings import MOST_MINOR_FINDINGS, Finding
from pullwright.domain.markup.markdown import fenced, folded, inert, inert_line, span
from pullwright.domain.text import count
from pullwright.review.report.wording import caveats, evidence_line, footer, headline, location, split_minor
from pullwright.review.result import Review


def to_markdown(review: Review) -> str:
    return "\n\n".join(markdown_blocks(review)) + "\n"


def markdown_blocks(review: Review) -> list[str]:
    """Lay out a review in whole blocks: none opens a fence or a fold that another closes."""
    serious, minor = split_minor(review.findings)
    blocks = [
        f"## {inert_line(headline(review))}",
        bullets(caveats(review)),
        inert(review.opinion.summary) if review.opinion else "",
        *("\n\n".join(finding_blocks(finding, finding.id)) for finding in serious),
        folded_minor(minor),
        "### Coverage and cost" if review.files else "",
        bullets(footer(review)),
    ]
    return list(filter(None, blocks))


def folded_minor(findings: Sequence[Finding]) -> str:
    """Fold the first few minor findings, with a line for each."""
    shown = findings[:MOST_MINOR_FINDINGS]
    lines = [f"`{location(finding)}`: {finding.title.removesuffix('.')}. {finding.body}" for finding in shown]
    if len(findings) > len(shown):
        lines.append(f"{len(findings) - len(shown)} more are in the output of `pullwright review`.")
    return folded(count(len(findings), "minor finding"), bullets(lines)) if findings else ""


def bullets(lines: list[str]) -> str:
    return "\n".join(f"- {inert_line(line)}" for line in lines)


def language_of(path: str) -> str:
    """Return the language tag for a file's code fence, or an empty string if its suffix is not safe to use as one."""
    suffix = PurePosixPath(path).suffix[1:]
    return suffix if suffix.isalnum() and len(suffix) < 5 and suffix not in ("math", "stl") else ""


def folded_evidence(finding: Finding, replay: str) -> str:
    """Show a finding's evidence, with any proof folded under it. `replay` is the argument for `pullwright replay`."""
    proof = finding.proof
    if proof is None:
        return inert_line(evidence_line(finding))
    blocks = [
        fenced(proof.code.rstrip("\n"), language_of(proof.tests[0].file)) if proof.code else "",
        fenced(proof.output, "text") if proof.output else "",
        f"Run it again: {span(f'pullwright replay {replay}')}",
    ]
    return folded(inert_line(evidence_line(finding)), "\n\n".join(filter(None, blocks)))


def as_patch(finding: Finding) -> str:
    """Show a finding's fix as a patch, or return an empty string if it has no patch."""
    patch = (finding.patch or "").removesuffix("\n")
    return patch and f"Fix, to apply with `git apply`:\n\n{fenced(patch, 'diff')}"


def finding_blocks(finding: Finding, replay: str) -> list[str]:
    """Lay out one finding in full: its title, place, code, explanation, fix and evidence."""
    language = language_of(finding.path)
    blocks = [
        f"### {finding.severity.capitalize()}: {inert_line(finding.title)}",
        span(location(finding)),
        fenced(finding.hunk, "diff") if finding.hunk else finding.code and fenced(finding.code, language),
        inert(finding.body),
        as_patch(finding) or ("" if finding.suggestion is None else f"Fix:\n\n{fenced(finding.suggestion, language)}"),
        folded_evidence(finding, replay),
    ]
    return list(filter(None, blocks))
