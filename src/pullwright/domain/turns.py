"""A thread's conversation: what was asked, and what has been said."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from pydantic import PlainSerializer

Reaction = Literal["eyes", "rocket", "confused"]


@dataclass(frozen=True, kw_only=True)
class RequestOrigin:
    """The request that started a job: who asked, what they wrote, and where.

    It is stored as JSON, so a new field needs a default. `key` is unique, and `source` is the key of the item that
    asked. `comment` is that item's id where it can take a reaction. `thread` is the first comment of its review thread,
    if it is in one. A request that `is_local` comes from our own web app or from auto-fix. The reply to one that
    `is_private` is not posted on GitHub.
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


@dataclass(frozen=True, kw_only=True)
class ShownFinding:
    """A finding as the web app shows it under its review. `place` is `path:line`."""

    id: str = ""
    severity: str = ""
    title: str = ""
    body: str = ""
    evidence: str = ""
    code: str = ""
    state: str = ""
    place: str = ""
    proof: str = ""


@dataclass(frozen=True, kw_only=True)
class EntryFacts:
    """The details that the server keeps with a transcript entry. One that `is_private` was said only in the web app."""

    is_private: bool = False
    cost_usd: float | None = None

    # A reply as people see it. `memories` counts those that a chat's reply was given.
    markdown: str = ""
    status: str = ""
    memories: int = 0

    # A reply's fix, by its id. If it is held for approval, `proposal` is the packed fix, and `round` is the JSON of
    # the auto-fix round that made it.
    fix: str = ""
    patch: str = ""
    proposal: str = ""
    round: str = ""

    # For a note: the findings that it shows, and the job that wrote it.
    findings: tuple[ShownFinding, ...] = ()
    job: str = ""


def _as_stored(facts: EntryFacts) -> dict[str, object]:
    """Return the facts that differ from their defaults, which are the only ones stored."""
    return {name: value for name, value in asdict(facts).items() if value != getattr(_NO_FACTS, name)}


_NO_FACTS = EntryFacts()


@dataclass(frozen=True, kw_only=True)
class TranscriptEntry:
    """One entry in a thread's conversation. `key` is unique in its thread, and no model is shown `facts`.

    Its `role` is one of these:
    - message: someone's words.
    - reply: our answer.
    - tool: a tool call, whose result is `detail`.
    - note: what our code did.
    - summary: stands, in prompts, for everything up to the entry whose key is `detail`.
    """

    key: str
    role: Literal["message", "reply", "tool", "note", "summary"]
    text: str
    author: str = ""
    is_writer: bool
    detail: str = ""
    time: float = 0
    facts: Annotated[EntryFacts, PlainSerializer(_as_stored)] = _NO_FACTS


@dataclass(frozen=True, kw_only=True)
class OwnPull:
    """An open pull request that we made."""

    number: int
    url: str
    branch: str
    head_sha: str
    body: str
