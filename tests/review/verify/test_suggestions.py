"""A suggested fix that spans several places."""

import pytest

from support.model_server import claim, report
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST

USES_HELPER = "    return total(prices) / size(prices)"
HELPER = "def size(prices):\n    return max(1, len(prices))\n\n\n"
NEAR = {"path": "cart.py", "quote": "def average(prices):", "replacement": f"{HELPER}def average(prices):"}
IMPORT = {"path": "cart.py", "quote": "def total(prices):", "replacement": "from util import size\ndef total(prices):"}
FAR = {"path": "util.py", "quote": "UNIT = 1", "replacement": f"{HELPER}UNIT = 1"}


def test_all_places_are_tested_together_and_the_patch_applies(repo, review, model, sandbox):
    repo.commit({"cart.py": CART, "util.py": "UNIT = 1\n", "tests/test_cart.py": CART_TESTS})
    repo.write({"cart.py": CART_WITHOUT_GUARD})
    proof = {"proof_path": "tests/test_proof.py", "proof_code": EMPTY_CART_TEST}
    model.reviews(report(claim(replacement=USES_HELPER, more_edits=[IMPORT, FAR], **proof)))

    finding = review().finding

    assert finding["suggestion"] is None and "with the replacement" in finding["proof"]["verdict"]
    repo.git("apply", stdin=finding["patch"].encode())
    assert (repo.path / "util.py").read_text().startswith(HELPER)


@pytest.mark.parametrize(("edits", "fence"), [([NEAR], "```suggestion"), ([IMPORT, FAR], "```diff")])
def test_github_gets_one_block_where_it_can_show_one_and_else_a_patch(open_pull, post, model, edits, fence):
    pull = open_pull(base={"util.py": "UNIT = 1\n"})
    model.reviews(report(claim(replacement=USES_HELPER, more_edits=edits)))

    post(pull)

    (comment,) = pull.comments
    assert fence in comment["body"] and "def size" in comment["body"] and USES_HELPER in comment["body"]
    assert comment["body"].count("```") == 2


@pytest.mark.parametrize(
    "edit",
    [
        FAR | {"quote": "NOT_THERE = 1"},
        FAR | {"path": "../util.py"},
        FAR | {"quote": "twice = 2"},
        NEAR | {"quote": "    return total(prices) / len(prices)"},
    ],
)
def test_half_a_fix_is_not_suggested(repo, review, model, without_tests, edit):
    repo.commit({"cart.py": CART, "util.py": "UNIT = 1\ntwice = 2\ntwice = 2\n"})
    repo.write({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim(replacement=USES_HELPER, more_edits=[edit])))

    finding = review().finding

    assert (finding["suggestion"], finding["patch"]) == (None, None)
