"""The config in force as YAML, with the source of each value in a comment."""

import json
from collections.abc import Iterator, Sequence

from pullwright.domain.configuration.layers import Key, Layer, with_sources
from pullwright.domain.text import one_line, printable


def config_lines(layers: Sequence[Layer]) -> Iterator[str]:
    """Yield the lines of a config file that says the same as all the layers together."""
    opened: Key = ()
    for entry in with_sources(layers):
        headings = entry.key if entry.is_item else entry.key[:-1]
        for depth, name in enumerate(headings):
            if opened[: depth + 1] != headings[: depth + 1]:
                yield f"{'  ' * depth}{name}:"
        opened = headings
        # YAML would read a variable named NO or ON as a boolean.
        is_variable = entry.key[-2:-1] == ("env",)
        key = json.dumps(entry.key[-1]) if is_variable else entry.key[-1]
        lead = "-" if entry.is_item else f"{key}:"
        value = printable(json.dumps(entry.value, ensure_ascii=False))
        yield f"{'  ' * len(headings)}{lead} {value}  # {one_line(entry.source)}"
