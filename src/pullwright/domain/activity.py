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
# The kinds of item in which somebody says something.
TALK = ("comment", "review", "review_comment")


@dataclass(frozen=True, kw_only=True)
class ActivityItem:
    """One thing that happened on a pull request or an issue, such as a comment, a push or a check's result.

    `key` is unique in its thread. An item with no `kind` is recorded as seen, but not reported. `body` is `actor`'s own
    text, and `facts` hold the rest, which depends on the kind.
    """

    key: str
    kind: str
    time: float
    actor: str = ""
    body: str = ""
    link: str = ""
    facts: StoredItemFacts = NO_FACTS

    def is_marked_by(self, me: str) -> bool:
        """Whether the account `me` wrote this item, and it starts with our hidden marker."""
        return self.actor.lower() == me.lower() and self.body.startswith(MARKER_START)

    def is_ours(self, me: str) -> bool:
        """Whether Pullwright, acting as the account `me`, did this.

        All that an App does is ours. On a person's account, only the items with our marker are.
        """
        return self.is_marked_by(me) or (self.actor.lower() == me.lower() and me.endswith("[bot]"))

    def is_in_thread_of(self, me: str) -> bool:
        """Whether we opened its review thread."""
        return bool(me) and self.facts.marked_by.lower() == me.lower()

    @property
    def thread(self) -> str:
        """The id of the first comment in this review comment's thread."""
        return self.facts.reply_to or self.facts.id

    @property
    def place(self) -> str:
        """The `path:line` that the item is about, or an empty string."""
        return f"{self.facts.path}:{self.facts.line or 1}" if self.facts.path else ""


@dataclass(frozen=True, kw_only=True)
class FeedEvent:
    """A new item of activity as the feed reports it, with the thread that it happened in.

    It is stored as JSON. `url` is the pull request's or the issue's.
    """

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
        """The overall result of the head's checks.

        It is `unknown` if nothing has failed, but the token cannot read some kind of check.
        """
        results = set(self.checks.values())
        if not results:
            return "none"
        if results & set(WAITING):
            return "pending"
        if results - {*PASSING, UNREADABLE}:
            return "failed"
        return "unknown" if UNREADABLE in results else "passed"


@dataclass(frozen=True)
class PullDetails:
    """The facts about a pull request that only GitHub's GraphQL API gives.

    `resolved` maps a review thread's first comment to who resolved the thread.
    """

    resolved: Mapping[str, str]
    facts_by_node: Mapping[str, ItemFacts]


@dataclass(frozen=True)
class FailedJob:
    """A CI job that failed, with its log if that could be read."""

    name: str
    log: str | None


@dataclass(frozen=True)
class RecentChanges:
    """The newest page of a repository-wide list, which shows the threads that have changed.

    Each entry is a thread's number and a mark that changes when the thread does. If the page `is_full`, more entries
    may lie beyond it.
    """

    entries: frozenset[tuple[int, str]]
    is_full: bool


@dataclass(frozen=True, kw_only=True)
class Hint:
    """What the feed takes from a webhook: where to look, and the key of the item to expect, if it can be named."""

    repository: str
    numbers: tuple[int, ...] = ()
    commit: str = ""
    branch: str = ""
    expects: str | None = None


@dataclass(frozen=True, kw_only=True)
class StoredHint:
    """A hint that waits in the database, with the number of `tries` made to find the item that it `expects`."""

    seq: int
    expects: str
    tries: int


@dataclass(frozen=True, kw_only=True)
class Position:
    """The point up to which the feed has read a whole repository. It is stored as JSON.

    Nothing before the time `floor` is reported. `recent` holds the marks of the threads that were updated shortly
    before the time `at`.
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


# What a hint expects when something has changed, but the key of the new item is not known.
UNNAMED = "?"
