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
    """`context` says where it came from, and always has a `source`."""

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
    """What an agent brings to one turn. `seeded` is its id, if some of the memories came from a seed."""

    instructions: str = ""
    memories: tuple[str, ...] = ()
    seeded: str = ""


NOBODY = Persona()


@dataclass(frozen=True, kw_only=True)
class Rule:
    """`url` is the comment that set it. One that is only proposed has the review thread where that was done."""

    text: str
    author: str
    url: str
    proposed_in: int | None = None

    @property
    def id(self) -> str:
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:8]


def tool_key_prefix(seeded: str) -> str:
    """A tool call may quote a seeded fact, and so its record goes when the seed does."""
    return f"tool:{seeded}:" if seeded else "tool:"


def rule_lines(rules: Iterable[Rule]) -> str:
    """The same in a prompt and in an exported REVIEW.md, so that a review can name a rule from either."""
    return "\n".join(f"- [rule {rule.id}] {rule.text}" for rule in rules)


def rules_in(text: str) -> dict[str, str]:
    return dict(_RULE_LINE.findall(text))
