"""One model on one server: budgeted calls, retries, and what we learn of the server on the way."""

import importlib
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from pullwright.llm import prices
from pullwright.llm.budget import Allowance, Budget
from pullwright.llm.chat import Prompt, Reply, Request, Usage
from pullwright.llm.counting import BYTES_PER_TOKEN, Counter, was_cut
from pullwright.llm.errors import Failure, ModelError, NoTools, TooLong, Trouble
from pullwright.llm.spec import ModelSpec

if TYPE_CHECKING:
    from pullwright.llm.wire import Wire

Sleep = Callable[[float], Awaitable[None]]

LEAST_OUTPUT_TOKENS = 512
_UNKNOWN_WINDOW_TOKENS = 128_000
_SURELY_CACHED_TOKENS = 8000
_BACKOFF_S = (1, 2, 4, 8)
_LONGEST_WAIT_S = 120
# Input is counted first if its bound would hold more of the cap than this, and so keep other calls waiting.
_LARGEST_UNCOUNTED_SHARE = 0.2
_OPTIONAL = {
    "max_tokens": re.compile(
        r"max_completion_tokens|max_tokens.{0,40}(?:not supported|unsupported)|param\w*\W+max_tokens"
    ),
    "effort": re.compile(r"reasoning|thinking|effort|output_config"),
    "cache": re.compile(r"cache"),
    "format": re.compile(r"response_format|json_schema|format|grammar"),
}
_STATED_WINDOW = re.compile(r"(?:maximum context length is|context size \(|tokens > )\s*(\d{3,})")


class Unavailable(ModelError):
    """This model will not answer in this job. Another might."""

    def __init__(self, cause: str, remedy: str, trouble: Trouble) -> None:
        super().__init__(cause, remedy)
        self.trouble = trouble


def preload() -> None:
    """Import what calling a model needs. The price list is slow to load, so do it on a thread while git works."""
    for module in ("pullwright.llm.wire", "genai_prices.data"):
        importlib.import_module(module)


class Endpoint:
    def __init__(self, spec: ModelSpec, budget: Budget, sleep: Sleep) -> None:
        listed, window = prices.look_up(spec.name, spec.base_url)
        price = spec.tariff or listed
        self.spec = spec
        self.tariff = prices.BY_TOKENS if price is None else price if price.worst(1, 1) else prices.FREE
        self.window = spec.context_tokens or window or _UNKNOWN_WINDOW_TOKENS
        self.counter = Counter()
        self.has_tools = True
        self.caches = spec.protocol != "chat"
        self.answered = False
        self.thinking: list[int] = []
        self.gone: Unavailable | None = None
        self._largest_accepted = 0
        self._budget = budget
        self._sleep = sleep
        self._without: frozenset[str] = frozenset()
        self.can_count = spec.protocol != "chat"
        self._connected: Wire | None = None

    async def close(self) -> None:
        if self._connected:
            await self._connected.close()

    async def send(self, request: Request, allowance: Allowance, *, want: int, least: int = 0) -> Reply:
        """Send a request with an output limit from `least` to `want` tokens. Raises a ModelError."""
        waits, timed_out = iter(_BACKOFF_S), False
        while not self.gone:
            without = self._without
            try:
                return await self._attempt(request, allowance, without, want=want, least=least)
            except Failure as failure:
                if failure.trouble == "window":
                    stated = _STATED_WINDOW.search(failure.words)
                    raise self._too_long(request, int(stated[1]) if stated else None, failure.words) from failure
                if failure.trouble == "no_tools" and request.tools:
                    self.has_tools = False
                    raise NoTools(f"{self.spec} cannot call tools") from failure
                if failure.trouble == "parameter" and (blamed := self._blamed(request, failure.words) - without):
                    self._without |= blamed
                elif failure.trouble == "timeout" and not timed_out:
                    timed_out = True
                elif failure.trouble == "passing" and (wait := _wait_s(failure, next(waits, None))) is not None:
                    await self._sleep(wait)
                else:
                    self.gone = self.gone or self._unavailable(failure)
        raise self.gone

    async def _attempt(
        self, request: Request, allowance: Allowance, without: frozenset[str], *, want: int, least: int
    ) -> Reply:
        budget, tariff = self._budget, self.tariff
        room = self.window - self.counter.estimate(request)
        if room < LEAST_OUTPUT_TOKENS:
            raise self._too_long(request, self.window, f"its window is {self.window:,} tokens")
        want = max(LEAST_OUTPUT_TOKENS, min(want, room))
        least = max(LEAST_OUTPUT_TOKENS, min(least, want))
        is_large = tariff.worst(self.counter.split(request)[1]) > budget.caps[tariff.unit] * _LARGEST_UNCOUNTED_SHARE
        if is_large or tariff.worst(self.counter.bound(request), want) > budget.free(tariff.unit, allowance):
            await self.count(request)
        charge = await budget.reserve(tariff, allowance, lambda: self.counter.bound(request), want=want, least=least)
        try:
            if self.gone:
                raise Failure("refused", self.gone.cause, retry_after_s=None, maybe_billed=False)
            reply = await self._wire.send(request, max_tokens=charge.output_tokens, without=without)
            usage = reply.usage
            if usage.input > 0 and usage.output > 0:
                budget.settle(charge, tariff.cost(usage), input_tokens=usage.input, output_tokens=usage.output)
        except Failure as failure:
            if not failure.maybe_billed:
                budget.settle(charge, 0, input_tokens=0, output_tokens=0)
            raise
        finally:
            budget.keep(charge)
        self._learn(request, usage)
        written = len(reply.text) + sum(len(call.arguments) for call in reply.calls)
        self.thinking.append(max(0, usage.output - written // BYTES_PER_TOKEN))
        return reply

    async def count(self, request: Request) -> None:
        """Have the provider count the request, if it can: bytes overstate tokens about three times."""
        if self.can_count and self.counter.split(request)[1] > 2000:
            try:
                tokens = await self._wire.count(request, without=self._without)
            except Failure:
                self.can_count = False
            else:
                # Providers call their count an estimate.
                if tokens > 0 and not was_cut(request, tokens):
                    self.counter.learn(request, tokens + tokens // 50 + 64)

    def _learn(self, request: Request, usage: Usage) -> None:
        if self.spec.base_url and was_cut(request, usage.input):
            words = f"the server read only {usage.input:,} tokens of it, and cut the rest"
            raise self._too_long(request, usage.input, words)
        if usage.input:
            self.counter.learn(request, usage.input)
            self._largest_accepted = max(self._largest_accepted, usage.input)
        # Anthropic reports the write of a marked prefix at once. Others show a cache only when it is read.
        is_marked = any(isinstance(message, Prompt) and message.shared for message in request.messages)
        must_have_written = is_marked and self.spec.protocol == "messages" and usage.input > _SURELY_CACHED_TOKENS
        if must_have_written or (self.answered and request.continues):
            self.caches = usage.cache_read + usage.cache_write > 0
        self.answered = True

    def _blamed(self, request: Request, words: str) -> frozenset[str]:
        """The optional parts that the error names. If it names none, a gateway has renamed one: drop them all."""
        sent = {"effort", "cache"} | ({"format"} if request.format else set())
        possible = sent | ({"max_tokens"} if self.spec.protocol == "chat" else set())
        return frozenset({name for name in possible if _OPTIONAL[name].search(words.lower())} or sent)

    def _too_long(self, request: Request, window: int | None, words: str) -> TooLong:
        """Shrink our idea of the window, so that the same request is not sent again."""
        sent = self.counter.estimate(request)
        guess = max(sent * 2 // 3, self._largest_accepted + 2 * LEAST_OUTPUT_TOKENS)
        self.window = min(self.window, window or guess, sent + LEAST_OUTPUT_TOKENS - 1)
        remedy = (
            "Raise the server's context length (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: -c), "
            "and set the model's `context_tokens` to match."
        )
        return TooLong(f"the prompt is too long for {self.spec} ({words})", remedy if self.spec.base_url else "")

    def _unavailable(self, failure: Failure) -> Unavailable:
        variable = self.spec.provider.upper()
        cause, remedy = {
            "quota": ("has no quota or credit left", "Top up the account, or choose another with --model."),
            "timeout": ("took too long, twice", "Raise `model_timeout_s` in your settings."),
            "key": ("refused the key", f"Check {variable}_API_KEY."),
            "passing": ("did not answer", f"Try again later, check {variable}_BASE_URL, or set `fallback_models`."),
        }.get(failure.trouble, ("refused the request", f"Check the model's name and {variable}_BASE_URL."))
        return Unavailable(f"{self.spec} {cause} ({failure.words})", remedy, failure.trouble)

    @property
    def _wire(self) -> "Wire":
        from pullwright.llm.wire import Wire

        self._connected = self._connected or Wire(self.spec)
        return self._connected


def _wait_s(failure: Failure, backoff_s: float | None) -> float | None:
    """None when we have tried enough, or are asked to wait too long."""
    if backoff_s is None or failure.retry_after_s is None:
        return backoff_s
    return max(0, failure.retry_after_s) if failure.retry_after_s <= _LONGEST_WAIT_S else None
