"""The checks on Python projects, in the real sandbox."""

import json
import os
import shutil
import venv

import pytest

from pullwright.app import saved_reviews
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST

pytestmark = pytest.mark.usefixtures("sandbox")
PROJECT = {"cart.py": CART, "tests/test_cart.py": CART_TESTS, "tests/test_empty.py": EMPTY_CART_TEST}
PADDING = "\n" * 10
TOKEN = "ghp_" + "aB3dE5gH7j" * 4


def config(**tests):
    return {".pullwright.yml": json.dumps({"tests": tests})}


def test_new_failure_is_reproduced_on_its_hunk_and_can_be_replayed(repo, review, run):
    repo.commit(PROJECT | {"other.py": "a = 1\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD, "other.py": "a = 2\nb = 3\nc = 4\n"})
    before = repo.fingerprint()

    ran = review("HEAD")

    finding = ran.finding
    assert [finding[key] for key in ("path", "line", "severity", "evidence")] == ["cart.py", 6, "high", "reproduced"]
    assert finding["title"] == "test_empty fails"
    assert "ZeroDivisionError" in finding["proof"]["output"]
    assert (ran.code, ran.json["tests"]["ran"], repo.fingerprint()) == (1, 3, before)

    assert run("replay", finding["id"], "-C", repo.path).code == 1
    repo.write({"cart.py": CART})
    fixed = run("replay", finding["id"][:6], "-C", repo.path)
    assert (fixed.code, fixed.out) == (0, "The proof passes in your working tree. The finding was: test_empty fails\n")
    repo.write({"tests/test_empty.py": ""})
    assert run("replay", finding["id"], "-C", repo.path).code == 3


def test_failures_with_one_cause_are_one_finding_on_its_largest_hunk(repo, review):
    def module(first, second, third):
        return PADDING.join([first, second, "def unrelated():\n    return 1\n", third])

    tests = (
        "import m\ndef test_a(): assert m.f() == 2\ndef test_b(): assert m.f() > 1\ndef test_c(): assert m.g() == 3\n"
    )
    repo.commit(
        {"m.py": module("K = 2\n", "def f():\n    x = K\n    return x\n", "def g(): return 3\n"), "test_m.py": tests}
    )
    repo.commit({"m.py": module("J = 1\n", "def f():\n    y = J\n    return y\n", "def g(): return 4\n")})

    first, second = review("HEAD").findings

    assert (first["line"], first["end_line"], first["title"]) == (13, 14, "test_a fails, and 1 other with it")
    assert "Reversing 2 hunks together" in first["body"]
    assert (second["line"], second["title"]) == (37, "test_c fails")


def test_old_failures_are_notes_even_when_their_file_is_renamed(repo, review):
    repo.commit(PROJECT | {"cart.py": CART_WITHOUT_GUARD})
    repo.commit({"tests/test_empty.py": None, "tests/test_nothing.py": EMPTY_CART_TEST})

    ran = review("HEAD")

    assert (ran.code, ran.findings) == (0, [])
    assert ran.notes == "Failing on the base too: `tests/test_nothing.py::test_empty`."


def test_flaky_failure_is_a_note(repo, review):
    # Build caches last for a review of the user's own change, so this fails the first time only.
    flaky = (
        "import os, pathlib\ndef test_once():\n"
        "    mark = pathlib.Path(os.environ['XDG_CACHE_HOME'], 'ran')\n"
        "    seen = mark.exists()\n    mark.touch()\n    assert seen\n"
    )
    repo.commit(PROJECT | {"tests/test_flaky.py": flaky})
    repo.commit({"README": "x"})

    ran = review("HEAD")

    assert (ran.code, ran.notes) == (0, "Flaky: `tests/test_flaky.py::test_once`.")


def test_failure_that_needs_another_test_before_it_is_no_flake(repo, review):
    tests = "import m\ndef test_a(): m.add(1)\ndef test_b(): assert m.add(2) == [2]\n"
    repo.commit({"m.py": "def add(x, to=None): return (to or []) + [x]\n", "test_m.py": tests})
    repo.commit({"m.py": "def add(x, to=[]):\n    to.append(x)\n    return to\n"})

    assert "only when the whole suite runs" in review("HEAD").finding["body"]


def test_new_test_that_never_passed_is_the_finding(repo, review):
    repo.commit(PROJECT)
    repo.commit({"tests/test_cart.py": CART_TESTS + "\n\ndef test_wrong():\n    assert total([1]) == 2\n"})

    finding = review("HEAD").finding

    assert (finding["path"], finding["line"], finding["title"]) == ("tests/test_cart.py", 12, "test_wrong fails")


def test_test_that_now_hangs_is_named_in_a_finding(repo, review):
    repo.commit(PROJECT | config(timeout_s=6))
    repo.commit({"cart.py": CART.replace("        return 0", "        while True: __import__('time').sleep(1)")})

    finding = review("HEAD").finding

    assert (finding["title"], finding["path"], finding["line"]) == ("test_empty now hangs", "cart.py", 7)


def test_related_tests_run_first_and_a_slow_suite_says_how_many_ran(repo, review):
    slow = "import time\ndef test_slow(): time.sleep(60)\n"
    repo.commit(PROJECT | {"tests/test_a_slow.py": slow} | config(timeout_s=4))
    repo.commit({"cart.py": CART + "# A comment.\n"})

    ran = review("HEAD")

    assert (ran.findings, ran.json["tests"]["status"], ran.json["tests"]["ran"]) == ([], "cut_short", 3)
    assert "tests cut short" in ran.json["headline"]


def test_test_that_kills_the_interpreter_counts_as_failing(repo, review):
    repo.commit(PROJECT)
    repo.commit({"cart.py": CART.replace("return 0", "__import__('os')._exit(0)")})

    assert review("HEAD").finding["title"] == "test_empty fails"


@pytest.mark.parametrize(
    ("conftest", "title"),
    [
        ("import cart", "The test suite no longer starts"),
        ("", "tests/test_cart.py no longer loads, and 1 other with it"),
    ],
)
def test_suite_that_no_longer_starts_is_a_finding_on_the_broken_line(repo, review, conftest, title):
    repo.commit(PROJECT | {"conftest.py": conftest})
    repo.commit({"cart.py": CART + "def (:\n", "requirements.txt": "left-pad\n"})

    ran = review("HEAD")

    assert (ran.finding["title"], ran.finding["path"], ran.finding["line"]) == (title, "cart.py", 9)


@pytest.mark.parametrize("declared", [True, False])
def test_new_import_is_excused_only_by_a_changed_dependency(repo, review, declared):
    repo.commit(PROJECT)
    repo.commit({"cart.py": "import left_pad\n" + CART} | ({"requirements.txt": "left-pad\n"} if declared else {}))

    ran = review("HEAD")

    assert (ran.code, len(ran.findings)) == ((3, 0) if declared else (1, 1))
    assert ("alters dependencies that are not installed" in ran.reasons) == declared


@pytest.mark.parametrize(("command", "code"), [(None, 0), ("python3 -m pytest", 3)])
def test_missing_dependencies_mean_tests_not_run(repo, review, model, command, code):
    model.reviews()
    repo.commit(PROJECT | {"cart.py": "import left_pad\n" + CART} | config(command=command))
    repo.commit({"README": "x"})

    ran = review("HEAD")

    assert (ran.code, "tests not run" in ran.json["headline"]) == (code, True)
    assert "No module named 'left_pad'" in ran.reasons
    assert "tests.setup" in ran.reasons


def test_without_a_sandbox_nothing_runs_unless_the_operator_says_so(repo, review, tmp_path, monkeypatch):
    ran_marker = tmp_path / "ran"
    repo.commit(PROJECT | {"conftest.py": f"open({str(ran_marker)!r}, 'w')"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    ran = review("HEAD")

    assert (ran.json["headline"], ran_marker.exists()) == (
        "Incomplete: this is not a clean review, tests not run, no model",
        False,
    )
    assert "No permissions to create a namespace" in ran.reasons
    assert "--sandbox none" in ran.reasons
    assert review("HEAD", "--sandbox", "none").finding["title"] == "test_empty fails"


@pytest.mark.parametrize("sandbox_mode", ["auto", "none"])
@pytest.mark.parametrize("install", ["editable", "copy"])
def test_tests_import_the_snapshot_and_not_the_installed_project(repo, review, project_python, install, sandbox_mode):
    source = {"src/cart/__init__.py": "from . import _version\n" + CART, ".gitignore": ".venv\n_version.py\n"}
    repo.commit(
        {**source, "tests/test_empty.py": EMPTY_CART_TEST, "src/cart/_version.py": "", ".python-version": "3.0"}
    )
    broken = repo.commit({"src/cart/__init__.py": "from . import _version\n" + CART_WITHOUT_GUARD})
    repo.commit(source)
    shutil.copytree(project_python, repo.path / ".venv", symlinks=True)
    packages = next(repo.path.glob(".venv/lib/*/site-packages"))
    if install == "editable":
        (packages / "cart.pth").write_text(str(repo.path / "src"))
    else:
        shutil.copytree(repo.path / "src/cart", packages / "cart")

    assert review(broken, "--sandbox", sandbox_mode).finding["path"] == "src/cart/__init__.py"


@pytest.mark.parametrize("command", [None, "python3 -m unittest discover -s tests"])
def test_unittest_runs_where_pytest_is_not_installed(repo, review, command):
    tests = (
        "import unittest, cart\nclass Cart(unittest.TestCase):\n"
        "    def test_empty(self):\n        self.assertEqual(cart.average([]), 0)\n"
        "    def test_total(self):\n        'Adds up.'\n        self.assertEqual(cart.total([1]), 1)\n"
    )
    repo.commit({"cart.py": CART, "tests/test_cart.py": tests} | config(command=command))
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    venv.create(repo.path / ".venv", symlinks=True)

    ran = review("HEAD")

    assert (ran.finding["line"], ran.json["tests"]["ran"]) == (6, 2)
    assert "test_empty" in ran.finding["title"]
    assert "ZeroDivisionError" in ran.finding["proof"]["output"]


@pytest.mark.parametrize(
    ("command", "title"),
    [
        ("python3 -m pytest -x -q {target}", "test_empty fails"),
        ("cd tests && python3 -m pytest", "test_empty fails"),
        ("PYTHONPATH=. python3 -m pytest -q", "test_empty fails"),
        ("python3 -c 'import cart; cart.average([])'", "The test command now fails"),
    ],
)
def test_configured_command_finds_the_regression(repo, review, command, title):
    repo.commit(PROJECT | config(command=command))
    repo.commit({"cart.py": CART_WITHOUT_GUARD})

    finding = review("HEAD").finding

    assert (finding["title"], finding["line"]) == (title, 6)


@pytest.mark.parametrize("output", ['echo "m.py:$n:1: E1 bad on line $n"', "sarif $n"])
def test_linters_report_only_what_is_new(repo, review, output):
    result = {
        "ruleId": "E1",
        "level": "error",
        "message": {"text": "bad"},
        "locations": [
            {"physicalLocation": {"artifactLocation": {"uri": "file://$PWD/m.py"}, "region": {"startLine": 0}}}
        ],
    }
    template = json.dumps(result).replace('"', '\\"').replace(": 0", ": $1")
    linter = f'sarif() {{ printf "%s" "$comma{template}"; comma=,; }}\n'
    loop = f"for n in $(grep -n bad m.py | cut -d: -f1); do {output}; done"
    linter += f"printf '{{\"runs\": [{{\"results\": ['; {loop}; echo ']}}]}}'" if "sarif" in output else loop
    repo.commit(
        {"m.py": "bad old\nbad edited\n", "lint": f"{linter}\nexit 1", ".pullwright.yml": "linters: [sh lint, absent]"}
    )
    repo.commit({"m.py": "good\nbad old\nbad edited\nbad new\n"})

    ran = review("HEAD")

    assert [ran.finding[key] for key in ("line", "evidence", "severity")] == [4, "tool", "medium"]
    assert "`absent` could not run: exit 127" in ran.reasons
    assert [one["work"] for one in ran.json["shortfalls"]] == ["linter", "read"]


@pytest.mark.parametrize("output", ["text", "json", "markdown", "sarif"])
def test_credential_is_critical_and_never_echoed(repo, run, model, home, output):
    model.reviews()
    repo.commit(PROJECT)
    repo.commit({"cart.py": f"KEY = {TOKEN!r}\n" + CART.replace("return 0", "raise KeyError(KEY)")}, f"Add {TOKEN}")

    ran = run("review", "HEAD", "-C", repo.path, "--format", output)

    stored = "".join(path.read_text() for path in home.rglob("*.json"))
    assert TOKEN[4:20] not in ran.out + ran.err + stored + "".join(heard.text for heard in model.heard)
    assert "Credential in the change: GitHub token" in ran.out
    (kept,) = saved_reviews.folder().glob("*.json")
    assert [finding["severity"] for finding in json.loads(kept.read_text())["findings"]] == ["critical", "high"]


ADD = "def add(a, b):\n    return a + b\n"
SUBTRACT = ADD.replace("+", "-")
ADD_TEST = "import m\ndef test_add():\n    assert m.add(1, 2) == 3\n"
HIDING = {
    "a test that needs an earlier one": (
        {"test_a.py": "import os\ndef test_a(): os.ready = 1\n", "test_m.py": ADD_TEST + "    import os; os.ready\n"},
        {},
    ),
    "an old test that kills the process": (
        {"test_m.py": "import os\ndef test_crash(): os._exit(1)\n" + ADD_TEST},
        {},
    ),
    "a name that differs in each run": (
        {
            "test_m.py": "import m, pytest, uuid\n@pytest.mark.parametrize('x', [uuid.uuid4().hex])\n"
            "def test_add(x): assert m.add(1, 2) == 3"
        },
        {},
    ),
    "an error that sounds like a missing program": (
        {"requirements.txt": "a"},
        {"requirements.txt": "b", "m.py": "def add(a, b):\n    raise KeyError('a: not found')\n"},
    ),
    "an exit with no error": ({}, {"m.py": "import os; os._exit(0)\n" + ADD}),
    "a file name that pytest ignores": (
        {
            "test_m.py": None,
            "tests.py": "import m, unittest\nclass T(unittest.TestCase):\n  def test(self): assert m.add(1, 2) == 3",
        },
        {},
    ),
}


@pytest.mark.parametrize("case", HIDING)
def test_change_cannot_hide_its_regression(repo, review, case):
    before, after = HIDING[case]
    repo.write({"m.py": ADD, "test_m.py": ADD_TEST}).commit(before)
    repo.commit({"m.py": SUBTRACT} | after)

    assert review("HEAD").finding["path"] == "m.py"


def test_renaming_a_failing_test_is_no_new_failure(repo, review):
    repo.commit({"m.py": SUBTRACT, "test_m.py": ADD_TEST})
    repo.commit({"test_m.py": ADD_TEST.replace("test_add", "test_sum")})

    assert review("HEAD").notes == "Failing on the base too: `test_m.py::test_sum`."


def test_neither_a_shortened_credential_nor_its_neighbour_is_echoed(repo, run):
    repo.commit({"m.py": ADD, "test_m.py": ADD_TEST})
    repo.commit({"m.py": f"def add(a, b):\n    password = 'shapeless'\n    return {TOKEN!r}\n"})

    out = run("review", "HEAD", "-C", repo.path).out

    assert "test_add fails" in out
    assert not any(part in out for part in ("shapeless", TOKEN[4:12], TOKEN[-8:]))
