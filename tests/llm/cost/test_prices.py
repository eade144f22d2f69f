"""What a model is taken to cost: its list price, an upper bound, or nothing but tokens."""

import pytest

from pullwright.app.model_specs import spec_of
from pullwright.app.settings import Settings
from pullwright.llm.chat import Usage
from pullwright.llm.cost.price_list import look_up
from support.model_server import UNLIMITED, Say, reply
from support.ollama import Ollama

pytestmark = pytest.mark.usefixtures("without_tests")
KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"), "key")


def listing(model, url=""):
    environ = KEYS | {"AZURE_OPENAI_ENDPOINT": "https://shop.test", "OPENAI_BASE_URL": url}
    return look_up(spec_of(model, "medium", Settings(model=model), environ))


def test_long_prompts_are_priced_at_their_tier():
    listed = listing("gpt-5.4")

    assert listed.tariff.cost(Usage(input=300_000)) == pytest.approx(3 * listed.tariff.cost(Usage(input=200_000)))
    assert (listed.window > 300_000, listed.tariff.is_upper_bound) == (True, False)


@pytest.mark.parametrize(
    ("unlisted", "relative", "stranger"),
    [
        ("claude-sonnet-9", "claude-sonnet-4-5", "claude-opus-4-1"),
        ("claude-ode-1", "claude-opus-4-1", "o1-pro"),
        ("bedrock:eu.anthropic.claude-haiku-9", "claude-haiku-4-5", "claude-sonnet-5-5"),
        ("vertex:claude-sonnet-9@20300101", "claude-sonnet-4-5", "claude-opus-4-1"),
        ("openrouter:anthropic/claude-sonnet-9", "claude-sonnet-4-5", "claude-opus-4-1"),
        ("gemini:gemini-9-flash", "gemini:gemini-3.5-flash", "claude-opus-4-1"),
        ("gpt-9", "gpt-5.5", "o1-pro"),
        ("azure:my-deployment", "o1-pro", None),
    ],
)
def test_unlisted_hosted_model_gets_its_familys_dearest_price_or_else_its_providers(unlisted, relative, stranger):
    bound = listing(unlisted).tariff

    assert bound.is_upper_bound
    for tokens in (1000, 500_000):
        assert all(
            ours >= theirs
            for ours, theirs in zip(bound.rates(tokens), listing(relative).tariff.rates(tokens), strict=True)
        )
    assert stranger is None or bound.rates(1).output < listing(stranger).tariff.rates(1).output


@pytest.mark.parametrize(
    "model",
    [
        "openai:mistral",
        "openai:qwen3-claude-4-distill",
        "openai:gpt-oss-20b",
        "ollama:gpt-oss:20b",
        "ollama:claude-opus-5",
    ],
)
def test_model_on_the_users_own_server_gets_no_hosted_price(model):
    assert listing(model, "http://127.0.0.1:1/v1").tariff is None


def test_vendor_that_is_reached_as_an_openai_server_is_hosted():
    assert listing("openai:brand-new", "https://api.deepseek.com/v1").tariff.is_upper_bound
    assert listing("openai:openai.gpt-oss-9", "https://bedrock-mantle.us-east-1.api.aws/v1").tariff.is_upper_bound
    for alias in ("databricks-claude-sonnet-5-5", "anthropic--claude-sonnet-5-5", "us.anthropic.claude-sonnet-5-5"):
        assert listing(f"openai:{alias}", "http://127.0.0.1:1/v1").tariff == listing("claude-sonnet-5-5").tariff
    assert listing("openrouter:qwen/qwen3-coder:free").tariff.is_free


@pytest.mark.parametrize("budget", [0, 0.2, 1])
def test_unlisted_hosted_model_is_held_to_the_dollar_cap(cart, review, run, model, budget):
    model.script("*", Say(thinks=UNLIMITED))
    command = "HEAD", "--model", "claude-sonnet-9", "--budget", budget

    ran = review(*command)

    for heard in model.heard:
        heard.model = "claude-sonnet-5"
    assert ran.json["cost_usd"] == (None if budget else 0)
    assert model.bill() <= ran.json["max_cost_usd"] <= budget
    assert (bool(model.heard), '"anthropic:claude-sonnet-9": {price:' in ran.notes) == (bool(budget), True)


def test_text_output_gives_the_bound_and_says_how_to_set_the_price(cart, run, model):
    model.reviews()
    model.script("reply", reply("It averages."))

    review = run("review", "HEAD", "-C", cart.path, "--model", "claude-sonnet-9").out
    answer = run("ask", "-C", cart.path, "--model", "claude-sonnet-9", "what is it?").err

    for output in (review, answer):
        assert all(words in " ".join(output.split()) for words in ("at most $0.0", "To set its real price"))


def test_ollama_behind_a_hosted_models_name_is_capped_by_tokens(cart, review, monkeypatch):
    with Ollama(32768) as ollama:
        ollama.reviews()
        monkeypatch.setenv("OPENAI_BASE_URL", ollama.url)

        ran = review("HEAD", "--model", "openai:gpt-4o", "--budget", 0)

    assert (ran.code, ran.json["cost_usd"], ran.json["max_cost_usd"]) == (0, None, None)
