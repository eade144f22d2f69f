"""Finds the definitions that a change edits or removes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from pullwright.code.languages import family_of
from pullwright.code.outline import DefinitionKind, Outline, OutlineEntry
from pullwright.domain.diff import FileChange
from pullwright.domain.text import split_lines

_CONSTRUCTORS = frozenset({"__construct", "__init__", "constructor"})
_COMMENT = re.compile(r"\s*(?:$|//|/\*|\*(?:\s|/|$)|#(?:\s|$)|<!--)")
_PRIVATE = re.compile(r"\bprivate\b(?!\s+(?:set|init)\b)")
_MAX_MODIFIERS_LENGTH = 200


class Impact(IntEnum):
    """What a change did to a definition. The lowest value is the likeliest to break its users."""

    REMOVED = 0
    SIGNATURE = 1
    BODY = 2


@dataclass(frozen=True, kw_only=True)
class ChangedName:
    """A definition that a change edits or removes, under the name by which other code uses it."""

    name: str
    kind: DefinitionKind
    owner: str
    path: str
    old_path: str
    impact: Impact
    is_private: bool  # No other file can use it.


def changed_names(file: FileChange, *, old: Outline, new: Outline | None, old_text: str) -> list[ChangedName]:
    """List the definitions that a file's changed lines lie in, by impact. `new` is None if the file is deleted."""
    before = {_key(entry): entry for entry in old.entries}
    after = {_key(entry) for entry in new.entries} if new else set()
    old_lines = split_lines(old_text)
    names: dict[tuple[str, str], ChangedName] = {}
    impacts: dict[tuple[str, str], Impact] = {}
    for entry, line in _edited_entries(file, old=old, new=new):
        if (key := _key(entry)) in before:
            impact = _impact_of_edit(entry, line) if key in after else Impact.REMOVED
            impacts[key] = min(impact, impacts.get(key, impact))
    for key, impact in sorted(impacts.items(), key=lambda item: item[1]):
        entry = before[key]
        if _is_constructor(entry, file.old_path):
            if entry.parent is None:
                continue
            entry = old.entries[entry.parent]
        definition = entry.definition
        if definition.name.startswith("__") or (definition.kind == "type" and impact is Impact.BODY):
            continue
        name = ChangedName(
            name=definition.name,
            kind=definition.kind,
            owner=entry.owner,
            path=file.path,
            old_path=file.old_path,
            impact=impact,
            is_private=_is_private(entry, old_lines[definition.line - 1], file.old_path),
        )
        names.setdefault(_key(entry), name)
    return list(names.values())


def is_blank_or_comment(line: str) -> bool:
    """Guess from its start whether a line holds no code."""
    return bool(_COMMENT.match(line))


def _key(entry: OutlineEntry) -> tuple[str, str]:
    return entry.owner, entry.definition.name


def _edited_entries(file: FileChange, *, old: Outline, new: Outline | None) -> Iterator[tuple[OutlineEntry, int]]:
    """Yield each changed line of code with the innermost definition around it that other code can name."""
    for row in file.rows("+-"):
        outline, line = (old, row.old) if row.sign == "-" else (new, row.new)
        if not outline or is_blank_or_comment(row.text) or line in outline.import_lines:
            continue
        around = [entry for entry in outline.enclosing(line) if not entry.is_local]
        # In `enum Size { SMALL }`, the one line is both a member and its type's signature.
        yield from ((entry, line) for entry in around if entry is around[-1] or entry.definition.line == line)


def _impact_of_edit(entry: OutlineEntry, line: int) -> Impact:
    return Impact.SIGNATURE if line <= entry.signature_last_line else Impact.BODY


def _is_constructor(entry: OutlineEntry, path: str) -> bool:
    name = entry.definition.name
    return name in _CONSTRUCTORS or name == entry.owner or (name == "initialize" and family_of(path) == "ruby")


def _is_private(entry: OutlineEntry, line: str, path: str) -> bool:
    name = entry.definition.name
    modifiers = line[:_MAX_MODIFIERS_LENGTH].partition(name)[0]
    if path.endswith((".c", ".cc", ".cpp")) and not entry.owner:
        return "static" in modifiers.split()
    return name.startswith("#") or bool(_PRIVATE.search(modifiers))
