"""The judge stage, with a scripted model and no code run."""

from dataclasses import replace

import pytest

from support.model_server import claim, confirm, grade, grades, report, suspicion, verdict
from support.repos import CART, CART_WITHOUT_GUARD

pytestmark = pytest.mark.usefixtures("without_tests")
OTHER = claim(quote="def total(prices):", line=1, title="Something else", severity="low")


def test_what_the_judge_first_suspects_at_its_second_judging_is_verified_too(cart, review, model):
    model.reviews()
    model.script("verdict", *(verdict(n, suspicions=[suspicion(one)]) for n, one in ((0.3, OTHER), (0.8, claim()))))
    model.script("grades", grades(grade(1, "wrong")), grades(grade(1)))

    assert (review("HEAD").finding["line"], len(model.of("verdict"))) == (6, 2)


def test_judge_sees_the_code_that_the_verifier_relied_on_and_what_was_let_go(repo, review, model):
    repo.commit({"cart.py": CART, "page.py": "\n" * 50 + "show(basket.empty())\n", "secret.py": "unrelated\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim(), OTHER))
    cited = ["page.py:51-51", "absent.py:1", "nonsense"]
    model.script("grades", grades(grade(1, relied_on=cited), grade(2, "wrong", "It is only a name.")))

    review("HEAD")

    shown = model.of("verdict")[0].text
    assert all(words in shown for words in ("51 |show(basket.empty())", "-|    if not prices:", "It is only a name."))
    assert "unrelated" not in shown


@pytest.mark.parametrize(
    ("score", "roles", "last"), [(0.7, ["verdict", "grades"], 0.7), (0.3, ["verdict", "grades", "verdict"], 0.8)]
)
def test_what_the_judge_suspects_is_verified_once(cart, review, model, score, roles, last):
    model.reviews()
    model.script("verdict", *(verdict(one, suspicions=[suspicion(claim())]) for one in (score, 0.8)))
    model.script("grades", confirm)

    ran = review("HEAD")

    assert [heard.role for heard in model.heard[1:]] == roles
    assert (ran.json["score"], ran.finding["found_by"], ran.finding["severity"]) == (last, "second look", "high")


def test_judge_can_raise_a_minor_finding_but_not_post_by_itself(cart, review, model):
    model.reviews(report(claim(severity="low")))
    model.script("verdict", verdict(suspicions=[suspicion(claim(title="Crashes")), suspicion(OTHER)]))
    model.script("grades", confirm, grades(grade(1), grade(2, "wrong")))

    assert review("HEAD").finding["severity"] == "high"


def test_judges_suspicion_that_the_budget_does_not_reach_is_a_shortfall(cart, review, model):
    model.reviews()
    model.script("verdict", replace(verdict(0.7, suspicions=[suspicion(claim())]), thinks=10**6))

    ran = review("HEAD", "--budget", "0.15")

    assert (ran.code, [(one["work"], one["reason"]) for one in ran.json["shortfalls"]]) == (3, [("verify", "budget")])


def test_judge_folds_two_findings_of_one_defect(numbers, review, model):
    model.reviews(report(numbers(0), numbers(20, severity="medium")))
    model.script("verdict", verdict(duplicates=[[2, 1, 1], [7, 8], []]))

    finding = review("HEAD").finding

    assert (finding["severity"], finding["body"].endswith("Also at `a.py:21`: Number 20")) == ("high", True)


def test_low_score_says_unsure_and_where_to_look(cart, review, model):
    model.reviews()
    model.script("verdict", verdict(0.4, look_at=["cart.py:6, with an empty list"]))

    ran = review("HEAD")

    assert (ran.code, ran.findings) == (1, [])
    assert "The review is unsure" in ran.reasons
    assert "A person should look at: cart.py:6, with an empty list." in ran.reasons
