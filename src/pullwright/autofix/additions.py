"""What may be added to a file of tests without touching those that are there: imports, and whole new tests."""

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
    try:
        old, new = (ast.parse(each.lstrip("\ufeff")) for each in (before, after))
    except (SyntaxError, ValueError, RecursionError):
        return False
    taken = {each.id for each in ast.walk(old) if isinstance(each, ast.Name)}
    return _only_grows(old.body, new.body, taken)


def lines_only_grow(rows: Iterable[Row]) -> bool:
    """For other languages: each run of added lines starts a test and closes what it opens."""
    for sign, run in groupby(rows, lambda row: row.sign):
        lines = [row.text for row in run if row.text.strip() and not row.text.lstrip().startswith("//")]
        text = "\n".join(each for each in lines if not IMPORT.match(each))
        is_closed = all(text.count(a) == text.count(b) for a, b in ("()", "{}", ("/*", "*/")))
        if sign == "+" and text and not (TEST.match(text) and is_closed):
            return False
    return True


def _only_grows(old: Sequence[ast.stmt], new: Sequence[ast.stmt], taken: set[str]) -> bool:
    left = [each for each in old if not isinstance(each, ast.Import | ast.ImportFrom)]
    taken = taken | {each.name for each in old if isinstance(each, _DEFINITIONS)}
    for statement in new:
        if left and _is_kept(left[0], statement, taken):
            left.pop(0)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        elif not (name := _defined(statement)) or name in taken or _HOOK.match(name):
            return False
    return not left


def _is_kept(old: ast.stmt, new: ast.stmt, taken: set[str]) -> bool:
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        first, second = (
            [each.name, *map(ast.dump, [*each.bases, *each.keywords, *each.decorator_list])] for each in (old, new)
        )
        return first == second and _only_grows(old.body, new.body, taken)
    return ast.dump(old) == ast.dump(new)


def _defined(statement: ast.stmt) -> str:
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""
