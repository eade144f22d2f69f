"""A conversation with a model, as plain values."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Usage:
    """`input` includes the tokens read from the cache and written to it."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Prompt:
    """`shared` ends a prefix that other conversations send too."""

    text: str
    shared: bool = False


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True, kw_only=True)
class ModelReply:
    """What a model said. `refusal` is the provider's reason, if it withheld the answer on safety grounds.

    `original` is the provider's own form, which holds reasoning that must be sent back unchanged.
    """

    text: str
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    cut_off: bool = False
    refusal: str | None = None
    was_streamed: bool = field(default=False, compare=False)
    original: object = field(default=None, compare=False)


@dataclass(frozen=True)
class ToolResult:
    call: ToolCall
    text: str


Message = Prompt | ModelReply | ToolResult


@dataclass(frozen=True, kw_only=True)
class ToolSpec:
    name: str
    description: str
    schema: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Request:
    """With `format`, the reply is constrained to that schema. `continues` asks to cache the conversation."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    format: ToolSpec | None = None
    continues: bool = False

    def blocks(self) -> Iterator[tuple[str, int]]:
        """Each part as text, with the most tokens that it can take: a token is at least a byte."""
        specs = [*self.tools, *filter(None, [self.format])]
        preamble = json.dumps([(spec.name, spec.description, spec.schema) for spec in specs]) + self.system
        # A server shows its model the tools, but not always the format.
        preamble += " " * (self.format is not None)
        yield preamble, len(preamble.encode())
        for message in self.messages:
            text = message.text
            if isinstance(message, ModelReply):
                text += "".join(call.id + call.name + call.arguments for call in message.calls)
                # Reasoning is not in the text, but is sent back.
                yield text, len(text.encode()) + message.usage.output
            else:
                extra = message.call.id if isinstance(message, ToolResult) else ""
                yield text, len((text + extra).encode())
