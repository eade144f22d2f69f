"""A review as text, JSON, SARIF and Markdown."""

import re

import pytest
from markdown_it import MarkdownIt

from support.model_server import claim, report

pytestmark = pytest.mark.usefixtures("without_tests")
HOSTILE = "\x1b]0;title\x07\x1b[2J[bold]@octo fixes #1 <img src=x> ![i](http://127.0.0.1/i) <!-- hidden -->\u202e"


@pytest.fixture
def conflicted(repo):
    repo.commit({"a b.py": "a\n"})
    repo.commit({"a b.py": "a\n<<<<<<< ours\n", "uv.lock": "x"})
    return repo


def test_text_shows_the_gate_the_finding_its_fix_and_the_cost(cart, run, model):
    model.reviews(report(claim(replacement="    return 0")))

    ran = run("review", "HEAD", "-C", cart.path)

    assert re.sub(r"\$0\.\d{3}|(?<=id |it )[0-9a-f]{10}", "*", ran.out) == (
        "Gate tripped: 1 finding\n\n"
        "A summary.\n\n"
        "HIGH An empty cart divides by zero\n"
        "  cart.py:6  id *\n"
        "    -    if not prices:\n"
        "    -        return 0\n"
        "         return total(prices) / len(prices)\n"
        "  Trigger: average([])\n"
        "  The guard for an empty list is gone.\n"
        "  Evidence: Quoted. It comes from reading the code; no test proves it.\n"
        "  Fix:\n"
        "    -    return total(prices) / len(prices)\n"
        "    +    return 0\n\n"
        "1 of 1 changed file reviewed in commit *.\n"
        "Tests not run: `tests.enabled` is false.\n"
        "Reviewed by anthropic:claude-sonnet-5-5. "
        "The review's confidence is 0.90, as anthropic:claude-opus-5-5 judged it.\n"
        "Cost * of $0.5 in 3 calls: finding *, verifying *, judging *.\n"
    )
    assert "Judging with anthropic:claude-opus-5-5..." in ran.err


def test_json_without_a_model_lists_files_and_findings_but_no_score_or_cost(conflicted, review):
    document = review("HEAD").json

    assert [document[key] for key in ("version", "gate", "score", "model", "cost_usd")] == [
        1,
        "tripped",
        None,
        None,
        None,
    ]
    assert document["files"] == [
        {"path": "a b.py", "status": "modified", "reviewed": True, "reason": None},
        {"path": "uv.lock", "status": "added", "reviewed": False, "reason": "ignored: lock file"},
    ]
    assert {"id", "path", "line", "end_line", "severity", "title", "body", "evidence", "suggestion"} <= set(
        document["findings"][0]
    )


def test_sarif_gives_a_findings_rule_place_and_fingerprint(conflicted, run, review):
    document = run("review", "HEAD", "-C", conflicted.path, "--format", "sarif").json

    (result,) = document["runs"][0]["results"]
    assert (document["version"], result["level"]) == ("2.1.0", "error")
    assert result["ruleId"] == document["runs"][0]["tool"]["driver"]["rules"][0]["id"]
    place = {"artifactLocation": {"uri": "a%20b.py"}, "region": {"startLine": 2, "endLine": 2}}
    assert result["locations"] == [{"physicalLocation": place}]
    assert list(result["partialFingerprints"].values()) == [review("HEAD").finding["id"]]


def test_models_words_stay_text(cart, run, model):
    fix = '    return "```" + "````"'
    model.reviews(report(claim(title=HOSTILE, body=HOSTILE, replacement=fix), summary=HOSTILE))
    command = ("review", "HEAD", "-C", cart.path)

    text = run(*command).out
    assert "[bold]@octo" in text
    assert not set(text) & set("\x1b\x07\u202e")

    markdown = run(*command, "--format", "markdown").out
    assert not re.search("<img|<a |hidden|@octo|#1", MarkdownIt().render(markdown))
    assert f"{fix}\n" in [token.content for token in MarkdownIt().parse(markdown) if token.type == "fence"]
