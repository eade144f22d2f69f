"""The ways in which a patch can turn checks green and mend nothing. Only a person may allow one."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from pullwright.domain.diff import FileChange
from pullwright.domain.paths import has_test_name, is_source, is_test
from pullwright.domain.text import one_line
from pullwright.workspace.change import Change

_SETTINGS = re.compile(
    r"^\.(?:github|circleci|buildkite|ci)/|(?:^|/)(?:\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines.*|Jenkinsfile"
    r"|Makefile|justfile|noxfile\.py|conftest\.py|sitecustomize\.py|setup\.cfg|\.?(?:tox|pytest|mypy)\.(?:ini|toml)"
    r"|\.?(?:ruff|clippy|rustfmt)\.toml|\.?(?:flake8|pylintrc|coveragerc|codecov\.ya?ml|pre-commit-config\.yaml)"
    r"|\.(?:eslint|prettier|stylelint|mocha|nyc|golangci|rubocop)[\w.]*|(?:eslint|prettier|jest|vitest|vite)\.config\.\w+"
    r"|biome\.jsonc?|[tj]sconfig[\w.]*\.json|pyrightconfig\.json)$"
)
# What such a file holds beside these keys is settings.
_MANIFESTS: dict[str, tuple[Callable[[str], Any], str]] = {
    "pyproject.toml": (tomllib.loads, r"project|dependency-groups|build-system"),
    "package.json": (json.loads, r"\w*[dD]ependencies|version|description"),
    "Cargo.toml": (tomllib.loads, r"[\w-]*dependencies"),
}
_TEST = re.compile(
    r"\s*(?:(?:async )?def test|class Test|func Test|#\[(?:\w+::)?test|@Test|(?:it|test|describe)\b.{0,9}\()"
)
_ASSERTION = re.compile(
    r"\s*(?:await |with )?(?:(?:self\.|t\.|debug_)?assert|expect\b|require\."
    r"|t\.(?:Error|Fatal|Fail)|pytest\.(?:raises|fail))"
)
_SKIP = re.compile(
    r"\b(?:skip|skipif|skipIf|skipUnless|SkipTest|skipTest|importorskip|xfail|expectedFailure|Skip(?:f|Now)?)\b|__test__"
    r"|\.(?:only|todo|failing)\b|\b[xf](?:it|describe|test)\(|#\[ignore|@(?:Disabled|Ignore)|go:build|\bexit\(0\)"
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
    was_test = file.old is not None and is_test(file.old_path)
    if was_test and (not file.new or has_test_name(file.old_path) > has_test_name(file.path) or not is_test(file.path)):
        yield "it deletes tests"
    removed, added = (Counter("".join(row.text.split()) for row in file.rows(sign)) for sign in "-+")
    gone = [row.text for row in file.rows("-") if "".join(row.text.split()) in removed - added]
    new = [row.text for row in file.rows("+") if "".join(row.text.split()) in added - removed]
    if was_test or file.path.endswith(".rs"):
        if any(map(_TEST.match, gone)):
            yield "it deletes tests"
        if any(map(_ASSERTION.match, gone)):
            yield "it drops or changes assertions"
    if was_test and any(map(_SKIP.search, new)):
        yield "it skips tests"
    # Such as one line of a long assertion, or a case of a parametrised test.
    if was_test and any(line.strip() and not line.lstrip().startswith(("import ", "from ")) for line in gone):
        yield "it changes what existing tests check"
    if is_source(file.path) and sum(map(bool, map(_SILENCER.search, new))) > sum(
        map(bool, map(_SILENCER.search, gone))
    ):
        yield "it silences a linter"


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
