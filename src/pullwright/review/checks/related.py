"""Tells by their names which files are tests, and which of those have to do with a change."""

import re
from collections.abc import Sequence
from posixpath import dirname

from pullwright.domain.findings import TestId
from pullwright.domain.paths import has_test_name, is_source, is_test, may_be_a_test, stem
from pullwright.git.change import Change
from pullwright.testing.ecosystems import node

_VENDORED = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|site-packages)/")
_OTHER_TESTS = re.compile(
    r"\.bats$|(?:^|/)t/.*\.t$|(?:^|/)(?:tests?|specs?)/.*\.(?:groovy|vb|ml|nim|elm|cr|sol|robot)$"
)
_CLASS_OF_TESTS = re.compile(r"Tests?\.(?:java|kt|php)$")


def test_files(change: Change) -> list[str]:
    """List the source files that look like the repository's own tests, the surest first."""
    paths = [
        path for path in change.head.entries if (is_source(path) and may_be_a_test(path)) or _OTHER_TESTS.search(path)
    ]
    own = (path for path in paths if not _VENDORED.search(path))
    return sorted(own, key=lambda path: (not may_be_a_test(f"{dirname(path)}/"), not has_test_name(path)))


def related_tests(change: Change) -> list[str]:
    """List the test files that the change edits, then those named after a changed file, then those that mention one."""
    tests = dict.fromkeys(filter(_may_hold_tests, change.head.entries))
    names = sorted({_known_as(file.path) for file in change.files if is_source(file.path)} - {""})
    edited = [file.path for file in change.files if file.path in tests]
    namesakes = [path for path in tests if _known_as(_CLASS_OF_TESTS.sub(".", path)) in names]
    mentions = []
    if names and tests:
        mentions = change.head.grep(names[:50], flags=("-F", "-w"), within="*test*", limit=2000).matches
    return list(dict.fromkeys([*edited, *namesakes, *(match.path for match in mentions if match.path in tests)]))


def is_named_as_tests(path: str) -> bool:
    """Whether a runner can be handed this file. One that only lies among the tests may be a helper."""
    return has_test_name(path) or (is_test(path) and bool(_CLASS_OF_TESTS.search(path)))


def is_among(test: TestId, files: Sequence[str]) -> bool:
    """Whether a test is in one of the files. A runner may name only its folder, or in Go its package."""
    packages = (f"/{dirname(file)}" for file in files if file.endswith(".go"))
    in_folder = any(file.startswith(f"{test.file}/") for file in files)
    return test.file in files or in_folder or any(package == "/" or test.file.endswith(package) for package in packages)


def _known_as(path: str) -> str:
    """Return the name that a file shares with its tests. A package's `src/index.js` goes by the package's."""
    return stem(re.sub(r"(?:^|/)(?:src|lib)/(?=index\.|lib\.|main\.)", "/", path).lstrip("/"))


def _may_hold_tests(path: str) -> bool:
    """Whether a file is named as a test, or lies where JavaScript's runners take any file for one."""
    if path.endswith(node.SUFFIXES) and is_test(path):
        return True
    return is_named_as_tests(path) and is_source(path) and "conftest" not in path
