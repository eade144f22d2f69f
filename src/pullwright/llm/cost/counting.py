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


class Counter:
    """Remembers the counts that a provider reported. Each bounds every prefix of its request."""

    def __init__(self) -> None:
        self._bounds: dict[bytes, int] = {}
        self._exact: set[bytes] = set()

    def learn(self, request: Request, tokens: int) -> None:
        keys = [key for key, _ in _prefixes(request)]
        for key in keys:
            self._bounds[key] = min(tokens, self._bounds.get(key, tokens))
        self._exact.add(keys[-1])

    def bound(self, request: Request) -> int:
        """The last reported count plus the new bytes."""
        return sum(self.split(request))

    def estimate(self, request: Request) -> int:
        """Return the likely count. One that was reported for a longer request can lower it, and never raises it."""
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
        """The tokens of the best-known prefix, and the bytes after it."""
        counted, new_bytes = 0, _PREAMBLE_TOKENS
        for key, size in _prefixes(request):
            new_bytes += size + _MESSAGE_TOKENS
            if key in self._bounds and self._bounds[key] < counted + new_bytes:
                counted, new_bytes = self._bounds[key], 0
        return counted, new_bytes


def was_cut(request: Request, reported: int) -> bool:
    """Whether a server read far less than we sent, as Ollama does without a word.

    Some servers ignore tools, so those count only if the reported number gives the cut away.
    """
    # A server that cuts reports its window, which is a power of two, give or take a token.
    at_a_window = any(abs(reported - 2**power) <= 1 for power in range(11, 19))
    if at_a_window:
        text = "".join(text for text, _ in request.blocks())
    else:
        text = request.system + "".join(message.text for message in request.messages)
    expected = min(len(_PIECE.findall(text)), len(text) // 4)
    return 0 < reported < expected * (1 if at_a_window else 0.6)


def _prefixes(request: Request) -> Iterator[tuple[bytes, int]]:
    digest = hashlib.sha256()
    for text, size in request.blocks():
        digest.update(text.encode() + b"\0")
        yield digest.digest(), size
