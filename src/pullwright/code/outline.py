"""What a parse tells us about one file."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Literal

DefinitionKind = Literal["function", "type", "value"]


@dataclass(frozen=True, kw_only=True)
class SymbolDefinition:
    """The definition of a named function, type, field, or module-level value. Lines count from 1."""

    name: str
    kind: DefinitionKind
    line: int  # The line that holds the name.
    first_line: int  # Decorators and attributes are part of the definition.
    last_line: int


@dataclass(frozen=True, kw_only=True)
class OutlineEntry:
    """A definition with its place among the file's other definitions."""

    definition: SymbolDefinition
    parent: int | None  # The index of the entry around this one.
    owner: str  # The name of that entry, or the type that a Go or C++ method names for itself.
    is_local: bool  # It lies inside a function.
    signature_last_line: int  # Where the body starts, or the last line if there is no body.


@dataclass(frozen=True, kw_only=True)
class Outline:
    """A file's definitions, in the order that they start, and the lines that use each name."""

    entries: Sequence[OutlineEntry]
    references: Mapping[str, Sequence[int]]
    import_lines: Set[int]

    def enclosing(self, line: int) -> list[OutlineEntry]:
        """Return the entries that span a line, outermost first."""
        started = bisect_right(self.entries, line, key=lambda entry: entry.definition.first_line)
        index = started - 1 if started else None
        around = []
        while index is not None:
            entry = self.entries[index]
            if line <= entry.definition.last_line:
                around.append(entry)
            index = entry.parent
        return around[::-1]

    def named(self, name: str) -> list[OutlineEntry]:
        """Return the entries that define a name."""
        return [entry for entry in self.entries if entry.definition.name == name]
