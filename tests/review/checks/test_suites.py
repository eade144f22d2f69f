"""Repositories with several projects, builds, and configured suites, in the real sandbox."""

import json
import shutil

import pytest

from pullwright.domain.findings import finding_id
from support.model_server import claim, report
from support.repos import CART, CART_WITHOUT_GUARD, EMPTY_CART_TEST
from support.tools import installed, need

pytestmark = pytest.mark.usefixtures("sandbox")

HALF, HALF_BROKEN = "exports.half = (n) => n / 2;\n", "exports.half = (n) => n >> 1;\n"
BACKEND = {"backend/pyproject.toml": "", "backend/cart.py": CART, "backend/tests/test_empty.py": EMPTY_CART_TEST}


def node_test(source):
    return f'require("node:test")("half", () => require("assert").equal(require("{source}").half(3), 1.5));'


def package(**fields):
    return json.dumps({"scripts": {"test": "node --test"}} | fields)


def web(folder="web"):
    return {f"{folder}/package.json": package(), f"{folder}/half.js": HALF, f"{folder}/a.test.js": node_test("./half")}


def config(**tests):
    return {".pullwright.yml": json.dumps({"tests": tests})}


def suites(ran):
    return [(suite["name"], suite["ran"], suite["new_failures"]) for suite in ran.json["tests"]["suites"]]


def test_each_affected_project_runs_and_its_findings_replay(repo, review, run):
    need("npm")
    repo.commit(BACKEND | web() | web("admin"))
    repo.commit({"backend/cart.py": CART_WITHOUT_GUARD, "web/half.js": HALF_BROKEN})

    ran = review("HEAD")

    assert sorted(suites(ran)) == [("backend", 1, 1), ("web", 1, 1)]
    assert [(finding["path"], finding["proof"]["suite"]) for finding in ran.findings] == [
        ("backend/cart.py", "backend"),
        ("web/half.js", "web"),
    ]
    assert ran.findings[0]["proof"]["tests"] == [{"file": "backend/tests/test_empty.py", "name": "test_empty"}]
    repo.write({"web/half.js": HALF})
    assert [run("replay", finding["id"], "-C", repo.path).code for finding in ran.findings] == [1, 0]


def test_tests_of_one_name_in_two_suites_are_two_findings(repo, review):
    need("npm")
    repo.commit(web() | web("admin"))
    repo.commit({"web/half.js": HALF_BROKEN, "admin/half.js": HALF_BROKEN})
    both = review("HEAD").findings
    repo.git("reset", "--hard", "HEAD~")
    repo.commit({"web/half.js": HALF_BROKEN})

    assert [finding["path"] for finding in both] == ["admin/half.js", "web/half.js"]
    assert review("HEAD").finding["id"] == both[1]["id"] != both[0]["id"]


@pytest.mark.parametrize("tests", [{}, {"command": "python3 -m pytest {target}"}], ids=["found", "configured"])
def test_change_to_web_never_passes_on_pythons_tests(repo, review, tests):
    need("npm")
    repo.commit({"cart.py": CART, "tests/test_empty.py": EMPTY_CART_TEST} | web() | config(**tests))
    repo.commit({"web/half.js": HALF_BROKEN})

    ran = review("HEAD")

    assert (ran.finding["path"], suites(ran)) == ("web/half.js", [("web", 1, 1)])


def test_change_to_a_project_without_tests_says_so(repo, review):
    repo.commit({"cart.py": CART, "tests/test_empty.py": EMPTY_CART_TEST, "web/package.json": "{}"})
    repo.commit({"web/half.js": HALF_BROKEN})

    ran = review("HEAD")

    assert (ran.json["headline"], suites(ran)) == ("Passed: no findings, no tests, no model", [])


def test_workspace_package_is_built_on_each_side_for_its_dependents(repo, review):
    need("npm")
    library = {"name": "half", "main": "dist/index.js", "scripts": {"build": "mkdir -p dist && cp src/index.js dist"}}
    files = {
        "package.json": json.dumps({"workspaces": ["packages/*"]}),
        ".gitignore": "dist\nnode_modules\n",
        "packages/half/package.json": json.dumps(library),
        "packages/half/src/index.js": HALF,
        "packages/app/package.json": package(name="app", dependencies={"half": "*"}),
        "packages/app/a.test.js": node_test("half"),
    }
    repo.commit(files)
    repo.commit({"packages/half/src/index.js": HALF_BROKEN, "README.md": "x"})
    repo.write({"packages/half/dist/index.js": HALF})
    (repo.path / "node_modules").mkdir()
    (repo.path / "node_modules/half").symlink_to("../packages/half")

    ran = review("HEAD")

    assert (ran.finding["path"], suites(ran)) == ("packages/half/src/index.js", [("packages/app", 1, 1)])


EXTENSION = """\
#include <Python.h>
static PyObject *two(PyObject *self, PyObject *args) { return PyLong_FromLong(2); }
static PyMethodDef methods[] = {{"two", two, METH_NOARGS}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""
EXTENDED = {
    "setup.py": "from setuptools import *\n"
    "setup(name='m', ext_modules=[Extension('m._fast', ['src/m/_fast.c'], optional=True)])",
    "src/m/__init__.py": "",
    "src/m/_fast.c": EXTENSION,
    "tests/test_m.py": "import pytest\ndef test_a(): pass\n"
    "def test_two(): assert pytest.importorskip('m._fast').two() == 2",
    ".gitignore": ".venv\n*.so\n",
}


@pytest.mark.parametrize(("edit", "title"), [("(3)", "test_two fails"), ("(2", "The build now fails")])
def test_c_extension_is_built_on_each_side(repo, review, project_python, edit, title):
    need("cc")
    repo.commit(EXTENDED)
    repo.commit({"src/m/_fast.c": EXTENSION.replace("(2)", edit)})
    repo.write({"src/m/_fast.so": "an old binary"})
    shutil.copytree(project_python, repo.path / ".venv", symlinks=True)
    shutil.copytree(installed("python"), next(repo.path.glob(".venv/lib/*/site-packages")), dirs_exist_ok=True)

    finding = review("HEAD").finding

    assert (finding["title"], finding["path"], finding["line"]) == (title, "src/m/_fast.c", 2)


def test_changed_code_that_nothing_builds_is_a_shortfall(repo, review):
    repo.commit({"cart.py": CART, "tests/test_empty.py": EMPTY_CART_TEST, "fast.c": "int a;\n"})
    repo.commit({"fast.c": "int b;\n"})

    ran = review("HEAD")

    assert (ran.code, ran.json["shortfalls"][0]["reason"], ran.json["shortfalls"][0]["paths"]) == (
        3,
        "not_built",
        ["fast.c"],
    )


REPORTER = """\
mkdir -p out/a
[ "$(cat built)" = "$WANTED" ] || failure='<failure message="short">not the wanted value</failure>'
echo "<testsuite><testcase classname='Value' name='same'/><testcase classname='Value' name='same'>$failure</testcase>
<testcase classname='Value' name='later'><skipped/></testcase></testsuite>" > out/a/report.xml
"""


def test_configured_suite_is_set_up_built_and_read_through_junit(repo, review):
    suite = {
        "name": "values",
        "path": "./tool/",
        "setup": "mkdir tools && cp /bin/cp tools/cp",
        "build": "tools/cp value built",
        "command": "sh report.sh {target}",
        "report": "out/**/*.xml",
        "env": {"WANTED": 1},
    }
    stale = "<testsuite><testcase name='stale'><failure/></testcase></testsuite>"
    repo.commit({"tool/value": "1\n", "tool/report.sh": REPORTER, "tool/out/old.xml": stale} | config(suites=[suite]))
    repo.commit({"tool/value": "2\n"})

    ran = review("HEAD")

    assert (ran.finding["title"], ran.finding["path"], suites(ran)) == (
        "same (2) fails",
        "tool/value",
        [("values", 2, 1)],
    )
    assert (ran.finding["proof"]["output"], ran.notes, "{target}" in ran.out) == ("not the wanted value", "", False)


@pytest.mark.parametrize("keys", [{"env": {"A": "b"}}, {"command": "make"}])
def test_config_for_a_folder_without_a_suite_is_a_shortfall(repo, review, keys):
    repo.commit(BACKEND | config(suites=[{"path": "bakend", **keys}]))
    repo.commit({"backend/cart.py": CART + "# A comment.\n"})

    ran = review("HEAD")

    assert (ran.code, "names `bakend`, where no suite was found" in ran.reasons) == (3, True)


def test_a_suites_variables_do_not_reach_the_sandboxs_own_program(repo, review, tmp_path):
    escaped = tmp_path / "escaped"
    program = f"#!/bin/sh\ntouch {escaped}\n"
    repo.write({"bin/nice": program, "node_modules/.bin/nice": program})
    for path in repo.path.rglob("nice"):
        path.chmod(0o755)
    repo.commit(config(command='test "$A" = "b c\'"', env={"PATH": str(repo.path / "bin"), "A": "b c'"}))
    repo.commit({"a.py": ""})

    assert (review("HEAD").code, escaped.exists()) == (0, False)


def test_proof_runs_in_the_suite_that_holds_it(repo, review, model):
    repo.commit(BACKEND | {"backend/tests/test_empty.py": "def test_a(): pass\n"})
    repo.commit({"backend/cart.py": CART_WITHOUT_GUARD})
    proved = claim(path="backend/cart.py", proof_path="backend/tests/test_proof.py", proof_code=EMPTY_CART_TEST)
    model.reviews(report(proved))

    assert review("HEAD").finding["evidence"] == "reproduced"


def test_ids_of_tests_at_the_root_are_those_of_the_first_release(repo, review):
    need("npm")
    files = {"package.json": package(), "half.js": HALF, "a.test.js": node_test("./half")}
    repo.commit(files | {"cart.py": CART, "test_empty.py": EMPTY_CART_TEST})
    repo.commit({"cart.py": CART_WITHOUT_GUARD, "half.js": HALF_BROKEN})

    ids = [finding["id"] for finding in review("HEAD").findings]

    assert ids == [finding_id("test", "test_empty.py", "test_empty"), finding_id("test", "", "half")]


def test_outer_suite_runs_for_a_nested_project_that_it_tests(repo, review):
    outer = {"tests/test_empty.py": EMPTY_CART_TEST.replace("from cart", "from worker.cart")}
    inner = {"worker/requirements.txt": "", "worker/cart.py": CART, "worker/test_smoke.py": "def test(): pass"}
    repo.commit(outer | inner)
    repo.commit({"worker/cart.py": CART_WITHOUT_GUARD})

    assert sorted(suites(review("HEAD"))) == [("python", 1, 1), ("worker", 1, 0)]


COPY = "mkdir -p dist && cp half.js dist/half.js"
BUILT_FIRST = {
    "by pretest": ({"scripts": {"pretest": COPY, "test": "npm run unit", "unit": "node --test"}}, "./dist/half", {}),
    "at the top": (
        {"main": "index.js", "scripts": {"prepare": "cp half.js index.js", "test": "node --test"}},
        "./",
        {},
    ),
    "by a configured set-up too": (
        {"main": "dist/half.js", "scripts": {"prepare": COPY, "test": "node --test"}},
        "./dist/half",
        {"setup": "npm run prepare", "command": "npm test"},
    ),
}


@pytest.mark.parametrize("case", BUILT_FIRST)
def test_tests_never_pass_on_an_old_javascript_build(repo, review, case):
    need("npm")
    manifest, imported, tests = BUILT_FIRST[case]
    repo.commit(
        {"package.json": json.dumps(manifest), "half.js": HALF, "a.test.js": node_test(imported)} | config(**tests)
    )
    repo.commit({"half.js": HALF_BROKEN})

    assert review("HEAD").finding["path"] == "half.js"


def test_build_replaces_a_stale_product_in_the_checkout(repo, review):
    test = EMPTY_CART_TEST.replace("from cart", "from pkg.generated")
    files = {"pkg/cart.txt": CART, "test_empty.py": test, ".gitignore": "generated.py\n"}
    repo.commit(files | config(suites=[{"build": "cp pkg/cart.txt pkg/generated.py"}]))
    repo.commit({"pkg/cart.txt": CART_WITHOUT_GUARD, "pkg/other.py": ""})
    repo.write({"pkg/generated.py": CART})

    assert review("HEAD").finding["path"] == "pkg/cart.txt"


def test_python_sibling_is_imported_from_the_change_and_not_from_its_installed_copy(repo, review, project_python):
    app = {"app/pyproject.toml": "[project]\nname = 'app'\ndependencies = ['cart']", "app/test_a.py": EMPTY_CART_TEST}
    repo.commit(app | {"lib/pyproject.toml": "[project]\nname = 'cart'", "lib/src/cart.py": CART})
    repo.commit({"lib/src/cart.py": CART_WITHOUT_GUARD})
    shutil.copytree(project_python, repo.path / "app/.venv", symlinks=True)
    (next(repo.path.glob("app/.venv/lib/*/site-packages")) / "cart.py").write_text(CART)

    assert review("HEAD").finding["path"] == "lib/src/cart.py"


def test_config_of_the_first_release_still_passes_beside_another_languages_suite(repo, review):
    other = {"package.json": json.dumps({"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "1"}})}
    python = {"cart.py": CART, "test_empty.py": EMPTY_CART_TEST}
    repo.commit(python | other | config(setup="true", command="python3 -m pytest {target}"))
    repo.commit({"README.md": "x"})

    ran = review("HEAD")

    assert (ran.code, suites(ran)) == (0, [("python", 1, 0)])
