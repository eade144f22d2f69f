"""Finds a model's quote in a file, and fits its replacement to those lines."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pullwright.domain.text import without_cut_marks

_NUMBERING = re.compile(r"\s*(?:\d+ ?[ +]?|-)\|")
_SHORTEST_FRAGMENT = 8


@dataclass(frozen=True, kw_only=True)
class Quote:
    """The place in a file where a model's quote was found.

    `before` and `after` are the parts of the first and last line that the model left out.
    """

    line: int
    end_line: int
    quoted: tuple[str, ...]
    before: str = ""
    after: str = ""


def locate(quote: str, lines: Sequence[str], *, near: int, changed: Collection[int]) -> Quote | None:
    """Find a quote in a file's lines, ignoring spacing and blank lines. Return None if it is not there.

    Of several places, one that includes the line `near` wins, then one on a changed line, then the nearest.
    """
    quoted = [line for line in _unnumbered(without_cut_marks(quote)) if line.strip()]
    wanted = [_squeezed(line) for line in quoted]
    if not any(re.search(r"\w", line) for line in wanted):
        return None
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    have = [_squeezed(lines[number - 1]) for number in numbers]
    places = [
        Quote(line=numbers[index], end_line=numbers[index + len(wanted) - 1], quoted=tuple(quoted))
        for index, line in enumerate(have)
        if line == wanted[0] and have[index : index + len(wanted)] == wanted
    ]
    fragment = quoted[0].strip()
    if not places and len(quoted) == 1 and len(fragment) >= _SHORTEST_FRAGMENT:
        splits = ((number, lines[number - 1].removesuffix("\r").partition(fragment)) for number in numbers)
        places = [
            Quote(line=number, end_line=number, quoted=(fragment,), before=before, after=after)
            for number, (before, matched, after) in splits
            if matched
        ]

    def distance(place: Quote) -> tuple[bool, bool, int]:
        is_changed = any(number in changed for number in range(place.line, place.end_line + 1))
        return not place.line <= near <= place.end_line, not is_changed, abs(place.line - near)

    return min(places, key=distance, default=None)


def fit(replacement: str, quote: Quote, lines: Sequence[str]) -> list[str]:
    """Return the lines that replace a quote, indented like it, and without any lines above it that were repeated."""
    new = _indented(replacement, quote, lines)
    above = [line.removesuffix("\r") for line in lines[: quote.line - 1]]
    quoted = lines[quote.line - 1].removesuffix("\r")
    for size in range(min(len(above), len(new) - 1), 0, -1):
        if new[:size] == above[-size:] and new[0] != quoted and re.search(r"\w", "".join(new[:size])):
            return new[size:]
    return new


def _indented(replacement: str, quote: Quote, lines: Sequence[str]) -> list[str]:
    """Split a replacement into whole lines, restoring any indentation or part of a line that the quote left out."""
    new = _unnumbered(replacement.removesuffix("\n")) if replacement else []
    if quote.before or quote.after:
        whole_line = bool(quote.before.strip()) and replacement.lstrip().startswith(quote.before.lstrip())
        if not whole_line:
            return (quote.before + "\n".join(new).strip() + quote.after).split("\n")
    actual = _indent(lines[quote.line - 1].lstrip("\ufeff"))
    first = next((index for index, line in enumerate(new) if line.strip()), None)
    if first is None or _indent(quote.quoted[0]) == actual or _indent(new[first]) == actual:
        return new
    if len(quote.quoted) > 1 and _indent(quote.quoted[-1]) == _indent(lines[quote.end_line - 1]):
        # Only the first line lost its indentation, as when a string is trimmed.
        return [*new[:first], actual + new[first].lstrip(), *new[first + 1 :]]
    lost = min(_indent(quote.quoted[0]), _indent(new[first]), key=len)
    return [actual + line.removeprefix(lost) if line.strip() else "" for line in new]


def _unnumbered(text: str) -> list[str]:
    """Split text into lines, and strip the listing's line numbers if the model copied them on every line."""
    lines = text.replace("\r\n", "\n").split("\n")
    if all(_NUMBERING.match(line) for line in lines if line.strip()):
        return [_NUMBERING.sub("", line, count=1) for line in lines]
    return lines


def _squeezed(line: str) -> str:
    """Normalise a line for comparison: collapse its spacing, and undo the symbols shown for control characters."""
    return " ".join(line.replace("\ufeff", "").replace("\u240d", " ").replace("\u2400", "\0").split())


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
