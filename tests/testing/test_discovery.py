"""Working out suites from what a repository says, and choosing those that a change can affect. Nothing is run."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullwright.domain.configuration import schema
from pullwright.git.objects import REGULAR, GrepResult, Match, TreeEntry
from pullwright.sandbox.watchdog import CommandRun
from pullwright.testing.discovery import find_projects
from pullwright.testing.pins import npm_ranges
from pullwright.testing.result_reader import read_results
from pullwright.testing.selection import affected


class Files:
    """Stands in for a git tree, so that thousands can be tried."""

    def __init__(self, files):
        self.files = {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}
        self.entries = {path: TreeEntry(REGULAR, path, 1) for path in files}

    def follow(self, path):
        return path

    def text(self, path):
        return self.files.get(path, "")

    def grep(self, words, **_):
        return GrepResult(
            [Match(path, 1, "") for path, text in self.files.items() if any(w in text for w in words)], False
        )


def suites(files, **rules):
    return [project for project in find_projects(Files(files), schema.Tests(**rules)) if project.runner]


def suite(files, **rules):
    (only,) = suites(files, **rules)
    return only


PYTEST = {"tests/test_a.py": "def test_a(): pass"}
NAMED = "[project]\nname = 'a'\n"
JEST = {"scripts": {"test": "jest"}}


def workflow(*steps, **job):
    return {".github/workflows/ci.yml": {"jobs": {"test": {"steps": list(steps), **job}}}}


@pytest.mark.parametrize(
    ("files", "wanted", "unwanted"),
    [
        (
            {"uv.lock": "", "pyproject.toml": NAMED + "[dependency-groups]\ntests = ['x']\ndocs = ['y']"},
            "--frozen --group=tests",
            "docs",
        ),
        (
            {"poetry.lock": "", "pyproject.toml": "[tool.poetry.group.test.dependencies]\nx = '1'"},
            "--with=test",
            "uv sync",
        ),
        (
            {"pyproject.toml": NAMED + "[project.optional-dependencies]\ntest = ['x']\ndev = ['y']"},
            "-e '.[test]'",
            "dev",
        ),
        (
            {"requirements.txt": "a", "requirements-dev.txt": "\ufeff-r requirements.txt\r\nfreezegun\r\nmypy"},
            "freezegun",
            "mypy",
        ),
        ({"tox.ini": "[testenv]\ndeps =\n  lz4>=1\n  old: six"}, "'lz4>=1'", "six"),
        (
            {"pytest.ini": "[pytest]\naddopts = -n auto --cov=a\nasyncio_mode = auto"},
            "pytest-cov pytest-xdist pytest-asyncio",
            "django",
        ),
        (
            {"ci/needs.txt": "respx"} | workflow({"run": "pip install -r ci/needs.txt pytest-mock\npytest"}),
            "respx pytest-mock",
            "uv",
        ),
    ],
    ids=["uv", "Poetry", "extras", "requirements", "tox", "plugins", "CI"],
)
def test_python_setup_follows_the_projects_manifests(files, wanted, unwanted):
    command = suite(PYTEST | files).setup.command

    assert (wanted in command, unwanted in command.replace("/dev/null", "")) == (True, False)


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"package-lock.json": ""}, "npm ci"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm@8"),
        ({"package.json": JEST | {"packageManager": "pnpm@9.1.2+sha512.00"}}, "pnpm@9.1.2\n"),
        ({"yarn.lock": "# yarn lockfile v1"}, "yarn@1"),
        ({"yarn.lock": "__metadata:\n  version: 8"}, "@yarnpkg/cli-dist@4"),
        ({"bun.lock": ""}, "bun install"),
    ],
)
def test_node_setup_follows_the_lock_file_and_the_declared_manager(files, wanted):
    assert wanted in suite({"package.json": JEST} | files).setup.command


@pytest.mark.parametrize(
    ("scripts", "start"),
    [
        ({"test": "jest --watch"}, "npm run test -- a.js --json"),
        ({"test": "vitest run && eslint ."}, "vitest run a.js --run"),
        ({"test": "npm run lint && npm run unit", "unit": "mocha"}, "npm run lint && mocha a.js --reporter tap"),
        ({"test": "node --test && cd client && npm test"}, "node --test a.js"),
        ({"test": "playwright test", "test:unit": "jest"}, "npm run test:unit -- a.js --json"),
        ({"test": "turbo run test"}, None),
        ({"test": "npm test --workspaces"}, None),
        ({"test": 'echo "Error: no test specified" && exit 1'}, None),
    ],
)
def test_runners_command_is_derived_from_the_package_script(scripts, start):
    found = suites({"package.json": {"scripts": scripts}})

    commands = [one.runner.command.replace("{target}", "a.js")[: len(start or "")] for one in found]
    assert commands == ([start] if start else [])


def test_workflow_gives_variables_services_and_preparations_and_no_secret():
    steps = (
        {"uses": "actions/setup-python@v5", "with": {"python-version": "${{ matrix.python }}"}},
        {"run": "sudo systemctl start redis", "if": "matrix.db == 'other'"},
        {"run": "docker compose up -d db", "working-directory": "."},
        {"run": "cp .env.example .env\nuv run ruff check"},
        {"name": "Migrate", "run": "uv run alembic upgrade head"},
        {
            "run": "uv run pytest -m 'not slow'",
            "env": {"DB": "${{ matrix.db }}", "KEY": "${{ secrets.KEY }}", "PATH": "/x"},
        },
    )
    job = {
        "strategy": {"matrix": {"db": ["pg", "other"], "python": ["3.13", "3.12"]}},
        "defaults": {"run": {"working-directory": "./api"}},
    }
    compose = {
        "services": {
            "db": {"image": "postgres:17", "environment": ["POSTGRES_DB=${NAME?unset}"]},
            "kv": {"image": "redis"},
        }
    }
    files = {"api/pyproject.toml": "", "api/test_a.py": "", "compose.yml": compose, ".env": "NAME=shop\n"}

    found = suite(files | workflow(*steps, **job))

    assert (found.env, found.services, found.pin.wanted) == (
        {"POSTGRES_DB": "shop", "DB": "pg"},
        ("postgres",),
        ">=3.12",
    )
    assert found.before == ("cp .env.example .env", "alembic upgrade head")
    assert found.runner.command.endswith("-m 'not slow'")


MONOREPO = {
    "backend/pyproject.toml": "[project]\nname = 'backend'\ndependencies = ['Shared_Lib']",
    "backend/tests/test_a.py": "open('../schema.json')",
    "backend/tests/fixtures/sample/package.json": JEST,
    "libs/shared/pyproject.toml": "[project]\nname = 'shared-lib'",
    "libs/shared/test_a.py": "",
    "package.json": {"workspaces": ["apps/*", "packages/**", "!apps/old"]},
    "apps/shop/package.json": JEST | {"name": "shop", "dependencies": {"ui": "*"}},
    "apps/blog/package.json": JEST | {"name": "blog"},
    "apps/old/package.json": JEST | {"name": "old", "dependencies": {"ui": "1"}},
    "packages/ui/package.json": {"name": "ui", "devDependencies": {"icons": "*"}},
    "packages/deep/icons/package.json": JEST | {"name": "icons"},
    "tool/go.mod": "module example.invalid/tool",
    "tool/a_test.go": "",
}


@pytest.mark.parametrize(
    ("edited", "names"),
    [
        ("backend/app.py", "backend"),
        ("backend/templates/page.html", "backend"),
        ("backend/tests/fixtures/sample/package.json", "backend"),
        ("libs/shared/a.py", "backend libs/shared"),
        ("apps/blog/a.ts README.md", "apps/blog"),
        ("packages/ui/button.css", "apps/shop"),
        ("packages/deep/icons/a.ts", "apps/shop packages/deep/icons"),
        ("package-lock.json", "apps/blog apps/shop packages/deep/icons"),
        ("schema.json", "backend"),
        ("tool/main.go", "tool"),
        ("README.md", ""),
    ],
)
def test_only_suites_that_a_change_can_affect_are_picked(edited, names):
    tree = Files(MONOREPO)

    found = affected(find_projects(tree, schema.Tests()), edited.split(), tree)

    assert sorted(one.name for one in found) == names.split()


def test_config_amends_or_replaces_one_suite_and_leaves_the_others():
    listed = [{"path": "backend", "env": {"A": 1}, "services": ["redis"]}, {"path": "tool", "command": "make check"}]

    found = {one.name: one for one in suites(MONOREPO, suites=listed, env={"A": "0", "B": True})}

    assert (found["backend"].env, found["backend"].services, found["backend"].runner.name) == (
        {"A": "1", "B": "true"},
        ("redis",),
        "pytest",
    )
    assert (found["tool"].runner.name, found["tool"].setup.command, len(found)) == ("make check", "go mod download", 7)


def test_command_that_we_do_not_know_is_the_only_suite():
    assert suite(MONOREPO, command="make test {target}").runner.name == "make test"


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        ("v22", "22.0.0 22.11.3"),
        ("22.11.3", "22.11.3"),
        ("^22.11 || >=26", "22.11.3 26.1.0"),
        (">= 20 <23", "20.5.0 22.0.0 22.11.3"),
        ("~22.0", "22.0.0"),
        ("20.x - 22", "20.5.0 22.0.0 22.11.3"),
        (">22", "24.0.0 26.1.0"),
        ("lts/*", ""),
        ("\uff12\uff12", ""),
    ],
)
def test_npm_range_accepts_exactly_the_versions_in_it(text, accepted):
    versions = ("20.5.0", "22.0.0", "22.11.3", "24.0.0", "26.1.0")

    assert [version for version in versions if any(version in one for one in npm_ranges(text))] == accepted.split()


SOUND = MONOREPO | {
    "pyproject.toml": NAMED + "requires-python = '>=3.9'\n[dependency-groups]\ntest = ['a', {include-group = 'test'}]",
    "tox.ini": "[testenv]\ndeps = a\nextras = b\n[pytest]\naddopts = -n 2",
    "tests/test_a.py": "",
    "pnpm-workspace.yaml": "packages:\n  - 'apps/*'\n",
    ".nvmrc": ">=20",
    "Cargo.toml": "[workspace]\nexclude = ['a']",
    "CMakeLists.txt": "option(A_TESTS x)\nenable_testing()",
    "composer.json": {"require": {}},
    "compose.yml": {"services": {"db": {"image": "postgres", "environment": {"A": "${B:-c}"}, "ports": ["1:5432"]}}},
    **workflow({"run": "docker compose up\npytest; npm test", "env": {"A": "b"}}, strategy={"matrix": {"a": [1]}}),
}
JUNK = st.recursive(
    st.none() | st.integers() | st.text("a/.*![{$\\\0 =3"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("a*"), inner),
    max_leaves=5,
)


@settings(max_examples=400)
@given(st.sampled_from(sorted(SOUND)), st.data())
def test_no_damage_to_one_manifest_raises_or_hides_other_languages_suites(path, data):
    def damaged(value):
        if isinstance(value, dict) and value and data.draw(st.integers(0, 4)):
            key = data.draw(st.sampled_from(sorted(value)))
            return value | {key: damaged(value[key])}
        if isinstance(value, list) and data.draw(st.booleans()):
            return [damaged(item) for item in value]
        if isinstance(value, str) and data.draw(st.booleans()):
            cut = data.draw(st.integers(0, len(value)))
            return (
                value[:cut]
                + data.draw(st.text("[]'\"=\n*\\!{,", max_size=3))
                + value[cut + data.draw(st.integers(0, 3)) :]
            )
        return data.draw(JUNK)

    assert {"tool", "backend"} <= {one.path for one in suites(SOUND | {path: damaged(SOUND[path])})}


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["", "<failure/>", "<error>x</error>", "<skipped/>"])))
)
def test_junit_report_names_each_test_once(cases):
    body = "".join(f"<testcase classname='C' name='{name}'>{inside}</testcase>" for name, inside in cases)

    results = read_results(
        CommandRun(
            exit_code=0,
            stopped=None,
            output="",
            seconds=1,
            report=f"\ufeff<?xml version='1.0'?><testsuites><testsuite>{body}</testsuite></testsuites>",
        )
    )

    outcomes = {"": "passed", "<skipped/>": "skipped"}
    assert list(results.outcomes.values()) == [outcomes.get(inside, "failed") for _, inside in cases]


def test_junit_report_with_entities_is_not_read():
    report = '<!DOCTYPE a [<!ENTITY e "x">]><testsuite><testcase name="&e;"/></testsuite>'

    assert read_results(CommandRun(exit_code=0, stopped=None, output="", seconds=1, report=report)).outcomes == {}


def test_manage_py_of_another_framework_is_not_djangos():
    assert suite(PYTEST | {"manage.py": "from flask.cli import FlaskGroup"}).runner.name == "pytest"


def test_workflow_whose_aliases_expand_without_end_is_not_read():
    aliases = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 9))
    job = "jobs: {test: {env: {A: b}, steps: [{run: pytest}]}}\n"

    envs = [suite(PYTEST | {".github/workflows/a.yml": text + job}).env for text in ("", f"a0: &a0 x\n{aliases}")]

    assert envs == [{"A": "b"}, {}]


def test_job_that_is_named_for_tests_is_preferred():
    def job(*commands):
        return {"jobs": {"build": {"steps": [{"run": command} for command in commands]}}}

    files = {
        ".github/workflows/docs.yml": job("bundle exec rake rdoc # not a test"),
        ".github/workflows/test.yml": job("gem install test-unit", "rake"),
    }

    assert "gem install --no-document test-unit" in suite(files | {"Gemfile": "", "test/test_a.rb": ""}).setup.command
