"""The sentences that every format uses to describe a review. Backticks mark code."""

from collections import Counter
from collections.abc import Sequence

from pullwright.domain.findings import SEVERITIES, Finding
from pullwright.domain.text import count, first_few, one_line
from pullwright.review.result import ModelAssessment, Review, TestSummary
from pullwright.review.work import Reason, Shortfall, WorkKind

_GATES = {"pass": "Passed", "tripped": "Gate tripped", "incomplete": "Incomplete"}
_DROPPED = {"quote": "misquoted the code", "proof": "refuted by running", "reflection": "not confirmed"}
_STAGES = {"reviewers": "finding", "reflection": "verifying", "judge": "judging"}
_IN_TITLE_BY_REASON = {
    Reason.NO_MODEL: "no model",
    Reason.RECHECK_ONLY: "no model",
    Reason.CUT_SHORT: "tests cut short",
    Reason.CUT_SHORT_AFTER_RELATED: "tests cut short",
    Reason.NOT_LOADED: "some tests not loaded",
    Reason.UNRELATED_NOT_LOADED: "some tests not loaded",
    Reason.NOT_BUILT: "some code not built",
    Reason.MISSING_PROGRAM: "a service is missing",
    Reason.SANDBOX_LACKS: "some tests cannot run here",
}
_IN_TITLE_BY_WORK = {
    WorkKind.SCAN: "not scanned",
    WorkKind.TESTS: "tests not run",
    WorkKind.LINTER: "a linter not run",
    WorkKind.READ: "not read in full",
    WorkKind.VERIFY: "not verified in full",
    WorkKind.JUDGE: "not judged",
}


def headline(review: Review) -> str:
    """State the verdict in one line: the gate, the findings, and whatever was not done."""
    if not review.files:
        return f"No changes to review in {review.label}"
    serious, minor = split_minor(review.findings)
    parts = [count(len(serious), "finding")] if serious else []
    parts += [count(len(minor), "minor finding")] if minor else []
    parts += ["the review is unsure"] if review.is_unsure else []
    if not parts and review.is_all_ignored:
        parts = ["nothing was reviewed, as every changed file is ignored"]
    elif not parts:
        parts = ["this is not a clean review" if review.gate == "incomplete" else "no findings"]
    parts += ["no tests"] if review.tests.has_none else []
    return f"{_GATES[review.gate]}: {', '.join([*parts, *warnings(_shortfalls_to_show(review))])}"


def warnings(shortfalls: Sequence[Shortfall]) -> list[str]:
    """Name each kind of shortfall in a few words, for a title."""
    words = (
        _IN_TITLE_BY_REASON.get(shortfall.reason, _IN_TITLE_BY_WORK[shortfall.work.kind]) for shortfall in shortfalls
    )
    return list(dict.fromkeys(words))


def split_minor(findings: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Return the findings of medium or above, and the minor ones."""
    serious = [finding for finding in findings if finding.severity != "low"]
    minor = [finding for finding in findings if finding.severity == "low"]
    return serious, minor


def tripping_line(review: Review) -> str | None:
    """Count the findings that trip the gate, by severity. Return None if there are none."""
    severities = Counter(finding.severity for finding in review.tripping)
    counts = " and ".join(f"{severities[severity]} {severity}" for severity in SEVERITIES if severity in severities)
    return f"{counts} {'findings trip' if severities.total() > 1 else 'finding trips'} the gate" if severities else None


def unsure_line(review: Review) -> str | None:
    """Say that the judge's score is under the threshold, or return None if it is not."""
    if not (review.is_unsure and review.opinion):
        return None
    return f"The review is unsure: its confidence is {review.opinion.score:.2f}, under {review.threshold:g}"


def caveats(review: Review) -> list[str]:
    """Explain the headline's warnings, each with what to do about it."""
    lines = []
    if (unsure := unsure_line(review)) and review.opinion:
        places = " ".join(place if place.endswith((".", "?", "!")) else f"{place}." for place in review.opinion.look_at)
        lines.append(f"{unsure}. A person should look at: {places or 'the whole change.'}")
    lines += (f"{shortfall.message}. {shortfall.remedy}".strip() for shortfall in _shortfalls_to_show(review))
    return list(dict.fromkeys(lines))


def reasons(review: Review) -> list[str]:
    """Say why the gate is as it is, for programs that show no findings beside it."""
    tripping = tripping_line(review)
    return [*([f"{tripping}."] if tripping else []), *caveats(review)]


def _shortfalls_to_show(review: Review) -> list[Shortfall]:
    """List the shortfalls, the required ones first. Those that only follow from another are left out."""
    causes = [shortfall for shortfall in review.shortfalls if shortfall.reason is not Reason.NOT_REACHED]
    if not any(shortfall in review.required for shortfall in causes):
        causes = list(review.shortfalls)
    return sorted(causes, key=lambda shortfall: shortfall not in review.required)


def tests_line(tests: TestSummary) -> str:
    """Say how each suite's run went."""
    return ". ".join(map(_suite_line, tests.suites or [tests]))


def _suite_line(tests: TestSummary) -> str:
    line = _run_line(tests)
    return f"In `{one_line(tests.path, 80)}`: {line}" if tests.path else line


def _run_line(tests: TestSummary) -> str:
    if tests.not_run:
        return f"Tests not run: {tests.not_run}"
    failures = count(tests.new_failures, "new failure") if tests.new_failures else "no new failures"
    if tests.ran is None:
        return f"`{tests.runner}` ran in {tests.seconds:.1f} s and did not name its tests; {failures}"
    if tests.stopped:
        ran = f"{tests.ran:,} of {count(tests.total, 'test')}" if tests.total else count(tests.ran, "test")
        return f"{ran} ran before `{tests.runner}` was {tests.stopped}; {failures}"
    return f"{count(tests.ran, 'test')} ran in {tests.seconds:.1f} s with `{tests.runner}`; {failures}"


def coverage_line(review: Review) -> str:
    read = sum(file.reviewed for file in review.files)
    verb = "reviewed" if review.opinion else "checked"
    return f"{read:,} of {count(len(review.files), 'changed file')} {verb} in {review.label}"


def left_out(review: Review, *, most: int = 10) -> list[str]:
    """List the files that were not reviewed, with one line for each reason."""
    groups: dict[str, list[str]] = {}
    for file in sorted(review.files, key=lambda file: not file.counts):
        if not file.reviewed:
            groups.setdefault(file.reason or "", []).append(file.path)
    return [
        f"Left out ({reason}): " + first_few(paths, most, lambda path: f"`{path}`") for reason, paths in groups.items()
    ]


def dropped_line(opinion: ModelAssessment) -> str | None:
    """Count the dropped suspicions by why they were dropped. Return None if there are none."""
    stages = Counter[str](dropped.stage for dropped in opinion.dropped)
    reasons = ", ".join(f"{stages[stage]} {words}" for stage, words in _DROPPED.items() if stage in stages)
    return f"{count(len(opinion.dropped), 'suspicion')} dropped: {reasons}" if stages else None


def models_line(opinion: ModelAssessment) -> str:
    if not any(spend.calls for spend in opinion.spend):
        return f"No call to {opinion.model} was answered"
    if opinion.score is None:
        return f"Reviewed by {opinion.model}"
    confidence = f"The review's confidence is {opinion.score:.2f}, as {opinion.judge_model} judged it"
    return f"Reviewed by {opinion.model}. {confidence}"


def cost_line(opinion: ModelAssessment) -> str:
    calls = count(sum(spend.calls for spend in opinion.spend), "call")
    tokens = sum(spend.input_tokens + spend.output_tokens for spend in opinion.spend)
    if opinion.cost_usd is None and opinion.max_cost_usd is not None:
        return (
            f"Cost at most ${opinion.max_cost_usd:.3f} of ${opinion.budget_usd:g} in {calls}, as a model has no price"
        )
    if opinion.cost_usd is None:
        return f"Cost unknown, as a model has no price: {tokens:,} tokens (cap {opinion.budget_tokens:,}) in {calls}"
    roles = ", ".join(f"{_STAGES[spend.role]} ${spend.usd:.3f}" for spend in opinion.spend)
    return f"Cost ${opinion.cost_usd:.3f} of ${opinion.budget_usd:g} in {calls}" + (f": {roles}" if roles else "")


def footer(review: Review) -> list[str]:
    """Return the closing lines of a report: coverage, tests, notes, models and cost."""
    if not review.files:
        return []
    lines: list[str | None] = [coverage_line(review), *left_out(review)]
    has_caveat = any(shortfall.work.kind is WorkKind.TESTS for shortfall in review.shortfalls)
    lines += (
        _suite_line(tests) for tests in review.tests.suites or [review.tests] if not (tests.not_run and has_caveat)
    )
    lines += (note.removesuffix(".") for note in review.notes)
    if opinion := review.opinion:
        lines += [dropped_line(opinion), models_line(opinion), cost_line(opinion)]
    else:
        lines.append("No model was called, so this cost nothing")
    return [f"{line}." for line in lines if line]


def location(finding: Finding) -> str:
    """Return a finding's place as `path:line` or `path:first-last`."""
    end = f"-{finding.end_line}" if finding.end_line != finding.line else ""
    return f"{finding.path}:{finding.line}{end}"


def evidence_line(finding: Finding) -> str:
    if finding.proof:
        return f"Reproduced. {finding.proof.verdict}".strip()
    if finding.evidence == "tool":
        return f"Found by the {finding.found_by}."
    return "Quoted. It comes from reading the code; no test proves it."
