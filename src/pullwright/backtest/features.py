"""Telling a new feature from a fix. A feature's tests fail on the old code only because a name is missing there."""

import builtins
import re
from collections.abc import Iterable

from pullwright.backtest.history import is_product
from pullwright.domain.diff import FileChange
from pullwright.domain.paths import may_be_a_test
from pullwright.git.change import compare
from pullwright.git.objects import Tree

_NAME = re.compile(r"[A-Za-z_]\w{2,}")
# A fix often adds a comment or an error message, whose words its test repeats.
_PROSE = re.compile(r"^\s*(?:#|//|/?\*)|\b(?:raise|throw|panic|Errorf)\b|Error\(|errors\.New")
# Each of these ends just before the missing name, or starts just after it.
_MISSING_NAME = re.compile(
    r"(?:unexpected keyword argument|has no attribute|cannot import name|does not provide an export named"
    r"|undefined(?::| method| function)|unknown (?:field|keyword:?|option:?|flag:?|named parameter)|no such option:?"
    r"|unrecognized (?:arguments:|option)|invalid choice:|symbol: +\w+|cannot find (?:function|value)"
    r"|no (?:method|field) named) +[-'\"`:$]*(?:[\w\\]+(?:\.|::))*(\w+)"
    r"|\b(\w+) (?:is not a (?:function|constructor)|undefined \(type)",
    re.IGNORECASE,
)
# How a test uses a name of the project's: as a member, a keyword, a key, an option, a call or an import.
_USED_NAME = re.compile(
    r"(?:\.|::|--|\bimport )(\w+)|[(,] *(\w+)=(?!=)|[{,] *(\w+) *:|^\s+(\w+): |['\"](\w+)['\"]|\b(\w+)\("
)
_TOO_MANY_ARGUMENTS = re.compile(r"positional arguments? but|too many arguments|wrong number of arguments")
_OF_THE_LANGUAGE = {*dir(builtins), *dir(str), *dir(list), *dir(dict), "inf", "nan"}
_ASSERTION = re.compile(r"assert|expect|\bshould\b|\brequire\.|\bt\.(?:Error|Fatal)", re.IGNORECASE)
_MOST_NAMES = 30


class NewNames:
    """The names that a commit adds to its source files, and what its tests do with them."""

    def __init__(self, before: Tree, after: Tree) -> None:
        files = compare(before, after)
        product = [file for file in files if is_product(file.path)]
        known = {name for file in product for name in _NAME.findall(before.text(file.old_path))}
        self._before = before
        self._added = {name for line in _code_added(product) for name in _NAME.findall(line)} - known
        tests = [file for file in files if may_be_a_test(file.path)]
        self.rewrites_assertions = any(_ASSERTION.search(row.text) for file in tests for row in file.rows("-"))
        self._used_in_tests = {name for line in _code_added(tests) for name in _captured(_USED_NAME, line)}

    def are_used_by_its_tests(self) -> bool:
        """Whether its tests use a name that the project did not have. An unknown option is often just ignored."""
        shared = sorted(self._added & self._used_in_tests - _OF_THE_LANGUAGE)[:_MOST_NAMES]
        return any(not self._before.grep([name], flags=("-w", "-F"), limit=1).matches for name in shared)

    def explain(self, failure: str) -> bool:
        """Whether a test's failure on the old code says that one of these names is missing."""
        if self._added and _TOO_MANY_ARGUMENTS.search(failure):
            return True
        return bool(self._added & _captured(_MISSING_NAME, failure))


def _code_added(files: Iterable[FileChange]) -> list[str]:
    """Return the added lines of these files, without comments and error messages."""
    return [row.text for file in files for row in file.rows("+") if not _PROSE.search(row.text)]


def _captured(pattern: re.Pattern[str], text: str) -> set[str]:
    """Return what any group of `pattern` captures anywhere in `text`."""
    return {name for match in pattern.finditer(text) for name in match.groups() if name}
