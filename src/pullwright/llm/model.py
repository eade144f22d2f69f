"""The model for one role, such as reviewing: the chosen model and its fallbacks, tried in order."""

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
_UNLIMITED_TOKENS = 10**9


class Model:
    """A model and its fallbacks, which callers use as one.

    Amounts of money are fractions of the budget's cap, so that callers need not know whether the cap is in dollars or
    in tokens.
    """

    def __init__(self, specs: Sequence[ModelSpec], budget: Budget, sleep: Sleep = asyncio.sleep) -> None:
        self.budget = budget
        self.endpoints = [Endpoint(spec, budget, sleep) for spec in specs]

    @property
    def current(self) -> Endpoint:
        """The first endpoint that is still available, or the first of all if none is."""
        return next((endpoint for endpoint in self.endpoints if not endpoint.gone), self.endpoints[0])

    @property
    def thinking_tokens(self) -> int:
        """The tokens that the next reply is likely to spend on thinking: the mean of the last few, or zero at first."""
        recent = self.current.thinking[-_RECENT_REPLIES:]
        return sum(recent) // max(1, len(recent))

    def only(self, endpoint: Endpoint) -> "Model":
        """Return a model that uses just this endpoint, with no fallback."""
        alone = Model((), self.budget)
        alone.endpoints = [endpoint]
        return alone

    async def prepare(self) -> None:
        """Learn the window of the model that will be asked first, so that work can be planned for it."""
        await self.current.prepare()

    def price_notes(self) -> list[str]:
        """Return advice on setting the real price of each model in use whose price is only an upper bound."""
        in_use = [endpoint for endpoint in self.endpoints if endpoint is self.current or endpoint.answered]
        return [how_to_set_a_price(endpoint.spec) for endpoint in in_use if endpoint.tariff.is_upper_bound]

    async def close(self) -> None:
        for endpoint in self.endpoints:
            await endpoint.close()

    async def send(self, request: Request, allowance: Allowance, *, want: int, least: int = 0) -> ModelReply:
        """Send a request to each endpoint in turn, and return the first reply.

        The output limit is from `least` to `want` tokens, as the budget allows. Raises a ModelError.
        """
        failures: list[ModelUnavailable | ModelRefused] = []
        for endpoint in self.endpoints:
            try:
                return await endpoint.send(request, allowance, want=want, least=least)
            except (ModelUnavailable, ModelRefused) as failure:
                failures.append(failure)
        cause = "; ".join(failure.cause for failure in failures)
        first = failures[0]
        if isinstance(first, ModelUnavailable) and not any(isinstance(failure, ModelRefused) for failure in failures):
            raise ModelUnavailable(cause, first.remedy, first.trouble)
        raise ModelRefused(cause, first.remedy)

    def free(self, allowance: Allowance) -> float:
        """Return the fraction of the cap that is left under an allowance, not counting calls still under way."""
        return self._fraction(self.budget.free(self.current.tariff.unit, allowance, ignoring_open=True))

    def cost(self, usage: Usage) -> float:
        """Return the fraction of the cap that this usage costs."""
        return self._fraction(self.current.tariff.cost(usage))

    def worst(self, request: Request, output_tokens: int) -> float:
        """Return the fraction of the cap that the budget would reserve for a request, which is its worst case."""
        return self._fraction(self.current.tariff.worst(self.current.counter.bound(request), output_tokens))

    def worst_estimate(self, request: Request) -> float:
        """Estimate what the budget would reserve for a request's input, once the provider has counted it."""
        endpoint = self.current
        tokens = endpoint.counter.estimate(request) if endpoint.can_count else endpoint.counter.bound(request)
        return self._fraction(endpoint.tariff.worst(tokens))

    def expected(self, request: Request, output_tokens: int, *, repeated: bool = False) -> float:
        """Return the fraction of the cap that a call is likely to cost.

        `repeated` means that the request has just been sent once, so that all of it is cached.
        """
        endpoint = self.current
        tokens = endpoint.counter.estimate(request)
        if not endpoint.caches:
            return self.cost(Usage(input=tokens, output=output_tokens))
        cached = tokens if repeated else min(tokens, endpoint.counter.split(request)[0])
        return self.cost(Usage(input=tokens, output=output_tokens, cache_read=cached, cache_write=tokens - cached))

    def input_tokens_for(self, fraction: float) -> int:
        """Return how many input tokens a fraction of the cap pays for."""
        return self._tokens(fraction, self.current.tariff.worst(1))

    def output_tokens_for(self, fraction: float) -> int:
        """Return how many output tokens a fraction of the cap pays for."""
        return self._tokens(fraction, self.current.tariff.worst(0, 1))

    def window_bytes(self) -> int:
        """Return roughly how many bytes of text fit in the context window."""
        return self.current.window * BYTES_PER_TOKEN

    def _tokens(self, fraction: float, rate: float) -> int:
        amount = fraction * self.budget.caps[self.current.tariff.unit]
        return int(min(amount / rate, _UNLIMITED_TOKENS)) if rate else _UNLIMITED_TOKENS

    def _fraction(self, amount: float) -> float:
        return amount / max(self.budget.caps[self.current.tariff.unit], 1e-12)
