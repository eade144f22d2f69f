"""Telling a new feature from a fix. A feature's tests fail on the old code only because a name is missing there."""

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
_NAME_IS_MISSING = re.compile(
    r"unexpected keyword|has no attribute|cannot import name|is not a (?:function|constructor)"
    r"|does not provide an export|undefined(?::| method| function| \(type)"
    r"|unknown (?:field|keyword|option|flag|named parameter)|no such option"
    r"|unrecognized (?:argument|option)|invalid choice|cannot find (?:symbol|function|value)|no (?:method|field) named",
    re.IGNORECASE,
)
_TOO_MANY_ARGUMENTS = re.compile(r"positional arguments? but|too many arguments|wrong number of arguments")
_MOST_NAMES = 30


class NewNames:
    """The names that a commit adds to its source files."""

    def __init__(self, before: Tree, after: Tree) -> None:
        files = compare(before, after)
        product = [file for file in files if is_product(file.path)]
        known = {name for file in product for name in _NAME.findall(before.text(file.old_path))}
        self._before = before
        self._added = _names_added(product) - known
        self._in_tests = _names_added(file for file in files if may_be_a_test(file.path))

    def are_used_by_its_tests(self) -> bool:
        """Whether its tests use a name that the project did not have. An unknown option is often just ignored."""
        shared = sorted(self._added & self._in_tests)[:_MOST_NAMES]
        return any(not self._before.grep([name], flags=("-w", "-F"), limit=1).matches for name in shared)

    def explain(self, failure: str) -> bool:
        """Whether a test's failure on the old code complains of one of these names."""
        if self._added and _TOO_MANY_ARGUMENTS.search(failure):
            return True
        complaints = (line for line in failure.splitlines() if _NAME_IS_MISSING.search(line))
        return any(self._added.intersection(_NAME.findall(line)) for line in complaints)


def _names_added(files: Iterable[FileChange]) -> set[str]:
    lines = (row.text for file in files for row in file.rows("+"))
    return {name for line in lines if not _PROSE.search(line) for name in _NAME.findall(line)}
