"""Telling whether an edit to a test file only adds imports and whole new tests, and leaves the old tests alone."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from pullwright.domain.diff import Row

TEST = re.compile(
    r"\s*(?:(?:async )?def test|class Test|func Test|#\[(?:\w+::)?test|@Test|\[(?:Fact|Theory|Test)"
    r"|(?:it|test|describe)\b.{0,9}[(\"'])"
)
IMPORT = re.compile(r"\s*(?:import |from |use |using |const .* = require\(|\"[\w./-]+\"$)")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# A runner calls these by their name, around every test.
_HOOK = re.compile(r"(?i)set_?up|tear_?down|async(?:set|tear)|pytest|load_tests|__|assert|fail|run$")


def python_only_grows(before: str, after: str) -> bool:
    """Whether a Python file keeps every old statement, and gains only imports and definitions of new names."""
    try:
        old, new = (ast.parse(source.lstrip("\ufeff")) for source in (before, after))
    except (SyntaxError, ValueError, RecursionError):
        return False
    taken = {node.id for node in ast.walk(old) if isinstance(node, ast.Name)}
    return _only_grows(old.body, new.body, taken)


def lines_only_grow(rows: Iterable[Row]) -> bool:
    """Whether each run of added lines starts a test and closes what it opens, in any language but Python."""
    for sign, run in groupby(rows, lambda row: row.sign):
        lines = [row.text for row in run if row.text.strip() and not row.text.lstrip().startswith("//")]
        text = "\n".join(line for line in lines if not IMPORT.match(line))
        is_closed = all(text.count(opening) == text.count(closing) for opening, closing in ("()", "{}", ("/*", "*/")))
        if sign == "+" and text and not (TEST.match(text) and is_closed):
            return False
    return True


def _only_grows(old: Sequence[ast.stmt], new: Sequence[ast.stmt], taken: set[str]) -> bool:
    """Whether `new` holds the statements of `old` in order, and adds only imports and harmless definitions.

    A definition is harmless if its name is neither `taken` nor that of a test runner's hook.
    """
    unmatched = [node for node in old if not isinstance(node, ast.Import | ast.ImportFrom)]
    taken = taken | {node.name for node in old if isinstance(node, _DEFINITIONS)}
    for statement in new:
        if unmatched and _is_kept(unmatched[0], statement, taken):
            unmatched.pop(0)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        elif not (name := _defined_name(statement)) or name in taken or _HOOK.match(name):
            return False
    return not unmatched


def _is_kept(old: ast.stmt, new: ast.stmt, taken: set[str]) -> bool:
    """Whether `new` is the same statement as `old`, or the same class with only additions."""
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        return _class_header(old) == _class_header(new) and _only_grows(old.body, new.body, taken)
    return ast.dump(old) == ast.dump(new)


def _class_header(node: ast.ClassDef) -> list[str]:
    return [node.name, *map(ast.dump, [*node.bases, *node.keywords, *node.decorator_list])]


def _defined_name(statement: ast.stmt) -> str:
    """Return the name that a statement defines, or an empty string."""
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""
