"""A change as files and hunks, and the edits that we make to a file's bytes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pullwright.domain.text import as_utf8, decode, encode, encoded_like

Status = Literal["added", "modified", "deleted", "renamed"]
# A "utf16" file has the hunks of its decoded text, though git and GitHub show no diff for it.
# An "undecodable" one should be text, but is in an encoding that we do not read.
Content = Literal["text", "utf16", "undecodable", "binary", "too_large", "submodule"]
BlobPair = tuple[str, str]

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)", re.DOTALL)
_INDEX_HEADER = re.compile(r"index ([0-9a-f]+)\.\.([0-9a-f]+)")


class Blob(NamedTuple):
    """A file in a git tree: its mode and its object id."""

    mode: str
    oid: str


class Row(NamedTuple):
    """One line of a hunk, with its numbers in the old and the new file.

    `sign` is "+", "-" or a space. A removed line's `new` is the number of the next line that remains.
    """

    sign: str
    old: int
    new: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Hunk:
    """One block of a file's diff: changed lines, and the context around them.

    `old_start` and `new_start` number the hunk's first line, also where one side is empty.
    """

    old_start: int
    new_start: int
    heading: str
    lines: tuple[str, ...]

    def rows(self) -> Iterator[Row]:
        old, new = self.old_start, self.new_start
        for line in self.lines:
            sign = line[0]
            if sign != "\\":
                yield Row(sign, old, new, line[1:])
                old += sign != "+"
                new += sign != "-"

    @property
    def size(self) -> int:
        """The number of lines added and removed."""
        return sum(line[0] in "+-" for line in self.lines)

    def changed_span(self) -> tuple[int, int]:
        """Return the first and last line, in the head, of the hunk's longest run of changes.

        A run that only removes lines is placed on the line after it.
        """
        rows = list(self.rows())
        runs: list[list[Row]] = [[]]
        for row in rows:
            if row.sign == " ":
                runs.append([])
            else:
                runs[-1].append(row)
        run = max(runs, key=len)
        if added := [row.new for row in run if row.sign == "+"]:
            return added[0], added[-1]
        last = max((row.new for row in rows if row.sign != "-"), default=1)
        line = min(run[0].new, last)
        return line, line


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """The change to one file. `old` is None if the file was added, and `new` is None if it was deleted."""

    path: str
    old_path: str
    old: Blob | None
    new: Blob | None
    content: Content = "text"
    hunks: tuple[Hunk, ...] = ()

    @property
    def status(self) -> Status:
        if self.old is None:
            return "added"
        if self.new is None:
            return "deleted"
        return "modified" if self.path == self.old_path else "renamed"

    @property
    def size(self) -> int:
        return sum(hunk.size for hunk in self.hunks)

    def rows(self, signs: str) -> Iterator[Row]:
        """Yield the rows of all hunks whose sign is one of the characters of `signs`."""
        return (row for hunk in self.hunks for row in hunk.rows() if row.sign in signs)


def parse_patch(lines: Iterable[str]) -> dict[BlobPair, tuple[Hunk, ...]]:
    """Return the hunks of a `git diff --full-index`, keyed by the two blobs compared. Binary files are left out.

    Going by blobs spares us git's quoting of paths. An absent side is the empty string.
    """
    raw_hunks: dict[BlobPair, list[tuple[re.Match[str], list[str]]]] = {}
    pair: BlobPair = ("", "")
    body: list[str] | None = None
    for line in lines:
        if body is not None and line[:1] in (" ", "+", "-", "\\"):
            body.append(line)
        elif header := _HUNK_HEADER.match(line):
            body = []
            raw_hunks[pair].append((header, body))
        elif index := _INDEX_HEADER.match(line):
            old, new = (oid if oid.strip("0") else "" for oid in index.groups())
            pair, body = (old, new), None
            raw_hunks[pair] = []
        else:
            body = None
            if line.startswith("Binary files "):
                raw_hunks.pop(pair, None)
    return {pair: tuple(_hunk(*raw_hunk) for raw_hunk in hunks) for pair, hunks in raw_hunks.items()}


def _hunk(header: re.Match[str], lines: list[str]) -> Hunk:
    old, old_count, new, new_count, heading = header.groups()
    # Git numbers an empty side by the line before it.
    return Hunk(
        old_start=int(old) + (old_count == "0"),
        new_start=int(new) + (new_count == "0"),
        heading=heading,
        lines=tuple(lines),
    )


def _lines_with_ends(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def reverse_hunks(old: bytes, new: bytes, hunks: Iterable[Hunk]) -> bytes:
    """Return the file `new` with these hunks undone, so that those lines read as in `old`."""
    before, lines = _lines_with_ends(as_utf8(old)), _lines_with_ends(as_utf8(new))
    for hunk in sorted(hunks, key=lambda hunk: hunk.new_start, reverse=True):
        old_count = sum(line[0] in " -" for line in hunk.lines)
        new_count = sum(line[0] in " +" for line in hunk.lines)
        source, target = hunk.old_start - 1, hunk.new_start - 1
        lines[target : target + new_count] = before[source : source + old_count]
    return encoded_like(new, b"".join(lines))


def replace_lines(data: bytes, first: int, last: int, replacement: Sequence[str]) -> bytes:
    """Replace the lines `first` to `last` of a file, keeping their line endings and every other byte."""
    lines = _lines_with_ends(as_utf8(data))
    sample = lines[first - 1] if lines[first - 1].endswith(b"\n") else lines[0]
    ending = "\r\n" if sample.endswith(b"\r\n") else "\n"
    final = re.search(r"(\r?\n)?\Z", decode(lines[last - 1]))
    bom = "\ufeff" if first == 1 and data.startswith(b"\xef\xbb\xbf") else ""
    text = ending.join(replacement) + (final[0] if final and replacement else "")
    lines[first - 1 : last] = [encode(bom + text)]
    return encoded_like(data, b"".join(lines))


def numbered(line: int | str, sign: str, text: str) -> str:
    """Format a line with its number and its diff sign, as models are shown it."""
    return f"{line}{sign}|{text}"
