"""Domain values as JSON in a column. Keys that this release does not know are ignored."""

import json
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def dump(value: object) -> str:
    """Return a value as JSON text."""
    # The standard library escapes lone surrogates and NULs, which a database would refuse.
    return json.dumps(_adapter(cast(Any, type(value))).dump_python(value, by_alias=True), default=sorted)


def load(kind: type[T], text: str) -> T:
    """Parse JSON text into a validated value of that type."""
    return cast(T, _adapter(cast(Any, kind)).validate_python(json.loads(text)))
