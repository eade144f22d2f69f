"""What the feed needs of a forge and of a store."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from pullwright.domain.activity import (
    ActivityItem,
    FailedJob,
    FeedEvent,
    Hint,
    Position,
    PullDetails,
    RecentChanges,
    StoredHint,
    ThreadState,
    Update,
)
from pullwright.domain.pulls import Pull, PullRef


class QuotaState(Protocol):
    """What the forge has said about a token's rate limit."""

    poll_interval_s: int

    def blocked_until(self) -> float:
        """Return the time until which the forge has told us to wait."""

    def low_until(self, reserve: int) -> float:
        """Return when the limit resets if no more than `reserve` calls are left, or else 0."""


class FeedForge(Protocol):
    """The reads that the feed makes of one repository. A read whose answer has not changed should cost nothing."""

    @property
    def quota(self) -> QuotaState: ...
    def server_time(self) -> float | None: ...
    def pull(self, number: int) -> Pull: ...
    def issue(self, number: int) -> Pull | None:
        """Return the issue with that number, or None if it is a pull request."""

    def timeline_items(self, subject: Pull) -> list[ActivityItem]:
        """Return the thread's timeline, with its comments and reviews."""

    def details(self, number: int) -> PullDetails | None:
        """Return what only GraphQL tells about a pull request, or None if that cannot be read."""

    def pushes(self, pull: Pull, is_new: Callable[[ActivityItem], bool]) -> list[ActivityItem]:
        """Return the new pushes to the head branch, oldest first."""

    def was_forced(self, before: str, after: str) -> bool: ...
    def checks(self, commit: str) -> list[ActivityItem]: ...
    def failed_jobs(self, run: ActivityItem) -> list[FailedJob]: ...
    def is_writer(self, user: str) -> bool: ...
    def listings(self) -> list[RecentChanges]:
        """Return the newest entries of the repository's lists of updated threads and of events."""

    def updates(self) -> Iterator[Update]:
        """Yield the repository's issues and pull requests, the last updated first."""

    def tip(self, branch: str) -> str:
        """Return the branch's newest commit, or an empty string if the branch is gone."""


class RelayStream(Protocol):
    """An open connection that delivers a repository's webhooks as hints."""

    def hints(self) -> Iterator[Hint]: ...
    def close(self) -> None: ...


class Forwarder(Protocol):
    """Creates and deletes the hook through which the forge relays one repository's webhooks."""

    def is_admin(self) -> bool: ...
    def open(self, asked_at: float, remember: Callable[[int], None]) -> AbstractContextManager[RelayStream]:
        """Create a hook and connect to it. Its id is handed to `remember` before it is active."""

    def remove(self, hook: int | None, asked_at: float) -> None:
        """Delete a hook. With no id, look for the one that our request at `asked_at` may have created."""


class States(Protocol):
    """The storage that `sync` needs: each thread's state, with a version that detects concurrent syncs."""

    def state(self, ref: PullRef) -> tuple[int, ThreadState | None]:
        """Return the version of the thread's state, and the state, which is None before the first sync."""

    def advance(self, ref: PullRef, version: int, state: ThreadState, events: Sequence[FeedEvent]) -> bool:
        """Store the state with its events. Store neither and return False if `version` is out of date."""


class Store(States, Protocol):
    """The feed's storage: threads' states, their events, and the relay hooks that we have created."""

    def append(self, event: FeedEvent) -> None: ...
    def threads(self) -> set[PullRef]: ...
    def forget(self, ref: PullRef) -> None: ...
    def hooks(self) -> dict[str, tuple[int | None, float]]: ...
    def keep_hook(self, repository: str, hook: int | None, asked_at: float) -> None: ...
    def forget_hook(self, repository: str) -> None: ...


class Positions(Protocol):
    """The storage for polling whole repositories: how far each has been read, and the hints that wait."""

    def position(self, repository: str) -> Position | None: ...
    def advance(self, repository: str, position: Position, numbers: Iterable[int], expects: str, now: float) -> None:
        """Store the new position, together with a hint for each of the threads in `numbers`."""

    def prune(self, repository: str, position: Position, changed_before: float) -> None:
        """Store a position with a later floor, and delete the states that last changed before that time."""

    def hints(self, ref: PullRef) -> list[StoredHint]: ...
    def settle(self, done: Collection[int], again: Iterable[tuple[int, float]]) -> None:
        """Remove the hints that are `done`, and postpone those in `again` until their times."""
