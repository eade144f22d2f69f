"""`pullwright mcp`, through the official TypeScript client."""

import threading

import pytest

from pullwright.agent_tools.ledger import AgentsLedger
from pullwright.llm.cost.budget import HeldByOthers
from pullwright.llm.errors import OverBudget
from support.channels import McpClient
from support.cli import PULLWRIGHT
from support.model_server import claim, report
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST
from support.scenes import until

OFF = "tests: {enabled: false}\n"


@pytest.fixture
def client(repo, model):
    client = McpClient({}, (PULLWRIGHT, "mcp"), cwd=repo.path)
    yield client
    client.close()


def answer(client, tool, **arguments):
    result = client.call(tool, **arguments)
    assert "structuredContent" in result, result
    return result["structuredContent"]


def test_an_agent_reviews_mends_replays_and_hears_that_it_is_fixed(repo, model, client, sandbox):
    repo.commit({"cart.py": CART, "tests/test_cart.py": CART_TESTS})
    rates = "".join(f"def rate_{n}(price):\n    return price * {n} / 100\n\n\n" for n in range(40))
    repo.write({"cart.py": CART_WITHOUT_GUARD, "rates.py": rates})
    model.reviews(report(claim(proof_path="tests/test_proof.py", proof_code=EMPTY_CART_TEST)), report())

    first = answer(client, "review_changes")
    (finding,) = first["findings"]
    assert (first["gate"], first["shortfalls"], finding["proof"]["code"]) == ("tripped", [], EMPTY_CART_TEST)
    assert any("Running the tests" in notice["message"] for notice in client.progress)

    calls = len(model.heard)
    assert answer(client, "replay_finding", id=finding["id"])["result"] == "fails"
    repo.write({"cart.py": CART_WITHOUT_GUARD.replace("len(prices)", "max(1, len(prices))")})
    assert answer(client, "replay_finding", id=finding["id"])["fixed"] and len(model.heard) == calls

    second = answer(client, "review_changes")
    assert (second["gate"], second["fixed"]) == ("pass", [finding["id"]])
    assert 0 < second["cost_usd"] <= first["cost_usd"] / 3


def test_a_long_review_gives_a_handle_and_can_be_cancelled(repo, model, client):
    repo.commit({"cart.py": CART, ".pullwright.yml": OFF})
    repo.write({"cart.py": CART_WITHOUT_GUARD})
    released = threading.Event()
    model.reviews(lambda _: released.wait(60) and report(claim()))

    handle = answer(client, "review_changes", wait_seconds=0)["handle"]
    until(lambda: model.heard)
    assert handle in client.call("review_changes")["text"]
    assert answer(client, "review_changes", handle=handle, cancel=True)["status"] == "cancelled"

    handle = answer(client, "review_changes", wait_seconds=0)["handle"]
    assert "thrown" in client.call("review_changes", timeout_ms=300, handle=handle)
    assert answer(client, "review_changes", handle=handle)["status"] == "cancelled"

    running = answer(client, "review_changes", wait_seconds=0.2)
    released.set()
    assert running["status"] == "running"
    assert answer(client, "review_changes", handle=running["handle"])["gate"] == "tripped"


def test_an_agent_cannot_loosen_the_budget_the_config_or_the_set_up(repo, model, client, user_settings, sandbox):
    config = "budget_usd: 9\ntests: {setup: 'sh setup.sh', command: 'true'}"
    repo.commit({"cart.py": CART, ".pullwright.yml": config, "setup.sh": "true\n"})
    repo.git("switch", "-qc", "topic")
    repo.commit({".pullwright.yml": "budget_usd: 99\nignore_paths: ['*']", "setup.sh": "exit 1\n"})
    repo.commit({".gitattributes": "*.py linguist-generated\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim()))

    for argument in ({"budget_usd": 50}, {"sandbox": "none"}, {"setup": "auto"}, {"folder": "/"}):
        assert "Only your user can change" in client.call("review_changes", **argument)["text"]
    # The base of this range is the agent's own commit.
    review = answer(client, "review_changes", range="HEAD")
    assert (review["gate"], review["tests"]["status"]) == ("tripped", "ran")

    for settings in ("mcp_budget_usd: 0.0001", f"mcp_daily_budget_usd: {review['cost_usd']}"):
        user_settings(settings)
        model.forget()
        review = answer(client, "review_changes", range="HEAD", full=True)
        assert review["gate"] == "incomplete" and not model.heard
        assert "Tell your user" in review["shortfalls"][0]["remedy"]


def test_a_link_in_the_tree_brings_no_folder_into_the_sandbox(repo, client, user_settings, tmp_path, sandbox):
    user_settings("no_model: true")
    repo.commit({"cart.py": CART, "tests/test_cart.py": CART_TESTS})
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/note.txt").write_text("Not for the agent")
    (repo.path / "node_modules").symlink_to(tmp_path / "outside")
    repo.write({"tests/test_cart.py": CART_TESTS.replace("total([1, 2])", "open('node_modules/note.txt').read()")})

    said = client.call("review_changes")["text"]

    assert "FileNotFoundError" in said and "Not for the agent" not in said


def test_the_days_cap_counts_open_calls_and_is_shared(tmp_path):
    one, other = (AgentsLedger(path=tmp_path / "spend.db", daily_usd=1) for _ in range(2))

    ticket = one.hold("usd", 0.8)
    with pytest.raises(HeldByOthers):
        other.hold("usd", 0.3)
    one.settle(ticket, "usd", 0.5)

    assert other.cap("usd", 9) == 0.5
    with pytest.raises(OverBudget):
        other.hold("usd", 0.6)
