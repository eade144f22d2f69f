"""Turns a model's replacements into a fix that can be tested and shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pullwright.domain.diff import replace_lines
from pullwright.domain.secrets import REDACTED, redact
from pullwright.domain.text import decode, is_utf16, printable
from pullwright.git.objects import LINK, Tree
from pullwright.review.answers import Edit
from pullwright.review.verify.proofs import EditedFiles
from pullwright.review.verify.quotes import Quote, fit, locate
from pullwright.sandbox.snapshot import File

_MOST_PLACES = 10
_LONGEST_BLOCK = 20


@dataclass(frozen=True, kw_only=True)
class Block:
    """New lines in place of a file's lines from `first` to `last`."""

    path: str
    first: int
    last: int
    lines: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Suggested:
    """A suggested fix, with the files as they are after it.

    It has a `block` if it fits into one, and a `patch` if it edits several places.
    """

    files: EditedFiles
    block: Block | None
    patch: str | None


def suggested_fix(head: Tree, path: str, quote: Quote, replacement: str, more: Sequence[Edit]) -> Suggested | None:
    """Build the fix that replaces a quote and makes some `more` edits.

    Half a fix is wrong, so return None unless every edit can be placed and shown. A fix that changes nothing is None
    too.
    """
    if len(more) >= _MOST_PLACES:
        return None
    wanted = [_block(head, path, quote, replacement), *(_block_of_edit(head, edit) for edit in more)]
    blocks = sorted({block for block in wanted if block}, key=lambda block: (block.path, block.first))
    overlaps = any(upper.path == lower.path and upper.last >= lower.first for upper, lower in pairwise(blocks))
    if None in wanted or overlaps:
        return None
    blocks = [block for block in blocks if block.lines != _lines(head, block.path, block.first, block.last)]
    if not blocks:
        return None
    files = _edited_files(head, blocks)
    if blocks == wanted[:1]:
        return Suggested(files=files, block=blocks[0], patch=None)
    if (patch := _patch(head, files)) is None:
        return None
    return Suggested(files=files, block=_as_one_block(head, blocks, path, quote), patch=patch)


def _block(head: Tree, path: str, quote: Quote, replacement: str) -> Block | None:
    """Return the block that replaces a quote, or None if the file is a link or the new lines cannot be shown."""
    lines = tuple(fit(replacement, quote, head.shown_lines(path)))
    if head.entries[path].mode == LINK or not _can_be_shown(lines):
        return None
    return Block(path=path, first=quote.line, last=quote.end_line, lines=lines)


def _block_of_edit(head: Tree, edit: Edit) -> Block | None:
    """Return the block for an edit. An edit has no line number, so return None unless its quote occurs once."""
    path = edit.path.removeprefix("./")
    lines = head.shown_lines(path)
    first, last = (locate(edit.quote, lines, near=near, changed=()) for near in (0, len(lines) + 1))
    return _block(head, path, first, edit.replacement) if first and first == last else None


def _lines(head: Tree, path: str, first: int, last: int) -> tuple[str, ...]:
    return tuple(line.removesuffix("\r") for line in head.shown_lines(path)[first - 1 : last])


def _can_be_shown(lines: Sequence[str]) -> bool:
    """Whether the lines can be shown exactly as they are tested: printable, with nothing redacted or garbled."""
    text = "\n".join(lines)
    return printable(text) == text and REDACTED not in text and "\ufffd" not in text


def _edited_files(head: Tree, blocks: Sequence[Block]) -> EditedFiles:
    contents = {block.path: head.read(block.path) or b"" for block in blocks}
    # From the bottom up, so that no edit moves the lines of the next.
    for block in reversed(blocks):
        contents[block.path] = replace_lines(contents[block.path], block.first, block.last, block.lines)
    return tuple((path, File(head.entries[path].mode, data)) for path, data in contents.items())


def _patch(head: Tree, files: EditedFiles) -> str | None:
    """Return the fix as a patch, unless that would be binary or show a secret."""
    fixed = head
    for path, file in files:
        fixed = fixed.with_file(path, file.data, file.mode)
    patch = decode(head.objects.git.run("diff-tree", "-r", "--patch", "--no-renames", head.id, fixed.id))
    return None if redact(patch) != patch or any(is_utf16(file.data) for _, file in files) else patch


def _as_one_block(head: Tree, blocks: Sequence[Block], path: str, quote: Quote) -> Block | None:
    """Join blocks that lie near the quote with the lines between them."""
    first, last = min(blocks[0].first, quote.line), max(blocks[-1].last, quote.end_line)
    if any(block.path != path for block in blocks) or last - first >= _LONGEST_BLOCK:
        return None
    lines = list(_lines(head, path, first, last))
    for block in reversed(blocks):
        lines[block.first - first : block.last - first + 1] = block.lines
    return Block(path=path, first=first, last=last, lines=tuple(lines)) if _can_be_shown(lines) else None
