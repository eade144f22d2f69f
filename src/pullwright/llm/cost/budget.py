"""The hard cap. Every model call reserves its worst case here first, and settles afterwards."""

import asyncio
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from pullwright.llm.cost.prices import Tariff, Unit
from pullwright.llm.errors import OverBudget, OverTokenBudget

_ASK_AGAIN_S = 0.2


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """In fractions of the cap: the most that `role` may spend in all, and what it must leave for others."""

    role: str
    limit: float = 1.0
    leave: float = 0.0


@dataclass(eq=False, kw_only=True)
class Charge:
    """A call's worst case while it is open, and its cost once it is settled."""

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
        return self.amount if self.unit == "usd" else 0.0 if self.tariff.is_free else None


class HeldByOthers(Exception):
    """A shared ceiling has room for a call only once other calls have settled."""


class Ledger(Protocol):
    """Keeps a job's spend where it outlasts a crash, under ceilings that jobs share."""

    def cap(self, unit: Unit, wanted: float) -> float:
        """As much of `wanted` as is left."""

    def hold(self, unit: Unit, amount: float) -> int:
        """Reserve the amount, and return a ticket. Raises OverBudget or HeldByOthers."""

    def settle(self, ticket: int, unit: Unit, amount: float) -> None: ...


class Budget:
    """Priced models draw on `usd`, the others on `tokens`."""

    def __init__(self, *, usd: float, tokens: int, ledger: Ledger | None = None) -> None:
        self.caps: dict[Unit, float] = {"usd": usd, "tokens": tokens}
        if ledger:
            self.caps = {unit: ledger.cap(unit, cap) for unit, cap in self.caps.items()}
        self._ledger = ledger
        self.charges: list[Charge] = []
        self._settled = asyncio.Event()

    def free(self, unit: Unit, allowance: Allowance, *, ignoring_open: bool = False) -> float:
        charges = [each for each in self.charges if each.unit == unit and not (ignoring_open and each.is_open)]
        own = _total(each for each in charges if each.role == allowance.role)
        cap = self.caps[unit]
        return min(cap * allowance.limit - own, cap * (1 - allowance.leave) - _total(charges))

    async def reserve(
        self, tariff: Tariff, allowance: Allowance, input_tokens: Callable[[], int], *, want: int, least: int
    ) -> Charge:
        """Hold the price of the input and of `least` to `want` output tokens. Raises OverBudget.

        `input_tokens` is asked again after each wait, since other calls' answers can lower it.
        """
        while True:
            tokens = input_tokens()
            room = self.free(tariff.unit, allowance) - tariff.worst(tokens)
            rate = tariff.rates(tokens).output
            # One token less, so that rounding cannot carry us over.
            fits = min(want, int(room / rate) - 1 if rate else want) if room > 0 else 0
            others_running = any(each.is_open and each.unit == tariff.unit for each in self.charges)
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
                    await asyncio.sleep(_ASK_AGAIN_S)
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
        charge.amount, charge.input_tokens, charge.output_tokens = amount, input_tokens, output_tokens
        self.keep(charge)

    def keep(self, charge: Charge) -> None:
        """Close a call whose cost we cannot know at its worst case."""
        was_open, charge.is_open = charge.is_open, False
        self._settled.set()
        self._settled = asyncio.Event()
        if self._ledger and was_open:
            self._ledger.settle(charge.ticket, charge.unit, charge.amount)

    def exhausted(self, unit: Unit) -> OverBudget:
        if unit == "usd":
            return OverBudget(f"the budget of ${self.caps[unit]:g} is too small", "Raise --budget.")
        return OverTokenBudget(f"the budget of {self.caps[unit]:,} tokens is too small", "Raise `budget_tokens`.")


def _total(charges: Iterable[Charge]) -> float:
    return sum(charge.amount for charge in charges)


def total_usd(amounts: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    parts = list(amounts)
    return None if None in parts else sum(filter(None, parts), 0.0)
