"""The API for the Overview: whether the reviews help, and what they cost."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pullwright.review.conclude.shortfall_codes import WORDS
from pullwright.server.accounts.people import Person
from pullwright.server.jobs.ledger import day_of
from pullwright.server.status import ServerState
from pullwright.server.web.dependencies import Server, Who
from pullwright.store.findings import count_findings
from pullwright.store.reviews import count_reviews
from pullwright.store.spend import SpendStore

router = APIRouter(tags=["reports"])
DAYS = 14


class Day(BaseModel):
    day: str
    reviews_usd: float = 0
    turns_usd: float = 0


class Spend(BaseModel):
    account: str
    daily_budget_usd: float
    daily_turns_budget_usd: float = Field(description="The part of the day's budget that turns may use.")
    days: list[Day]


class Outcomes(BaseModel):
    fixed: int = 0
    dismissed: int = 0
    merged_open: int = 0
    open: int = 0
    closed: int = Field(0, description="Open when their pull request was closed without a merge.")
    unknown: int = Field(0, description="Merged before the server followed what became of findings.")


class RepositoryFigures(Outcomes):
    repository: str
    found: int
    posted: int = Field(description="Those that shadow mode did not keep back.")
    spend_usd: float


class FindingFigures(Outcomes):
    fixed_share: float | None = Field(description="Of those that were fixed, dismissed, or merged while open.")
    cost_per_fixed_usd: float | None = Field(description="All that reviews have cost, divided by the fixed findings.")


class Share(BaseModel):
    share: float | None
    commonest_cause: str | None = Field(description="Among the other reviews, in words.")


class ReviewFigures(BaseModel):
    count: int
    complete: Share
    tests_ran: Share


class Overview(BaseModel):
    findings: FindingFigures
    reviews: ReviewFigures
    spend: list[Spend]
    repositories: list[RepositoryFigures]


@router.get("/overview")
def overview(server: Server, who: Who) -> Overview:
    """Spend and reviews are those of the last 14 days, and findings are all that were ever found."""
    days = [day_of(time.time() - n * 86400) for n in reversed(range(DAYS))]
    spend, usd_by_repository = _spend(server, who, days)
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    posted: Counter[str] = Counter()
    for repository, is_posted, outcome, number in count_findings(server.database, who.visibility):
        outcomes[repository][outcome] += number
        posted[repository] += number if is_posted else 0
    repositories = [
        RepositoryFigures(
            repository=name,
            found=outcomes[name].total(),
            posted=posted[name],
            spend_usd=usd_by_repository.get(name, 0),
            **outcomes[name],
        )
        # Chats and seeds belong to no repository.
        for name in sorted({*outcomes, *usd_by_repository} - {""})
    ]
    return Overview(
        findings=_finding_figures(server, who, outcomes),
        reviews=_review_figures(server, who),
        spend=spend,
        repositories=repositories,
    )


def _spend(server: ServerState, who: Person, days: list[str]) -> tuple[list[Spend], dict[str, float]]:
    """Return the spend by account and day, and by repository, for the repositories that the person sees in full."""
    visible_accounts = {
        served.name for served in server.accounts.served.values() if who.visibility.sees_all_of(served.repository)
    }
    accounts = {
        name: account
        for name, account in server.setup.accounts.items()
        if name in visible_accounts or not who.is_from_github
    }
    by_day = {name: {day: Day(day=day) for day in days} for name in accounts}
    by_repository: dict[str, float] = defaultdict(float)
    for account, repository, day, is_turn, usd in SpendStore(server.database).since(days[0], who.visibility):
        by_repository[repository] += usd
        if that_day := by_day.get(account, {}).get(day):
            that_day.turns_usd += usd if is_turn else 0
            that_day.reviews_usd += 0 if is_turn else usd
    return [
        Spend(
            account=name,
            daily_budget_usd=account.daily_budget_usd,
            daily_turns_budget_usd=account.daily_budget_usd / 2,
            days=list(by_day[name].values()),
        )
        for name, account in accounts.items()
    ], by_repository


def _finding_figures(server: ServerState, who: Person, outcomes: Mapping[str, Counter[str]]) -> FindingFigures:
    """Return the findings' outcomes over all repositories, the share that was fixed, and the cost of each fixed one."""
    total = sum(outcomes.values(), Counter[str]())
    settled = total["fixed"] + total["dismissed"] + total["merged_open"]
    paid_for = sum(counts["fixed"] for name, counts in outcomes.items() if who.visibility.sees_all_of(name))
    cost_usd = sum(SpendStore(server.database).on_reviews(who.visibility).values())
    return FindingFigures(
        fixed_share=total["fixed"] / settled if settled else None,
        cost_per_fixed_usd=cost_usd / paid_for if paid_for else None,
        **total,
    )


def _review_figures(server: ServerState, who: Person) -> ReviewFigures:
    """Return how many recent reviews there were, and the shares that were complete and that ran tests."""
    incomplete, untested = Counter[str](), Counter[str]()
    for why_incomplete, why_untested, number in count_reviews(
        server.database, who.visibility, time.time() - DAYS * 86400
    ):
        incomplete[why_incomplete] += number
        untested[why_untested] += number
    return ReviewFigures(count=incomplete.total(), complete=_share(incomplete), tests_ran=_share(untested))


def _share(by_cause: Counter[str]) -> Share:
    """Return the share of reviews that went well, which are counted under an empty cause, and the commonest cause."""
    commonest = next((WORDS.get(cause, cause) for cause, _ in by_cause.most_common() if cause), None)
    return Share(share=by_cause[""] / by_cause.total() if by_cause else None, commonest_cause=commonest)
