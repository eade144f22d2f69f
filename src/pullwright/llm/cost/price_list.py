"""The published price and window of a model, from genai-prices; or the most that an unlisted one should cost."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from pullwright.llm.cost.prices import FREE, Rates, Tariff, per_million
from pullwright.llm.spec import ModelSpec

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_PRICE_LIST_IDS = {"bedrock": "aws", "vertex": "google", "gemini": "google"}
# Only their makers host these, so a server that offers one is a gateway.
_HOSTED_ONLY = {
    "anthropic": r"\bclaude-(?:\d|[a-z]+-(?:\d|latest)).*",
    "openai": r"(?:\b(?:chat)?gpt-\d|(?:^|(?<=/))o\d\b).*",
    "google": r"\bgemini-(?:\d|pro|flash).*",
}
# An open model that was taught by a hosted one often carries that one's name too.
_OPEN_MODEL = re.compile(r"distill|gguf|qwen|llama|gemma|mistral")
_MORE_ADDRESSES = {"aws": r"https://bedrock-mantle\.[\w-]+\.api\.aws\b", "openai": r"https://\w+\.api\.openai\.com\b"}
_NOT_A_FAMILY = frozenset(("preview", "latest", "exp", "v"))


@dataclass(frozen=True, kw_only=True)
class PriceListing:
    """What the price list says of a model: its tariff and its context window.

    `tariff` is None for a model on the user's own server. `is_vendors` means that the address is a known vendor's.
    """

    tariff: Tariff | None = None
    window: int | None = None
    is_vendors: bool = False


def look_up(spec: ModelSpec) -> PriceListing:
    """Return a model's list price and window. A hosted model that is not listed gets an upper bound for a price."""
    route, name = spec.route, spec.published_name
    if route.kind == "ollama":
        return PriceListing()
    vendor = (
        _vendor_at(route.base_url or "") if route.may_be_own_server else _PRICE_LIST_IDS.get(route.kind, route.kind)
    )
    maker, makers_name = _maker_of(name)
    price_list = vendor or maker
    if price_list is None:
        return PriceListing()
    name = name if vendor else makers_name
    model = _find(name, price_list)
    if model is None and price_list == "aws" and not name.count("."):
        model = _find(f"anthropic.{name}", price_list)
    tariff = _tariff(model) if model else None
    if price_list == "openrouter" and name.endswith(":free"):
        tariff = FREE
    return PriceListing(
        tariff=tariff or _upper_bound(name, price_list),
        window=model.context_window if model else None,
        is_vendors=vendor is not None,
    )


def _vendor_at(url: str) -> str | None:
    """Return the id of the vendor that serves this address, or None if it is no known vendor's."""
    from genai_prices.data import providers

    patterns = [*((provider.id, provider.api_pattern) for provider in providers), *_MORE_ADDRESSES.items()]
    return next((id for id, pattern in patterns if re.match(pattern, url)), None)


def _maker_of(name: str) -> tuple[str | None, str]:
    """Return the only company that hosts a model of this name, if any, and the name without a gateway's prefix."""
    if _OPEN_MODEL.search(name.lower()):
        return None, name
    for maker, pattern in _HOSTED_ONLY.items():
        if match := re.search(pattern, name.lower()):
            return maker, match[0]
    return None, name


def _find(name: str, price_list: str) -> "ModelInfo | None":
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(input_tokens=1), name, provider_id=price_list).model
    except LookupError:
        return None


def _tariff(model: "ModelInfo") -> Tariff | None:
    """Convert a listed model's current prices to a tariff. Return None if it lacks an input or output price."""
    from genai_prices.types import TieredPrices

    def price_at(price: Decimal | TieredPrices | None, start: int) -> float | None:
        """Return the price in the tier that begins at `start` input tokens."""
        if isinstance(price, TieredPrices):
            price = [price.base, *(tier.price for tier in price.tiers if tier.start <= start)][-1]
        return None if price is None else float(price)

    listed = model.get_prices(datetime.now(UTC))
    prices = [getattr(listed, f"{kind}_mtok", None) for kind in Rates._fields]
    if prices[0] is None or prices[1] is None:
        return None
    starts = {0} | {tier.start for price in prices if isinstance(price, TieredPrices) for tier in price.tiers}
    tiers = []
    for start in sorted(starts):
        fresh, output, read, write = (price_at(price, start) for price in prices)
        tiers.append((start, per_million(fresh or 0, output or 0, read, write)))
    return Tariff(unit="usd", tiers=tuple(tiers))


def _upper_bound(name: str, price_list: str) -> Tariff | None:
    """Return the dearest rates of the model's family, such as "claude sonnet", else "claude", else of the list."""
    priced = [(_family(model.id), tariff) for model in _models_in(price_list) if (tariff := _tariff(model))]
    family = _family(name)
    for shared in (family, family[:1], []):
        relatives = [tariff for words, tariff in priced if words[: len(shared)] == shared]
        rates = [rates for tariff in relatives for _, rates in tariff.tiers]
        if any(map(any, rates)):
            dearest = Rates(*map(max, zip(*rates, strict=True)))
            return Tariff(unit="usd", tiers=((0, dearest),), is_upper_bound=True)
    return None


def _models_in(price_list: str) -> Iterable["ModelInfo"]:
    """Return the models of a price list, and of the lists that it falls back on.

    A cloud's list holds only a part of what it sells, and names the makers' lists that hold the rest.
    """
    from genai_prices.data import providers

    by_id = {provider.id: provider for provider in providers}
    lists = (price_list, *(by_id[price_list].fallback_model_providers or ()))
    return (model for id in lists for model in by_id[id].models)


def _without_prefix(name: str) -> str:
    """Strip a gateway's or a cloud's prefix, as in `anthropic/claude-…` and `us.anthropic.claude-…`."""
    return re.sub(r"^(?:[a-z-]+\.)+", "", name.lower().rpartition("/")[2])


def _family(name: str) -> list[str]:
    """Return the first two words of a model's name, without versions: ["claude", "sonnet"], for example."""
    return [word for word in re.findall(r"[a-z]+", _without_prefix(name)) if word not in _NOT_A_FAMILY][:2]
