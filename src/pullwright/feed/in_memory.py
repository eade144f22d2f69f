"""The feed's state for a program that keeps none."""

from collections.abc import Sequence

from pullwright.domain.activity import FeedEvent, ThreadState
from pullwright.domain.pulls import PullRef


class InMemoryFeed:
    """A store for `sync` that keeps threads' states and events in memory."""

    def __init__(self) -> None:
        self._states: dict[PullRef, ThreadState] = {}
        self._events: list[FeedEvent] = []

    def state(self, ref: PullRef) -> tuple[int, ThreadState | None]:
        return 0, self._states.get(ref)

    def advance(self, ref: PullRef, version: int, state: ThreadState, events: Sequence[FeedEvent]) -> bool:
        self._states[ref] = state
        self._events += events
        return True

    def take(self) -> list[FeedEvent]:
        """Return the events so far, and forget them."""
        events, self._events = self._events, []
        return events
