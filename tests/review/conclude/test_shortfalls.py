"""What was not checked never reads as clean: in the gate, the title, the 👍 and the remedies."""

import json

import pytest

from pullwright.domain.configuration.schema import Config
from pullwright.review.conclude.remedies import Remedies
from pullwright.review.gate import is_required
from pullwright.review.work import OUTAGES, TESTS, Reason, Shortfall
from support.model_server import claim, report
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST
from support.tools import need

SLOW = "import time\ndef test_slow(): time.sleep(60)\n"
# By the reason that they give: the base's files, and the words that then stand in the title.
REPOSITORIES = {
    "could_not_run": ({"tests/test_cart.py": "import left_pad\n"}, "tests not run"),
    "not_loaded": ({"tests/test_cart.py": "import left_pad\n", "tests/test_a.py": "def test(): 1"}, "not loaded"),
    "cut_short": ({"tests/test_cart.py": CART_TESTS + SLOW}, "tests cut short"),
    "cut_short_after_related": ({"tests/test_cart.py": CART_TESTS, "tests/test_a.py": SLOW}, "tests cut short"),
    "unknown_ecosystem": ({"src/test/java/CartTest.java": "class CartTest {}"}, "tests not run"),
}
# Whether each is incomplete: by default, with no model, with `gate.required`, and with configured tests.
INCOMPLETE = {
    "could_not_run": (False, True, True, True),
    "not_loaded": (False, True, True, True),
    "cut_short": (False, True, True, True),
    "cut_short_after_related": (False, False, True, True),
    "unknown_ecosystem": (False, False, False, True),
}


@pytest.mark.parametrize("reason", INCOMPLETE)
def test_reason_and_config_decide_whether_a_shortfall_of_the_tests_makes_the_gate_incomplete(reason):
    shortfall = Shortfall(work=TESTS, reason=Reason(reason), message="")
    cases = ({}, True), ({}, False), ({"gate": {"required": True}}, True), ({"tests": {"command": "make"}}, True)

    required = [is_required(shortfall, Config.model_validate(config), has_model=model) for config, model in cases]

    assert tuple(required) == INCOMPLETE[reason]


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("reason", REPOSITORIES)
def test_shortfall_of_the_tests_stands_in_the_title_and_earns_no_thumb(github, open_pull, post, model, reason):
    files, words = REPOSITORIES[reason]
    pull = open_pull({"cart.py": CART + "# A comment.\n"}, config="tests: {timeout_s: 3}", base=files)
    model.reviews()

    ran = post(pull)

    (shortfall,) = ran.json["shortfalls"]
    assert (ran.code, shortfall["work"], shortfall["reason"], shortfall["required"]) == (0, "tests", reason, False)
    assert "`tests." in shortfall["remedy"]
    assert (words in github.checks[0]["output"]["title"], pull.reactions, pull.reviews) == (True, [], [])


@pytest.mark.usefixtures("sandbox")
def test_related_test_that_cannot_be_loaded_gives_its_error_and_others_are_not_required(repo, review):
    files = REPOSITORIES["not_loaded"][0] | {"tests/test_other.py": "import right_pad\n"}
    repo.commit({"cart.py": CART, **files})
    repo.commit({"cart.py": CART + "# A comment.\n"})

    ran = review("HEAD")

    assert (ran.code, ran.json["shortfalls"][0]["paths"]) == (3, ["tests/test_cart.py"])
    assert "No module named 'left_pad'" in ran.reasons
    assert [ran.json["shortfalls"][1][key] for key in ("paths", "required")] == [["tests/test_other.py"], False]


PASSING = {"tests/a/test_a.py": "def test(): 1"}
NODE = {"package.json": json.dumps({"scripts": {"test": "node --test"}}), "test/a.js": "require('node:test')('a');"}


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize(
    ("files", "edited", "reason"),
    [
        (
            PASSING | {"tests/b/conftest.py": "import left_pad", "tests/b/test_cart.py": CART_TESTS},
            "cart.py",
            "not_loaded",
        ),
        (NODE | {"test/price.js": "require('left-pad');"}, "price.js", "not_loaded"),
        (PASSING | {"web/price.test.js": "require('./price');"}, "web/price.js", "could_not_run"),
        ({"test/deploy.bats": "@test 'x' { true; }"}, "deploy.sh", "unknown_ecosystem"),
    ],
    ids=["by its conftest", "in a test folder", "in another language", "bats"],
)
def test_related_tests_that_did_not_run_are_noticed(repo, review, files, edited, reason):
    need("node")
    repo.commit(files)
    repo.commit({edited: "x = 1\n"})

    assert review("HEAD").json["shortfalls"][0]["reason"] == reason


@pytest.mark.usefixtures("sandbox")
def test_with_no_model_and_nothing_to_read_tests_that_did_not_run_still_count(repo, review):
    repo.commit(REPOSITORIES["could_not_run"][0])
    repo.commit({"uv.lock": "x\n"})

    assert review("HEAD").code == 3


@pytest.mark.usefixtures("sandbox")
def test_title_without_a_model_says_that_no_test_ran_either(github, open_pull, post):
    post(open_pull(config="", base=REPOSITORIES["unknown_ecosystem"][0]))

    assert github.checks[0]["output"]["title"] == "No model read the change, as none is set up; tests not run"


@pytest.mark.usefixtures("sandbox")
def test_tests_in_a_known_language_that_no_runner_finds_are_a_shortfall(repo, review):
    repo.commit({"web/package.json": json.dumps({"scripts": {"test": "jest"}}), "web/a.test.js": "test('a', f);\n"})
    repo.commit({"web/a.js": "x = 1;\n"})

    ran = review("HEAD")

    assert (ran.code, ran.json["shortfalls"][0]["reason"]) == (3, "could_not_run")


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize(
    ("config", "files", "title"),
    [
        ("tests: {enabled: false}", REPOSITORIES["could_not_run"][0], "Passed: no findings"),
        ("gate: {required: true}", {}, "Passed: no findings, no tests"),
        ("", {"tests/test_cart.py": CART_TESTS}, "Passed: no findings"),
    ],
)
def test_review_that_missed_no_test_earns_a_thumb(github, open_pull, post, model, config, files, title):
    pull = open_pull(config=config, base=files)
    model.reviews()

    assert post(pull).json["shortfalls"] == []
    assert (github.checks[0]["output"]["title"].partition(" [")[0], len(pull.reactions)) == (title, 1)


def test_change_whose_files_are_all_ignored_says_so_and_earns_no_thumb(github, open_pull, post, model):
    pull = open_pull({"uv.lock": "x\n"})

    assert post(pull).code == 0
    assert ("every changed file is ignored" in github.checks[0]["output"]["title"], pull.reactions) == (True, [])


def test_body_has_the_verdict_once_then_the_summary_then_the_findings_and_folds_the_rest(open_pull, post, model):
    pull = open_pull()
    minor = claim(quote="def total(prices):", title="A slight thing", severity="low")
    model.reviews(report(claim(), minor, summary="Simplifies the average."))

    post(pull)

    shown, minors, details = pull.reviews[0]["body"].partition("\n\n")[2].split("<details>")
    assert shown == (
        "### Gate tripped: 1 finding, 1 minor finding\n\n"
        "Simplifies the average.\n\n"
        "- High, `cart.py:6`: An empty cart divides by zero\n\n"
    )
    assert ("A slight thing" in minors, "confidence is 0.90" in details, len(pull.comments)) == (True, True, 1)


def test_minor_findings_are_no_reason_to_post(github, open_pull, post, model):
    pull = open_pull()
    model.reviews(report(claim(severity="low")))

    post(pull)

    assert (pull.reviews, pull.comments, len(pull.reactions)) == ([], [], 1)
    assert "An empty cart divides by zero" in github.checks[0]["output"]["summary"]


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("place", [{}, {"quote": "def total(prices):", "same_as": "K1"}], ids=["same line", "named"])
def test_defect_that_both_a_test_and_the_model_find_is_one_comment(open_pull, post, model, place):
    pull = open_pull({"cart.py": CART_WITHOUT_GUARD}, config="", base={"tests/test_empty.py": EMPTY_CART_TEST})
    model.reviews(report(claim(**place)))

    finding = post(pull).finding

    assert (len(pull.comments), finding["found_by"], finding["evidence"]) == (1, "tests", "reproduced")
    assert all(words in finding["body"] for words in ("test_empty", "The guard for an empty list is gone."))


@pytest.mark.parametrize("entrance", ["action", "server"])
@pytest.mark.parametrize(
    "reason",
    sorted(
        {Reason.BUDGET, Reason.TOKEN_BUDGET, Reason.NO_MODEL, Reason.WINDOW, Reason.UNUSABLE_REPLY, Reason.NO_SANDBOX}
        | {Reason.REFUSAL}
        # Its remedies name variables and roles, which are the same at every entrance.
        | (OUTAGES - {Reason.MODEL_ACCESS})
    ),
)
def test_remedy_names_no_flag_where_there_is_no_command_line(entrance, reason):
    remedy = Remedies(entrance=entrance).of(reason, "Pass --flag.")

    assert "--" not in remedy
    assert "`" in remedy or "_API_KEY" in remedy


def test_remedy_names_the_setting_that_really_holds_the_budget():
    overridden = Remedies(entrance="server", set_by_operator=frozenset({"budget_usd"}))

    assert "repository's config" in Remedies(entrance="backtest").of(Reason.BUDGET, "")
    assert "operator's settings" in overridden.of(Reason.BUDGET, "")
