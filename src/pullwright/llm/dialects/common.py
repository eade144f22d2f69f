"""What the formats share."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pullwright.llm.chat import Prompt, Reply, Request, ToolResult
from pullwright.llm.spec import ModelSpec

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """`without` names the optional parts of a request that the server has refused."""

    spec: ModelSpec
    request: Request
    max_tokens: int
    without: Collection[str]

    def sends(self, part: str) -> bool:
        return part not in self.without and (part != "format" or self.request.format is not None)

    def turns(self) -> Iterator[Reply | tuple[list[ToolResult], list[Prompt]]]:
        """All that we say between two replies is one turn: many chat templates insist that the roles alternate."""
        for is_reply, group in groupby(self.request.messages, lambda message: isinstance(message, Reply)):
            said = list(group)
            if is_reply:
                yield from (each for each in said if isinstance(each, Reply))
            else:
                results = [each for each in said if isinstance(each, ToolResult)]
                yield results, [each for each in said if isinstance(each, Prompt)]


@dataclass(frozen=True)
class Original:
    """A reply as the model gave it. Its reasoning is signed, so no other model takes it back."""

    model: str
    parts: Any


@dataclass(frozen=True)
class Dialect:
    """`read` raises ValueError for an answer of the wrong shape. `counted` are the fields that `count_path` takes."""

    base_url: str
    path: str
    write: Callable[[Call], Json]
    read: Callable[[bytes, ModelSpec], Reply]
    headers: tuple[tuple[str, str], ...] = ()
    count_path: str = ""
    counted: tuple[str, ...] = ()


class Declined(Exception):
    """The provider's filter withheld the answer."""


def original(reply: Reply, spec: ModelSpec) -> Any:
    return reply.original.parts if isinstance(reply.original, Original) and reply.original.model == str(spec) else None


def closed(schema: Json, each: Callable[[Json], Json] = dict) -> Json:
    """The schema with no room for unknown keys, and with `each` applied at every level."""
    schema = each(schema)
    if "properties" in schema:
        schema["properties"] = {name: closed(inner, each) for name, inner in schema["properties"].items()}
        schema["additionalProperties"] = False
    if "items" in schema:
        schema["items"] = closed(schema["items"], each)
    return schema
