"""The hard cap on a job's spending. Every model call reserves its worst case here first, and settles afterwards."""

import asyncio
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from pullwright.llm.cost.prices import Tariff, Unit
from pullwright.llm.errors import OverBudget, OverTokenBudget

_LEDGER_RETRY_S = 0.2


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The part of the budget that one role may use.

    `limit` is the most that `role` may spend in all, and `leave` is what it must leave for others. Both are fractions
    of the cap.
    """

    role: str
    limit: float = 1.0
    leave: float = 0.0


@dataclass(eq=False, kw_only=True)
class Charge:
    """One call's entry in the budget: its worst case while it is open, and its cost once it is settled."""

    role: str
    tariff: Tariff
    amount: float
    input_tokens: int
    output_tokens: int
    is_open: bool = True
    ticket: int = 0

    @property
    def unit(self) -> Unit:
        return self.tariff.unit

    @property
    def usd(self) -> float | None:
        """The cost, if the model's price is known."""
        return None if self.tariff.is_upper_bound else self.max_usd

    @property
    def max_usd(self) -> float | None:
        """The most that it can have cost. That is None only for a model on the user's own server."""
        if self.unit == "usd":
            return self.amount
        return 0.0 if self.tariff.is_free else None


class HeldByOthers(Exception):
    """A shared ceiling has room for a call only once other calls have settled."""


class Ledger(Protocol):
    """Keeps a job's spend where it outlasts a crash, under ceilings that jobs share."""

    def cap(self, unit: Unit, wanted: float) -> float:
        """Return as much of `wanted` as the shared ceilings have left."""

    def hold(self, unit: Unit, amount: float) -> int:
        """Reserve the amount, and return a ticket. Raises OverBudget or HeldByOthers."""

    def settle(self, ticket: int, unit: Unit, amount: float) -> None:
        """Replace the amount that a ticket holds by the call's final cost."""


class Budget:
    """One job's spending caps, and the charges against them.

    Models with a price draw on `usd`, and the others on `tokens`.
    """

    def __init__(self, *, usd: float, tokens: int, ledger: Ledger | None = None) -> None:
        self.caps: dict[Unit, float] = {"usd": usd, "tokens": tokens}
        if ledger:
            self.caps = {unit: ledger.cap(unit, cap) for unit, cap in self.caps.items()}
        self._ledger = ledger
        self.charges: list[Charge] = []
        self._settled = asyncio.Event()

    def free(self, unit: Unit, allowance: Allowance, *, ignoring_open: bool = False) -> float:
        """Return how much is left under an allowance. `ignoring_open` leaves out the calls still under way."""
        charges = [charge for charge in self.charges if charge.unit == unit and not (ignoring_open and charge.is_open)]
        own = _total(charge for charge in charges if charge.role == allowance.role)
        cap = self.caps[unit]
        return min(cap * allowance.limit - own, cap * (1 - allowance.leave) - _total(charges))

    async def reserve(
        self, tariff: Tariff, allowance: Allowance, input_tokens: Callable[[], int], *, want: int, least: int
    ) -> Charge:
        """Reserve the price of the input and of `least` to `want` output tokens. Raises OverBudget.

        If too little is free while other calls are under way, it waits for them to settle. `input_tokens` is called
        again after each wait, since other calls' answers can lower it.
        """
        while True:
            tokens = input_tokens()
            room = self.free(tariff.unit, allowance) - tariff.worst(tokens)
            rate = tariff.rates(tokens).output
            fits = _affordable_output(room, rate, want)
            others_running = any(earlier.is_open and earlier.unit == tariff.unit for earlier in self.charges)
            # While other calls may free some money, waiting is better than taking under half of what is wanted.
            if fits >= max(least, want // 2 if others_running else 0):
                charge = Charge(
                    role=allowance.role,
                    tariff=tariff,
                    amount=tariff.worst(tokens, fits),
                    input_tokens=tokens,
                    output_tokens=fits,
                )
                try:
                    charge.ticket = self._ledger.hold(charge.unit, charge.amount) if self._ledger else 0
                except HeldByOthers:
                    await asyncio.sleep(_LEDGER_RETRY_S)
                    continue
                except OverBudget:
                    # Other jobs have spent since our cap was set. A shorter answer may still fit.
                    left = self._ledger.cap(charge.unit, math.inf) if self._ledger else 0
                    want = int((left - tariff.worst(tokens)) / rate) - 1 if rate else 0
                    if least <= want < fits:
                        continue
                    raise
                self.charges.append(charge)
                return charge
            if not others_running:
                raise self.exhausted(tariff.unit)
            await self._settled.wait()

    def settle(self, charge: Charge, amount: float, *, input_tokens: int, output_tokens: int) -> None:
        """Close a charge at the call's real cost."""
        charge.amount, charge.input_tokens, charge.output_tokens = amount, input_tokens, output_tokens
        self.keep(charge)

    def keep(self, charge: Charge) -> None:
        """Close a charge at its present amount, and wake the calls that wait for money.

        Unless it was settled, that amount is the worst case, which stands for a cost that we cannot know.
        """
        was_open, charge.is_open = charge.is_open, False
        self._settled.set()
        self._settled = asyncio.Event()
        if self._ledger and was_open:
            self._ledger.settle(charge.ticket, charge.unit, charge.amount)

    def exhausted(self, unit: Unit) -> OverBudget:
        """Build the error that says that the cap in this unit is too small."""
        if unit == "usd":
            return OverBudget(f"the budget of ${self.caps[unit]:g} is too small", "Raise --budget.")
        return OverTokenBudget(f"the budget of {self.caps[unit]:,} tokens is too small", "Raise `budget_tokens`.")


def _affordable_output(room: float, rate: float, want: int) -> int:
    """Return how many of the `want` output tokens the amount `room` pays for, at `rate` a token."""
    if room > 0:
        # One token less, so that rounding cannot carry us over.
        return min(want, int(room / rate) - 1) if rate else want
    return 0


def _total(charges: Iterable[Charge]) -> float:
    return sum(charge.amount for charge in charges)


def total_usd(amounts: Iterable[float | None]) -> float | None:
    """Return the sum of the amounts, or None if any of them is unknown."""
    parts = list(amounts)
    return None if None in parts else sum(filter(None, parts), 0.0)
