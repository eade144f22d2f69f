"""What happens on a pull request: as the forge reports it, and as the feed stores it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pullwright.domain.item_facts import NO_FACTS, ItemFacts, StoredItemFacts
from pullwright.domain.pulls import MARKER_START, Pull, PullRef

Standing = Literal["passed", "failed", "pending", "none", "unknown"]

PENDING, UNREADABLE = "pending", "unreadable"
WAITING = (PENDING, "action_required")
PASSING = ("success", "neutral", "skipped")
ABANDONED = ("cancelled", "stale")
TALK = ("comment", "review", "review_comment")


@dataclass(frozen=True, kw_only=True)
class ActivityItem:
    """One thing that happened. `key` is unique in its thread. With no `kind`, it is noted and not told.

    `body` is `actor`'s own text. `facts` hold the rest, by kind.
    """

    key: str
    kind: str
    time: float
    actor: str = ""
    body: str = ""
    link: str = ""
    facts: StoredItemFacts = NO_FACTS

    def is_marked_by(self, me: str) -> bool:
        return self.actor.lower() == me.lower() and self.body.startswith(MARKER_START)

    def is_ours(self, me: str) -> bool:
        """All that an App does is ours. Of a person's doings, only the marked ones are."""
        return self.is_marked_by(me) or (self.actor.lower() == me.lower() and me.endswith("[bot]"))

    def is_in_thread_of(self, me: str) -> bool:
        """Whether we opened its review thread."""
        return bool(me) and self.facts.marked_by.lower() == me.lower()

    @property
    def thread(self) -> str:
        """A review comment's thread, by the id of its first comment."""
        return self.facts.reply_to or self.facts.id

    @property
    def place(self) -> str:
        """`path:line`, if it is about one."""
        return f"{self.facts.path}:{self.facts.line or 1}" if self.facts.path else ""


@dataclass(frozen=True, kw_only=True)
class FeedEvent:
    """Stored as JSON. `url` is the pull request's or the issue's."""

    ref: PullRef
    url: str
    item: ActivityItem
    by_writer: bool
    recovered: bool = False

    @property
    def is_issue(self) -> bool:
        return self.url.endswith(f"/issues/{self.ref.number}")

    @property
    def id(self) -> str:
        return f"{self.ref}:{self.item.key}"


@dataclass(frozen=True, kw_only=True)
class ThreadState:
    """What the feed knows of a pull request. Stored as JSON, so a new field needs a default.

    `heads` are the commits whose checks are followed, each with when it became or ceased to be the head.
    `checks` are the head's, by name. `resolved` is None until it could be read.
    """

    pull: Pull
    since: float
    author_is_writer: bool = False
    seen: frozenset[str] = frozenset()
    heads: Mapping[str, float] = field(default_factory=dict)
    pending_heads: frozenset[str] = frozenset()
    checks: Mapping[str, str] = field(default_factory=dict)
    resolved: frozenset[str] | None = None
    conflict: ActivityItem | None = None
    talk: Mapping[str, int] = field(default_factory=dict)
    unnamed_changes: int = 0

    @property
    def standing(self) -> Standing:
        """`unknown` if nothing has failed, but the token cannot read some kind of check."""
        results = set(self.checks.values())
        if not results or results & set(WAITING):
            return "pending" if results else "none"
        return "failed" if results - {*PASSING, UNREADABLE} else "unknown" if UNREADABLE in results else "passed"


@dataclass(frozen=True)
class Details:
    """What only GraphQL tells. `resolved` maps a thread's first comment to who resolved it."""

    resolved: Mapping[str, str]
    facts_by_node: Mapping[str, ItemFacts]


@dataclass(frozen=True)
class FailedJob:
    name: str
    log: str | None


@dataclass(frozen=True)
class RecentChanges:
    """The newest entries of a repository-wide list: a thread's number, and a mark that changes with it."""

    entries: frozenset[tuple[int, str]]
    is_full: bool


@dataclass(frozen=True, kw_only=True)
class Hint:
    """All that we take from a webhook: where to look, and the key of the item to expect, if it can be named."""

    repository: str
    numbers: tuple[int, ...] = ()
    commit: str = ""
    branch: str = ""
    expects: str | None = None


@dataclass(frozen=True, kw_only=True)
class StoredHint:
    seq: int
    expects: str
    tries: int


@dataclass(frozen=True, kw_only=True)
class Position:
    """How far a whole repository has been read. Stored as JSON.

    Nothing before `floor` is news. `recent` holds the marks of the threads that were updated shortly before `at`.
    """

    floor: float
    at: float
    recent: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Update:
    """An entry in a repository's list of threads."""

    number: int
    time: float
    mark: str


UNNAMED = "?"
