"""Finds the smallest set of hunks whose reversal makes a failing test pass."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pullwright.domain.diff import FileChange, Hunk, reverse_hunks
from pullwright.git.change import Change
from pullwright.sandbox.snapshot import File, Version

S = TypeVar("S")
T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Piece:
    """A part of a change that can be reversed on its own.

    It is a hunk, or a whole file where hunks do not say it all: one that is added, deleted, renamed, or not text.
    """

    file: FileChange
    hunk: Hunk | None

    @property
    def largest_hunk(self) -> Hunk | None:
        return self.hunk or max(self.file.hunks, key=lambda hunk: hunk.size, default=None)

    @property
    def size(self) -> int:
        return self.hunk.size if self.hunk else self.file.size

    @property
    def span(self) -> tuple[int, int]:
        """The first and last changed line of the largest hunk."""
        hunk = self.largest_hunk
        return hunk.changed_span() if hunk else (1, 1)


# For each set of pieces, whether reversing it makes the test pass.
TryAll = Callable[[Sequence[Sequence[Piece]]], Sequence[bool]]


def pieces_of(change: Change) -> list[Piece]:
    """Split a change into the pieces that can be reversed on their own."""
    pieces = []
    for file in change.files:
        divisible = file.status == "modified" and file.old and file.new and file.old.mode == file.new.mode
        pieces += [Piece(file, hunk) for hunk in file.hunks] if divisible and file.hunks else [Piece(file, None)]
    return pieces


def head_without(change: Change, pieces: Sequence[Piece]) -> Version:
    """Return the head with these pieces of the change reversed."""
    base, head = Version(change.base), Version(change.head)
    edits: dict[str, File | None] = {}
    for path, group in _by_file(pieces).items():
        file = group[0].file
        old, new = base.file(file.old_path) if file.old else None, head.file(path)
        if group[0].hunk and old and new:
            hunks = [piece.hunk for piece in group if piece.hunk]
            edits[path] = File(new.mode, reverse_hunks(old.data, new.data, hunks))
        else:
            edits.setdefault(path, None)
            edits[file.old_path] = old
    return head.edited(edits)


def single_cause(pieces: Sequence[Piece], try_all: TryAll, width: int) -> list[Piece] | None:
    """Look for one piece that suffices, as most causes are. Return the smallest set that was seen to suffice.

    Each round tries `width` parts at once. If none of them suffices, the cause is taken to lie in the one part left.
    """
    items, smallest = list(pieces), None
    while len(items) > 1:
        files = list(_by_file(items).values())
        groups = files if len(files) > 1 else [[piece] for piece in items]
        parts = [[piece for group in part for piece in group] for part in _split(groups, width + 1)]
        tried = parts[:width]
        if sufficient := [part for part, suffices in zip(tried, try_all(tried), strict=True) if suffices]:
            items = smallest = sufficient[0]
        elif len(parts) > width:
            items = parts[-1]
        else:
            return smallest
    return items if items == smallest or (items and try_all([items])[0]) else smallest


def smallest_cause(
    pieces: Sequence[Piece], suffices: Callable[[Sequence[Piece]], bool], out_of_time: Callable[[], bool]
) -> list[Piece]:
    """Narrow pieces that suffice down to a set from which none can be spared, as far as time allows.

    It narrows by file first: a file's hunks often depend on each other, so they fail when tried apart.
    """
    files = _by_file(pieces)

    def within(paths: Sequence[str]) -> list[Piece]:
        return [piece for path in paths for piece in files[path]]

    paths = minimise(list(files), lambda paths: suffices(within(paths)), out_of_time)
    return minimise(within(paths), suffices, out_of_time)


def minimise(items: list[T], suffices: Callable[[Sequence[T]], bool], out_of_time: Callable[[], bool]) -> list[T]:
    """Shrink `items` by delta debugging until no one item can be spared, or time runs out.

    `items` must suffice, and so does the result.
    """
    tried: set[tuple[T, ...]] = set()
    parts = 2
    while len(items) > 1:
        parts = min(parts, len(items))
        bounds = list(itertools.pairwise(len(items) * part // parts for part in range(parts + 1)))
        subsets = [(items[start:end], 2) for start, end in bounds]
        complements = [(items[:start] + items[end:], max(parts - 1, 2)) for start, end in bounds]
        for candidate, next_parts in subsets + complements:
            if out_of_time():
                return items
            if tuple(candidate) not in tried and suffices(candidate):
                items, parts = candidate, next_parts
                break
            tried.add(tuple(candidate))
        else:
            if parts == len(items):
                break
            parts *= 2
    return items


def _split(items: Sequence[S], parts: int) -> list[Sequence[S]]:
    parts = min(parts, len(items))
    bounds = itertools.pairwise(len(items) * part // parts for part in range(parts + 1))
    return [items[start:end] for start, end in bounds]


def _by_file(pieces: Sequence[Piece]) -> dict[str, list[Piece]]:
    files: dict[str, list[Piece]] = {}
    for piece in pieces:
        files.setdefault(piece.file.path, []).append(piece)
    return files
