"""Cuts a change into slices of related files, each small enough for one request."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from pullwright.domain.paths import is_prose, may_be_a_test, stem
from pullwright.review.find.listing import DiffSection, line_size

_IN_PART = ", in part"


def size_of(sections: Iterable[DiffSection]) -> int:
    return sum(section.size for section in sections)


def paths_of(sections: Iterable[DiffSection]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(section.path for section in sections))


def cut_into_slices(sections: Sequence[DiffSection], capacity: int) -> list[list[DiffSection]]:
    """Return slices of at most `capacity` bytes and of similar size. Only one long row can make a slice larger.

    A file stays with its tests and namesakes, and near the other files of its folder. One that is too large is split.
    """
    units: list[list[DiffSection]] = []
    for group in _related(sections):
        if size_of(group) <= capacity:
            units.append(group)
        else:
            units += [[part] for section in group for part in _split(section, capacity)]
    sizes = [size_of(unit) for unit in units]
    fewest = len(_pack(sizes, capacity))
    # Each slice is a request of its own, so a smaller limit is used only if it makes no more of them.
    limits = (math.ceil(capacity * twentieths / 20) for twentieths in range(1, 21))
    packed = next(slices for limit in limits if len(slices := _pack(sizes, limit)) <= fewest)
    return [[section for index in indexes for section in units[index]] for indexes in packed]


def _related(sections: Sequence[DiffSection]) -> list[list[DiffSection]]:
    """Group files by name, and order the groups by folder, with prose last."""
    groups: dict[str, list[DiffSection]] = {}
    for section in sorted(
        sections, key=lambda section: (is_prose(section.path), may_be_a_test(section.path), section.path)
    ):
        groups.setdefault(re.sub(r"tests?$", "", stem(section.path)) or section.path, []).append(section)
    return list(groups.values())


def _pack(sizes: Sequence[int], limit: int) -> list[list[int]]:
    """Return the indexes of `sizes`, in order, in runs whose sum is at most `limit` unless they hold one item."""
    runs: list[list[int]] = []
    room = 0
    for index, size in enumerate(sizes):
        if size > room:
            runs.append([])
            room = limit
        runs[-1].append(index)
        room -= size
    return runs


def _split(section: DiffSection, capacity: int) -> Iterator[DiffSection]:
    """Yield a section whole if it fits in `capacity` bytes, and else in parts."""
    if section.size <= capacity:
        yield section
        return
    title = section.title.removesuffix(_IN_PART) + _IN_PART
    for indexes in _pack([line_size(line) for line in section.lines], capacity - line_size(title)) or [[]]:
        yield DiffSection(path=section.path, title=title, lines=tuple(section.lines[index] for index in indexes))


def first_part(section: DiffSection, size: int) -> DiffSection:
    """Return as much of a section's start as fits in `size` bytes."""
    return next(_split(section, size))
