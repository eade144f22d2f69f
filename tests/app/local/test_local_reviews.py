"""Before the pull request: staged and later reviews, hooks, fixes, saved proofs and GitLab's report."""

import subprocess

import pytest

from support.cli import PULLWRIGHT
from support.fixes import DELIVER, GUARD, MENDS
from support.model_server import Refuse, agent, call, claim, reply, report
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST

OFF = {".pullwright.yml": "tests: {enabled: false}"}
CONFLICT = "<<<<<<< ours\n"
PROOF = {"proof_path": "tests/test_proof.py", "proof_code": EMPTY_CART_TEST}


@pytest.fixture
def again(run, repo):
    """A review that builds on the last one."""
    return lambda *args: run("review", "-C", repo.path, "--format", "json", *args)


@pytest.fixture
def proven(repo, again, model, sandbox):
    """The id of a proven finding in the working tree."""
    repo.commit({"cart.py": CART, "tests/test_cart.py": CART_TESTS})
    repo.write({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim(**PROOF)))
    return again().finding["id"]


def test_staged_takes_the_index_and_leaves_the_checkout_alone(repo, again):
    repo.commit({"a.py": "a = 1\n", "b.py": "b = 1\n", **OFF})
    repo.write({"a.py": CONFLICT, "b.py": CONFLICT, "new.py": CONFLICT}).git("add", "a.py")
    before = repo.write({"a.py": "a = 2\n"}).fingerprint()

    ran = again("--staged")

    assert (ran.code, list(ran.files), ran.finding["path"]) == (1, ["a.py"], "a.py")
    assert repo.fingerprint() == before
    assert "cannot be combined" in again("--staged", "HEAD").err


def test_a_later_review_reads_only_new_edits_and_full_reads_everything(repo, again, model):
    repo.commit({"cart.py": CART, **OFF})
    lines = [f"first_{n} = {n}\n" for n in range(200)]
    repo.write({"cart.py": CART_WITHOUT_GUARD, "other.py": "".join(lines)})
    model.reviews(report(claim()), report())
    model.script("recheck", call("recheck", fixed=[]), call("recheck", fixed=[1]))
    id = again().finding["id"]

    model.forget()
    assert again().finding["id"] == id and not model.heard

    repo.write({"other.py": "".join([*lines, "second = 2\n"])})
    assert again().finding["id"] == id
    read = model.of("suspicions")[0].text
    assert "second = 2" in read and "first_5 =" not in read and "len(prices)" not in read

    repo.write({"cart.py": CART_WITHOUT_GUARD.replace("len(prices)", "max(1, len(prices))")})
    ran = again()
    assert (ran.code, ran.json["fixed"]) == (0, [id]) and "Fixed since the last review: An empty cart" in ran.notes

    model.forget()
    again("--full")
    assert "first_5 =" in model.of("suspicions")[0].text


def test_what_an_unfinished_review_read_is_read_again(repo, again, model, home):
    repo.commit({"cart.py": CART, **OFF})
    repo.write({"cart.py": CART_WITHOUT_GUARD})
    model.script("verdict", Refuse(400), None)
    model.reviews(report(), report(claim()))

    assert [again().code, again().code] == [3, 1]

    for path in (home / "cache/pullwright/checkpoints").iterdir():
        path.write_text("{")
    assert again().code == 1


def test_git_hooks_stop_only_for_a_tripped_gate(repo, model, tmp_path):
    repo.commit({"cart.py": CART, "a.py": "", **OFF})
    repo.git("init", "-q", "--bare", str(tmp_path / "remote"))
    repo.git("remote", "add", "origin", str(tmp_path / "remote"))
    repo.git("push", "-qu", "origin", "main")
    for stage in ("pre-commit", "pre-push"):
        repo.write({f".git/hooks/{stage}": f"#!/bin/sh\nexec {PULLWRIGHT} hook {stage}\n"})
        (repo.path / ".git/hooks" / stage).chmod(0o755)

    def git(*args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.run(["git", *identity, *args], cwd=repo.path, capture_output=True, text=True)

    repo.write({"a.py": CONFLICT, "cart.py": CART_WITHOUT_GUARD})
    assert "The commit is stopped" in git("commit", "-am", "All").stderr
    assert git("commit", "-m", "One", "cart.py").returncode == 0 and not model.heard

    model.reviews(report(claim()))
    assert "The push is stopped" in git("push").stderr


@pytest.mark.parametrize(("config", "words"), [("budget_usd: 0", "is incomplete"), ("oops: 1", "was not reviewed")])
def test_a_hook_only_warns_of_an_incomplete_review_or_an_error(repo, run, model, config, words):
    repo.commit({"cart.py": CART, ".pullwright.yml": f"{OFF['.pullwright.yml']}\n{config}"})
    repo.git("switch", "-qc", "topic")
    repo.commit({"cart.py": CART_WITHOUT_GUARD})

    ran = run("hook", "pre-push", "-C", repo.path)

    assert ran.code == 0 and words in ran.err


def test_a_finding_is_fixed_and_its_proof_is_kept_as_a_test(proven, repo, run, model):
    model.script("reply", agent(call("edit_file", **GUARD), DELIVER, reply()))

    printed = run("fix", proven, "-C", repo.path)
    assert printed.code == 0 and (repo.path / "cart.py").read_text() == CART_WITHOUT_GUARD
    assert "passes now:\n- `the proof of An empty cart" in printed.err
    repo.git("apply", "--check", stdin=printed.out.encode())

    assert run("fix", proven[:5], "-C", repo.path, "--apply").code == 0
    assert (repo.path / "cart.py").read_text() == CART
    assert run("replay", proven, "-C", repo.path, "--save").code == 0
    assert (repo.path / PROOF["proof_path"]).read_text() == EMPTY_CART_TEST

    repo.write({PROOF["proof_path"]: "# Mine.\n"})
    refused = run("replay", proven, "-C", repo.path, "--save")
    assert refused.code == 2 and (repo.path / PROOF["proof_path"]).read_text() == "# Mine.\n"


def test_a_fix_is_not_applied_to_a_tree_that_has_changed(repo, run, model):
    repo.commit({"cart.py": CART_WITHOUT_GUARD, **OFF})
    model.script("reply", lambda heard: repo.write({"notes.txt": "Meanwhile."}) and MENDS(heard))

    ran = run("fix", "guard the empty cart", "-C", repo.path, "--apply")

    assert ran.code == 2 and "has changed meanwhile" in ran.err and "+    if not prices:" in ran.out
    assert (repo.path / "cart.py").read_text() == CART_WITHOUT_GUARD


@pytest.mark.parametrize("words", [["7"], ["#7"], ["octo/shop"], [""], ["abcdef"], ["do it", "--post"]])
def test_a_mistyped_fix_calls_no_model(cart, run, model, words):
    assert run("fix", *words, "-C", cart.path).code == 2 and not model.heard


def test_gitlab_gets_a_code_quality_report(cart, run, model, without_tests):
    model.reviews(report(claim()))

    ran = run("review", "HEAD", "-C", cart.path, "--format", "gitlab")

    (issue,) = ran.json
    assert ran.code == 1 and issue["description"].startswith("An empty cart divides by zero. ")
    assert (issue["severity"], issue["check_name"], len(issue["fingerprint"])) == (
        "critical",
        "pullwright/correctness",
        10,
    )
    assert issue["location"] == {"path": "cart.py", "lines": {"begin": 6, "end": 6}}


@pytest.mark.parametrize("taken_back", [{"use.py": "from lib import area\narea(1)\n"}, {"helper.py": None}])
def test_what_relied_on_an_edit_that_is_taken_back_is_read_again(repo, again, model, taken_back):
    repo.commit({"lib.py": "def area(a):\n    return a\n", "use.py": "from lib import area\narea(1)\n", **OFF})
    lib = "import helper\ndef area(a, b):\n    return a * b\n"
    repo.write({"lib.py": lib, "use.py": "from lib import area\narea(1, 2)\n", "helper.py": "", "far.py": "z = 9\n"})
    model.reviews()
    again()

    model.forget()
    repo.write(taken_back)
    again()

    read = model.of("suspicions")[0].text
    assert "def area(a, b)" in read and "z = 9" not in read


def test_unstaging_fixes_nothing(repo, again):
    repo.commit(OFF)
    repo.write({"a.py": CONFLICT}).git("add", "a.py")
    assert again("--staged").code == 1

    repo.git("reset")

    assert again("--staged").json["fixed"] == []


def test_a_finding_that_ends_with_an_edit_of_its_test_comes_with_a_warning(repo, again, run, sandbox):
    repo.commit({"cart.py": CART, "tests/test_cart.py": EMPTY_CART_TEST})
    repo.write({"cart.py": CART_WITHOUT_GUARD})
    id = again().finding["id"]

    repo.write({"tests/test_cart.py": "def test_empty():\n    pass\n"})

    assert "not weakened" in run("replay", id, "-C", repo.path).out and "not weakened" in again().notes


def test_a_recheck_that_failed_is_tried_again(repo, again, model):
    repo.commit({"cart.py": CART, **OFF})
    repo.write({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim()), report())
    model.script("recheck", Refuse(400), call("recheck", fixed=[1]))
    again()

    repo.write({"cart.py": CART + "# Guarded.\n"})

    assert [again().code, again().code] == [1, 0]


def test_a_patch_gets_no_credit_for_a_proof_that_it_does_not_mend(proven, repo, run, model, tmp_path):
    model.script("reply", agent(call("write_file", path="x.py", content="x = 1\n"), DELIVER, DELIVER, reply()))

    unmended = run("fix", proven, "-C", repo.path, "--apply")
    assert unmended.code == 1 and "still fails" in unmended.err and not (repo.path / "x.py").exists()

    repo.write({"cart.py": CART})
    assert "No test fails without it" in run("fix", proven, "-C", repo.path).err
    assert "another checkout" in run("fix", proven, "-C", repo.clone(tmp_path / "other").path).err


def test_the_first_push_of_the_default_branch_is_not_called_clean(cart, run):
    ran = run("hook", "pre-push", "origin", "a-url", "-C", cart.path)

    assert ran.code == 0 and "was not reviewed" in ran.err
