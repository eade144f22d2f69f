"""Lists a file's changes as numbered lines for a model to read, with more or less context around them."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pullwright.code.symbols import Symbols
from pullwright.domain.diff import FileChange, Row, numbered
from pullwright.domain.secrets import redact
from pullwright.domain.text import count, cut_line, one_line, valid
from pullwright.git.change import Change

_LONGEST_UNCHANGED_LINE = 300
# A longer added line goes on in further rows, so that a slice can end within it.
_LONGEST_ROW = 2000
_DELETED_FILE_LINES = 60
_LONGEST_WHOLE_FUNCTION = 90
_LINES_IN_LONG_FUNCTION = 25
_LINES_IN_UNPARSED_FILE = 15
_GAP = "   …"


@dataclass(frozen=True, kw_only=True)
class Detail:
    """How much is shown beside the added lines: unchanged lines around each edit, and lines of each removal."""

    context_lines: int = 3
    removed_lines: int | None = None


@dataclass(frozen=True, kw_only=True)
class DiffSection:
    """One file's changes, or some of them, as a title and numbered lines."""

    path: str
    title: str
    lines: tuple[str, ...]

    @property
    def size(self) -> int:
        return sum(map(line_size, (self.title, *self.lines)))

    def __str__(self) -> str:
        return "\n".join((self.title, *self.lines))


def line_size(line: str) -> int:
    """Return a line's size in bytes, with its line end."""
    return len(line.encode()) + 1


def section_of(file: FileChange, detail: Detail) -> DiffSection:
    """List a file's changes from its hunks alone."""
    rows = _hunk_rows(file)
    near = _lines_near_edits(rows, detail.context_lines)
    shown = [row for row in rows if row.sign != " " or row.new in near]
    return _section(file, shown, detail.removed_lines)


def with_functions(change: Change, file: FileChange, symbols: Symbols) -> DiffSection:
    """List a file's changes within their functions. Of a long function, show its first line and what is near."""
    rows = _hunk_rows(file)
    edited = {row.new for row in rows if row.sign != " "}
    wanted = _lines_near_edits(rows, 3 if symbols.is_parsed(file.path) else _LINES_IN_UNPARSED_FILE)
    for line in edited:
        around = symbols.enclosing(file.path, line)
        wanted.update(definition.line for definition in around)
        functions = [definition for definition in around if definition.kind == "function"]
        short = [function for function in functions if function.last_line - function.line < _LONGEST_WHOLE_FUNCTION]
        if short:
            wanted.update(range(short[0].first_line, short[0].last_line + 1))
        elif functions:
            first = max(functions[-1].first_line, line - _LINES_IN_LONG_FUNCTION)
            wanted.update(range(first, min(functions[-1].last_line, line + _LINES_IN_LONG_FUNCTION) + 1))
    return _section(file, _rows_at(wanted | edited, rows, change.head.shown_lines(file.path)), None)


def excerpt_of(change: Change, path: str, wanted: Collection[int]) -> DiffSection:
    """List the wanted lines of any file of the head, marked where the change edits them."""
    file = next((file for file in change.files if file.path == path), None)
    rows = _rows_at(wanted, _hunk_rows(file) if file else [], change.head.shown_lines(path))
    return DiffSection(
        path=path, title=f"### {_shown_path(path)} (excerpt)", lines=tuple(_lines(rows, _DELETED_FILE_LINES))
    )


def _hunk_rows(file: FileChange) -> list[Row]:
    """Return the rows of all of a file's hunks, with secrets redacted."""
    rows = []
    for hunk in file.hunks:
        raw = list(hunk.rows())
        texts = redact(valid("\n".join(row.text.removesuffix("\r") for row in raw))).split("\n")
        rows += [row._replace(text=text) for row, text in zip(raw, texts, strict=True)]
    return rows


def _lines_near_edits(rows: Iterable[Row], distance: int) -> set[int]:
    near: set[int] = set()
    for row in rows:
        if row.sign != " ":
            # A removed row is numbered as the line that follows it.
            end = row.new + 1 if row.sign == "+" else row.new
            near.update(range(row.new - distance, end + distance))
    return near


def _rows_at(wanted: Collection[int], hunk_rows: Sequence[Row], head_lines: Sequence[str]) -> list[Row]:
    """Return the wanted lines in order: from the hunks where they have them, and else from the head."""
    rows = [row for row in hunk_rows if row.new in wanted]
    known = {row.new for row in rows if row.sign != "-"}
    others = (number for number in wanted if number not in known and 1 <= number <= len(head_lines))
    rows += [Row(" ", 0, number, head_lines[number - 1].removesuffix("\r")) for number in others]
    return sorted(rows, key=lambda row: (row.new, row.sign != "-"))


def _section(file: FileChange, rows: Sequence[Row], removed_lines: int | None) -> DiffSection:
    state = f"renamed from {one_line(file.old_path, 400)}" if file.status == "renamed" else file.status
    if file.old and file.new and file.old.mode != file.new.mode:
        state += f", mode {file.old.mode} to {file.new.mode}"
    if file.status == "deleted":
        removed_lines = min(removed_lines or _DELETED_FILE_LINES, _DELETED_FILE_LINES)
    return DiffSection(
        path=file.path, title=f"### {_shown_path(file.path)} ({state})", lines=tuple(_lines(rows, removed_lines))
    )


def _lines(rows: Sequence[Row], removed_lines: int | None) -> Iterator[str]:
    """Yield the rows as numbered lines, marking gaps and showing at most `removed_lines` of each removal."""
    next_line = rows[0].new if rows else 0
    for (line, is_removal), group in itertools.groupby(rows, key=lambda row: (row.new, row.sign == "-")):
        run = list(group)
        if line > next_line:
            yield _GAP
        next_line = line if is_removal else line + 1
        shown = run[:removed_lines] if is_removal else run
        for row in shown:
            yield from _numbered(row)
        if len(shown) < len(run):
            yield f"{_GAP} {count(len(run) - len(shown), 'more removed line')}"


def _numbered(row: Row) -> Iterator[str]:
    """Yield a row as numbered text. A long added line is continued, and any other long line is cut."""
    text = row.text.replace("\r", "\u240d")
    if row.sign != "+":
        limit = _LONGEST_ROW if row.sign == "-" else _LONGEST_UNCHANGED_LINE
        yield numbered("" if row.sign == "-" else row.new, row.sign, cut_line(text, limit))
        return
    for start in range(0, max(1, len(text)), _LONGEST_ROW):
        yield numbered(f"{row.new} (continued)" if start else row.new, "+", text[start : start + _LONGEST_ROW])


def _shown_path(path: str) -> str:
    return valid(path).replace("\n", "\\n")
