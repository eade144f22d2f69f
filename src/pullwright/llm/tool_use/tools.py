"""Tools that a model may call: a name, typed arguments, and what our code does with them."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from pullwright.domain.text import one_line
from pullwright.llm.chat import ToolSpec

A = TypeVar("A", bound=BaseModel)
_specs: dict[tuple[str, type[BaseModel]], ToolSpec] = {}


@dataclass(frozen=True, kw_only=True)
class Tool(Generic[A]):
    """A tool that a model may call, with the function that runs it.

    The docstring of `arguments` describes the tool to the model. `run` may block, and is called on a thread. With
    `keeps_end`, the first page of a long output shows its last lines too, where a command gives its result.
    """

    name: str
    arguments: type[A]
    run: Callable[[A], str]
    keeps_end: bool = False


def spec_of(name: str, arguments: type[BaseModel]) -> ToolSpec:
    """Describe a tool to a model. Each description is made once, since every estimate of a cost needs them all."""
    if (name, arguments) not in _specs:
        _specs[name, arguments] = _build_spec(name, arguments)
    return _specs[name, arguments]


def _build_spec(name: str, arguments: type[BaseModel]) -> ToolSpec:
    schema = arguments.model_json_schema()
    description = " ".join(inspect.cleandoc(schema.pop("description", "")).split())
    return ToolSpec(name=name, description=description, schema=_simplified(schema, schema.pop("$defs", {})))


def parse_arguments(arguments: type[A], text: str) -> A:
    """Read a call's arguments. Raises ValidationError.

    Many servers hand over a list or an object as a string that holds its JSON, so such a string is decoded.
    """
    with suppress(ValueError, RecursionError):
        text = json.dumps(_decoded(json.loads(text), spec_of("", arguments).schema))
    return arguments.model_validate_json(text)


def _decoded(value: object, schema: Mapping[str, Any]) -> object:
    """Return a value in which each string that the schema wants as a list or an object is decoded from JSON."""
    if isinstance(value, str) and schema.get("type") in ("array", "object"):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, list):
        return [_decoded(item, schema.get("items", {})) for item in value]
    if isinstance(value, dict):
        return {key: _decoded(item, schema.get("properties", {}).get(key, {})) for key, item in value.items()}
    return value


def complaint(error: ValidationError) -> str:
    """Summarise a validation error in one line, for the model to correct."""
    problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".lstrip(": ") for problem in error.errors()]
    return one_line("; ".join(problems[:5]), 400)


def _simplified(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Return a schema without references, titles, defaults and null options, which small servers handle badly."""
    schema = dict(schema)
    if options := schema.pop("anyOf", None):
        schema = next(option for option in options if option.get("type") != "null") | schema
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    if "properties" in schema:
        schema["properties"] = {
            name: _simplified(subschema, definitions) for name, subschema in schema["properties"].items()
        }
    if "items" in schema:
        schema["items"] = _simplified(schema["items"], definitions)
    return {key: value for key, value in schema.items() if key not in ("title", "default")}
