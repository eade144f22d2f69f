"""Tools that a model may call: a name, typed arguments, and what our code does with them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from pullwright.domain.text import one_line
from pullwright.llm.chat import ToolSpec

A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True)
class Tool(Generic[A]):
    """`run` blocks, and is called on a thread. The arguments' docstring describes the tool to the model.

    With `keeps_end`, the first page of a long output shows its last lines too, where a command gives its result.
    """

    name: str
    arguments: type[A]
    run: Callable[[A], str]
    keeps_end: bool = False


def spec_of(name: str, arguments: type[BaseModel]) -> ToolSpec:
    schema = arguments.model_json_schema()
    description = " ".join(inspect.cleandoc(schema.pop("description", "")).split())
    return ToolSpec(name, description, _plain(schema, schema.pop("$defs", {})))


def complaint(error: ValidationError) -> str:
    problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}".lstrip(": ") for each in error.errors()]
    return one_line("; ".join(problems[:5]), 400)


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """A schema without references, titles and null options: small servers handle none of them well."""
    schema = dict(schema)
    if options := schema.pop("anyOf", None):
        schema = next(each for each in options if each.get("type") != "null") | schema
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    if "properties" in schema:
        schema["properties"] = {name: _plain(each, definitions) for name, each in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _plain(schema["items"], definitions)
    return {key: value for key, value in schema.items() if key not in ("title", "default")}
