"""What GitHub's answers say about how much more a token may ask, and when."""

import threading
from collections.abc import Callable
from typing import Any

import httpx2

_GRAPHQL_LIMITS = ("RATE_LIMITED", "RATE_LIMIT")


class Quota:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._blocked: dict[str, float] = {}
        self.remaining: int | None = None
        self.reset_at = 0.0
        self.poll_interval_s = 0

    def blocked_until(self, resource: str = "core") -> float:
        return max(self._blocked.get(resource, 0), self._blocked.get("all", 0))

    def low_until(self, reserve: int) -> float:
        """The reset, if no more than `reserve` calls are left. Else 0."""
        return self.reset_at + 1 if self.remaining is not None and self.remaining <= reserve else 0

    def note(self, response: httpx2.Response, answer: Any, resource: str) -> float | None:
        """How long to wait, if this answer is a rate limit. A 403 may also be a missing permission."""
        remaining, reset_at, retry_s, interval_s = (
            int(value) if (value := response.headers.get(name, "")).isdecimal() else None
            for name in ("x-ratelimit-remaining", "x-ratelimit-reset", "retry-after", "x-poll-interval")
        )
        if resource == "core" and remaining is not None and reset_at:
            self.remaining, self.reset_at = remaining, reset_at
        if interval_s is not None:
            self.poll_interval_s = interval_s
        errors = answer.get("errors") if isinstance(answer, dict) else None
        in_graphql = any(isinstance(each, dict) and each.get("type") in _GRAPHQL_LIMITS for each in errors or ())
        if response.status_code not in (403, 429, 503) and not in_graphql:
            return None
        if retry_s is not None:
            return self._block("all", retry_s)
        if response.status_code == 503:
            return None
        if remaining == 0 and reset_at:
            return self._block(resource, max(1, reset_at - self._clock() + 1))
        if response.status_code == 403 and "rate limit" not in response.text.lower():
            return None
        return self._block(resource if in_graphql else "all", 60)

    def _block(self, resource: str, seconds: float) -> float:
        self._blocked[resource] = self._clock() + seconds
        return seconds


class Throttle:
    """A short burst, and then one act an interval: GitHub's secondary limits ask for that."""

    def __init__(self, clock: Callable[[], float], interval_s: float = 1, burst: int = 6) -> None:
        self._clock, self._interval_s, self._burst = clock, interval_s, burst
        self._free_at = 0.0
        self._lock = threading.Lock()

    def take(self) -> float:
        """How long to wait before the next."""
        with self._lock:
            now = self._clock()
            self._free_at = max(self._free_at, now - self._burst * self._interval_s) + self._interval_s
            return max(0, self._free_at - now)
