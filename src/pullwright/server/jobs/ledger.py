"""An account's daily ceilings. Turns may use half of the day's budget, and strangers half of each."""

from collections.abc import Callable, Mapping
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
    """One of an account's daily ceilings has been reached."""

    def __init__(self, ceiling: str) -> None:
        super().__init__(f"{ceiling} is spent", "It starts anew at 00:00 UTC.")


def day_of(time: float) -> str:
    """Return the UTC date of a Unix time, as YYYY-MM-DD."""
    return datetime.fromtimestamp(time, UTC).date().isoformat()


@dataclass(frozen=True, kw_only=True)
class DailyLedger:
    """Charges one job's model calls to its account's daily budget. `is_strangers` marks a job for a stranger."""

    store: SpendStore
    served: ServedRepository
    job: str
    is_turn: bool
    is_strangers: bool
    clock: Callable[[], float]
    before_call: Callable[[], None] = lambda: None

    def check(self) -> None:
        """Raise DayIsSpent if too little of today's budget is left to begin a job."""
        room, ceiling = self._room()
        if room <= min(_LEAST_USD, self.served.account.daily_budget_usd / 100):
            raise DayIsSpent(ceiling)

    def cap(self, unit: Unit, wanted: float) -> float:
        """Return how much the job may still spend: the rest of `wanted`, or the rest of today's budget if less."""
        usd_per_unit = in_usd(unit, 1)
        left_for_job = wanted - self.store.of_job(self.job) / usd_per_unit
        left_today = self._room()[0] / usd_per_unit
        return max(0, min(left_for_job, left_today))

    def hold(self, unit: Unit, amount: float) -> int:
        """Reserve a model call's worst-case cost, and return the ticket with which to settle it.

        Raises DayIsSpent if it does not fit, and HeldByOthers if only other calls' reservations are in its way.
        """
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
        """Replace a reservation by what the call really cost."""
        self.store.settle(ticket, in_usd(unit, amount))

    def spent_by(self, error: OverBudget, job_cap_usd: float) -> OverBudget:
        """Return DayIsSpent if a daily ceiling left the job less than its own cap, and otherwise `error`."""
        room, ceiling = self._room()
        return DayIsSpent(ceiling) if room + self.store.of_job(self.job) < job_cap_usd else error

    def _room(self, *, with_reserved: bool = False) -> tuple[float, str]:
        """Return the dollars that are left under the tightest ceiling that applies, and that ceiling's name."""
        spent = self.store.of_day(self.served.name, day_of(self.clock()), with_reserved=with_reserved)
        return min(
            self._room_under_ceiling(spent, only_turns=only_turns, only_strangers=only_strangers)
            for only_turns in {False, self.is_turn}
            for only_strangers in {False, self.is_strangers}
        )

    def _room_under_ceiling(
        self, spent: Mapping[tuple[bool, bool], float], *, only_turns: bool, only_strangers: bool
    ) -> tuple[float, str]:
        """Return the dollars that are left under one ceiling, and its name. Each restriction halves the ceiling."""
        ceiling, name = self.served.account.daily_budget_usd, "today's budget"
        if only_turns:
            ceiling /= 2
            name += " for answers"
        if only_strangers:
            ceiling /= 2
            name += " for people who are not writers"
        used = sum(
            usd
            for (is_turn, is_strangers), usd in spent.items()
            if (is_turn or not only_turns) and (is_strangers or not only_strangers)
        )
        return ceiling - used, name
