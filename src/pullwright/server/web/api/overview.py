"""The API for spend and findings."""

import time
from collections import defaultdict

from fastapi import APIRouter
from pydantic import BaseModel

from pullwright.server.jobs.ledger import day_of
from pullwright.server.web.given import Server
from pullwright.store.overview import findings_by_repository, spend_since

router = APIRouter(tags=["settings"])
DAYS = 14


class Day(BaseModel):
    day: str
    reviews_usd: float = 0
    turns_usd: float = 0


class Spend(BaseModel):
    account: str
    daily_budget_usd: float
    days: list[Day]


class RepositoryFigures(BaseModel):
    repository: str
    posted: int
    fixed: int
    dismissed: int
    spend_usd: float


class Overview(BaseModel):
    spend: list[Spend]
    repositories: list[RepositoryFigures]


@router.get("/overview")
def overview(server: Server) -> Overview:
    """Spend is that of the last 14 days. Findings are all that were ever posted."""
    days = [day_of(time.time() - n * 86400) for n in reversed(range(DAYS))]
    spend = {name: {day: Day(day=day) for day in days} for name in server.setup.accounts}
    counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for account, repository, day, is_turn, usd in spend_since(server.database, days[0]):
        counts[repository]["usd"] += usd
        if today := spend.get(account, {}).get(day):
            today.turns_usd, today.reviews_usd = (
                today.turns_usd + usd * is_turn,
                today.reviews_usd + usd * (not is_turn),
            )
    for repository, state, number in findings_by_repository(server.database):
        counts[repository][state] += number
        counts[repository]["posted"] += number
    return Overview(
        spend=[
            Spend(account=name, daily_budget_usd=each.daily_budget_usd, days=list(spend[name].values()))
            for name, each in server.setup.accounts.items()
        ],
        repositories=[
            RepositoryFigures(
                repository=name,
                spend_usd=each["usd"],
                **{state: int(each[state]) for state in ("posted", "fixed", "dismissed")},
            )
            for name, each in sorted(counts.items())
            # Chats and seeds belong to no repository.
            if name
        ],
    )
