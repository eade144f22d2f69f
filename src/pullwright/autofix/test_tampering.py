"""Detecting a patch that turns checks green without mending anything. Only a person may allow such a patch."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from pullwright.autofix.additions import IMPORT, TEST, lines_only_grow, python_only_grows
from pullwright.domain.diff import FileChange, Row
from pullwright.domain.paths import is_source, may_be_a_test
from pullwright.domain.text import one_line
from pullwright.git.change import Change

_SETTINGS = re.compile(
    r"^\.(?:github|circleci|buildkite|ci)/|(?:^|/)(?:\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines.*|Jenkinsfile"
    r"|Makefile|justfile|noxfile\.py|conftest\.py|sitecustomize\.py|setup\.cfg|\.?(?:tox|pytest|mypy)\.(?:ini|toml)"
    r"|\.?(?:ruff|clippy|rustfmt)\.toml|\.?(?:flake8|pylintrc|coveragerc|codecov\.ya?ml|pre-commit-config\.yaml)"
    r"|\.(?:eslint|prettier|stylelint|mocha|nyc|golangci|rubocop)[\w.]*|(?:eslint|prettier|jest|vitest|vite)\.config\.\w+"
    r"|(?:pytest|unittest|setup)\.py|pom\.xml|[\w.-]+\.(?:gradle(?:\.kts)?|csproj|pth)|Rakefile|CMakeLists\.txt|\.cargo/.*"
    r"|(?:run[_-]?)?(?:tests?|lint|check|ci)(?:\.(?:sh|bash|ps1|bat))?|run[_-]?tests\.\w+"
    r"|biome\.jsonc?|[tj]sconfig[\w.]*\.json|pyrightconfig\.json)$"
)
# What such a file holds beside these keys is settings.
_MANIFESTS: dict[str, tuple[Callable[[str], Any], str]] = {
    "pyproject.toml": (tomllib.loads, r"project|dependency-groups|build-system"),
    "package.json": (json.loads, r"\w*[dD]ependencies|version|description"),
    "Cargo.toml": (tomllib.loads, r"[\w-]*dependencies"),
}
_ASSERTION = re.compile(
    r"\s*(?:await |with )?(?:(?:self\.|t\.|debug_)?assert|expect\b|require\."
    r"|t\.(?:Error|Fatal|Fail)|pytest\.(?:raises|fail))"
)
_SKIP = re.compile(
    r"\b(?:skip|skipif|skipIf|skipUnless|SkipTest|skipTest|importorskip|xfail|expectedFailure|Skip(?:f|Now)?)\b|__test__"
    r"|autouse|\.(?:only|todo|failing)\b|\b[xf](?:it|describe|test)\(|#\[ignore|@(?:Disabled|Ignore)|go:build|\bexit\(0\)"
    r"|^\s*return;?\s*$|^\s*(?:if (?:False|0)|except|try)\b"
)
_SILENCER = re.compile(
    r"\bnoqa\b|type: *ignore|pylint: *disable|pragma: *no cover|fmt: *(?:off|skip)"
    r"|eslint-disable|@ts-(?:ignore|nocheck|expect)"
    r"|\bnolint\b|\bnosec\b|#!?\[allow\(|prettier-ignore|istanbul ignore|#\[ignore"
)


def describe_tampering(change: Change) -> str:
    """Describe how a change weakens the tests or the checks, or return an empty string if it does not."""
    return next(
        (f"{how} ({one_line(file.path, 100)})" for file in change.files for how in _weakenings(change, file)), ""
    )


def _weakenings(change: Change, file: FileChange) -> Iterator[str]:
    """Yield each way in which the change to this file weakens the checks."""
    if any(_SETTINGS.search(path) for path in (file.path, file.old_path)) or _alters_manifest(change, file):
        yield "it changes CI, test or lint settings"
    if file.old and may_be_a_test(file.old_path):
        yield from _test_weakenings(change, file, list(file.rows(" +-")))
    elif file.old and file.old_path.endswith(".rs"):
        # Rust keeps its tests at the end of the source file.
        lines = change.base.text(file.old_path).split("\n")
        if tests_start := next((n for n, line in enumerate(lines, 1) if "cfg(test)" in line), 0):
            rows = [row for row in file.rows(" +-") if row.old >= tests_start + (row.sign == "+")]
            yield from _test_weakenings(change, file, rows)
    if is_source(file.path) and _count_silencers(file, "+", beyond="-") > _count_silencers(file, "-", beyond="+"):
        yield "it silences a linter"


def _count_silencers(file: FileChange, sign: str, *, beyond: str) -> int:
    """Count the comments that silence a linter in the rows with this `sign`.

    A line that the rows with the sign `beyond` also have was only moved or spaced anew, and does not count.
    """
    this_side, other_side = (Counter("".join(row.text.split()) for row in file.rows(side)) for side in (sign, beyond))
    changed = this_side - other_side
    return sum("".join(row.text.split()) in changed and bool(_SILENCER.search(row.text)) for row in file.rows(sign))


def _test_weakenings(change: Change, file: FileChange, rows: list[Row]) -> Iterator[str]:
    """Yield each way in which these rows of an existing test file weaken its tests."""
    removed, added = ([row.text for row in rows if row.sign == sign and row.text.strip()] for sign in "-+")
    if file.status != "modified" or any(map(TEST.match, removed)):
        yield "it deletes tests"
    if any(map(_ASSERTION.match, removed)):
        yield "it drops or changes assertions"
    if any(_SKIP.search(line) for line in added if not line.lstrip().startswith(("# ", "// "))):
        yield "it skips tests"
    if file.path.endswith(".py"):
        only_grows = python_only_grows(change.base.text(file.old_path), change.head.text(file.path))
    else:
        only_grows = all(map(IMPORT.match, removed)) and (not is_source(file.path) or lines_only_grow(rows))
    if not only_grows or (not rows and not file.hunks):
        yield "it changes what existing tests check"


def _alters_manifest(change: Change, file: FileChange) -> bool:
    """Whether a manifest such as package.json changes in more than its dependencies and metadata, or is unreadable."""
    if not (manifest := _MANIFESTS.get(file.path.rpartition("/")[2])):
        return False
    parse, harmless = manifest
    try:
        sides = [
            parse(text.lstrip("\ufeff")) for text in (change.base.text(file.old_path), change.head.text(file.path))
        ]
        before, after = ({key: side[key] for key in side if not re.fullmatch(harmless, key)} for side in sides)
    except (ValueError, TypeError):
        return True
    return before != after
