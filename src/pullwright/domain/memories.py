"""What is remembered: an agent's memories of its owner, and a repository's rules."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Tier = Literal["working", "recall"]
LONGEST_MEMORY = 600
_RULE_LINE = re.compile(r"^- \[rule ([0-9a-f]{8})\] (.+)$", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Memory:
    """One fact that an agent remembers. `context` says where it came from, and always has a `source`."""

    id: str
    text: str
    type: str
    tags: tuple[str, ...]
    salience: float
    tier: Tier
    context: Mapping[str, Any]
    created_at: float


@dataclass(frozen=True, kw_only=True)
class Persona:
    """The instructions and memories that an agent brings to one turn.

    `seeded` is the agent's id if some of the memories came from a seed, and is otherwise empty.
    """

    instructions: str = ""
    memories: tuple[str, ...] = ()
    seeded: str = ""


NOBODY = Persona()


@dataclass(frozen=True, kw_only=True)
class Rule:
    """An instruction that a repository's reviews are to follow.

    `url` is the comment that set it. For a rule that is only proposed, `proposed_in` is the review thread where that
    was done.
    """

    text: str
    author: str
    url: str
    proposed_in: int | None = None

    @property
    def id(self) -> str:
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:8]


def tool_key_prefix(seeded: str) -> str:
    """Return the start of a tool call's key in a transcript, which names the seeded agent if there is one.

    A tool call may quote a seeded fact, so its record must be deleted when the seed is.
    """
    return f"tool:{seeded}:" if seeded else "tool:"


def rule_lines(rules: Iterable[Rule]) -> str:
    """Format rules as a Markdown list with their ids.

    A prompt and an exported REVIEW.md use the same lines, so that a review can name a rule from either.
    """
    return "\n".join(f"- [rule {rule.id}] {rule.text}" for rule in rules)


def rules_in(text: str) -> dict[str, str]:
    """Return the text of each rule that `rule_lines` wrote into `text`, by the rule's id."""
    return dict(_RULE_LINE.findall(text))
