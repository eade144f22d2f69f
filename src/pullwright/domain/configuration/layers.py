"""Merging a config with those that it extends, and telling where each value came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pullwright.domain.configuration.schema import Config

Key = tuple[str, ...]
DEFAULT = "default"


@dataclass(frozen=True, kw_only=True)
class Layer:
    """The values that one source sets. `own_path` is its path, if it is a file of the repository under review."""

    source: str
    values: dict[str, Any]
    own_path: str | None = None


@dataclass(frozen=True, kw_only=True)
class Sourced:
    """One value of the config in force, or one item of a list, and the source that set it."""

    key: Key
    value: Any
    source: str
    is_item: bool = False


def merged(layers: Sequence[Layer]) -> Config:
    """Merge layers into one config, with each layer overriding those before it. Mappings merge, and lists add up."""
    values: dict[str, Any] = {}
    for layer in layers:
        values = _merge(values, layer.values, ())
    return Config.model_validate(values)


def with_sources(layers: Sequence[Layer]) -> Iterator[Sourced]:
    """List every value of the merged config, in the order of its keys."""
    nearest_first = [(layer.source, dict(_leaves(layer.values, ()))) for layer in reversed(layers)]
    in_force = merged(layers).model_dump(exclude={"extends"})
    for key, value in _leaves(in_force, ()):
        setters = [(source, leaves[key]) for source, leaves in nearest_first if key in leaves]
        if not (setters and value and isinstance(value, tuple)):
            yield Sourced(key=key, value=value, source=setters[0][0] if setters else DEFAULT)
            continue
        for item in value:
            sources = [source for source, items in setters if _identity(item, key) in _identities(items, key)]
            yield Sourced(key=key, value=item, source=", ".join(sources), is_item=True)


def _merge(farther: Any, nearer: Any, key: Key) -> Any:
    """Merge the value of `key` in an extended config (`farther`) with that in the config that extends it (`nearer`)."""
    if isinstance(farther, dict) and isinstance(nearer, dict):
        return farther | {name: _merge(farther.get(name), value, (*key, name)) for name, value in nearer.items()}
    if isinstance(farther, tuple) and isinstance(nearer, tuple):
        return _added_up(farther, nearer, key)
    return nearer


def _added_up(farther: tuple[Any, ...], nearer: tuple[Any, ...], key: Key) -> tuple[Any, ...]:
    """Join two lists. An item that both have stands in the nearer one's place, since the last pattern decides."""
    inherited = dict(zip(_identities(farther, key), farther, strict=True))
    repeated = _identities(nearer, key)
    kept = [item for item in farther if _identity(item, key) not in repeated]
    return (*kept, *(_merge(inherited.get(_identity(item, key)), item, (*key, "item")) for item in nearer))


def _identity(item: Any, key: Key) -> str:
    """Return what makes two items of a list the same one. For a suite that is its name."""
    return str(item.get("name") or item.get("path", "")) if key == ("tests", "suites") else repr(item)


def _identities(items: Sequence[Any], key: Key) -> list[str]:
    return [_identity(item, key) for item in items]


def _leaves(values: dict[str, Any], above: Key) -> Iterator[tuple[Key, Any]]:
    """Yield each value that holds no further keys, with its full key. `above` is the key of `values` itself."""
    for name, value in values.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value
