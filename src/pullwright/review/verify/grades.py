"""From the verifier's grades to candidates: what it confirmed, what it let go, and what it left ungraded."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.findings import Finding, Severity
from pullwright.domain.text import one_line
from pullwright.review.answers import Grade, Suspicion
from pullwright.review.result import Dropped
from pullwright.review.verify.claims import Claim
from pullwright.review.verify.tools import TryProof

RuleLookup = Callable[[str | None], tuple[str, str] | None]

_KNOWN = re.compile(r"K(\d{1,6})", re.IGNORECASE)


@dataclass
class Graded:
    """`rules_used` holds, by id, the writers' rules that excused a suspicion."""

    claims: list[Claim] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    ungraded: list[Suspicion] = field(default_factory=list)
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
    by_number = {grade.suspicion: grade for grade in reversed(grades) if grade.suspicion in numbered}
    added = [grade for grade in grades if grade.suspicion not in numbered and grade.grade != "wrong"]
    result = Graded(ungraded=[suspicion for number, suspicion in numbered.items() if number not in by_number])
    pairs = [(numbered[number], by_number[number]) for number in numbered if number in by_number]
    for suspicion, grade in [*pairs, *((None, grade) for grade in added)]:
        claim = _claim(suspicion, grade, proofs, rule_named)
        same_as = (grade.same_as or "").strip()
        twin = by_number.get(int(same_as)) if same_as.isdecimal() and len(same_as) < 7 else None
        if twin and twin is not grade and _stands_for(twin, grade):
            result.dropped.append(_dropped(claim, "It has the same cause as another finding."))
        elif grade.grade == "wrong":
            result.dropped.append(_dropped(claim, grade.reason))
            result.rules_used |= dict(filter(None, [rule_named(grade.rule)]))
        else:
            number = int(match[1]) if (match := _KNOWN.fullmatch(same_as)) else 0
            result.claims.append(replace(claim, same_as=known[number - 1] if 1 <= number <= len(known) else None))
    return result


def _stands_for(twin: Grade, grade: Grade) -> bool:
    """Whether `grade` can be dropped for its twin. A twin that is graded lower, or points on, would lose it."""
    return not twin.same_as and (twin.grade == "finding" or twin.grade == grade.grade == "minor")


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
        grade = grade.model_copy(update=tried.model_dump(include={"path", "quote", "replacement"}))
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
        proof_path=proof_path,
        proof_code=grade.proof_code or (tried.proof_code if tried else ""),
        rule=f"Rule `{rule[0]}`: {rule[1]}" if rule else "",
        relied_on=tuple(grade.relied_on),
    )


def _severity(grade: Grade, suspicion: Suspicion | None) -> Severity:
    """The grade decides whether it is `low`, whatever severity comes with it."""
    severity = grade.severity or (suspicion.severity if suspicion else "medium")
    return "low" if grade.grade == "minor" else "medium" if severity == "low" else severity


def _dropped(claim: Claim, reason: str) -> Dropped:
    return Dropped(one_line(claim.path), claim.title, "reflection", one_line(reason, 400))
