"""One model on one server: budgeted calls, retries, and what we learn of the server on the way."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

import httpx2

from pullwright.llm import server_errors
from pullwright.llm.calls.call import ModelCall
from pullwright.llm.calls.connection import ProviderConnection
from pullwright.llm.chat import ModelReply, Prompt, Request, Usage
from pullwright.llm.cost import price_list, prices
from pullwright.llm.cost.budget import Allowance, Budget, Charge
from pullwright.llm.cost.counting import BYTES_PER_TOKEN, Counter, was_cut
from pullwright.llm.errors import Failure, ModelRefused, ModelUnavailable, NoTools, OverBudget, TooLong
from pullwright.llm.explanations import unavailable
from pullwright.llm.providers.own_server import ServerFacts, ask_server, ollama_with
from pullwright.llm.providers.queue import turn_at
from pullwright.llm.spec import ModelSpec

Sleep = Callable[[float], Awaitable[None]]

LEAST_OUTPUT_TOKENS = 512
_UNKNOWN_WINDOW_TOKENS = 128_000
_SURELY_CACHED_TOKENS = 8000
_USUAL_WINDOWS = frozenset(2**power for power in range(11, 19))
_BACKOFF_S = (1, 2, 4, 8)
_LONGEST_WAIT_S = 120
# A hosted model sends something long before this. The user's own may be silent for minutes while it reads the prompt.
_HOSTED_SILENCE_S = 180
# No hosted model thinks faster than this, which bounds what it can have thought unseen.
_FASTEST_TOKENS_A_SECOND = 1000
# Input is counted first if its bound would hold more of the cap than this, and so keep other calls waiting.
_LARGEST_UNCOUNTED_SHARE = 0.2
# With fewer uncounted bytes than this, asking the provider for a count is not worth a request.
_MOST_BYTES_LEFT_UNCOUNTED = 2000
_OUTPUT_LIMIT_WHEN_COUNTING = 2048


class Endpoint:
    """One model on one server. It sends requests within the budget, retries them, and adapts to the server.

    `window` is the context window in tokens, as far as we know it. `gone` is the error that ended its use, if any.
    `streams`, `cached_tokens` and `thinking` (the thinking tokens of each reply) record what its replies have shown.
    """

    def __init__(self, spec: ModelSpec, budget: Budget, sleep: Sleep) -> None:
        listing = price_list.look_up(spec)
        self.spec = spec
        self.tariff = _tariff_for_budget(spec.tariff or listing.tariff)
        self.window = spec.context_tokens or listing.window or _UNKNOWN_WINDOW_TOKENS
        self.counter = Counter()
        self.has_tools = True
        self.caches = self.can_count = spec.route.protocol != "chat"
        self.answered = False
        self.streams = False
        self.cached_tokens = 0
        self.thinking: list[int] = []
        self.gone: ModelUnavailable | None = None
        self._budget = budget
        self._sleep = sleep
        self._connection = ProviderConnection(spec)
        self._is_hosted = listing.tariff is not None
        self._must_ask_server = spec.route.may_be_own_server and not listing.is_vendors
        self._server: ServerFacts | None = None
        self._has_cut = False
        self._largest_accepted = 0
        self._most_output: int | None = None
        self._without: frozenset[str] = frozenset()

    async def close(self) -> None:
        await self._connection.close()

    async def prepare(self) -> None:
        """Ask a server that may be the user's own for its limits, unless it has answered that already."""
        if not self._must_ask_server:
            return
        try:
            self._server = await ask_server(self.spec)
            self._must_ask_server = False
        except (httpx2.HTTPError, httpx2.InvalidURL):
            self._server = ollama_with(None, self.spec) if self.spec.route.kind == "ollama" else None
            return
        if self._server and self._is_hosted and not self._server.runs_the_model:
            # A gateway that imitates Ollama.
            self._server = None
        if self._server:
            self.window = min(self._server.window, self.spec.context_tokens or self._server.window)
            self.tariff = _tariff_for_budget(self.spec.tariff)
            self._is_hosted = False

    def tokens_in(self, request: Request) -> int:
        """Return how many tokens of the context window a request takes.

        A server that truncates silently drops a conversation's first message, which holds the change, and its token
        count may not reveal that. So on such a server a conversation gets the upper bound, and not the estimate.
        """
        if self._cuts_silently and any(isinstance(message, ModelReply) for message in request.messages):
            return self.counter.bound(request)
        return self.counter.estimate(request)

    async def send(self, request: Request, allowance: Allowance, *, want: int, least: int = 0) -> ModelReply:
        """Send a request and return the reply, retrying where that may help.

        The output limit is from `least` to `want` tokens, as the budget allows. Raises a ModelError.
        """
        waits = iter(_BACKOFF_S)
        timed_out = False
        last_failure = None
        while not self.gone:
            await self.prepare()
            parallel_requests = self.spec.route.parallel_requests or (
                self._server.parallel_requests if self._server else None
            )
            async with turn_at(self.spec.route.base_url or self.spec.provider, parallel_requests):
                try:
                    call, result = await self._attempt(request, allowance, want=want, least=least)
                except OverBudget:
                    # It was the failed attempts that took the money.
                    if last_failure and last_failure.maybe_billed:
                        raise unavailable(self.spec, last_failure) from None
                    raise
            if isinstance(result, ModelReply):
                return result
            last_failure = result
            if self._adapt(call, result):
                continue
            if result.trouble in ("timeout", "silence") and not timed_out:
                timed_out = True
            elif (wait_s := _wait_s(result, next(waits, None))) is not None:
                await self._sleep(wait_s)
            else:
                self.gone = self.gone or unavailable(self.spec, result)
        raise self.gone

    async def _attempt(
        self, request: Request, allowance: Allowance, *, want: int, least: int
    ) -> tuple[ModelCall, ModelReply | Failure]:
        """Make one call under a budget reservation of its own. Return the call, and its reply or its failure."""
        budget, tariff = self._budget, self.tariff
        room = self.window - self.tokens_in(request)
        if room < LEAST_OUTPUT_TOKENS:
            raise self._too_long(f"its window is {self.window:,} tokens")
        want = max(LEAST_OUTPUT_TOKENS, min(want, room, self._most_output or want))
        least = max(LEAST_OUTPUT_TOKENS, min(least, want))
        _, uncounted_bytes = self.counter.split(request)
        is_large = tariff.worst(uncounted_bytes) > budget.caps[tariff.unit] * _LARGEST_UNCOUNTED_SHARE
        if is_large or tariff.worst(self.counter.bound(request), want) > budget.free(tariff.unit, allowance):
            await self.count(request)
        charge = await budget.reserve(tariff, allowance, lambda: self.counter.bound(request), want=want, least=least)
        call = self._call(request, charge.output_tokens)
        began = time.monotonic()
        try:
            if self.gone:
                raise Failure("rejected", self.gone.cause, maybe_billed=False)
            reply = await self._connection.send(call)
            usage = reply.usage
            if usage.input > 0 and (usage.output > 0 or reply.refusal):
                budget.settle(charge, tariff.cost(usage), input_tokens=usage.input, output_tokens=usage.output)
        except Failure as failure:
            if not failure.maybe_billed:
                budget.settle(charge, 0, input_tokens=0, output_tokens=0)
            elif failure.wrote_nothing:
                _settle_by_time(budget, charge, time.monotonic() - began)
            return call, failure
        except asyncio.CancelledError:
            # A server stops writing when its stream is closed. Any other answer it may well finish, and bill.
            if call.sends("stream"):
                _settle_by_time(budget, charge, time.monotonic() - began)
            raise
        finally:
            budget.keep(charge)
        if reply.refusal:
            return call, Failure("refusal", reply.refusal, maybe_billed=True)
        self._check_was_read(request, usage)
        self._learn(request, reply)
        return call, reply

    async def count(self, request: Request) -> None:
        """Have the provider count the request's tokens, if it can: bytes overstate them about three times."""
        if self.can_count and self.counter.split(request)[1] > _MOST_BYTES_LEFT_UNCOUNTED:
            try:
                tokens = await self._connection.count(self._call(request, _OUTPUT_LIMIT_WHEN_COUNTING))
            except Failure:
                self.can_count = False
            else:
                # Providers call their count an estimate, so add 2% and a few tokens.
                if tokens > 0 and not was_cut(request, tokens):
                    self.counter.learn(request, tokens + tokens // 50 + 64)

    def _call(self, request: Request, max_tokens: int) -> ModelCall:
        silence_s = self.spec.silence_s or (_HOSTED_SILENCE_S if self._is_hosted else None)
        return ModelCall(
            spec=self.spec, request=request, max_tokens=max_tokens, without=self._without, silence_s=silence_s
        )

    def _adapt(self, call: ModelCall, failure: Failure) -> bool:
        """Change how we send requests after a failure, and return whether a retry may now succeed.

        Raises a ModelError if the failure concerns only this request, and the endpoint stays usable.
        """
        route = call.spec.route
        match failure.trouble:
            case "refusal":
                cause = f"{self.spec} refused this request on safety grounds ({failure.words})"
                raise ModelRefused(
                    cause, "Harmless security code can cause that. Set `fallback_models` to ask another."
                )
            case "no_tools" if call.request.tools:
                self.has_tools = False
                raise NoTools(f"{self.spec} cannot call tools")
            case "window":
                self._adopt_window(call, failure.words)
                return True
            case "output_limit":
                allowed = server_errors.lower_output_limit(failure.words, call.max_tokens)
                self._most_output = min(allowed, self._most_output or allowed)
                return allowed >= LEAST_OUTPUT_TOKENS
            case "needs_responses" if route.protocol == "chat":
                self.spec = replace(self.spec, route=replace(route, protocol="responses"))
                return True
            case "parameter":
                blamed = _rejected_parts(call, failure.words) - call.without
                self._without |= blamed
                return bool(blamed)
        return False

    def _adopt_window(self, call: ModelCall, words: str) -> None:
        """Take the window that an error states. Raises TooLong unless a lower output limit makes the request fit."""
        window, request = server_errors.stated_window(words), call.request
        if (tokens := server_errors.stated_input(words)) and not was_cut(request, tokens):
            self.counter.learn(request, tokens)
        if window is not None:
            self.window = min(self.window, window)
            if LEAST_OUTPUT_TOKENS <= self.window - self.tokens_in(request) < call.max_tokens:
                return
        self._shrink_window(request, is_stated=window is not None)
        raise self._too_long(words)

    def _check_was_read(self, request: Request, usage: Usage) -> None:
        """Raise TooLong if the server's token count shows that it dropped a part of the prompt.

        That count is only a lower bound for the window.
        """
        if not self.spec.route.may_be_own_server:
            return
        if was_cut(request, usage.input) or (not self._is_hosted and self._looks_trimmed(request, usage)):
            self._has_cut = True
            self._shrink_window(request, is_stated=self._server is not None, at_least=usage.input)
            raise self._too_long(f"the server read only {usage.input:,} tokens of it, and cut the rest")

    def _looks_trimmed(self, request: Request, usage: Usage) -> bool:
        """Whether the prompt seems to have overflowed Ollama's window.

        Ollama then trims the prompt to the window, or in some versions to half of it. Behind a proxy it cannot be asked
        for its window, but a count that stops at a power of two reveals the trimming. So does a conversation whose
        count has become lower than that of its first request.
        """
        could_be_longer = self.counter.bound(request) > usage.input + 1
        if self._server is None:
            has_shrunk = 0 < usage.input < self.counter.opening(request)
            return has_shrunk or (could_be_longer and usage.input in _USUAL_WINDOWS)
        window = self._server.window
        is_halved = abs(usage.input - window // 2) <= 4 and self.counter.bound(request) > window
        is_full = usage.input >= window - 1 or usage.input + usage.output > window
        return self._server.cuts_silently and (is_halved or is_full)

    def _learn(self, request: Request, reply: ModelReply) -> None:
        """Record what a reply shows of token counts, caching, thinking and streaming."""
        usage = reply.usage
        if usage.input:
            self.counter.learn(request, usage.input)
            self._largest_accepted = max(self._largest_accepted, usage.input)
        # Anthropic reports the write of a marked prefix at once. Others show a cache only when it is read.
        is_marked = any(isinstance(message, Prompt) and message.shared for message in request.messages)
        must_have_written = is_marked and self.spec.route.protocol == "messages" and usage.input > _SURELY_CACHED_TOKENS
        if must_have_written or (self.answered and request.continues):
            self.caches = usage.cache_read + usage.cache_write > 0
        written = len(reply.text) + sum(len(call.arguments) for call in reply.calls)
        self.thinking.append(max(0, usage.output - written // BYTES_PER_TOKEN))
        self.answered = True
        self.streams = reply.was_streamed
        self.cached_tokens += usage.cache_read

    def _shrink_window(self, request: Request, *, is_stated: bool, at_least: int = 0) -> None:
        """Lower our idea of the window, so that the same request is not sent again."""
        sent = self.tokens_in(request)
        guess = self.window if is_stated else max(sent * 2 // 3, self._largest_accepted + 2 * LEAST_OUTPUT_TOKENS)
        self.window = min(self.window, max(guess, at_least), sent + LEAST_OUTPUT_TOKENS - 1)

    def _too_long(self, words: str) -> TooLong:
        remedy = (
            "Raise the server's context length (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: -c), "
            "and the model's `context_tokens` if you have set it."
        )
        cause = f"the prompt is too long for {self.spec} ({words})"
        return TooLong(cause, remedy if self.spec.route.may_be_own_server else "")

    @property
    def _cuts_silently(self) -> bool:
        """Whether the server drops part of a long prompt without an error."""
        return self._has_cut or (self._server is not None and self._server.cuts_silently)


def _tariff_for_budget(price: prices.Tariff | None) -> prices.Tariff:
    """Return the tariff that holds a model to a cap. With no price, or a price of zero, that is the cap on tokens."""
    if price is None:
        return prices.BY_TOKENS
    return price if price.worst(1, 1) else prices.FREE


def _rejected_parts(call: ModelCall, words: str) -> frozenset[str]:
    """Return the optional parts of a request that an error complains of.

    If it names none, a gateway has probably renamed one, so return all but streaming and the output limit.
    """
    sent = {"effort", "cache"} | ({"format"} if call.request.format else set())
    possible = sent | {"stream"} | ({"max_tokens"} if call.spec.route.protocol == "chat" else set())
    return frozenset(server_errors.parts_named(words) & possible or sent)


def _wait_s(failure: Failure, backoff_s: float | None) -> float | None:
    """Return how long to wait before trying again, or None if that would not help or would take too long."""
    if failure.trouble not in ("temporary", "rate_limit") or backoff_s is None:
        return None
    if failure.retry_after_s is None:
        return backoff_s
    return max(0, failure.retry_after_s) if failure.retry_after_s <= _LONGEST_WAIT_S else None


def _settle_by_time(budget: Budget, charge: Charge, seconds: float) -> None:
    """Charge a call that was cut off for its input, and for the most that a model can write in that time."""
    written = min(charge.output_tokens, int(seconds * _FASTEST_TOKENS_A_SECOND))
    amount = charge.tariff.worst(charge.input_tokens, written)
    budget.settle(charge, amount, input_tokens=charge.input_tokens, output_tokens=written)
