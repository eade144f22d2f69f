"""The model that fills a role: the first that answers of the chosen one and its fallbacks."""

import asyncio
from collections.abc import Sequence

from pullwright.llm.chat import ModelReply, Request, Usage
from pullwright.llm.cost.budget import Allowance, Budget
from pullwright.llm.cost.counting import BYTES_PER_TOKEN
from pullwright.llm.endpoint import Endpoint, Sleep
from pullwright.llm.errors import ModelRefused, ModelUnavailable
from pullwright.llm.explanations import how_to_set_a_price
from pullwright.llm.spec import ModelSpec

_RECENT_REPLIES = 3


class Model:
    """Amounts are fractions of the budget's cap, so that callers need not know dollars from tokens."""

    def __init__(self, specs: Sequence[ModelSpec], budget: Budget, sleep: Sleep = asyncio.sleep) -> None:
        self.budget = budget
        self.endpoints = [Endpoint(spec, budget, sleep) for spec in specs]

    @property
    def current(self) -> Endpoint:
        return next((each for each in self.endpoints if not each.gone), self.endpoints[0])

    @property
    def thinking_tokens(self) -> int:
        """The tokens that its next reply is likely to spend on thinking, going by its last few. Zero at first."""
        recent = self.current.thinking[-_RECENT_REPLIES:]
        return sum(recent) // max(1, len(recent))

    def only(self, endpoint: Endpoint) -> "Model":
        """One of its endpoints, with no fallback."""
        alone = Model((), self.budget)
        alone.endpoints = [endpoint]
        return alone

    async def prepare(self) -> None:
        """Learn the window of the model that will be asked first, so that work can be planned for it."""
        await self.current.prepare()

    def price_notes(self) -> list[str]:
        """Say how to set the real price of each model in use that is held to an upper bound."""
        in_use = [endpoint for endpoint in self.endpoints if endpoint is self.current or endpoint.answered]
        return [how_to_set_a_price(endpoint.spec) for endpoint in in_use if endpoint.tariff.is_upper_bound]

    async def close(self) -> None:
        for endpoint in self.endpoints:
            await endpoint.close()

    async def send(self, request: Request, allowance: Allowance, *, want: int, least: int = 0) -> ModelReply:
        """Send a request with an output limit from `least` to `want` tokens. Raises a ModelError."""
        failures: list[ModelUnavailable | ModelRefused] = []
        for endpoint in self.endpoints:
            try:
                return await endpoint.send(request, allowance, want=want, least=least)
            except (ModelUnavailable, ModelRefused) as failure:
                failures.append(failure)
        cause, first = "; ".join(failure.cause for failure in failures), failures[0]
        if isinstance(first, ModelUnavailable) and not any(isinstance(failure, ModelRefused) for failure in failures):
            raise ModelUnavailable(cause, first.remedy, first.trouble)
        raise ModelRefused(cause, first.remedy)

    def free(self, allowance: Allowance) -> float:
        return self._fraction(self.budget.free(self.current.tariff.unit, allowance, ignoring_open=True))

    def cost(self, usage: Usage) -> float:
        return self._fraction(self.current.tariff.cost(usage))

    def worst(self, request: Request, output_tokens: int) -> float:
        """What the budget would reserve."""
        return self._fraction(self.current.tariff.worst(self.current.counter.bound(request), output_tokens))

    def worst_estimate(self, request: Request) -> float:
        """Estimate what the budget would reserve for a request's input, once the provider has counted it."""
        endpoint = self.current
        tokens = endpoint.counter.estimate(request) if endpoint.can_count else endpoint.counter.bound(request)
        return self._fraction(endpoint.tariff.worst(tokens))

    def expected(self, request: Request, output_tokens: int, *, repeated: bool = False) -> float:
        """What a call is likely to cost. `repeated` means that the request has just been sent once."""
        endpoint = self.current
        tokens = endpoint.counter.estimate(request)
        if not endpoint.caches:
            return self.cost(Usage(input=tokens, output=output_tokens))
        cached = tokens if repeated else min(tokens, endpoint.counter.split(request)[0])
        return self.cost(Usage(input=tokens, output=output_tokens, cache_read=cached, cache_write=tokens - cached))

    def input_tokens_for(self, fraction: float) -> int:
        return self._tokens(fraction, self.current.tariff.worst(1))

    def output_tokens_for(self, fraction: float) -> int:
        return self._tokens(fraction, self.current.tariff.worst(0, 1))

    def window_bytes(self) -> int:
        return self.current.window * BYTES_PER_TOKEN

    def _tokens(self, fraction: float, rate: float) -> int:
        amount = fraction * self.budget.caps[self.current.tariff.unit]
        return int(min(amount / rate, 10**9)) if rate else 10**9

    def _fraction(self, amount: float) -> float:
        return amount / max(self.budget.caps[self.current.tariff.unit], 1e-12)
