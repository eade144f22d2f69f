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
    re.compile(rf"(?>{_QUOTED})*?(?=[ \t]{each})") for each in ("#", r"(?://|/\*.*\*/\s*$)")
)
_INLINE_TESTS = re.compile(
    r"^([ \t]*)#\[(?:cfg\(test\)|(?:\w+::)*test)\]\r?\n(?:\1#.*\n)*"
    r"\1(?:pub )?(?:async )?(?:mod|fn) .*\{\r?\n(?s:.*?)^\1\}",
    re.MULTILINE,
)


@dataclass(frozen=True, kw_only=True)
class Reversal:
    """`faulty` is the commit before the fix, and `fixed` that with the fix's code alone.

    `undone` is the fix with all but its code, on which its tests should fail. `lines` are the faulty ones, by path.
    """

    fixed: Tree
    faulty: Tree
    undone: Tree
    lines: dict[str, list[Span]]


def reverse(before: Tree, after: Tree) -> Reversal | None:
    """None if the fix changes no code, or does more to it than edit files."""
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
    return any(
        _Source.of(file.path, before.text(file.old_path)).code != _Source.of(file.path, after.text(file.path)).code
        for file in files
        if is_product(file.path)
    )


@dataclass(frozen=True, kw_only=True)
class _Source:
    """Its `lines` of code, their numbers, and the `words` before each one and after the last: all that is not code.

    `code` is those lines without the comments at their ends.
    """

    path: str
    lines: list[str]
    code: list[str]
    numbers: list[int]
    words: list[str]

    @classmethod
    def of(cls, path: str, text: str) -> "_Source":
        source, not_code, ends = (
            cls(path=path, lines=[], code=[], numbers=[], words=[""]),
            _not_code(path, text),
            _comment_columns(path, text),
        )
        for number, line in enumerate(re.findall(r"[^\n]*\n|[^\n]+", text), 1):
            if number in not_code:
                source.words[-1] += line
            else:
                ending = line[len(line.rstrip("\r\n")) :]
                source.lines.append(line)
                source.code.append(line[: ends[number]].rstrip() + ending if number in ends else line)
                source.numbers.append(number)
                source.words.append("")
        return source

    def edits(self, other: "_Source") -> Sequence[tuple[str, int, int, int, int]]:
        return SequenceMatcher(None, self.code, other.code).get_opcodes()

    def span(self, first: int, end: int) -> Span:
        """Missing code has no line, so the code on either side stands for it."""
        numbers = self.numbers[first:end] or self.numbers[max(0, first - 1) : end + 1] or [1]
        return numbers[0], numbers[-1]

    def with_code_of(self, other: "_Source") -> bytes:
        """The other as it is, if a docstring would land where it reads as code."""
        words, parts = list(self.words), []
        for kind, first, end, their_first, their_end in self.edits(other):
            if kind == "insert" and other.words[their_first].strip() and words[first] != other.words[their_end]:
                parts.append(words[first])
                words[first] = ""
            for ours, theirs in zip_longest(range(first, end), range(their_first, their_end)):
                blank = "" if theirs is None or other.words[theirs].strip() else other.words[theirs]
                code = "" if theirs is None else self.lines[ours] if kind == "equal" else other.code[theirs]
                parts += [blank if ours is None else words[ours], code]
        text = "".join([*parts, words[-1]])
        if self.path.endswith(".py") and _Source.of(self.path, text).code != other.code:
            text = "".join(chain(*zip_longest(other.words, other.code, fillvalue="")))
        return encode(text)


def _not_code(path: str, text: str) -> set[int]:
    """The lines that are blank, or only a comment, a docstring, a version number or a test."""
    has_hashes = path.lower().endswith(_HASH_COMMENTS)
    numbers = {
        number
        for number, line in enumerate(split_lines(text), 1)
        if not line.strip() or line.lstrip().startswith("#" if has_hashes else "//") or _VERSION.fullmatch(line)
    }
    for pattern in () if has_hashes else (_BLOCK_COMMENT, _INLINE_TESTS) if path.endswith(".rs") else (_BLOCK_COMMENT,):
        for match in pattern.finditer(text):
            first = text.count("\n", 0, match.start()) + 1
            numbers.update(range(first, first + match[0].count("\n") + 1))
    return numbers | (_docstrings(text) if path.endswith(".py") else set())


def _comment_columns(path: str, text: str) -> dict[int, int]:
    """By line, where a comment starts. Outside Python, a pattern finds it."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, tokenize.TokenError), warnings.catch_warnings(action="ignore"):
            tokens = tokenize.generate_tokens(io.StringIO(text, newline="\n").readline)
            return dict(each.start for each in tokens if each.type == tokenize.COMMENT)
    before = _BEFORE_HASH if path.lower().endswith(_HASH_COMMENTS) else _BEFORE_SLASHES
    matches = ((number, before.match(line)) for number, line in enumerate(split_lines(text), 1) if len(line) < 500)
    return {number: match.end() for number, match in matches if match}


def _docstrings(text: str) -> set[int]:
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
