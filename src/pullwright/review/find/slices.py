"""A change as numbered lines for a model to read, in parts that fit."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pullwright.domain.diff import FileChange, Hunk, numbered
from pullwright.domain.secrets import redact
from pullwright.domain.text import one_line, valid

_AROUND_LINES, _DEEPEST_INDENT = 25, 32
_LONGEST_CONTEXT_LINE = 300
_DELETED_FILE_LINES = 60
_OPENS_FUNCTION = re.compile(
    r"\b(?:def|class|func|function|fn|sub)\b\*? ?[\w(]|^(?!\W*(?:if|else|for|while|switch|catch)\b).*\)[^;()]*\{\s*$"
)
_GAP = "   …"


@dataclass(frozen=True)
class Section:
    """One file's changes, or some of them."""

    path: str
    title: str
    lines: tuple[str, ...]

    @property
    def size(self) -> int:
        return sum(map(_size, (self.title, *self.lines)))

    def __str__(self) -> str:
        return "\n".join((self.title, *self.lines))


def section_of(file: FileChange, hunks: Sequence[Hunk]) -> Section:
    state = f"renamed from {one_line(file.old_path, 400)}" if file.status == "renamed" else file.status
    if file.old and file.new and file.old.mode != file.new.mode:
        state += f", mode {file.old.mode} to {file.new.mode}"
    lines = [line for hunk in hunks for line in (*_hunk_lines(hunk), _GAP)]
    lines = [line for line, before in zip(lines, [_GAP, *lines], strict=False) if not line == before == _GAP][:-1]
    if file.status == "deleted" and len(lines) > _DELETED_FILE_LINES:
        lines[_DELETED_FILE_LINES:] = [f"{_GAP} {len(lines) - _DELETED_FILE_LINES} more lines were deleted"]
    shown = valid(file.path).replace("\n", "\\n")
    return Section(file.path, f"### {shown} ({state})", tuple(lines))


def pack(sections: Iterable[Section], capacity: int) -> list[list[Section]]:
    """Batches of at most `capacity` bytes, in order. Only a single long line can make one larger."""
    batches: list[list[Section]] = []
    room = 0
    for section in sections:
        for part in _split(section, capacity):
            if part.size > room:
                batches.append([])
                room = capacity
            batches[-1].append(part)
            room -= part.size
    return batches


def _split(section: Section, capacity: int) -> Iterator[Section]:
    if section.size <= capacity:
        yield section
        return
    title = section.title.removesuffix(", in part") + ", in part"
    lines: list[str] = []
    room = capacity - _size(title)
    for line in section.lines:
        if lines and _size(line) > room:
            yield Section(section.path, title, tuple(lines))
            lines, room = [], capacity - _size(title)
        lines.append(line)
        room -= _size(line)
    yield Section(section.path, title, tuple(lines))


def _hunk_lines(hunk: Hunk) -> Iterator[str]:
    """Of a long function, keep what is near a change, and the lines that open it. Outside one, keep three lines."""
    rows = list(hunk.rows())
    texts = redact(valid("\n".join(row.text.removesuffix("\r") for row in rows))).split("\n")
    near = bytearray(len(rows))
    openers: dict[int, int] = {}
    for index, row in enumerate(rows):
        indent = min(len(row.text) - len(row.text.lstrip()), _DEEPEST_INDENT)
        if _OPENS_FUNCTION.search(row.text[:300]):
            openers = {depth: at for depth, at in openers.items() if depth < indent} | {indent: index}
        elif row.text[:1].isalpha():
            openers = {}
        if row.sign != " ":
            around = _AROUND_LINES if openers else 3
            start, end = max(0, index - around), min(len(rows), index + around + 1)
            near[start:end] = b"\1" * (end - start)
            for at in openers.values():
                near[at] = 1
    for is_near, group in itertools.groupby(range(len(rows)), key=near.__getitem__):
        if not is_near:
            yield _GAP
            continue
        for index in group:
            row, text = rows[index], texts[index].replace("\r", "\u240d")
            if row.sign == " " and len(text) > _LONGEST_CONTEXT_LINE:
                text = text[:_LONGEST_CONTEXT_LINE] + " …"
            yield numbered("" if row.sign == "-" else row.new, row.sign, text)


def _size(line: str) -> int:
    return len(line.encode()) + 1
