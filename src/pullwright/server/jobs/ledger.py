"""An account's daily ceilings. Turns may use half of the day's budget, and strangers half of each."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from pullwright.llm.cost.budget import HeldByOthers
from pullwright.llm.cost.prices import Unit, in_usd
from pullwright.llm.errors import OverBudget
from pullwright.server.accounts.served_repositories import ServedRepository
from pullwright.store.spend import SpendStore

# Too little to begin a job with.
_LEAST_USD = 0.05


class DayIsSpent(OverBudget):
    def __init__(self, ceiling: str) -> None:
        super().__init__(f"{ceiling} is spent", "It starts anew at 00:00 UTC.")


def day_of(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()


@dataclass(frozen=True, kw_only=True)
class DailyLedger:
    store: SpendStore
    served: ServedRepository
    job: str
    is_turn: bool
    is_strangers: bool
    clock: Callable[[], float]
    before_call: Callable[[], None] = lambda: None

    def check(self) -> None:
        """Raises DayIsSpent."""
        room, ceiling = self._room()
        if room <= min(_LEAST_USD, self.served.account.daily_budget_usd / 100):
            raise DayIsSpent(ceiling)

    def cap(self, unit: Unit, wanted: float) -> float:
        return max(0, min(wanted - self.store.of_job(self.job) / in_usd(unit, 1), self._room()[0] / in_usd(unit, 1)))

    def hold(self, unit: Unit, amount: float) -> int:
        self.before_call()
        with self.store.alone(self.served.name):
            room, ceiling = self._room()
            if in_usd(unit, amount) > room:
                raise DayIsSpent(ceiling)
            if in_usd(unit, amount) > self._room(with_reserved=True)[0]:
                raise HeldByOthers
            return self.store.reserve(
                job=self.job,
                account=self.served.name,
                repository=self.served.repository,
                day=day_of(self.clock()),
                is_turn=self.is_turn,
                is_strangers=self.is_strangers,
                is_priced=unit == "usd",
                usd=in_usd(unit, amount),
            )

    def settle(self, ticket: int, unit: Unit, amount: float) -> None:
        self.store.settle(ticket, in_usd(unit, amount))

    def spent_by(self, error: OverBudget, job_cap_usd: float) -> OverBudget:
        """The day's ceiling, if it was that which left the job too little."""
        room, ceiling = self._room()
        return DayIsSpent(ceiling) if room + self.store.of_job(self.job) < job_cap_usd else error

    def _room(self, *, with_reserved: bool = False) -> tuple[float, str]:
        """What is left under the tightest ceiling that applies, and its name."""
        spent, rooms = self.store.of_day(self.served.name, day_of(self.clock()), with_reserved=with_reserved), []
        for turns in {False, self.is_turn}:
            for strangers in {False, self.is_strangers}:
                used = sum(usd for (turn, stranger), usd in spent.items() if turn >= turns and stranger >= strangers)
                ceiling = self.served.account.daily_budget_usd / 2 ** (turns + strangers)
                name = "today's budget" + " for answers" * turns + " for people who are not writers" * strangers
                rooms.append((ceiling - used, name))
        return min(rooms)
