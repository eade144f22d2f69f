"""The cap is hard. The bill that counts is the server's, not ours."""

import asyncio
import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullwright.llm.budget import Allowance, Budget
from pullwright.llm.chat import Usage
from pullwright.llm.errors import OverBudget
from pullwright.llm.prices import Tariff, look_up, per_million
from support.model_server import Disconnect, Refuse, Say, call, report

pytestmark = pytest.mark.usefixtures("without_tests")
REVIEWERS = ("correctness", "security", "maintainability", "a second look")


def greedy(heard):
    """Never reports, and uses all the output that it is allowed."""
    return Say(calls=[("read_file", {"path": "notes.txt"})] * 3, thinks=heard.max_tokens)


@pytest.fixture
def noted(cart):
    cart.git("commit", "--amend", "-qm", "Simplify")
    cart.git("switch", "-qc", "topic")
    cart.commit({"notes.txt": "".join(f"note number {n} " * 8 + "\n" for n in range(200))})
    cart.commit({"cart.py": "x = 1\n"})


@settings(max_examples=25)
@given(
    budget=st.floats(0, 0.2) | st.floats(0.2, 3),
    name=st.sampled_from(["anthropic:claude-sonnet-5", "openai:claude-opus-5"]),
    bytes_per_token=st.sampled_from([1, 4]),
    caches=st.booleans(),
    reports_at_last=st.booleans(),
)
@pytest.mark.usefixtures("noted")
def test_model_that_never_stops_stays_under_any_budget(
    review, model, budget, name, bytes_per_token, caches, reports_at_last
):
    model.heard.clear()
    model.bytes_per_token, model.caches = bytes_per_token, caches
    last = Say(calls=[("report", {"findings": []})], thinks=10**6)
    model.script("*", lambda heard: last if reports_at_last and heard.told_to_finish else greedy(heard))

    ran = review("HEAD", "--model", name, "--budget", budget)

    assert ran.code == 3
    assert model.bill() <= budget
    assert model.bill(REVIEWERS) <= 0.6 * budget
    assert ran.json["cost_usd"] == pytest.approx(model.bill(), abs=1e-6)
    assert model.heard or budget < 0.3


@pytest.mark.usefixtures("noted")
def test_cap_holds_across_retries(review, model, monkeypatch):
    monkeypatch.setattr("pullwright.llm.endpoint._BACKOFF_S", (0, 0, 0, 0))
    replies = itertools.cycle([Disconnect(), Refuse(529), Disconnect(), call("list_files")])
    model.script("*", lambda _: next(replies))

    assert review("HEAD").code == 3
    assert 0.1 < model.bill() <= 0.3


@pytest.mark.parametrize("cap", [0, 30_000, 400_000])
@pytest.mark.usefixtures("noted")
def test_unpriced_model_is_capped_by_tokens_and_its_cost_is_unknown(review, model, tmp_path, cap):
    (tmp_path / "no-tests.yml").write_text(f"tests: {{enabled: false}}\nbudget_tokens: {cap}")
    model.script("*", greedy)

    ran = review("HEAD", "--model", "openai:local", "--budget", "0")

    assert (ran.code, ran.json["cost_usd"]) == (3, None if cap else 0)
    assert cap / 10 <= model.tokens() <= cap


@pytest.mark.parametrize("caches", [True, False])
@pytest.mark.usefixtures("noted")
def test_reviewer_near_its_share_reports_and_that_counts_as_finished(review, model, caches):
    model.caches = caches
    for focus in REVIEWERS:
        model.script(focus, lambda heard: report() if heard.told_to_finish else call("read_file", path="notes.txt"))

    ran = review("HEAD")

    assert (ran.code, ran.json["score"]) == (0, 0.9)
    assert all(len(model.of(focus)) >= 3 for focus in REVIEWERS[:3])


def test_files_that_the_budget_cannot_reach_are_named(repo, review, model):
    repo.commit({"keep": ""})
    repo.commit({"small.py": "x = 1\n", "vast.py": "".join(f"value_{n} = {n}\n" for n in range(9000))})

    ran = review("HEAD")

    assert (ran.code, ran.files["small.py"]["reviewed"]) == (3, True)
    assert ran.files["vast.py"]["reason"] == "the budget does not reach it"


@pytest.mark.parametrize("price", [3, 0])
def test_operators_price_is_used(cart, review, model, user_settings, tmp_path, price):
    models = {"openai:local": {"price": {"input": price, "output": price}}}
    user_settings(f"config: {tmp_path / 'no-tests.yml'}\nmodels: {models}")

    ran = review("HEAD", "--model", "openai:local")

    assert (ran.code, ran.json["cost_usd"]) == (0, pytest.approx(model.tokens() * price / 1e6, abs=1e-6))


def test_long_prompts_are_priced_at_their_tier():
    tariff, window = look_up("gpt-5.4", None)

    assert tariff.cost(Usage(input=300_000)) == pytest.approx(3 * tariff.cost(Usage(input=200_000)))
    assert window > 300_000
    assert look_up("mistral", "http://127.0.0.1:1/v1") == (None, None)


@given(
    st.floats(0, 1), st.lists(st.tuples(st.integers(0, 50_000), st.integers(512, 16_000)), max_size=30), st.integers()
)
def test_open_and_settled_charges_never_pass_the_cap(cap, calls, seed):
    tariff, chance = Tariff("usd", ((0, per_million(2, 10, 0.2, 2.5)),)), random.Random(seed)
    budget, allowance = Budget(usd=cap, tokens=0), Allowance("any")

    async def one(tokens, want):
        try:
            charge = await budget.reserve(tariff, allowance, lambda: tokens, want=want, least=512)
        except OverBudget:
            assert not any(each.is_open for each in budget.charges)
            assert tariff.worst(tokens, 514) > budget.free("usd", allowance)
            return
        assert sum(each.amount for each in budget.charges) <= cap
        for _ in range(chance.randrange(4)):
            await asyncio.sleep(0)
        budget.settle(charge, charge.amount * chance.random(), input_tokens=tokens, output_tokens=1)

    async def main():
        await asyncio.wait_for(asyncio.gather(*(one(*each) for each in calls)), 30)

    asyncio.run(main())
