"""A repository's commits, and what their messages and sizes say they are."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pullwright.domain.errors import GitError
from pullwright.domain.paths import is_source, may_be_a_test
from pullwright.domain.text import one_line
from pullwright.git.command import Git

MOST_COMMITS = 5000
MOST_FIX_FILES = 3
MOST_FIX_LINES = 40
_MOST_CONTROL_LINES = 200
_MOST_MERGES = 200
_LONGEST_FIX_BRANCH = 10

_NUMSTAT = re.compile(r"\n?(\d+|-)\t(\d+|-)\t(.*)", re.DOTALL)
_FIX_WORDS = re.compile(
    r"\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bugs?|regression|crash(?:es)?|revert|incorrect(?:ly)?|wrong(?:ly)?|broken"
    r"|prevents?|correct(?:ly|ed|s)?)\b",
    re.IGNORECASE,
)
_CLOSES = re.compile(r"\bfix(?:e[sd])?:? +(?:#|issue|gh-|https?://)", re.IGNORECASE)
# Such a subject does not announce a bug fix. The commit may still be a control, or prove to be a fix by its tests.
_NO_BUG = re.compile(
    r"^\W*(?:add|feat|docs?|chore|style|tests?|ci|build|refactor|perf|deps|bump|release|merge|revert)\b"
    r"|\b(?:typos?|spelling|grammar|lint(?:er|ing)?|flake8|pep ?8|mypy|ruff|clippy|gofmt|docstrings?|docs|documentation"
    r"|readme|whitespace errors?|type (?:hint|annotation)s?|typing|deprecation|warnings?|coverage|examples?"
    r"|fix(?:e[sd])? (?:the |a |some |failing |broken )*(?:tests?|ci|build|comments?|links?))\b",
    re.IGNORECASE,
)
_BESIDE_THE_PRODUCT = re.compile(r"(?:^|/)_?(?:docs?|examples?|bench(?:es|marks?)?|\.\w+)/|^setup\.py$")


def is_product(path: str) -> bool:
    """Whether a file is source code of the product itself, rather than a test, an example, a benchmark or tooling."""
    return is_source(path) and not may_be_a_test(path) and not _BESIDE_THE_PRODUCT.search(path)


@dataclass(frozen=True, kw_only=True)
class Commit:
    """A commit of the history, with what tells whether it is a fix.

    `lines` counts the lines added and removed, by path. `is_merged_as_a_fix` goes by the message of its merge.
    """

    id: str
    parent: str
    message: str
    lines: dict[str, int]
    is_merged_as_a_fix: bool = False

    @property
    def subject(self) -> str:
        return one_line(self.message.strip().partition("\n")[0], 120)

    @cached_property
    def product(self) -> list[str]:
        """The paths of the product's source files that it changes."""
        return list(filter(is_product, self.lines))

    @property
    def tests(self) -> list[str]:
        return [path for path in self.lines if may_be_a_test(path)]

    @property
    def is_called_a_fix(self) -> bool:
        return bool(_FIX_WORDS.search(self.subject) or _CLOSES.search(self.message))

    @property
    def may_be_a_fix(self) -> bool:
        return self.is_called_a_fix or self.is_merged_as_a_fix

    @property
    def is_small_fix(self) -> bool:
        """Whether it is small and its message says that it fixes a bug, rather than a typo, the docs or the like."""
        return self.is_called_a_fix and not _NO_BUG.search(self.subject) and self._is_within(MOST_FIX_LINES)

    @property
    def may_be_an_unnamed_fix(self) -> bool:
        """Whether it is small and edits tests. Only those tests can then show that it mended something."""
        has_tests = any(map(is_source, self.tests)) or any(path.endswith(".rs") for path in self.product)
        return has_tests and not self.is_small_fix and self._is_within(MOST_FIX_LINES)

    @property
    def is_plain_change(self) -> bool:
        """Whether it is small and nothing calls it a fix, so that it may serve as a control."""
        is_small = self._is_within(2 * MOST_FIX_LINES) and sum(self.lines.values()) <= _MOST_CONTROL_LINES
        return is_small and not self.may_be_a_fix

    def _is_within(self, lines: int) -> bool:
        """Whether it changes the product's code, in only a few files and at most this many lines."""
        return len(self.product) <= MOST_FIX_FILES and 0 < sum(self.lines[path] for path in self.product) <= lines


def read_history(git: Git) -> list[Commit]:
    """Return the latest commits, each before those that it builds on. Merges and root commits are left out."""
    plain = ("--no-show-signature", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-relative", "--no-color")
    shape = ("--date-order", "--no-merges", f"--max-count={MOST_COMMITS}", "-z", "--numstat", "--format=%H %P%x00%B")
    merged = set(_merged_as_fixes(git))
    fields = iter(git.fields("log", *plain, *shape, "HEAD", "--"))
    commits: list[Commit] = []
    for field in fields:
        if stat := _NUMSTAT.fullmatch(field):
            commits[-1].lines[stat[3]] = sum(int(number) for number in stat.group(1, 2) if number != "-")
        else:
            id, _, parent = field.strip().partition(" ")
            commits.append(
                Commit(id=id, parent=parent, message=next(fields, ""), lines={}, is_merged_as_a_fix=id in merged)
            )
    return [commit for commit in commits if commit.parent]


def with_its_tests(fix: Commit, commits: Mapping[str, Commit]) -> Commit:
    """Return the fix extended by the commits just before it that change tests and no code.

    The failing test is often committed first.
    """
    while (earlier := commits.get(fix.parent)) and earlier.tests and not earlier.product:
        fix = replace(fix, parent=earlier.parent, lines=earlier.lines | fix.lines)
    return fix


def _merged_as_fixes(git: Git) -> Iterator[str]:
    """Yield the commits of the short branches whose merge's message speaks of a fix."""
    shape = ("--no-show-signature", "--merges", f"--max-count={MOST_COMMITS}", "-z", "--format=%P%n%B")
    merges = (entry.partition("\n") for entry in git.fields("log", *shape, "HEAD", "--"))
    for parents in [parents for parents, _, message in merges if _FIX_WORDS.search(message)][:_MOST_MERGES]:
        trunk, *branches = parents.split()
        branch = git.line("rev-list", f"--max-count={_LONGEST_FIX_BRANCH + 1}", *branches, f"^{trunk}", "--").split()
        yield from branch if len(branch) <= _LONGEST_FIX_BRANCH else ()


def authors_of_touched_lines(git: Git, fix: Commit, path: str) -> set[str]:
    """Return the commits that wrote the lines that `fix` changes in a file, and those between which it adds some."""
    patch = git.line("diff-tree", "-p", "-U0", "--no-renames", fix.parent, fix.id, "--", f":(literal){path}")
    ranges = [f"-L{line_range}" for line_range in _old_ranges(patch)]
    try:
        blamed = git.line("blame", "--incremental", "-w", "--ignore-revs-file=", *ranges, fix.parent, "--", path)
    except GitError:
        return set()  # The fix made the file.
    return set(re.findall(r"^([0-9a-f]{40,64}) \d+ \d+ \d+$", blamed, re.MULTILINE)) if ranges else set()


def _old_ranges(patch: str) -> Iterator[str]:
    """Yield each hunk's old lines as `git blame -L` takes them. An insertion stands for the two lines around it."""
    for start, size in re.findall(r"^@@ -(\d+)(?:,(\d+))? ", patch, re.MULTILINE):
        yield f"{max(1, int(start))},+{2 if size == '0' else size or 1}"
