"""Stage 6: pass, tripped or incomplete, and why."""

from collections import Counter
from collections.abc import Sequence

from pullwright.domain.config import GateRules
from pullwright.domain.findings import SEVERITIES, Finding
from pullwright.domain.text import count
from pullwright.review.result import FileCoverage, Gap, Gate, Opinion, TestSummary


def decide(
    rules: GateRules,
    *,
    findings: Sequence[Finding],
    files: Sequence[FileCoverage],
    tests: TestSummary,
    opinion: Opinion | None,
) -> tuple[Gate, tuple[Gap, ...]]:
    """A tripped gate's reasons go on to say what was left undone, too."""
    tripping = [*_severe(rules, findings), *_unsure(rules, opinion)]
    undone = [*(opinion.unfinished if opinion else ()), *_unread(files)]
    if tests.required and tests.not_run:
        undone.append(Gap("The configured tests could not run"))
    return "tripped" if tripping else "incomplete" if undone else "pass", (*tripping, *undone)


def _severe(rules: GateRules, findings: Sequence[Finding]) -> list[Gap]:
    counted = (each for each in findings if not (rules.proven_only and each.evidence == "quoted"))
    severities = Counter(each.severity for each in counted if each.severity in rules.fail_on)
    counts = " and ".join(f"{severities[each]} {each}" for each in SEVERITIES if each in severities)
    words = "findings trip" if severities.total() > 1 else "finding trips"
    return [Gap(f"{counts} {words} the gate")] if severities else []


def is_unsure(rules: GateRules, opinion: Opinion | None) -> bool:
    return bool(_unsure(rules, opinion))


def _unsure(rules: GateRules, opinion: Opinion | None) -> list[Gap]:
    if opinion is None or opinion.score is None or opinion.score >= rules.threshold:
        return []
    cause = f"The review is unsure: the judge scored it {opinion.score:.2f}, under {rules.threshold:g}"
    return [Gap(cause, f"A person should look at: {' '.join(map(_sentence, opinion.look_at)) or 'the whole change.'}")]


def _unread(files: Sequence[FileCoverage]) -> list[Gap]:
    reasons = [file.reason or "" for file in files if file.counts and not file.reviewed]
    limits = {"budget": "--budget", "max_files": "`max_files`"}
    to_raise = " and ".join(name for word, name in limits.items() if any(word in reason for reason in reasons))
    remedy = f"Raise {to_raise}, or review the change in parts." if to_raise else ""
    return [Gap(f"{count(len(reasons), 'file')} went unread", remedy)] if reasons else []


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
