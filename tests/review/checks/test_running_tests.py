"""Ordinary tests that a sandbox or a rerun could get wrong."""

import hashlib
import json
import os
import sys
from pathlib import Path

import pytest

from pullwright.testing.messages import telling_lines
from support.repos import CART, CART_TESTS, Repo
from support.tools import installed, need

pytestmark = pytest.mark.usefixtures("sandbox")
PROJECT = {"cart.py": CART, "tests/test_cart.py": CART_TESTS}
COMMENT = {"cart.py": CART + "# A comment.\n"}


def new_test(body):
    helper = "def git(*words): return subprocess.check_output(['git', *words], text=True)"
    return {"tests/test_new.py": f"import socket, subprocess\n{helper}\ndef test_new():\n    {body}\n"}


@pytest.mark.parametrize("sandbox_mode", ["auto", "none"])
def test_git_knows_the_nearest_tag_and_nothing_else_of_the_repository(repo, review, sandbox_mode):
    private = repo.commit(PROJECT | {"old.txt": "removed since"})
    repo.git("tag", "v1.2.3")
    repo.git("remote", "add", "origin", "https://example.invalid/private")
    repo.commit({"old.txt": None})
    checks = (
        "assert git('describe', '--dirty') == 'v1.2.3\\n' and git('rev-parse', '--show-toplevel')",
        "assert git('remote') == git('status', '--short') == '' and 'cart.py' in git('ls-files')",
        f"assert 'def total' in git('show', 'HEAD:cart.py') and subprocess.call(['git', 'show', '{private}'])",
    )
    repo.commit(new_test("; ".join(checks)))

    ran = review("HEAD", "--sandbox", sandbox_mode)

    assert (ran.findings, ran.notes, ran.json["tests"]["ran"]) == ([], "", 3)


def test_pull_request_sees_the_nearest_tag_too(github, repo, open_pull, post):
    pull = open_pull(new_test("assert git('describe') == 'v2.0\\n'"), config="", base=PROJECT)
    github.bare.git("tag", "v2.0", repo.git("rev-parse", "HEAD~"))

    assert post(pull).findings == []


def test_own_host_name_resolves(repo, review):
    repo.commit(PROJECT)
    repo.commit(new_test("socket.gethostbyname(socket.gethostname())"))

    ran = review("HEAD")

    assert (ran.findings, ran.notes, ran.json["tests"]["ran"]) == ([], "", 3)


@pytest.mark.parametrize("has_content", [True, False])
def test_lfs_file_is_seen_or_said_to_be_lacking(repo, review, has_content):
    content = b"the real content"
    oid = hashlib.sha256(content).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
    repo.commit(PROJECT | {".gitattributes": "*.bin filter=lfs\n", "data/sample.bin": pointer})
    repo.commit(new_test(f"assert open('data/sample.bin', 'rb').read() == {content!r}"))
    repo.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": content} if has_content else {})

    ran = review("HEAD")

    lacking = "Failing because the sandbox lacks the Git LFS file `data/sample.bin`: `tests/test_new.py::test_new`."
    assert (ran.findings, ran.notes) == ([], "" if has_content else lacking)


@pytest.mark.parametrize("is_cloned", [True, False])
def test_submodule_is_seen_or_said_to_be_lacking(repo, review, tmp_path, is_cloned):
    other = Repo(tmp_path / "other")
    other.commit({"deep/case.txt": "a case"})
    repo.commit(PROJECT)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", other.path, "cases")
    repo.commit()
    repo.commit(new_test("assert open('cases/deep/case.txt').read() == 'a case'"))

    ran = review("HEAD", at=repo.path if is_cloned else repo.clone(tmp_path / "clone").path)

    assert (ran.findings, "lacks the submodule `cases`" in ran.notes, bool(ran.notes)) == (
        [],
        not is_cloned,
        not is_cloned,
    )


FETCH = "import socket\ndef price(): return socket.gethostbyname('prices.example.invalid')\n"


def test_new_test_that_needs_the_network_is_a_note(repo, review):
    repo.commit(PROJECT | {"prices.py": FETCH})
    repo.commit(new_test("__import__('prices').price()"))

    ran = review("HEAD")

    assert (ran.code, ran.notes) == (0, "Failing because the sandbox lacks the network: `tests/test_new.py::test_new`.")


def test_old_test_that_now_needs_the_network_is_a_shortfall(repo, review):
    repo.commit(PROJECT | {"prices.py": "def price(): pass\n"} | new_test("__import__('prices').price()"))
    repo.commit({"prices.py": FETCH})

    ran = review("HEAD")

    assert (ran.code, ran.findings, ran.json["shortfalls"][0]["reason"]) == (3, [], "sandbox_lacks")


def test_mocked_network_error_excuses_nothing(repo, review):
    safely = "def safely(act):\n    try: act()\n    except OSError: pass\n"
    body = "def fail(): raise OSError('Network is unreachable')\n    __import__('net').safely(fail)"
    repo.commit(PROJECT | {"net.py": safely} | new_test(body))
    repo.commit({"net.py": safely.replace("OSError", "KeyError")})

    assert review("HEAD").finding["path"] == "net.py"


@pytest.fixture
def vitest(repo):
    """Commit a module and its tests, and then a new text of the module."""

    def commit(tests, before, after):
        need("npm")
        preamble = 'import { expect, it } from "vitest"; import { half } from "./half.mjs";\n'
        manifest = json.dumps({"scripts": {"test": "vitest"}})
        repo.commit({"package.json": manifest, "half.mjs": before, "half.test.mjs": preamble + tests})
        repo.commit({"half.mjs": after})
        (repo.path / "node_modules").symlink_to(installed("js/node_modules"))

    return commit


HALF = "export const half = (n) => n / 2;\n"
ALWAYS_WRONG = 'it("halves", () => expect(half(0)).toBe(1));\n'


def test_new_failure_is_told_from_an_old_one_of_the_same_name(repo, review, run, home, vitest):
    vitest(ALWAYS_WRONG + 'it("halves", () => expect(half(3)).toBe(1.5));', HALF, HALF.replace("/ 2", ">> 1"))

    ran = review("HEAD")

    assert (ran.finding["title"], ran.notes) == (
        "halves (2) fails",
        "Failing on the base too: `half.test.mjs::halves`.",
    )

    # An earlier release stored the shared name, and no suite.
    (stored,) = home.glob("cache/pullwright/reviews/*.json")
    stored.write_text(stored.read_text().replace("halves (2)", "halves").replace('"suite": "node",', ""))
    repo.write({"half.test.mjs": (repo.path / "half.test.mjs").read_text().replace("toBe(1)", "toBe(0)")})
    assert run("replay", ran.finding["id"], "-C", repo.path).code == 1


def test_new_unhandled_rejection_is_found_beside_an_old_failure(review, vitest):
    rejecting = 'export const half = (n) => { Promise.reject(new Error("lost order")); return n / 2; };\n'
    vitest(ALWAYS_WRONG + 'it("waits", () => new Promise((done) => setTimeout(done, 20)));', HALF, rejecting)

    finding = review("HEAD").finding

    assert (finding["title"], finding["path"]) == ("An unhandled error in half.test.mjs", "half.mjs")
    assert "lost order" in finding["proof"]["output"]


def test_the_more_tests_prove_flaky_the_more_evidence_a_finding_needs(repo, review):
    # The cache lasts for a review of the user's own change. Each test fails in its first few runs on the head.
    flaky = (
        "import os, pathlib, pytest\n@pytest.mark.parametrize('unlucky', [1, 2, 5])\ndef test_flaky(unlucky):\n"
        "    if 'comment' in open('cart.py').read():\n"
        "        with open(pathlib.Path(os.environ['XDG_CACHE_HOME'], str(unlucky)), 'a') as runs:\n"
        "            runs.write('.')\n            assert runs.tell() > unlucky + 1\n"
    )
    repo.commit(PROJECT | {"tests/test_flaky.py": flaky})
    repo.commit(COMMENT)

    ran = review("HEAD")

    assert (ran.findings, ran.notes.startswith("Flaky: "), ran.notes.count("test_flaky[")) == ([], True, 3)


def test_failure_that_our_own_order_causes_is_not_called_flaky(repo, review):
    first = {"tests/test_a.py": "import os\ndef test_a(): assert not hasattr(os, 'was_used')\n"}
    repo.commit(PROJECT | first | {"tests/test_cart.py": CART_TESTS + "def test_z(): __import__('os').was_used = 1\n"})
    repo.commit(COMMENT)

    assert review("HEAD").notes == "Failing only when the related tests run first: `tests/test_a.py::test_a`."


def test_linter_in_a_folder_names_its_files_from_there(repo, review):
    linter = "cd web && grep -Hn bad src/app.js | sed 's/:bad/:1: it is bad/'"
    repo.commit({".pullwright.yml": json.dumps({"linters": [linter]}), "web/src/app.js": "a\n", "src/app.js": "a\nb\n"})
    repo.commit({"web/src/app.js": "a\nbad\n"})

    finding = review("HEAD").finding

    assert (finding["path"], finding["line"]) == ("web/src/app.js", 2)


def test_file_that_loads_on_neither_side_is_a_shortfall_with_its_error(repo, review):
    repo.commit(PROJECT | {"tests/test_other.py": "import left_pad\n"})
    repo.commit(COMMENT)

    ran = review("HEAD")

    shortfall = ran.json["shortfalls"][0]
    assert (shortfall["paths"], shortfall["required"], ran.notes) == (["tests/test_other.py"], False, "")
    assert ("No module named 'left_pad'" in shortfall["message"], "Install" in shortfall["remedy"]) == (True, True)


@pytest.mark.parametrize(
    ("output", "told"),
    [
        (
            "Error: config.js has no port\n"
            + "    at load (lib/a.js:1:1)\n" * 40
            + "npm error code 1\nNode.js v20.1.0",
            "Error: config.js has no port",
        ),
        (
            "Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\nKeyError: 'MODE'\n\n",
            "KeyError: 'MODE'",
        ),
        ("E   ModuleNotFoundError: No module named 'x'\n1 error in 0.1s", "ModuleNotFoundError: No module named 'x'"),
        ("a.c:1:5: error: expected ';'\n    1 | int a\nmake[2]: *** [a.o] Error 1", "a.c:1:5: error: expected ';'"),
        ("first\nlast words\n-----\n", "last words"),
    ],
)
def test_failure_shows_its_telling_lines(output, told):
    assert telling_lines(output) == told


def test_related_tests_run_first_in_xdists_workers_too(repo, review, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    settings = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload -p xdist.plugin -n 1"}
    last = "import os\ndef test_a(): assert hasattr(os, 'was_first')\n"
    first = "import cart, os\ndef test_z(): os.was_first = 1\n"
    repo.commit({"cart.py": CART, "test_a.py": last, "test_cart.py": first} | settings)
    repo.commit(COMMENT)

    ran = review("HEAD")

    assert (ran.json["tests"]["ran"], ran.notes) == (2, "")
