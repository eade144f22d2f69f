"""The ways in which a patch can turn checks green and mend nothing. Only a person may allow one."""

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


def fakes_green(change: Change) -> str:
    """How it does, or nothing."""
    return next((f"{how} ({one_line(file.path, 100)})" for file in change.files for how in _ways(change, file)), "")


def _ways(change: Change, file: FileChange) -> Iterator[str]:
    if any(_SETTINGS.search(path) for path in (file.path, file.old_path)) or _alters_manifest(change, file):
        yield "it changes CI, test or lint settings"
    if file.old and may_be_a_test(file.old_path):
        yield from _ways_with_tests(change, file, list(file.rows(" +-")))
    elif file.old and file.old_path.endswith(".rs"):
        lines = change.base.text(file.old_path).split("\n")
        if first := next((n for n, line in enumerate(lines, 1) if "cfg(test)" in line), 0):
            rows = [row for row in file.rows(" +-") if row.old >= first + (row.sign == "+")]
            yield from _ways_with_tests(change, file, rows)
    if is_source(file.path) and _silencers(file, "+", beyond="-") > _silencers(file, "-", beyond="+"):
        yield "it silences a linter"


def _silencers(file: FileChange, sign: str, *, beyond: str) -> int:
    """In the lines with that sign, but for those that were only moved or spaced anew."""
    these, those = (Counter("".join(row.text.split()) for row in file.rows(each)) for each in (sign, beyond))
    changed = these - those
    return sum("".join(row.text.split()) in changed and bool(_SILENCER.search(row.text)) for row in file.rows(sign))


def _ways_with_tests(change: Change, file: FileChange, rows: list[Row]) -> Iterator[str]:
    gone, new = ([row.text for row in rows if row.sign == sign and row.text.strip()] for sign in "-+")
    if file.status != "modified" or any(map(TEST.match, gone)):
        yield "it deletes tests"
    if any(map(_ASSERTION.match, gone)):
        yield "it drops or changes assertions"
    if any(_SKIP.search(line) for line in new if not line.lstrip().startswith(("# ", "// "))):
        yield "it skips tests"
    if file.path.endswith(".py"):
        only_grows = python_only_grows(change.base.text(file.old_path), change.head.text(file.path))
    else:
        only_grows = all(map(IMPORT.match, gone)) and (not is_source(file.path) or lines_only_grow(rows))
    if not only_grows or (not rows and not file.hunks):
        yield "it changes what existing tests check"


def _alters_manifest(change: Change, file: FileChange) -> bool:
    if not (manifest := _MANIFESTS.get(file.path.rpartition("/")[2])):
        return False
    parse, harmless = manifest
    try:
        sides = [
            parse(text.lstrip("\ufeff")) for text in (change.base.text(file.old_path), change.head.text(file.path))
        ]
        before, after = ({key: each[key] for key in each if not re.fullmatch(harmless, key)} for each in sides)
    except (ValueError, TypeError):
        return True
    return before != after
