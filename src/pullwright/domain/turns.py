"""A thread's conversation: what was asked, and what has been said."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Reaction = Literal["eyes", "rocket", "confused"]


@dataclass(frozen=True)
class Ask:
    """What starts a job. Stored as JSON, so a new field needs a default.

    `key` is unique, and `source` is the key of the item that asked. `comment` is that item's id where it can take a
    reaction. `thread` is the first comment of its review thread, if it is in one. One that `is_local` comes from our
    own web app or from auto-fix. The reply to one that `is_private` is not posted on GitHub.
    """

    key: str
    author: str
    is_writer: bool
    text: str
    time: float = 0
    source: str = ""
    comment: int | None = None
    thread: int | None = None
    is_local: bool = False
    is_private: bool = False


@dataclass(frozen=True)
class Entry:
    """One line of a transcript. `key` is unique in its thread.

    message: someone's words. reply: ours. tool: a call, whose result is `detail`. note: what our code did.
    summary: stands, in prompts, for everything up to the entry whose key is `detail`.
    No model is shown `facts`.
    """

    key: str
    role: Literal["message", "reply", "tool", "note", "summary"]
    text: str
    author: str = ""
    is_writer: bool = True
    detail: str = ""
    time: float = 0
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class OwnPull:
    """An open pull request that we made."""

    number: int
    url: str
    branch: str
    head_sha: str
    body: str
