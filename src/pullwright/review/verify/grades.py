"""Applies the verifier's grades to the suspicions: which it confirmed, which it dropped, and which it left ungraded."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.findings import SEVERITIES, Finding, Severity
from pullwright.domain.text import one_line
from pullwright.review.answers import Grade, Suspicion
from pullwright.review.result import Dropped
from pullwright.review.verify.claims import Claim
from pullwright.review.verify.tools import TryProof

RuleLookup = Callable[[str | None], tuple[str, str] | None]

_NUMBER = re.compile(r"[0-9]{1,6}")
_KNOWN = re.compile(r"[Kk]([0-9]{1,6})")


@dataclass(kw_only=True)
class Graded:
    """What the grades say. `refuted` are the suspicions graded wrong, and `rules_used` the rules that excused any."""

    claims: list[Claim] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    ungraded: list[Suspicion] = field(default_factory=list)
    refuted: list[Suspicion] = field(default_factory=list)
    rules_used: dict[str, str] = field(default_factory=dict)


def apply_grades(
    suspicions: Sequence[Suspicion],
    grades: Sequence[Grade],
    *,
    known: Sequence[Finding],
    proofs: Mapping[str, TryProof],
    rule_named: RuleLookup,
) -> Graded:
    """Account for every suspicion, as a claim, as dropped or as ungraded. `proofs` is what was tried, by path."""
    numbered = dict(enumerate(suspicions, 1))
    first_grades = {grade.suspicion or 0: grade for grade in reversed(grades) if grade.suspicion in numbered}
    result = Graded(ungraded=[suspicion for number, suspicion in numbered.items() if number not in first_grades])
    # A grade of no suspicion adds a defect, and so does a second grade of one if it has a quote of its own.
    others = [
        grade for grade in grades if grade is not first_grades.get(grade.suspicion or 0) and grade.grade != "wrong"
    ]
    added = [grade for grade in others if grade.suspicion not in numbered or grade.quote]
    counted = [*(first_grades[number] for number in numbered if number in first_grades), *added]
    twins = [_twin_of(grade, first_grades) for grade in counted]
    claims = [_claim(numbered.get(grade.suspicion or 0), grade, proofs, rule_named) for grade in counted]
    for grade, twin, claim in zip(counted, twins, claims, strict=True):
        if twin:
            result.dropped.append(_dropped(claim, "It has the same cause as another finding."))
        elif grade.grade == "wrong":
            result.dropped.append(_dropped(claim, grade.reason))
            result.refuted.append(numbered[grade.suspicion or 0])
            result.rules_used |= dict(filter(None, [rule_named(grade.rule)]))
        else:
            folded = [
                duplicate.severity for duplicate, its_twin in zip(claims, twins, strict=True) if its_twin is grade
            ]
            severity = min([claim.severity, *folded], key=SEVERITIES.index)
            result.claims.append(replace(claim, severity=severity, same_as=_known_named(grade, known)))
    return result


def _twin_of(grade: Grade, grades: Mapping[int, Grade]) -> Grade | None:
    """Return the grade of the suspicion that this one is a duplicate of, or None if it must stand alone.

    It is not merged into one that is graded lower or is itself a duplicate, as it would then be lost.
    """
    match = _NUMBER.fullmatch((grade.same_as or "").strip())
    twin = grades.get(int(match[0])) if match else None
    if twin is None or twin.same_as or grade.grade == "wrong":
        return None
    return twin if twin.grade in ("finding", grade.grade) else None


def _known_named(grade: Grade, known: Sequence[Finding]) -> Finding | None:
    """Return the known finding that a grade's `same_as` names, such as K1, if there is one."""
    number = int(match[1]) if (match := _KNOWN.fullmatch((grade.same_as or "").strip())) else 0
    return known[number - 1] if 1 <= number <= len(known) else None


def _claim(suspicion: Suspicion | None, grade: Grade, proofs: Mapping[str, TryProof], rule_named: RuleLookup) -> Claim:
    """Join a grade to its suspicion. Models fill optional fields with empty strings, which count as absent."""
    path, line, quote, title, trigger = (
        (suspicion.path, suspicion.line, suspicion.quote, suspicion.title, suspicion.trigger)
        if suspicion
        else ("", 0, "", grade.reason, "")
    )
    proof_path = (grade.proof_path or "").removeprefix("./")
    tried = proofs.get(proof_path)
    if tried and tried.path and tried.quote and tried.replacement and not grade.replacement:
        # A proof of new code counts only with the fix that it was tried with.
        fix = {name: getattr(tried, name) for name in ("path", "quote", "replacement", "more_edits")}
        grade = grade.model_copy(update=fix)
    rule = rule_named(grade.rule or (suspicion.rule if suspicion else None))
    return Claim(
        path=grade.path or path,
        line=grade.line or line,
        quote=grade.quote or quote,
        severity=_severity(grade, suspicion),
        title=one_line(grade.title or title, 160),
        trigger=grade.trigger or trigger,
        body=grade.reason,
        found_by=grade.area or "correctness",
        replacement=grade.replacement or None,
        more_edits=grade.more_edits,
        proof_path=proof_path,
        proof_code=grade.proof_code or (tried.proof_code if tried else ""),
        rule=f"Rule `{rule[0]}`: {rule[1]}" if rule else "",
        relied_on=tuple(grade.relied_on),
    )


def _severity(grade: Grade, suspicion: Suspicion | None) -> Severity:
    """Return a claim's severity. It is `low` exactly if the grade is `minor`, whatever severity comes with it."""
    if grade.grade == "minor":
        return "low"
    severity = grade.severity or (suspicion.severity if suspicion else "medium")
    return "medium" if severity == "low" else severity


def _dropped(claim: Claim, reason: str) -> Dropped:
    return Dropped(path=one_line(claim.path), title=claim.title, stage="reflection", reason=one_line(reason, 400))
