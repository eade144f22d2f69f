"""GitHub's rate limits: how many more requests a token may make, and when."""

import threading
from collections.abc import Callable
from typing import Any

import httpx2

_GRAPHQL_LIMITS = ("RATE_LIMITED", "RATE_LIMIT")
# GitHub advises a minute's wait after a rate limit that names no time.
_DEFAULT_WAIT_S = 60


class Quota:
    """The state of a token's rate limits, as GitHub's responses have reported it."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._blocked: dict[str, float] = {}
        self.remaining: int | None = None
        self.reset_at = 0.0
        self.poll_interval_s = 0

    def blocked_until(self, resource: str = "core") -> float:
        """Return the time until which a rate limit blocks a resource: "core" (REST) or "graphql"."""
        return max(self._blocked.get(resource, 0), self._blocked.get("all", 0))

    def low_until(self, reserve: int) -> float:
        """Return the time at which the limit is reset if no more than `reserve` calls are left, and otherwise 0."""
        return self.reset_at + 1 if self.remaining is not None and self.remaining <= reserve else 0

    def note(self, response: httpx2.Response, answer: Any, resource: str) -> float | None:
        """Record the limits that a response reports. If it is a rate limit itself, return the seconds to wait.

        A 403 may also mean a missing permission, so the status alone does not decide.
        """
        remaining = _number_in(response, "x-ratelimit-remaining")
        reset_at = _number_in(response, "x-ratelimit-reset")
        retry_s = _number_in(response, "retry-after")
        interval_s = _number_in(response, "x-poll-interval")
        if resource == "core" and remaining is not None and reset_at:
            self.remaining, self.reset_at = remaining, reset_at
        if interval_s is not None:
            self.poll_interval_s = interval_s
        errors = answer.get("errors") if isinstance(answer, dict) else None
        in_graphql = any(isinstance(error, dict) and error.get("type") in _GRAPHQL_LIMITS for error in errors or ())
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
        return self._block(resource if in_graphql else "all", _DEFAULT_WAIT_S)

    def _block(self, resource: str, seconds: float) -> float:
        self._blocked[resource] = self._clock() + seconds
        return seconds


def _number_in(response: httpx2.Response, header: str) -> int | None:
    value = response.headers.get(header, "")
    return int(value) if value.isdecimal() else None


class Throttle:
    """Spaces out actions, as GitHub's secondary limits require: a short burst, and then one in each interval."""

    def __init__(self, clock: Callable[[], float], interval_s: float = 1, burst: int = 6) -> None:
        self._clock, self._interval_s, self._burst = clock, interval_s, burst
        self._free_at = 0.0
        self._lock = threading.Lock()

    def take(self) -> float:
        """Book the next slot, and return how many seconds to wait for it."""
        with self._lock:
            now = self._clock()
            self._free_at = max(self._free_at, now - self._burst * self._interval_s) + self._interval_s
            return max(0, self._free_at - now)
