"""What a model's tokens cost, and how many fit in its window."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal, NamedTuple

from pullwright.llm.chat import Usage

Unit = Literal["usd", "tokens"]


class Rates(NamedTuple):
    """The price of one token."""

    input: float
    output: float
    cache_read: float
    cache_write: float


@dataclass(frozen=True)
class Tariff:
    """`tiers` rise: each applies to a request whose input is longer than its first member."""

    unit: Unit
    tiers: tuple[tuple[int, Rates], ...]
    is_free: bool = False

    def rates(self, input_tokens: int) -> Rates:
        return [rates for start, rates in self.tiers if start == 0 or input_tokens > start][-1]

    def cost(self, usage: Usage) -> float:
        rates = self.rates(usage.input)
        fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
        cached = usage.cache_read * rates.cache_read + usage.cache_write * rates.cache_write
        return fresh * rates.input + cached + usage.output * rates.output

    def worst(self, input_tokens: int, output_tokens: int = 0) -> float:
        """The cost if the cache misses, and all of the input is written to it."""
        rates = self.rates(input_tokens)
        dearest = max(rates.input, rates.cache_write, rates.cache_read)
        return input_tokens * dearest + output_tokens * rates.output


BY_TOKENS = Tariff("tokens", ((0, Rates(1, 1, 1, 1)),))
# What a token of a model without a price counts for, against ceilings that are stated in dollars.
NOTIONAL_USD = 1.25e-6
# A price of zero would put no end to a model that never stops.
FREE = Tariff("tokens", BY_TOKENS.tiers, is_free=True)


def in_usd(unit: Unit, amount: float) -> float:
    return amount if unit == "usd" else amount * NOTIONAL_USD


def per_million(input: float, output: float, cache_read: float | None, cache_write: float | None) -> Rates:
    cached = (input if rate is None else rate for rate in (cache_read, cache_write))
    return Rates(*(rate / 1e6 for rate in (input, output, *cached)))


def look_up(name: str, base_url: str | None) -> tuple[Tariff | None, int | None]:
    """The list price and the window, where genai-prices knows them.

    A name is not matched against every vendor's: a local `mistral` has no price.
    """
    from genai_prices import Usage as TheirUsage
    from genai_prices import calc_price
    from genai_prices.types import TieredPrices

    def at(price: Decimal | TieredPrices | None, start: int) -> float | None:
        if isinstance(price, TieredPrices):
            price = [price.base, *(tier.price for tier in price.tiers if tier.start <= start)][-1]
        return None if price is None else float(price)

    usage, now = TheirUsage(input_tokens=1), datetime.now(UTC)
    for where in (base_url, "https://api.anthropic.com", "https://api.openai.com"):
        try:
            model = calc_price(usage, name, provider_api_url=where or "none").model
        except LookupError:
            continue
        listed = model.get_prices(now)
        prices = [getattr(listed, f"{kind}_mtok", None) for kind in Rates._fields]
        if prices[0] is None or prices[1] is None:
            return None, model.context_window
        starts = {0} | {tier.start for price in prices if isinstance(price, TieredPrices) for tier in price.tiers}
        tiers = []
        for start in sorted(starts):
            fresh, output, read, write = (at(price, start) for price in prices)
            tiers.append((start, per_million(fresh or 0, output or 0, read, write)))
        return Tariff("usd", tuple(tiers)), model.context_window
    return None, None
