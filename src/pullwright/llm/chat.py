"""A conversation with a model, as plain values."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The token counts of one call. `input` includes the tokens read from the cache and written to it."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Prompt:
    """A message from us to the model.

    `shared` marks the end of a prefix that other conversations send too, and that is therefore worth caching.
    """

    text: str
    shared: bool = False


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    """A model's request to run a tool. `arguments` is JSON text, which may be invalid."""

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
    """The output of a tool call, as it is sent back to the model."""

    call: ToolCall
    text: str


Message = Prompt | ModelReply | ToolResult


@dataclass(frozen=True, kw_only=True)
class ToolSpec:
    """A tool as it is described to a model, with the JSON schema of its arguments."""

    name: str
    description: str
    schema: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Request:
    """Everything that is sent to a model in one call: the system prompt, the messages and the tools.

    With `format`, the reply is constrained to that schema. `continues` means that more requests will extend this one,
    so the conversation should be cached.
    """

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    format: ToolSpec | None = None
    continues: bool = False

    def blocks(self) -> Iterator[tuple[str, int]]:
        """Yield each part of the request as text, with the most tokens that it can take: one for each byte."""
        specs = [*self.tools, *filter(None, [self.format])]
        preamble = json.dumps([(spec.name, spec.description, spec.schema) for spec in specs]) + self.system
        # A server shows its model the tools, but not always the format. The space keeps the two requests distinct.
        if self.format is not None:
            preamble += " "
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
