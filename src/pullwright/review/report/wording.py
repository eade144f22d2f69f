"""The sentences that every format uses to describe a review. Backticks mark code."""

from collections import Counter

from pullwright.domain.findings import Finding
from pullwright.domain.text import count, first_few
from pullwright.review.result import Gap, Opinion, Review, TestSummary

_GATES = {"pass": "Passed", "tripped": "Gate tripped", "incomplete": "Incomplete"}
_DROPPED = {"quote": "misquoted the code", "proof": "refuted by running", "reflection": "rejected on reflection"}


def headline(review: Review) -> str:
    if not review.files:
        return f"No changes to review in {review.label}"
    parts = [count(len(review.findings), "finding") if review.findings else "no findings"]
    if review.gate == "incomplete" and not review.findings:
        parts = ["this is not a clean review"]
    parts += ["tests not run"] if review.tests.not_run else []
    parts += ["tests cut short"] if review.tests.stopped else []
    parts += ["no model"] if review.no_model else []
    return f"{_GATES[review.gate]}: {', '.join(parts)}"


def caveats(review: Review) -> list[str]:
    """Why the gate is as it is, and what the headline's warnings mean."""
    if not review.files:
        return []
    gaps = list(review.reasons)
    if not_run := review.tests.not_run:
        gaps.append(Gap(tests_line(review.tests), not_run.remedy))
    if review.no_model:
        gaps.append(review.no_model)
    return [f"{gap.cause}. {gap.remedy}".strip() for gap in gaps]


def tests_line(tests: TestSummary) -> str:
    if tests.not_run:
        return f"Tests not run: {tests.not_run.cause}"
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
    """A line for each reason, with the files that it kept out."""
    groups: dict[str, list[str]] = {}
    for file in sorted(review.files, key=lambda file: not file.counts):
        if not file.reviewed:
            groups.setdefault(file.reason or "", []).append(file.path)
    return [
        f"Left out ({reason}): " + first_few(paths, most, lambda path: f"`{path}`") for reason, paths in groups.items()
    ]


def dropped_line(opinion: Opinion) -> str | None:
    stages = Counter[str](each.stage for each in opinion.dropped)
    reasons = ", ".join(f"{stages[stage]} {words}" for stage, words in _DROPPED.items() if stage in stages)
    return f"{count(len(opinion.dropped), 'claim')} dropped: {reasons}" if stages else None


def score_line(opinion: Opinion) -> str:
    judged = "" if opinion.score is None else f"; {opinion.judge_model} scored the review {opinion.score:.2f}"
    return f"Model {opinion.model}{judged}"


def cost_line(opinion: Opinion) -> str:
    calls = count(sum(each.calls for each in opinion.spend), "call")
    tokens = sum(each.input_tokens + each.output_tokens for each in opinion.spend)
    if opinion.cost_usd is None:
        return f"Cost unknown, as a model has no price: {tokens:,} tokens (cap {opinion.budget_tokens:,}) in {calls}"
    roles = ", ".join(f"{each.role} ${each.usd:.3f}" for each in opinion.spend)
    return f"Cost ${opinion.cost_usd:.3f} of ${opinion.budget_usd:g} in {calls}" + (f": {roles}" if roles else "")


def footer(review: Review) -> list[str]:
    """Coverage and cost."""
    if not review.files:
        return []
    lines: list[str | None] = [coverage_line(review), *left_out(review)]
    lines.append(None if review.tests.not_run else tests_line(review.tests))
    lines += (note.removesuffix(".") for note in review.notes)
    if opinion := review.opinion:
        lines += [dropped_line(opinion), score_line(opinion), cost_line(opinion)]
    else:
        lines.append("No model was called, so this cost nothing")
    return [f"{line}." for line in lines if line]


def location(finding: Finding) -> str:
    end = f"-{finding.end_line}" if finding.end_line != finding.line else ""
    return f"{finding.path}:{finding.line}{end}"


def evidence_line(finding: Finding) -> str:
    if finding.proof:
        return f"Reproduced. {finding.proof.verdict}".strip()
    if finding.evidence == "tool":
        return f"Found by the {finding.found_by}."
    return "Quoted. It comes from reading the code; no test proves it."
