"""What a model's tokens cost."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pullwright.llm.chat import Usage

Unit = Literal["usd", "tokens"]


class Rates(NamedTuple):
    """The price of one token of each kind."""

    input: float
    output: float
    cache_read: float
    cache_write: float


@dataclass(frozen=True, kw_only=True)
class Tariff:
    """A model's prices, in dollars or in tokens.

    `tiers` are (threshold, rates) pairs in rising order. The last whose threshold the input's length exceeds applies.
    With `is_upper_bound`, the real price is not known, and these rates only hold the model to the cap.
    """

    unit: Unit
    tiers: tuple[tuple[int, Rates], ...]
    is_free: bool = False
    is_upper_bound: bool = False

    def rates(self, input_tokens: int) -> Rates:
        """Return the rates for a request with this many input tokens."""
        return [rates for start, rates in self.tiers if start == 0 or input_tokens > start][-1]

    def cost(self, usage: Usage) -> float:
        rates = self.rates(usage.input)
        fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
        cached = usage.cache_read * rates.cache_read + usage.cache_write * rates.cache_write
        return fresh * rates.input + cached + usage.output * rates.output

    def worst(self, input_tokens: int, output_tokens: int = 0) -> float:
        """Return the most that a call can cost, with all of its input at the dearest rate, as when the cache misses."""
        rates = self.rates(input_tokens)
        dearest = max(rates.input, rates.cache_write, rates.cache_read)
        return input_tokens * dearest + output_tokens * rates.output


BY_TOKENS = Tariff(unit="tokens", tiers=((0, Rates(1, 1, 1, 1)),))
# What a token of a model without a price counts for, against ceilings that are stated in dollars.
NOTIONAL_USD = 1.25e-6
# A price of zero would put no end to a model that never stops.
FREE = Tariff(unit="tokens", tiers=BY_TOKENS.tiers, is_free=True)


def in_usd(unit: Unit, amount: float) -> float:
    """Return an amount in dollars. Tokens are converted at a notional price."""
    return amount if unit == "usd" else amount * NOTIONAL_USD


def per_million(input: float, output: float, cache_read: float | None, cache_write: float | None) -> Rates:
    """Build rates from prices for a million tokens. A missing cache price is taken to be that of input."""
    cached = (input if rate is None else rate for rate in (cache_read, cache_write))
    return Rates(*(rate / 1e6 for rate in (input, output, *cached)))
