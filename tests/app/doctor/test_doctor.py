"""`doctor --deep`: a trial of the models, and of a GitHub token's permissions."""

import re
from dataclasses import replace

import pytest

from support.github import READ_ONLY_TOKEN, REPOSITORY, WRITER_TOKEN
from support.model_server import UNLIMITED, Refuse, Say, call, claim, report

FOUND = report(
    claim(path="paging.py", line=3, quote="    return len(items) // per_page", title="The last page is lost")
)


def says_the_word(heard):
    return call("word", word=heard.results[0]) if heard.results else call("look_up_word")


@pytest.fixture
def doctor(run, repo, monkeypatch):
    monkeypatch.setattr("pullwright.llm.endpoint._BACKOFF_S", (0, 0, 0, 0))

    def doctor(*flags):
        ran = run("doctor", "-C", repo.path, *flags)
        lines = [" ".join(line.split()) for line in re.split(r"\n(?=\S)", ran.out)]
        ran.lines = lambda state: [line.partition(" ")[2] for line in lines if line.startswith(state)]
        return ran

    return doctor


@pytest.fixture
def able(model):
    model.reviews(replace(FOUND, thinks=900))
    model.script("word", says_the_word)
    return model


@pytest.mark.usefixtures("sandbox")
def test_able_models_pass_each_check(doctor, able):
    ran = doctor("--deep")

    assert (ran.code, ran.lines("problem"), ran.lines("warning")) == (0, [], [])
    names = [line.split()[0] for line in ran.lines("ok")][5:]
    assert names == ["model", "tools", "rounds", "stream", "caching", "thinking", "review", "model", "cost"]
    assert all(words in ran.out for words in ("The last page is lost", f"${able.bill():.3f} of $0.10"))
    assert 700 < int(re.search(r"about (\d+) tokens", ran.out)[1]) <= 900


@pytest.mark.parametrize("name", ["claude-sonnet-5-5", "claude-opus-5"])
def test_it_never_spends_more_than_ten_cents(doctor, model, settings, name):
    settings(budget_usd=50, fallback_models=["claude-sonnet-5", "openai:gpt-5.4"])
    model.script("*", lambda heard: Say(calls=[("look_up_word", {})], thinks=UNLIMITED))

    doctor("--deep", "--model", name)

    assert 0.02 < model.bill() <= 0.10


def test_each_lack_is_named(doctor, model):
    model.caches = model.streams = False
    model.script("*", lambda heard: Refuse(400, "tools are not supported") if heard.tools else None)
    model.script(
        "word", lambda heard: Refuse(400, "tools are not supported") if heard.tools else call("word", word="?")
    )

    ran = doctor("--deep", "--model", "openai:gpt-5.4")

    assert [line.split()[0] for line in ran.lines("warning")] == ["tools", "rounds", "stream", "caching"]
    assert (ran.code, ran.lines("problem")[-1].startswith("review the known bug was not found")) == (1, True)


def test_failing_second_round_and_failing_judge_are_problems(doctor, able):
    able.script("word", lambda heard: Refuse(400, "bad signature") if heard.results else call("look_up_word"))
    assert (
        "rounds anthropic:claude-sonnet-5-5 rejected the request (HTTP 400: bad" in doctor("--deep").lines("problem")[0]
    )

    able.script("word", says_the_word)
    able.script("verdict", Refuse(403, "no access"))
    ran = doctor("--deep")
    assert (ran.code, "claude-opus-5-5 needs a permission" in " ".join(ran.lines("problem"))) == (1, True)


def test_model_that_never_answered_is_a_problem(doctor, model):
    model.script("*", Say(breaks="drop"))

    for name, words in (("claude-sonnet-5-5", "its stream broke"), ("openai:gpt-9", "To set its real price")):
        ran = doctor("--deep", "--model", name)
        assert (ran.code, words in " ".join(ran.lines("problem"))) == (1, True)


def test_with_no_model_the_deep_check_fails(doctor):
    assert [line.split()[0] for line in doctor("--deep").lines("problem")][-1:] == ["model"]


@pytest.mark.parametrize("flags", [(), ("--deep",)])
def test_output_holds_no_secret(doctor, model, settings, monkeypatch, flags):
    address = model.url.replace("//", "//me:planted-password@") + "/v1?code=planted-query"
    provider = {"base_url": address, "api_key_env": "MINE", "headers": {"X-Pass": "Bearer planted-header"}}
    settings(model="mine:x", providers={"mine": provider})
    monkeypatch.setenv("MINE", "planted-key")
    model.script("*", lambda heard: Refuse(401, "planted-key planted-password planted-query planted-header"))

    ran = doctor(*flags)

    assert (ran.code, "refused the key" in ran.out, "planted" in ran.out + ran.err) == (1, True, False)


def test_bad_settings_repeat_no_secret_and_try_no_model(doctor, model, settings):
    settings(providers={"mine": {"base_url": "ftp://me:planted-password@host"}})

    ran = doctor("--deep")

    assert (ran.code, "full address" in " ".join(ran.out.split()), "planted" in ran.out, model.heard) == (
        1,
        True,
        False,
        [],
    )


@pytest.mark.parametrize(
    ("token", "withheld", "problems", "warnings"),
    [
        (None, (), [], []),
        (WRITER_TOKEN, (), [], []),
        (None, ("contents: write", "issues: write", "actions: read"), [], ["contents", "issues", "actions", "actions"]),
        (None, ("checks: write", "statuses: read", "issues: read"), ["checks", "issues"], ["issues", "checks"]),
        (READ_ONLY_TOKEN, (), ["pull-requests", "checks"], ["contents", "issues", "actions"]),
    ],
)
def test_each_permission_is_checked_and_nothing_is_written(
    doctor, github, open_pull, monkeypatch, token, withheld, problems, warnings
):
    pull = open_pull()
    github.withheld = set(withheld)
    if token:
        monkeypatch.setenv("GITHUB_TOKEN", token)

    ran = doctor("--repository", REPOSITORY)

    def lacking(state):
        return [line.split("`")[1].partition(":")[0] for line in ran.lines(state) if line.startswith("github")]

    assert (lacking("problem"), lacking("warning")) == (problems, warnings)
    assert (github.checks, github.statuses, len(github.pulls), github.said(pull)) == ([], [], 1, [])
    assert "zzz" not in ran.out


def test_token_or_repository_that_cannot_be_used_is_reported(doctor, github, monkeypatch):
    assert doctor("--repository", "not a name").code == 2
    assert "GitHub refused GET /repos/octo/other" in doctor("--repository", "octo/other").lines("problem")[-1]
    monkeypatch.setenv("GITHUB_TOKEN", "wrong")
    assert "refused the token" in doctor("--repository", REPOSITORY).lines("problem")[-1]
