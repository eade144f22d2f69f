"""Putting a bug back: a change from the fixed code to the faulty code, with nothing that tells of the fix."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain, zip_longest

from pullwright.backtest.history import is_product
from pullwright.domain.diff import FileChange
from pullwright.domain.text import encode, split_lines
from pullwright.git.change import compare
from pullwright.git.objects import Tree

Span = tuple[int, int]

_HASH_COMMENTS = (".py", ".pyi", ".pyx", ".rb", ".sh", ".bash", ".zsh", ".pl", ".pm", ".ex", ".exs", ".r", ".jl", ".tf")
_VERSION = re.compile(r"\W*(?:\w+ +){0,3}_*version_*\b[^=]{0,20}= *['\"][\w.+-]+['\"];?\s*", re.IGNORECASE)
_BLOCK_COMMENT = re.compile(r"^[ \t]*/\*(?:(?!\*/).)*\*/[ \t\r]*$", re.MULTILINE | re.DOTALL)
_QUOTED = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`[^`]*+`|[^"`])"""
_BEFORE_HASH, _BEFORE_SLASHES = (
    re.compile(rf"(?>{_QUOTED})*?(?=[ \t]{comment_start})") for comment_start in ("#", r"(?://|/\*.*\*/\s*$)")
)
_INLINE_TESTS = re.compile(
    r"^([ \t]*)#\[(?:cfg\(test\)|(?:\w+::)*test)\]\r?\n(?:\1#.*\n)*"
    r"\1(?:pub )?(?:async )?(?:mod|fn) .*\{\r?\n(?s:.*?)^\1\}",
    re.MULTILINE,
)


@dataclass(frozen=True, kw_only=True)
class Reversal:
    """The trees with which a fixed bug is put back.

    `faulty` is the commit before the fix, and `fixed` is that commit with only the fix's code added. `undone` is the
    fix with everything but its code, so its tests should fail there. `lines` are the faulty ones, by path.
    """

    fixed: Tree
    faulty: Tree
    undone: Tree
    lines: dict[str, list[Span]]


def reverse(before: Tree, after: Tree) -> Reversal | None:
    """Return the reversal of the fix that leads from `before` to `after`.

    Return None if the fix changes no code, or if it adds, deletes or renames a source file, or one is not text.
    """
    files = [file for file in compare(before, after) if is_product(file.path) or is_product(file.old_path)]
    if any(file.status != "modified" or file.content != "text" for file in files):
        return None
    fixed, undone, lines = before, after, {}
    for file in files:
        old, new = (_Source.of(file.path, tree.text(file.path)) for tree in (before, after))
        if spans := [old.span(first, end) for kind, first, end, *_ in old.edits(new) if kind != "equal"]:
            mode = before.entries[file.path].mode
            fixed = fixed.with_file(file.path, old.with_code_of(new), mode)
            undone = undone.with_file(file.path, new.with_code_of(old), mode)
            lines[file.path] = spans
    return Reversal(fixed=fixed, faulty=before, undone=undone, lines=lines) if lines else None


def changes_code(before: Tree, after: Tree, files: Sequence[FileChange]) -> bool:
    """Whether the product's code changes in these files, apart from comments, docstrings and blank lines."""
    return any(
        _Source.of(file.path, before.text(file.old_path)).code != _Source.of(file.path, after.text(file.path)).code
        for file in files
        if is_product(file.path)
    )


@dataclass(frozen=True, kw_only=True)
class _Source:
    """A source file, split into its lines of code and the prose between them.

    `numbers` are the line numbers of `lines`, and `code` is those lines without the comments at their ends. `words`
    holds all that is not code: an item for what stands before each line, and one for what follows the last.
    """

    path: str
    lines: list[str]
    code: list[str]
    numbers: list[int]
    words: list[str]

    @classmethod
    def of(cls, path: str, text: str) -> "_Source":
        source = cls(path=path, lines=[], code=[], numbers=[], words=[""])
        not_code = _not_code(path, text)
        code_ends = _comment_columns(path, text)
        for number, line in enumerate(re.findall(r"[^\n]*\n|[^\n]+", text), 1):
            if number in not_code:
                source.words[-1] += line
            else:
                ending = line[len(line.rstrip("\r\n")) :]
                source.lines.append(line)
                source.code.append(line[: code_ends[number]].rstrip() + ending if number in code_ends else line)
                source.numbers.append(number)
                source.words.append("")
        return source

    def edits(self, other: "_Source") -> Sequence[tuple[str, int, int, int, int]]:
        """Return difflib's opcodes that turn this file's code into the other's."""
        return SequenceMatcher(None, self.code, other.code).get_opcodes()

    def span(self, first: int, end: int) -> Span:
        """Return the first and last line number of the code from index `first` up to `end`.

        Missing code has no line, so the code on either side stands for it.
        """
        numbers = self.numbers[first:end] or self.numbers[max(0, first - 1) : end + 1] or [1]
        return numbers[0], numbers[-1]

    def with_code_of(self, other: "_Source") -> bytes:
        """Return this file with the other's code, keeping its own comments and docstrings.

        If a docstring would then land where it reads as code, the other's prose is used too.
        """
        words, parts = list(self.words), []
        for kind, first, end, their_first, their_end in self.edits(other):
            if kind == "insert" and other.words[their_first].strip() and words[first] != other.words[their_end]:
                parts.append(words[first])
                words[first] = ""
            for ours, theirs in zip_longest(range(first, end), range(their_first, their_end)):
                if ours is not None:
                    parts.append(words[ours])
                elif not other.words[theirs].strip():
                    # An added line brings the blank lines before it, but no comment.
                    parts.append(other.words[theirs])
                if theirs is not None:
                    parts.append(self.lines[ours] if kind == "equal" else other.code[theirs])
        text = "".join([*parts, words[-1]])
        if self.path.endswith(".py") and _Source.of(self.path, text).code != other.code:
            text = "".join(chain(*zip_longest(other.words, other.code, fillvalue="")))
        return encode(text)


def _not_code(path: str, text: str) -> set[int]:
    """Return the numbers of the lines that are blank, or only a comment, a docstring, a version number or a test."""
    has_hashes = path.lower().endswith(_HASH_COMMENTS)
    numbers = {
        number
        for number, line in enumerate(split_lines(text), 1)
        if not line.strip() or line.lstrip().startswith("#" if has_hashes else "//") or _VERSION.fullmatch(line)
    }
    block_patterns = [] if has_hashes else [_BLOCK_COMMENT]
    if path.endswith(".rs"):
        block_patterns.append(_INLINE_TESTS)
    for pattern in block_patterns:
        for match in pattern.finditer(text):
            first = text.count("\n", 0, match.start()) + 1
            numbers.update(range(first, first + match[0].count("\n") + 1))
    return numbers | (_docstrings(text) if path.endswith(".py") else set())


def _comment_columns(path: str, text: str) -> dict[int, int]:
    """Return the column at which a comment starts, by line number. Outside Python, a pattern finds it."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, tokenize.TokenError), warnings.catch_warnings(action="ignore"):
            tokens = tokenize.generate_tokens(io.StringIO(text, newline="\n").readline)
            return dict(token.start for token in tokens if token.type == tokenize.COMMENT)
    before = _BEFORE_HASH if path.lower().endswith(_HASH_COMMENTS) else _BEFORE_SLASHES
    matches = ((number, before.match(line)) for number, line in enumerate(split_lines(text), 1) if len(line) < 500)
    return {number: match.end() for number, match in matches if match}


def _docstrings(text: str) -> set[int]:
    """Return the numbers of the lines of a Python file's docstrings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return set()
    return {
        number
        for node in ast.walk(tree)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        # A docstring that is a whole body cannot be left out.
        if len(node.body) > 1 and ast.get_docstring(node) is not None
        for number in range(node.body[0].lineno, (node.body[0].end_lineno or 0) + 1)
    }
