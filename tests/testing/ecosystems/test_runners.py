"""Running a project's tests with the real runners of other languages."""

import json
import os

import pytest

from support.tools import installed, need

pytestmark = pytest.mark.usefixtures("sandbox")

JS = "exports.half = (n) => n / 2;\n"
JS_BROKEN = "exports.half = (n) => n >> 1;\n"
JS_TESTS = """
describe("half", () => {
  it("of even", () => assert.equal(half(4), 2));
  it("of odd", () => assert.equal(half(3), 1.5));
  it("was always wrong", () => assert.equal(half(0), 1));
  it.skip("later", () => {});
});
"""
COMMON_JS = 'const assert = require("assert"); const { half } = require("../half.js");'
JS_RUNNERS = {
    "node --test": ("half.test.js", f'{COMMON_JS} const {{ describe, it }} = require("node:test");'),
    "mocha --reporter spec --bail": ("half.test.js", COMMON_JS),
    "jest": ("half.test.js", COMMON_JS),
    "vitest": (
        "half.test.mjs",
        'import assert from "assert"; import { describe, it } from "vitest"; import { half } from "../half.js";',
    ),
}


def js_project(repo, script, **more):
    need("npm")
    name, preamble = JS_RUNNERS[script]
    package = json.dumps({"name": "half", "scripts": {"test": script}})
    repo.commit({"package.json": package, "half.js": JS, f"test/{name}": preamble + JS_TESTS, **more})
    repo.commit({"half.js": JS_BROKEN, "README": "x"})
    if script != "node --test":
        (repo.path / "node_modules").symlink_to(installed("js/node_modules"))


@pytest.mark.parametrize("script", JS_RUNNERS)
def test_npm_tells_a_new_failure_from_an_old_one_with_each_runner(repo, review, script):
    js_project(repo, script)

    ran = review("HEAD")

    assert (ran.finding["path"], ran.json["tests"]["ran"], ran.json["tests"]["runner"]) == ("half.js", 3, "npm test")
    assert ran.finding["title"] in ("half of odd fails", "half > of odd fails")
    assert "1.5" in ran.finding["proof"]["output"]
    assert "was always wrong" in ran.notes


def test_runners_cache_never_reaches_the_checkouts_node_modules(repo, review):
    js_project(repo, "vitest", **{"vitest.config.mjs": "export default {};"})
    before = set((repo.path / "node_modules").iterdir())

    assert review("HEAD").finding["path"] == "half.js"
    assert set((repo.path / "node_modules").iterdir()) == before


def test_pnpm_runs_the_tests_where_its_lock_file_is(repo, review, monkeypatch):
    monkeypatch.setenv("PATH", f"{installed('js/node_modules/.bin')}:{os.environ['PATH']}")
    js_project(repo, "mocha --reporter spec --bail", **{"pnpm-lock.yaml": "lockfileVersion: '9.0'\n"})

    ran = review("HEAD")

    assert (ran.finding["title"], ran.json["tests"]["runner"]) == ("half of odd fails", "pnpm test")


def test_go_reports_a_failing_subtest_and_a_syntax_error(repo, review):
    need("go")
    source = "package half\n\nfunc Half(n float64) float64 { return n / 2 }\n"
    tests = """package half
import "testing"
func TestEven(t *testing.T) { if Half(4) != 2 { t.Fatal("even") } }
func TestOdd(t *testing.T) {
    t.Run("three", func(t *testing.T) { if Half(3) != 1.5 { t.Fatalf("got %v", Half(3)) } })
}
"""
    repo.commit({"go.mod": "module example.invalid/m\ngo 1.18\n", "half/half.go": source, "half/half_test.go": tests})
    repo.commit({"half/half.go": source.replace("n / 2", "float64(int(n) / 2)"), "README": "x"})

    finding = review("HEAD").finding

    assert (finding["title"], finding["path"], finding["line"]) == ("TestOdd/three fails", "half/half.go", 3)
    assert "got 1" in finding["proof"]["output"]

    repo.commit({"half/half.go": source + "func {"})
    assert "syntax error" in review("HEAD~2..HEAD").finding["proof"]["output"]


def test_cargo_names_the_broken_test_and_shows_its_output(repo, review):
    need("cargo")
    source = "pub fn half(n: f64) -> f64 { n / 2.0 }\n"
    tests = "#[test]\nfn even() { assert_eq!(half::half(4.0), 2.0) }\n"
    tests += "#[test]\nfn odd() { assert_eq!(half::half(3.0), 1.5) }\n"
    manifest = '[package]\nname = "half"\nversion = "0.1.0"\nedition = "2021"\n'
    repo.commit({"Cargo.toml": manifest, "src/lib.rs": source, "tests/half.rs": tests})
    repo.commit({"src/lib.rs": source.replace("n / 2.0", "(n / 2.0).floor()"), "README": "x"})

    ran = review("HEAD")

    assert (ran.finding["title"], ran.finding["path"], ran.json["tests"]["ran"]) == ("odd fails", "src/lib.rs", 2)
    assert "1.5" in ran.finding["proof"]["output"]


@pytest.mark.parametrize(("broken", "title"), [(JS_BROKEN, "f (2) fails"), ("for (;;);", "The test run now hangs")])
def test_node_test_that_breaks_or_hangs_is_named_though_its_title_is_shared(repo, review, broken, title):
    need("npm")
    test = 'require("node:test")("f", () => require("assert").equal({}, 1.5));'
    tests = {"test/a.test.js": test.format(0), "test/b.test.js": test.format('require("../half.js").half(3)')}
    config = {"package.json": '{"scripts": {"test": "node --test"}}', ".pullwright.yml": "tests: {timeout_s: 8}"}
    repo.commit({"half.js": JS, **tests, **config})
    repo.commit({"half.js": broken})

    assert review("HEAD").finding["title"] == title
