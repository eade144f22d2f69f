"""The cap is hard. The bill that counts is the server's, not ours."""

import asyncio
import itertools
import random
from dataclasses import replace

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.llm.cost.budget import Allowance, Budget
from pullwright.llm.cost.prices import Tariff, per_million
from pullwright.llm.errors import OverBudget
from support.model_server import UNLIMITED, Disconnect, Refuse, Say, call, claim, confirm, report

pytestmark = pytest.mark.usefixtures("without_tests")
SUSPECTS = report(claim(quote="x = 1"))


def greedy(heard):
    """Never reports, and uses all the output that it is allowed."""
    return Say(calls=[("read_file", {"path": "notes.txt"})] * 3, thinks=UNLIMITED)


@pytest.fixture
def noted(cart):
    cart.git("commit", "--amend", "-qm", "Simplify")
    cart.git("switch", "-qc", "topic")
    cart.commit({"notes.txt": "".join(f"note number {n} " * 8 + "\n" for n in range(200))})
    cart.commit({"cart.py": "x = 1\n"})


@hypothesis.settings(max_examples=25)
@given(
    budget=st.floats(0, 0.2) | st.floats(0.2, 3),
    name=st.sampled_from(["anthropic:claude-sonnet-5", "openai:claude-opus-5"]),
    bytes_per_token=st.sampled_from([1, 4]),
    caches=st.booleans(),
    reports_at_last=st.booleans(),
    finder_thinks=st.sampled_from([0, 3000, UNLIMITED]),
)
@pytest.mark.usefixtures("noted")
def test_model_that_never_stops_stays_under_any_budget(
    review, model, budget, name, bytes_per_token, caches, reports_at_last, finder_thinks
):
    model.heard.clear()
    model.bytes_per_token, model.caches = bytes_per_token, caches
    model.script("suspicions", replace(SUSPECTS, thinks=finder_thinks))
    model.script("verdict", greedy)
    model.script(
        "grades",
        lambda heard: (
            replace(confirm(heard), thinks=UNLIMITED) if reports_at_last and heard.told_to_finish else greedy(heard)
        ),
    )

    ran = review("HEAD", "--model", name, "--budget", budget)

    assert (ran.code in (1, 3), bool(ran.json["shortfalls"])) == (True, True)
    assert model.bill() <= budget
    assert model.bill(["suspicions"]) <= 0.75 * budget
    assert ran.json["cost_usd"] == pytest.approx(model.bill(), abs=1e-6)
    assert model.heard or budget < 0.3


@pytest.mark.usefixtures("noted")
def test_cap_holds_across_retries(review, model, monkeypatch):
    monkeypatch.setattr("pullwright.llm.endpoint._BACKOFF_S", (0, 0, 0, 0))
    replies = itertools.cycle([Disconnect(), Refuse(529), Disconnect(), call("list_files")])
    model.script("*", lambda _: next(replies))

    assert review("HEAD").code == 3
    assert 0.1 < model.bill() <= 0.375


@hypothesis.settings(max_examples=25)
@given(
    budget=st.floats(0, 0.3) | st.floats(0.3, 2),
    route=st.sampled_from([("claude-sonnet-5-5", None), ("openai:gpt-5.4", "chat"), ("openai:gpt-5.4", "responses")]),
    breaks=st.lists(st.sampled_from(["drop", "end", "error", ""]), min_size=1, max_size=4).filter(any),
)
@pytest.mark.usefixtures("noted")
def test_cap_holds_when_streams_break_half_way(review, model, settings, monkeypatch, budget, route, breaks):
    monkeypatch.setattr("pullwright.llm.endpoint._BACKOFF_S", (0, 0, 0, 0))
    settings(providers={"openai": {"protocol": route[1]}})
    model.forget()
    endings = itertools.cycle(breaks)
    model.script("suspicions", lambda _: replace(SUSPECTS, thinks=UNLIMITED, breaks=next(endings)))
    model.script("*", lambda heard: replace(greedy(heard), breaks=next(endings)))

    ran = review("HEAD", "--model", route[0], "--budget", budget)

    assert model.bill() - 1e-6 <= ran.json["cost_usd"] <= budget
    assert ran.json["shortfalls"]
    assert model.heard or budget < 0.3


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
def test_verifier_near_its_share_answers_and_leaves_enough_for_the_judge(review, model, caches):
    model.caches = caches
    model.reviews(SUSPECTS)
    looks = replace(call("read_file", path="notes.txt"), thinks=4000)
    model.script("grades", lambda heard: None if heard.told_to_finish else looks)

    ran = review("HEAD")

    assert (len(ran.findings), ran.json["shortfalls"], ran.json["score"]) == (1, [], 0.9)
    assert 3 <= len(model.of("grades")) < 7


def test_500_lines_with_long_thoughts_and_three_rounds_of_tools_fit_the_default_budget(repo, review, model):
    def module(name, factor):
        return "".join(
            f"def {name}_charge_{n}(order):\n    total = sum(item.price * item.quantity for item in order)\n"
            f"    fee = round(total * {factor} / 100, 2)\n"
            f"    return total + fee + ({factor} if total < 50 else 0)\n\n\n"
            for n in range(25)
        )

    for factor in (1, 2):
        repo.commit({f"m{n}.py": module(f"m{n}", factor) for n in range(5)})
    assert repo.git("show", "--shortstat", "--format=").endswith("250 insertions(+), 250 deletions(-)")
    suspects = report(*(claim(path=f"m{n}.py", quote="fee = round(total * 2", title=f"No. {n}") for n in range(5)))
    rounds = [Say(calls=[("read_file", {"path": f"m{n}.py"}), ("references", {"name": "fee"})]) for n in range(3)]

    def thinking(say):
        return lambda heard: replace(say(heard) if callable(say) else say, thinks=3000)

    model.bytes_per_token = 3
    model.reviews(thinking(suspects), thinking(report()))
    model.script("grades", *map(thinking, [*rounds, confirm]))
    model.script("verdict", thinking(call("verdict", score=0.9)))

    ran = review("HEAD")

    assert (len(ran.findings), ran.json["shortfalls"], ran.json["score"], ran.notes) == (5, [], 0.9, "")
    assert [heard.told_to_finish for heard in model.of("grades")][:3] == [False] * 3
    assert (len(model.of("grades")[-1].results), model.bill() <= 0.5) == (6, True)


def test_files_that_the_budget_cannot_reach_are_named(repo, review, model):
    repo.commit({"keep": ""})
    repo.commit({"small.py": "x = 1\n", "vast.py": "".join(f"value_{n} = {n}\n" for n in range(30_000))})
    model.reviews()

    ran = review("HEAD")

    assert (ran.code, ran.files["small.py"]["reviewed"]) == (3, True)
    assert ran.files["vast.py"]["reason"] == "the budget does not reach it"
    assert [(one["work"], one["reason"], one["remedy"]) for one in ran.json["shortfalls"]] == [
        ("read", "budget", "Raise --budget, or review the change in parts.")
    ]


@pytest.mark.parametrize("price", [3, 0])
def test_operators_price_is_used(cart, review, model, user_settings, tmp_path, price):
    models = {"openai:local": {"price": {"input": price, "output": price}}}
    user_settings(f"config: {tmp_path / 'no-tests.yml'}\nmodels: {models}")
    model.reviews()

    ran = review("HEAD", "--model", "openai:local")

    assert (ran.code, ran.json["cost_usd"]) == (0, pytest.approx(model.tokens() * price / 1e6, abs=1e-6))


@given(
    st.floats(0, 1), st.lists(st.tuples(st.integers(0, 50_000), st.integers(512, 16_000)), max_size=30), st.integers()
)
def test_open_and_settled_charges_never_exceed_the_cap(cap, calls, seed):
    tariff, chance = Tariff(unit="usd", tiers=((0, per_million(2, 10, 0.2, 2.5)),)), random.Random(seed)
    budget, allowance = Budget(usd=cap, tokens=0), Allowance(role="any")

    async def one(tokens, want):
        try:
            charge = await budget.reserve(tariff, allowance, lambda: tokens, want=want, least=512)
        except OverBudget:
            assert not any(charge.is_open for charge in budget.charges)
            assert tariff.worst(tokens, 514) > budget.free("usd", allowance)
            return
        assert sum(charge.amount for charge in budget.charges) <= cap
        for _ in range(chance.randrange(4)):
            await asyncio.sleep(0)
        budget.settle(charge, charge.amount * chance.random(), input_tokens=tokens, output_tokens=1)

    async def main():
        await asyncio.wait_for(asyncio.gather(*(one(*call) for call in calls)), 30)

    asyncio.run(main())
