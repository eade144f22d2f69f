"""Writing a job's results into the workflow run's summary, log and outputs."""

from pullwright.action.runner import WorkflowRunner
from pullwright.domain.markup.markdown import fenced, folded
from pullwright.domain.pulls import CheckResult
from pullwright.domain.text import count, keep_ends
from pullwright.review.posting.plan import PostingPlan
from pullwright.review.report import wording
from pullwright.review.report.markdown import markdown_blocks
from pullwright.review.result import Review

_LONGEST_TRACE = 100_000


def report_review(runner: WorkflowRunner, review: Review, url: str | None, note: str) -> None:
    """Write a review into the run's summary, its log and its outputs."""
    model_review = review.opinion
    dropped = [
        f"{suspicion.path}: {suspicion.title} ({suspicion.stage}: {suspicion.reason})"
        for suspicion in (model_review.dropped if model_review else ())
    ]
    traces = [
        folded(title, fenced(keep_ends("\n".join(lines), _LONGEST_TRACE), "text"))
        for title, lines in (("Steps and tool calls", runner.trace), ("Dropped suspicions", dropped))
        if lines
    ]
    runner.summary(note, *markdown_blocks(review), *traces)
    runner.log(f"{wording.headline(review)}. {note}".strip())
    score, cost = (model_review.score, model_review.cost_usd) if model_review else (None, None)
    values = {"score": "" if score is None else f"{score:g}", "cost-usd": "" if cost is None else f"{cost:.4f}"}
    runner.outputs(gate=review.gate, **values, **{"review-url": url or ""})


def report_verdict(runner: WorkflowRunner, result: CheckResult) -> None:
    """Write a check's result into the run's summary and its `gate` output."""
    runner.summary(result.summary)
    if result.is_unfinished:
        runner.outputs(gate="incomplete")
    else:
        runner.outputs(gate="pass" if result.conclusion == "success" else "tripped")


def describe_plan(plan: PostingPlan) -> str:
    """Return what a dry run would have posted, for the log."""
    lines = ["Dry run. This would be posted:", f"Check: {plan.check.conclusion}: {plan.check.title}"]
    if plan.review:
        lines.append(f"Review on {plan.commit[:10]}, with {count(len(plan.review.comments), 'comment')}")
        lines += (f"Comment on {comment.path}:{comment.line}" for comment in plan.review.comments)
    lines += (f"Reply that this is fixed: {posted.finding.title}" for posted in plan.fixed)
    if plan.thumb:
        lines.append("A thumbs-up")
    return "\n".join(lines)
