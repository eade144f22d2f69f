"""Reviewing a clone that lacks the contents of some files."""

import pytest

from pullwright.git.checkout import Checkout
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST
from support.tool_calls import tool_results

CONFLICT = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"


def remove_object(repo, path):
    oid = repo.git("rev-parse", f"HEAD:{path}")
    (repo.path / ".git/objects" / oid[:2] / oid[2:]).unlink()


@pytest.fixture
def incomplete(repo):
    """A repository that lacks the content of a file which its last commit does not touch."""
    repo.commit({"cart.py": CART, "tests/test_cart.py": CART_TESTS, "tests/test_empty.py": EMPTY_CART_TEST})
    repo.commit({"big.bin": "large\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    repo.git("update-index", "--skip-worktree", "big.bin")
    repo.write({"big.bin": None})
    remove_object(repo, "big.bin")
    return repo


def test_tests_run_without_an_absent_file(incomplete, review, sandbox):
    assert review("HEAD", "--no-model").finding["evidence"] == "reproduced"


def test_a_working_tree_and_a_patch_need_no_absent_file(incomplete, review, tmp_path, without_tests):
    (tmp_path / "x.patch").write_text(incomplete.write({"cart.py": CONFLICT}).git("diff"))

    assert review("--no-model").finding["path"] == "cart.py"
    assert review("--patch", tmp_path / "x.patch", "--no-model").finding["path"] == "cart.py"


def test_tools_go_on_without_an_absent_file(incomplete, run, model, sandbox):
    read, nothing, bad, written, listed = tool_results(
        run,
        incomplete,
        model,
        ("read_file", {"path": "big.bin"}),
        ("search", {"pattern": "nowhere"}),
        ("search", {"pattern": "("}),
        ("write_file", {"path": "new.py", "content": "x\n"}),
        ("run_command", {"command": "ls"}),
    )

    assert "lacks the content of big.bin" in read
    assert "No match." in nothing
    assert "Failed" in bad
    assert "Wrote new.py" in written
    assert "cart.py\nnew.py" in listed
    assert "big.bin" not in listed


def test_a_tree_lists_its_absent_files(incomplete, tmp_path):
    checkout = Checkout.find(incomplete.path)
    with checkout.objects(tmp_path / "objects") as objects:
        assert checkout.change(objects, "HEAD").head.absent == ("big.bin",)


def test_an_absent_file_in_the_change_is_named(incomplete, review):
    ran = review("HEAD~1", "--no-model")

    assert ran.code == 2
    assert "lacks the content of big.bin" in ran.err


def test_an_absent_config_is_not_taken_for_an_empty_one(repo, review):
    repo.commit({".pullwright.yml": "gate: {fail_on: [low]}"})
    repo.commit({"a.py": "a\n"})
    remove_object(repo, ".pullwright.yml")

    assert "lacks the content of .pullwright.yml" in review("HEAD", "--no-model").err
