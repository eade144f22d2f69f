"""Keeps one finding for each defect: merges repeats, joins a model's finding to a check's, and limits minor ones."""

from collections.abc import Sequence
from dataclasses import replace

from pullwright.domain.findings import EVIDENCE, MOST_MINOR_FINDINGS, Finding, is_graver, rank, reads_alike
from pullwright.review.report.wording import location
from pullwright.review.result import Dropped
from pullwright.review.verify.claims import Candidate

# A failing test is blamed on a whole run of changed lines. A long one may well hold a second defect.
_LONGEST_SURE_SPAN = 10


def without_repeats(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Merge candidates that the verifier called the same, or that are on one line in much the same words."""
    kept: list[Candidate] = []
    for candidate in candidates:
        index = next((index for index, earlier in enumerate(kept) if _is_repeat(candidate, earlier)), None)
        if index is None:
            kept.append(candidate)
        else:
            kept[index] = _merged(kept[index], candidate)
    return kept


def without_duplicates(candidates: Sequence[Candidate], groups: Sequence[Sequence[int]]) -> list[Candidate]:
    """Merge each group of candidates, given by number, into one that names the others' places."""
    kept = dict(enumerate(candidates, 1))
    for group in groups:
        numbers = [number for number in dict.fromkeys(group) if number in kept]
        for number in numbers[1:]:
            kept[numbers[0]] = _merged(kept[numbers[0]], kept.pop(number))
    return list(kept.values())


def join_with_checks(
    checked: Sequence[Finding], candidates: Sequence[Candidate]
) -> tuple[list[Finding], list[Candidate]]:
    """Add a model's explanation to a check's finding of the same defect. Return those, and the other candidates."""
    findings, others = list(checked), []
    for candidate in candidates:
        matches = (index for index, finding in enumerate(checked) if _is_same_defect(candidate, finding, candidates))
        index = next(matches, None)
        if index is None:
            others.append(candidate)
        else:
            findings[index] = _explained(findings[index], candidate.finding)
    return findings, others


def limit_minor(findings: Sequence[Finding], *, already_open: int) -> tuple[list[Finding], list[Dropped]]:
    """Keep the first few minor findings, and record the rest as dropped."""
    minor = [finding for finding in findings if finding.severity == "low"]
    extra = minor[max(0, MOST_MINOR_FINDINGS - already_open) :]
    reason = f"It is minor, and a review shows at most {MOST_MINOR_FINDINGS} of those."
    dropped = [Dropped(path=finding.path, title=finding.title, stage="reflection", reason=reason) for finding in extra]
    return [finding for finding in findings if finding not in extra], dropped


def _is_repeat(candidate: Candidate, earlier: Candidate) -> bool:
    new, old = candidate.finding, earlier.finding
    return candidate.same_as == old or ((new.id, new.line) == (old.id, old.line) and reads_alike(new, old))


def _merged(first: Candidate, second: Candidate) -> Candidate:
    """Merge two candidates into one that keeps the better evidence and the worse severity, and names both places."""
    best, weaker = sorted(
        (first, second), key=lambda candidate: (EVIDENCE.index(candidate.finding.evidence), rank(candidate.finding))
    )
    finding = replace(best.finding, severity=min(first.finding, second.finding, key=rank).severity)
    if (weaker.finding.path, weaker.finding.line) != (finding.path, finding.line):
        finding = replace(
            finding, body=f"{finding.body}\n\nAlso at `{location(weaker.finding)}`: {weaker.finding.title}"
        )
    return replace(best, finding=finding, same_as=first.same_as)


def lies_on_failure(finding: Finding, failure: Finding) -> bool:
    """Whether a model's finding is most likely the defect that a failing test was blamed on, going by their lines.

    A critical or a security finding is never taken for one: mending or dismissing the test would then lose it.
    """
    overlaps = finding.path == failure.path and finding.line <= failure.end_line and failure.line <= finding.end_line
    is_short = failure.end_line - failure.line < _LONGEST_SURE_SPAN
    is_ordinary = finding.by_a_model and finding.severity in ("high", "medium") and finding.found_by != "security"
    return failure.found_by == "tests" and overlaps and is_short and is_ordinary


def _is_same_defect(candidate: Candidate, checked: Finding, candidates: Sequence[Candidate]) -> bool:
    """Whether a model's candidate is the defect that a check has found.

    The verifier's word counts first. Without it, a candidate matches only if no other lies on the failure's lines.
    """
    if candidate.same_as:
        # A linter's or a scan's finding must not lend its evidence to a graver claim that nothing has proved.
        return candidate.same_as == checked and (checked.proof is not None or not is_graver(candidate.finding, checked))
    rivals = [rival for rival in candidates if rival.same_as == checked or lies_on_failure(rival.finding, checked)]
    return rivals == [candidate]


def _explained(checked: Finding, explanation: Finding) -> Finding:
    """Add a model's explanation to a check's finding, which keeps its id and its proof.

    A failing test's finding moves to the model's lines if they come with a fix.
    """
    where = "" if explanation.path == checked.path else f" (`{location(explanation)}`)"
    joined = replace(
        checked,
        severity=min(checked, explanation, key=rank).severity,
        other_ids=(*checked.other_ids, explanation.id),
        body=f"{checked.body}\n\n{explanation.title.removesuffix('.')}{where}. {explanation.body}",
    )
    if checked.found_by != "tests":
        return joined
    joined = replace(joined, patch=explanation.patch or checked.patch)
    if explanation.suggestion is None or explanation.path != checked.path:
        return joined
    lines = {name: getattr(explanation, name) for name in ("line", "end_line", "code", "hunk", "suggestion", "patch")}
    return replace(joined, **lines)
