"""What each step of a job hands to the next. The server stores it as JSON, so a new field needs a default."""

from dataclasses import dataclass
from typing import Literal

from pullwright.app.engine.autofix import RoundResult
from pullwright.app.engine.turns import TurnResult
from pullwright.app.models import Cost
from pullwright.domain.outcomes import TrackedFinding
from pullwright.domain.pulls import CheckResult, Pull
from pullwright.memory.rules import Ruling
from pullwright.review.describing import Description
from pullwright.review.posting.plan import PostingPlan, ReviewDraft
from pullwright.threads.delivery import Delivery

JobStep = Literal["gather", "decide", "deliver", "publish"]
STEPS: tuple[JobStep, ...] = ("gather", "decide", "deliver", "publish")
# The server adds a step of its own. Its jobs outlive releases, so these names stay.
DURABLE_STEPS = (*STEPS, "finish")


@dataclass(frozen=True, kw_only=True)
class ReviewProgress:
    """The progress of a review or an override. `pull` is the pull request as it was when the job began.

    `plan` is what to post, and `draft` is enough to plan again. `verdict` completes the check where there is no plan.
    `closed_findings` holds the state of each earlier finding that is fixed or dismissed, by id.
    """

    pull: Pull
    checks_only: bool = False
    draft: ReviewDraft | None = None
    plan: PostingPlan | None = None
    closed_findings: tuple[tuple[str, str], ...] = ()
    verdict: CheckResult | None = None
    url: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReplyProgress:
    """The progress of a job that ends in a reply: its answer, and how its fix was delivered.

    `outcome` is the result of an auto-fix round, and `ruling` is a change to the repository's rules.
    """

    answer: TurnResult | None = None
    delivery: Delivery | None = None
    outcome: RoundResult | None = None
    ruling: Ruling | None = None
    url: str = ""


@dataclass(frozen=True, kw_only=True)
class DescriptionProgress:
    """A pull request's description at one commit. `url` is set once it stands in the body."""

    description: Description
    commit: str
    cost: Cost
    url: str = ""


@dataclass(frozen=True, kw_only=True)
class JobProgress:
    """Where a job stands after a step.

    With `is_over`, nothing is left to decide. `skipped` says why the job had nothing to do.
    `trouble` says why it failed, if the next job will fail in the same way until the operator steps in.
    """

    state: Literal["done", "failed", "stopped"] = "done"
    is_over: bool = False
    skipped: str = ""
    trouble: str = ""
    review: ReviewProgress | None = None
    reply: ReplyProgress = ReplyProgress()
    outcomes: tuple[TrackedFinding, ...] = ()
    described: DescriptionProgress | None = None
