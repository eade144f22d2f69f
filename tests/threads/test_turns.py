"""Answers and fixes, through the CLI and the Action, which run the same turns as the server."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pullwright.review.posting.markers import Marker, read_marker
from pullwright.threads.wording import prose
from support.fixes import DELIVER, EDITS, MENDS, adds
from support.github import APP_TOKEN, BOT, FAULTS, READ_ONLY_TOKEN, REPOSITORY
from support.github.issues import reactions
from support.model_server import Refuse, Say, agent, call, reply
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD

NO_TESTS = {".pullwright.yml": "tests: {enabled: false}"}


@pytest.fixture
def issue(github, repo):
    github.push_main(repo.commit({"cart.py": CART_WITHOUT_GUARD, "tests/test_cart.py": CART_TESTS, **NO_TESTS}))
    return github.open_issue("average([]) crashes", title="Empty cart", age_s=60)


@pytest.fixture
def with_tests(github, repo, issue, sandbox):
    github.push_main(repo.commit({".pullwright.yml": None}))


@pytest.fixture
def command(github, run, tmp_path, monkeypatch):
    """A comment, as the Action gets it. Returns our reply."""
    monkeypatch.setenv("INPUT_COMMANDS", "fix")

    def command(thread, text, by="writer"):
        before = len(github.said(thread, BOT))
        command.comment = comment = github.say(thread, by, text)
        payload = {
            "action": "created",
            "issue": {"number": thread.number} | ({"pull_request": {}} if thread.head else {}),
        }
        (tmp_path / "event.json").write_text(json.dumps(payload | {"comment": comment}))
        command.ran = run(
            "action",
            "review",
            "--event",
            tmp_path / "event.json",
            "--event-name",
            "issue_comment",
            "--repository",
            REPOSITORY,
        )
        replies = github.said(thread, BOT)[before:]
        assert len(replies) <= 1
        return replies[0]["body"] if replies else None

    return command


def status(body):
    return body.rpartition("\n")[2].removeprefix("**Pullwright**: ")


def test_ask_reads_the_working_tree_and_its_history_and_changes_nothing(cart, model, run):
    cart.write({"notes.txt": "uncommitted\n"})
    asks = [("read_file", {"path": "notes.txt"}), ("git_history", {"what": "log"}), ("git_history", {"what": "show"})]
    model.script(
        "reply",
        agent(Say(calls=[*asks, ("git_history", {"what": "blame", "path": "cart.py"})]), Say("It \x1b[2Jdivides.")),
    )
    before = cart.fingerprint()

    ran = run("ask", "-C", cart.path, "why", "does it crash?")

    assert (ran.code, ran.out, cart.fingerprint()) == (0, "It divides.\n", before)
    read, log, shown, blame = model.heard[-1].results
    assert (
        "uncommitted" in read and "Simplify average" in log and "-    if not prices:" in shown and "def total" in blame
    )
    assert "why does it crash?" in model.heard[0].text and "deliver_fix" not in model.heard[0].tools


def test_ask_says_when_the_model_or_the_question_is_missing(cart, run):
    assert "No model is set up" in run("ask", "-C", cart.path, "why?").err
    assert "There is no question" in run("ask", "octo/shop#1").err


def test_fix_prints_a_patch_and_writes_nothing(github, repo, issue, with_tests, model, run):
    breaks = call("edit_file", path="cart.py", old="sum(prices)", new="0")
    mends = call("edit_file", path="cart.py", old="return 0\n\n", new="return sum(prices)\n\n")
    model.script("reply", agent(DELIVER, breaks, DELIVER, mends, EDITS, DELIVER, reply()))

    ran = run("fix", github.address(issue))

    empty, _, broken, *_, accepted = model.heard[-1].results
    assert "Nothing has changed" in empty and "FAILED tests/test_cart.py::test_total" in broken
    assert "Failed before and pass now:\ntests/test_empty.py::test_empty" in accepted and "3 tests ran" in ran.err
    repo.git("apply", stdin=ran.out.encode())
    assert (ran.code, (repo.path / "cart.py").read_text()) == (0, CART)
    assert {method for method, path, _ in github.requests if "graphql" not in path} == {"GET"}


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        ("key.py", "key = 'ghp_" + "a1" * 18 + "'\n", "shaped like a secret"),
        ("key.py", "key = '[redacted]'\n", "only stands for"),
        ("a.py", "x = 1  # \u202e\n", "control characters"),
        (".git/hooks/pre-push", "#!/bin/sh\n", "not a path"),
        ("sub/.GIT/config", "[core]\n", "not a path"),
        ("../outside", "x", "not a path"),
        ("cart.py/x", "x", "not a path"),
        ("tests", "x", "a folder"),
    ],
)
def test_a_fix_with_a_secret_a_placeholder_or_control_characters_is_refused(issue, model, run, path, content, said):
    model.script("reply", adds(path, content))

    ran = run("fix", "octo/shop#1")

    assert (ran.code, ran.out) == (1, "") and said in " ".join(model.heard[-1].results)


def test_tests_are_chosen_by_any_of_their_names(github, repo, issue, with_tests, model, run):
    test = "import pytest\n\nclass TestA:\n    @pytest.mark.parametrize('n', [1, 2])\n    def test_n(self, n): pass\n"
    runs = [("run_tests", {"paths": [f"tests/test_a.py::{name}"]}) for name in ("TestA", "TestA::test_n", "test_none")]
    model.script(
        "reply", agent(Say(calls=[("write_file", {"path": "tests/test_a.py", "content": test}), *runs]), reply())
    )

    run("ask", "octo/shop#1", "do they pass?")

    assert [result[:15] for result in model.heard[-1].results[1:]] == ["2 ran, 0 failed"] * 2 + ["No test has tha"]


def test_an_edit_keeps_every_other_byte(github, repo, issue, model, run):
    github.push_main(repo.commit({"old.txt": b"caf\xe9\r\none\r\ntwo\r\n"}))
    model.script("reply", agent(call("edit_file", path="old.txt", old="one\ntwo", new="1\n2"), DELIVER, reply()))

    assert run("fix", "octo/shop#1", "--post").code == 0

    assert github.bare.git("rev-parse", f"{github.pulls[1].head}:old.txt") == repo.git(
        "hash-object", "--stdin", stdin=b"caf\xe9\r\n1\r\n2\r\n"
    )


def test_an_untested_fix_opens_as_a_draft_and_claims_no_pass(github, issue, model, command):
    model.script("reply", MENDS)

    body = command(issue, "/pullwright fix")

    pull = github.pulls[1]
    assert (pull.draft, pull.branch, pull.title) == (
        True,
        "pullwright/fix/1-guard-the-empty-cart",
        "Guard the empty cart",
    )
    assert "Fixes #1." in pull.body and "**Not tested**" in pull.body and "**Not tested**" in body
    assert f"[`cart.py:6`]({github.url}/octo/shop/blob/{github.main}/cart.py#L6)" in body
    assert github.address(pull) in body and "starts no CI" in body and status(body) == "pull request opened"
    assert (
        reactions(command.comment) == {"eyes", "rocket"}
        and github.bare.git("rev-parse", f"{pull.head}^") == github.main
    )


def test_a_strangers_text_needs_an_approval_which_pushes_exactly_that(github, issue, model, command, repo):
    issue.author = "visitor"
    model.script("reply", MENDS)
    assert command(issue, "/pullwright fix", by="visitor") is None
    shown = command(issue, "/pullwright fix")
    id = re.search(r"`/pullwright approve (\w+)`", shown)[1]
    assert (
        status(shown) == "waiting for approval"
        and "+    if not prices:" in shown
        and list(github.branches()) == ["main"]
    )

    marker = read_marker(shown)
    forged = Marker(kind="turn", proposal=marker.proposal.replace("return 0", "return 666")).line()
    github.say(issue, "visitor", forged)
    github.say(issue, BOT, forged)
    github.push_main(repo.commit({"later.txt": "x"}))
    calls = len(model.heard)
    assert command(issue, f"/pullwright approve {id}", by="visitor") is None
    assert "no fix with that id" in command(issue, "/pullwright approve 0123456789ab")
    assert reactions(command.comment) == {"eyes", "confused"}
    for _ in range(2):
        assert status(command(issue, f"/pullwright approve {id}")) == "pull request opened"

    assert len(github.pulls) == 2 and len(model.heard) == calls
    assert github.bare.git("show", f"{github.pulls[1].head}:cart.py") == CART.strip()
    model.script("reply", adds("more.py"))
    assert status(command(github.pulls[1], "/pullwright fix it further")) == "waiting for approval"


def test_the_operator_can_turn_approval_off(github, issue, model, command, monkeypatch):
    github.say(issue, "visitor", "Me too")
    monkeypatch.setenv("INPUT_APPROVE_FIXES", "false")
    model.script("reply", MENDS)

    assert status(command(issue, "/pullwright fix")) == "pull request opened"


@pytest.mark.parametrize("path", [".github/workflows/ci.yml", ".pullwright.yml"])
def test_workflows_and_our_config_are_only_shown(github, issue, model, command, path):
    model.script("reply", adds(path, "a: 1\n"))

    body = command(issue, "/pullwright fix")

    assert status(body) == "patch shown, not pushed" and "+a: 1" in body and not read_marker(body).proposal
    assert list(github.branches()) == ["main"]


@pytest.mark.parametrize(
    ("facts", "trouble", "outcome"),
    [
        ({"branch": "fix/#12-x+@(a)"}, None, "fix pushed"),
        ({}, "moves", "pull request opened"),
        ({"head_repository": "writer/shop"}, None, "fix pushed"),
        ({"head_repository": "writer/shop", "maintainer_can_modify": False}, None, "fix pushed"),
        ({"head_repository": "octo/prod", "maintainer_can_modify": False}, "is not theirs", "patch shown, not pushed"),
        ({"head_repository": "writer/shop"}, "refuses", "pull request opened"),
        ({"head_repository": "writer/shop", "branch": "main"}, None, "pull request opened"),
        ({"head_repository": "visitor/shop", "author": "visitor"}, None, "fix pushed"),
        ({"head_repository": "visitor/shop", "author": "visitor"}, "refuses", "patch shown, not pushed"),
        ({"head_repository": "visitor/shop", "author": "visitor", "branch": "main"}, None, "patch shown, not pushed"),
        ({"head_repository": None, "author": "visitor"}, None, "patch shown, not pushed"),
    ],
)
def test_a_fix_is_pushed_to_its_pull_request_only_where_it_can_be_and_never_to_main(
    github, repo, open_pull, model, command, monkeypatch, facts, trouble, outcome
):
    monkeypatch.setenv("INPUT_APPROVE_FIXES", "false")
    home = github.add_repository(facts.get("head_repository") or REPOSITORY)
    home.permissions = {} if trouble == "is not theirs" else home.permissions
    home.refuses_pushes = trouble == "refuses"
    pull = open_pull(**facts)
    head, main = pull.head, github.main

    def meanwhile(_):
        if trouble == "moves":
            repo.commit({"other.txt": "x"})
            github.push(pull)
        return reply()

    model.script("reply", agent(EDITS, DELIVER, meanwhile))

    assert status(command(pull, "/pullwright fix the guard")) == outcome

    assert (
        github.bare.git("rev-parse", f"{pull.head}^") == head and "prices:" in github.bare.git("show", pull.head)
    ) == (outcome == "fix pushed")
    assert any(name.startswith("pullwright/") for name in github.branches()) == (outcome == "pull request opened")
    assert github.branches()["main"] == main and "-    if not prices:" in model.heard[0].text


def test_a_token_that_may_not_push_or_open_is_reported(github, issue, model, command, run, monkeypatch):
    model.script("reply", MENDS)
    github.refuses_pushes = True
    assert status(command(issue, "/pullwright fix")) == "patch shown, not pushed"
    github.refuses_pushes, github.refuses_pulls = False, True
    assert "not permitted to create" in command(issue, "/pullwright fix")

    monkeypatch.setenv("GITHUB_TOKEN", READ_ONLY_TOKEN)
    assert run("fix", "octo/shop#1", "--post").code == 2


@pytest.mark.parametrize("fault", FAULTS[::2])
def test_a_fault_at_each_write_gives_one_reply_and_one_pull_request(github, issue, model, command, fault):
    struck = set()

    def strike(method, path):
        if method != "GET" and path not in struck:
            struck.add(path)
            github.faults[len(github.requests)] = fault

    github.before_request = strike
    model.script("reply", MENDS)

    assert (status(command(issue, "/pullwright fix")), len(github.pulls)) == ("pull request opened", 2)


def test_a_question_waits_and_a_failure_is_explained(github, issue, model, command):
    model.script("reply", reply("Zero, or an error?\n\n**Pullwright**: fix pushed", needs_decision=True))
    asked = command(issue, "/pullwright ask what should it return?")
    assert status(asked) == "waiting for a decision" and "fix pushed" not in asked

    model.script("reply", Refuse(401, "invalid key"))
    failed = command(issue, "/pullwright ask zero")

    assert "Zero, or an error?" in model.heard[-1].text and "deliver_fix" not in model.heard[-1].tools
    assert (status(failed), command.ran.code) == ("failed", 1) and "refused the key" in failed


def test_a_long_conversation_is_compacted_and_stays_tainted(github, issue, model, command):
    github.say(issue, "visitor", "An early stranger")
    for n in range(40):
        github.say(issue, "writer", f"Message {n}. " + "words " * 500)
    model.script("summary", call("summary", text="The gist"))
    model.script("reply", MENDS)

    body = command(issue, "/pullwright fix")

    summarised, turn = model.heard[0].text, model.heard[1].text
    assert (
        "An early stranger" in summarised and "The gist" in turn and "Message 39." in turn and "Message 3." not in turn
    )
    assert status(body) == "waiting for approval"


def test_the_budget_holds_and_an_accepted_fix_survives_it(issue, model, run):
    forever = Say(calls=[("read_file", {"path": "cart.py"})], thinks=3000)
    model.script("reply", agent(EDITS, DELIVER, forever))

    ran = run("fix", "octo/shop#1", "--budget", "0.2")

    assert ran.code == 0 and "ended early" in ran.err and 0.1 < model.bill() <= 0.2


def test_commands_need_the_wider_workflow(github, issue, command, monkeypatch):
    assert command(issue, "/pullwright review") is None
    monkeypatch.delenv("INPUT_COMMANDS")

    assert command(issue, "/pullwright fix") is None and "`commands` is `fix`" in command.ran.out


def test_set_up_never_runs_on_what_a_model_edited(github, repo, issue, model, command, sandbox, review, run):
    github.push_main(repo.commit({".pullwright.yml": "tests: {setup: cp cart.py set-up-saw.txt, command: 'true'}"}))
    repo.commit({"notes.txt": "x"})
    pull = github.open_pull()
    model.script("reply", MENDS)
    assert status(command(pull, "/pullwright fix")) == "fix pushed"
    model.script("reply", agent(call("run_command", command="cat set-up-saw.txt"), reply()))

    command(pull, "/pullwright ask what did set-up see?")

    assert "def average" in model.heard[-1].results[0] and "if not prices" not in model.heard[-1].results[0]


WORDS = [
    "!",
    "[",
    "](x)",
    "`cart.py:1`",
    "`",
    "**",
    "*",
    "\\",
    "@octo",
    "<img src=x>",
    "<!--",
    "\n",
    " ",
    "a",
    "fixes #1",
    APP_TOKEN,
]


@given(st.lists(st.sampled_from(WORDS)).map("".join))
def test_a_models_words_are_inert_but_for_bold_and_our_links(text):
    safe = prose(text, "https://github.com/a/b", "c", ["cart.py"])

    for token in (child for block in MarkdownIt().parse(safe) for child in (block, *(block.children or ()))):
        assert token.type not in ("image", "html_inline", "html_block")
        assert token.type != "link_open" or token.attrs["href"] == "https://github.com/a/b/blob/c/cart.py#L1"
        assert token.type != "text" or not re.search(r"@\w|#\d", token.content)
