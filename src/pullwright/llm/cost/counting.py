"""How many tokens a request takes: a bound for the budget, and an estimate for planning."""

import hashlib
import math
import re
from collections.abc import Iterator

from pullwright.llm.chat import Request

BYTES_PER_TOKEN = 3
# What a provider adds unseen: its own words on tool use, and the marks around each message.
_PREAMBLE_TOKENS = 800
_MESSAGE_TOKENS = 32
_PIECE = re.compile(r"\w+|[^\w\s]+")
# A count under this share of our own low estimate means that the prompt was cut.
_LEAST_PLAUSIBLE_SHARE = 0.6


class Counter:
    """Bounds and estimates the tokens of requests, from the counts that a provider has reported.

    A reported count is exact for its request, and is an upper bound for every prefix of that request.
    """

    def __init__(self) -> None:
        self._bounds: dict[bytes, int] = {}
        self._exact: set[bytes] = set()

    def learn(self, request: Request, tokens: int) -> None:
        """Record the token count that the provider reported for a request."""
        keys = [key for key, _ in _prefixes(request)]
        for key in keys:
            self._bounds[key] = min(tokens, self._bounds.get(key, tokens))
        self._exact.add(keys[-1])

    def bound(self, request: Request) -> int:
        """Return the most tokens that a request can take: its counted prefix, plus one for each byte after that."""
        return sum(self.split(request))

    def estimate(self, request: Request) -> int:
        """Return the likely token count. A count reported for a longer request can lower it, but never raises it."""
        counted, new_bytes = 0, _PREAMBLE_TOKENS
        for key, size in _prefixes(request):
            new_bytes += size + _MESSAGE_TOKENS
            if key in self._exact or self._bounds.get(key, math.inf) < counted + new_bytes // BYTES_PER_TOKEN:
                counted, new_bytes = self._bounds[key], 0
        return counted + new_bytes // BYTES_PER_TOKEN

    def opening(self, request: Request) -> int:
        """Return the count of the first request of this conversation, or 0 if it is the first."""
        earlier = [key for key, _ in _prefixes(request)][:-1]
        return next((self._bounds[key] for key in earlier if key in self._exact), 0)

    def split(self, request: Request) -> tuple[int, int]:
        """Return the token count of the request's counted prefix, and the number of bytes that follow it."""
        counted, new_bytes = 0, _PREAMBLE_TOKENS
        for key, size in _prefixes(request):
            new_bytes += size + _MESSAGE_TOKENS
            if key in self._bounds and self._bounds[key] < counted + new_bytes:
                counted, new_bytes = self._bounds[key], 0
        return counted, new_bytes


def was_cut(request: Request, reported: int) -> bool:
    """Whether a server's token count shows that it read far less than we sent, as Ollama silently does.

    Some servers ignore tools, so their text is counted only if the reported number looks like a window's size.
    """
    # A server that cuts reports its window, which is a power of two, give or take a token.
    at_a_window = any(abs(reported - 2**power) <= 1 for power in range(11, 19))
    if at_a_window:
        text = "".join(text for text, _ in request.blocks())
    else:
        text = request.system + "".join(message.text for message in request.messages)
    expected = min(len(_PIECE.findall(text)), len(text) // 4)
    return 0 < reported < expected * (1 if at_a_window else _LEAST_PLAUSIBLE_SHARE)


def _prefixes(request: Request) -> Iterator[tuple[bytes, int]]:
    """Yield, for each part of a request, a hash of the request up to that part, and the part's size."""
    digest = hashlib.sha256()
    for text, size in request.blocks():
        digest.update(text.encode() + b"\0")
        yield digest.digest(), size
