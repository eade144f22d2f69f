"""Reviewing pull requests from the command line, against the stand-in."""

import json
import os
import signal
import subprocess
import threading

import pytest

from pullwright import __version__
from pullwright.domain.errors import ForgeError
from pullwright.github.client import Client
from pullwright.github.hosts import GitHubHost
from support.bodies import fences
from support.cli import PULLWRIGHT
from support.github import APP_TOKEN, BOT, FAULTS, READ_ONLY_TOKEN, WRITER_TOKEN, GitHub
from support.model_server import Refuse, call, claim, report, verdict
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST

OFF = "tests: {enabled: false}\n"
PROOF = {"proof_path": "tests/test_proof.py", "proof_code": EMPTY_CART_TEST}
CART_FIX = "    return total(prices) / len(prices) if prices else 0"
TAX = "def tax(amount):\n    return amount * 19\n"
TAX_CLAIM = claim(path="tax.py", quote="return amount * 19", title="Tax is a hundred times too high", severity="medium")
TWO_BUGS = {"cart.py": CART_WITHOUT_GUARD, "tax.py": TAX}
CONFLICT = "<<<<<<< ours\n"


def writes(github):
    return [path for method, path, _ in github.requests if method != "GET" and path != "/api/graphql"]


@pytest.fixture(params=[APP_TOKEN, WRITER_TOKEN], ids=["app", "person"])
def reviewed_pull(request, sandbox, github, open_pull, post, model, monkeypatch):
    """A pull request with two bugs, after its first review."""
    monkeypatch.setenv("GITHUB_TOKEN", request.param)
    github.is_private = True
    pull = open_pull(TWO_BUGS, config="", base={"tests/test_cart.py": CART_TESTS}, body="Fixes #2")
    github.open_issue(title="Averages are slow")
    model.reviews(report(claim(**PROOF, replacement=CART_FIX), TAX_CLAIM))
    model.script("recheck", call("recheck", fixed=[]))

    assert post(pull).code == 1
    return pull


@pytest.fixture
def second_review(reviewed_pull, repo, github, post, model):
    """The review after a push that mends the cart and leaves the tax wrong."""
    repo.commit({"cart.py": CART + "# Mended.\n"})
    github.push(reviewed_pull)
    model.heard.clear()
    model.reviews(report(TAX_CLAIM | {"title": "In other words"}))
    return post(reviewed_pull)


def test_first_review_posts_a_summary_and_a_comment_for_each_finding(reviewed_pull, github, model):
    pull = reviewed_pull

    (first,), (cart, tax) = pull.reviews, pull.comments
    assert len(github.requests) <= 12
    assert all(words in model.heard[0].text for words in ("Simplify", "Fixes #2", "Averages are slow"))
    shown, _, details = first["body"].partition("<details>")
    assert all(words in shown for words in ("Gate tripped: 2 findings", "High, `cart.py:6`", "Medium, `tax.py:2`"))
    assert all(words in details for words in ("confidence is 0.90", "judging \\$", __version__))
    assert (first["commit_id"], cart["path"], cart["line"], tax["path"]) == (pull.head, "cart.py", 6, "tax.py")
    assert fences(cart["body"])[:2] == [("suggestion", f"{CART_FIX}\n"), ("py", EMPTY_CART_TEST)]
    assert all(words in cart["body"] for words in ("**High: An empty cart", "Found by: correctness", "<details>"))


def test_posted_finding_replays_by_its_printed_command_and_by_its_link(reviewed_pull, repo, github, run):
    cart, _ = reviewed_pull.comments
    printed = cart["body"].partition("`pullwright replay ")[2].partition("`")[0]

    for address in (printed, f"{github.address(reviewed_pull)}#discussion_r{cart['id']}"):
        assert run("replay", address, "-C", repo.path).code == 1


def test_review_after_a_fix_reads_only_the_fix_and_resolves_its_thread(reviewed_pull, second_review, github, model):
    pull, first, cart = reviewed_pull, reviewed_pull.reviews[0], reviewed_pull.comments[0]

    assert (second_review.code, second_review.finding["path"]) == (0, "tax.py")
    assert "### tax.py" not in model.of("suspicions")[0].text
    assert "6+|    if not prices:" in model.of("suspicions")[0].text
    assert [bool(thread["_resolved_by"]) for thread in pull.threads] == [True, False]
    assert [(comment.get("in_reply_to_id"), "Fixed as of" in comment["body"]) for comment in pull.comments[2:]] == [
        (cart["id"], True)
    ]
    assert (len(pull.reviews), first["_folded"]) == (1, True)
    verdicts = [(check["head_sha"], check["conclusion"]) for check in github.checks]
    verdicts += [(status["_commit"], status["state"]) for status in github.statuses if status["state"] != "pending"]
    assert verdicts == [(first["commit_id"], "failure"), (pull.head, "success")]


@pytest.mark.usefixtures("second_review")
def test_unchanged_rerun_calls_no_model_and_posts_nothing_new(reviewed_pull, post, model):
    model.heard.clear()

    assert post(reviewed_pull).finding["path"] == "tax.py"
    assert (model.heard, len(reviewed_pull.reviews), len(reviewed_pull.comments)) == ([], 1, 3)


def test_public_repository_is_read_with_no_token_and_nothing_is_posted(github, open_pull, run, monkeypatch):
    open_pull({"a.py": CONFLICT}, head_repository=None, author=None, branch="fix/#12-x+@[y]")
    monkeypatch.delenv("GITHUB_TOKEN")

    assert run("review", "octo/shop#1", "--format", "json").finding["path"] == "a.py"
    assert writes(github) == []
    assert "Posting needs a token" in run("review", "octo/shop#1", "--post").err


@pytest.mark.parametrize("source", ["GH_TOKEN", "gh"])
def test_token_may_come_from_gh_or_its_variable_and_is_never_stored(
    github, open_pull, post, monkeypatch, tmp_path, home, source
):
    pull = open_pull()
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("GH_TOKEN", APP_TOKEN * (source == "GH_TOKEN"))
    (tmp_path / "gh").write_text(f"#!/bin/sh\necho {APP_TOKEN * (source == 'gh')}")
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    assert (post(pull).code, len(github.checks)) == (0, 1)
    assert not any(APP_TOKEN.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_token_follows_a_rename_but_never_to_another_host(github, open_pull, run, repo, tmp_path):
    open_pull()
    assert run("review", "octo/old-name#1", "--post").code == 0

    with GitHub(tmp_path / "other", repo) as elsewhere:
        github.api_url, client = elsewhere.api_url, Client(GitHubHost(github.url, github.api_url), lambda: APP_TOKEN)
        with pytest.raises(ForgeError, match="another host"):
            client.get("/repos/octo/old-name/pulls/1")
        client.close()
    assert elsewhere.requests == []


def test_301_files_are_all_listed_and_50_are_annotated(github, open_pull, post):
    pull = open_pull({f"f{n}.py": CONFLICT for n in range(301)})

    ran = post(pull)

    assert (len(ran.files), len(pull.comments), len(github.checks[0]["_annotations"])) == (301, 10, 50)
    assert "Shortened to fit" in pull.reviews[0]["body"] or pull.reviews[0]["body"].count("### High") == 291
    post(pull)
    assert len(pull.reviews) == 1


def test_findings_in_the_diff_get_comments_and_minor_or_outside_ones_go_in_the_body(github, open_pull, post, model):
    lines = [f"value_{n} = {n}\n" for n in range(1, 101)]
    pull = open_pull({"a.py": "".join([lines[0], "edited = 2\n", *lines[2:]])}, base={"a.py": "".join(lines)})
    fix = 'fence = "```" + "````"'

    def about(quote, **more):
        return claim(path="a.py", quote=quote, title=f"About {quote[:8]}", **more)

    found = [
        about("edited = 2\nvalue_3 = 3", replacement=f"value_1 = 1\n{fix}"),
        about("value_5 = 5\nvalue_6 = 6", replacement="half = 1", severity="medium"),
        about("value_90 = 90"),
        about("value_1 = 1", severity="low"),
    ]
    model.reviews(report(*found))

    post(pull)

    ranged, partly = pull.comments
    assert (ranged["start_line"], ranged["line"], fences(ranged["body"])) == (2, 3, [("suggestion", f"{fix}\n")])
    assert (partly["line"], fences(partly["body"])) == (5, [("py", "half = 1\n")])
    shown, _, minor = pull.reviews[0]["body"].partition("<details><summary>1 minor finding")
    assert ("### High: About" in shown, "`a.py:90`" in shown) == (True, True)
    assert ("`a.py:1`" in shown, "`a.py:1`" in minor) == (False, True)
    assert [annotation["annotation_level"] for annotation in github.checks[0]["_annotations"]] == [
        "failure",
        "failure",
        "warning",
    ]
    assert github.checks[0]["output"]["summary"] == pull.reviews[0]["body"].partition("\n\n")[2]


def test_422_is_retried_with_everything_in_the_body(github, open_pull, post):
    pull = open_pull({"a.py": CONFLICT})
    github.refuses_comments = True

    post(pull)
    post(pull)

    assert (len(pull.reviews), pull.comments) == (1, [])
    assert "`a.py:1`" in pull.reviews[0]["body"]


@pytest.mark.parametrize(
    ("config", "reply", "conclusion", "state", "title", "reviews", "thumbs"),
    [
        ("", verdict(0.8), "success", "success", "Passed: no findings", 0, 1),
        ("when_clean: comment", verdict(0.8), "success", "success", "Passed", 1, 0),
        ("", verdict(0.2), "failure", "failure", "The review is unsure: its confidence is 0.20", 1, 0),
        ("", Refuse(404), "neutral", "error", "The judge did not finish", 1, 0),
        ("gate: {required: true}", Refuse(404), "failure", "error", "The judge did not finish", 1, 0),
        ("", "--no-model", "neutral", "error", "No model read the change", 0, 0),
        ("max_file: 1", None, "failure", "error", '.pullwright.yml:2: unknown key "max_file"', 0, 0),
    ],
)
def test_each_verdict_sets_its_check_status_review_and_thumb(
    github, open_pull, post, model, monkeypatch, config, reply, conclusion, state, title, reviews, thumbs
):
    pull = open_pull(config=OFF + config)
    model.reviews()
    model.script("verdict", reply)
    flags = [reply] if isinstance(reply, str) else []

    post(pull, *flags)
    post(pull, *flags, "--full")

    assert [(check["name"], check["status"], check["conclusion"]) for check in github.checks] == [
        ("Pullwright", "completed", conclusion)
    ] * 2
    assert github.checks[0]["output"]["title"].startswith(title)
    assert (len(pull.reviews), len(pull.reactions)) == (reviews, thumbs)
    monkeypatch.setenv("GITHUB_TOKEN", WRITER_TOKEN)
    post(pull, *flags)
    assert [status["state"] for status in github.statuses] == ["pending", state]


def test_config_comes_from_the_base_branchs_tip(repo, github, open_pull, post):
    pull = open_pull({"a.py": CONFLICT, ".pullwright.yml": "gate: {fail_on: []}"}, config=OFF + "gate: {fail_on: []}")
    repo.git("switch", "-q", "--detach", "HEAD~")
    github.push_main(repo.commit({".pullwright.yml": OFF, "b.py": ""}))

    ran = post(pull)

    assert (ran.code, sorted(ran.files)) == (1, [".pullwright.yml", "a.py"])


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize(
    ("facts", "side"), [({}, "head"), ({"author": "stranger"}, "base"), ({"head_repository": "x/shop"}, "base")]
)
def test_setup_runs_on_the_head_only_for_a_writer(open_pull, post, facts, side):
    config = json.dumps({"tests": {"setup": "cp side installed", "command": f"grep {side} installed"}})

    assert (
        post(open_pull({"side": "head"}, config=config, base={"side": "base"}, **facts)).json["tests"]["status"]
        == "ran"
    )


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("agrees", [True, False])
def test_on_a_strangers_pull_request_the_reviewer_must_agree(repo, github, open_pull, post, model, agrees):
    pull = open_pull(config="", author="stranger")
    model.reviews(report(claim(**PROOF)), None)
    model.script("recheck", call("recheck", fixed=[1] * agrees))
    post(pull)
    repo.commit({"cart.py": CART + "# Mended.\n"})
    github.push(pull)

    assert (post(pull).code, bool(pull.threads[0]["_resolved_by"])) == (0 if agrees else 1, agrees)


@pytest.mark.parametrize("how", ["_resolved_by", "_thumbs_down"])
@pytest.mark.parametrize(("who", "code"), [("owner", 0), ("stranger", 1)])
def test_only_a_writer_dismisses_a_finding(open_pull, post, model, how, who, code):
    pull = open_pull()
    model.reviews(report(claim()))
    model.script("recheck", call("recheck", fixed=[]))
    post(pull)
    pull.comments[0][how] = who if how == "_resolved_by" else [who]

    assert (post(pull, "--full").code, len(pull.comments), len(pull.reviews)) == (code, 1, 1)


def test_markers_are_believed_from_us_and_trusted_authors_however_far_down(github, open_pull, post, monkeypatch):
    pull = open_pull({"a.py": CONFLICT})
    for _ in range(100):
        github.add_comment(pull, "stranger", "Nice")
        github.add_review(pull, None, "")
    post(pull)
    post(pull)
    assert len(pull.comments) == 101

    pull.comments[-1]["user"] = pull.reviews[-1]["user"] = {"login": "stranger"}
    monkeypatch.setenv("PULLWRIGHT_TRUSTED_AUTHORS", "Stranger")
    post(pull)
    assert len(pull.comments) == 101
    monkeypatch.delenv("PULLWRIGHT_TRUSTED_AUTHORS")
    post(pull)
    assert (len(pull.comments), pull.comments[-1]["user"]["login"]) == (102, BOT)


def test_later_review_reads_only_what_is_unread_unless_full_or_amended(
    repo, github, open_pull, post, model, monkeypatch
):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2026-01-01T00:00:00Z")
    model.reviews()
    pull = open_pull({"auth.py": "a\n", "notes.md": "n\n"}, config=OFF + "max_files: 1")

    def read(*flags):
        model.heard.clear()
        github.push(pull)
        post(pull, *flags)
        return [
            name
            for name in ("auth.py", "notes.md")
            if any(f"### {name}" in heard.text for heard in model.of("suspicions"))
        ]

    assert (read(), pull.reactions) == (["auth.py"], [])
    assert (read(), len(pull.reactions)) == (["notes.md"], 1)
    assert read() == []
    assert (read("--full"), pull.reactions) == (["auth.py"], [])
    repo.write({"notes.md": "amended\n"}).git("commit", "-qa", "--amend", "--no-edit")
    assert read() == ["auth.py"]


def test_fixed_finding_that_returns_is_posted_again(repo, github, open_pull, post):
    pull = open_pull({"a.py": CONFLICT})
    for text in (CONFLICT, "a\n", CONFLICT, CONFLICT + "b\n"):
        repo.commit({"a.py": text})
        github.push(pull)
        post(pull)

    assert [bool(thread["_resolved_by"]) for thread in pull.threads] == [True, False]


def test_review_stays_pinned_when_a_push_arrives_meanwhile(repo, github, open_pull, post, model):
    pull = open_pull()
    read = pull.head
    model.reviews(lambda _: (repo.commit({"cart.py": "x\n"}), github.push(pull), report(claim()))[-1])

    post(pull)

    assert (pull.reviews[0]["commit_id"], github.checks[0]["head_sha"]) == (read, read) != (pull.head, pull.head)


def test_two_runs_at_once_post_a_finding_once(github, open_pull, post, model):
    pull = open_pull({"a.py": CONFLICT})
    other = [PULLWRIGHT, "review", github.address(pull), "--post", "--no-model"]
    model.reviews()
    model.script("verdict", lambda _: (subprocess.run(other, capture_output=True), None)[-1])

    post(pull)

    assert (len(pull.reviews), len(pull.comments), [check["conclusion"] for check in github.checks]) == (
        1,
        1,
        ["failure"] * 2,
    )


# The client retries the other faults alike at any request, so they take turns. A lost answer has to be looked for.
@pytest.mark.parametrize(
    ("token", "faults"),
    [(APP_TOKEN, FAULTS[2:3]), (WRITER_TOKEN, FAULTS[2:3]), (APP_TOKEN, FAULTS[:2] + FAULTS[3:])],
    ids=["app", "person", "others"],
)
def test_a_fault_at_any_request_loses_and_repeats_no_post(repo, github, open_pull, post, monkeypatch, faults, token):
    """Over a first review, and a second that answers one finding and posts another."""
    monkeypatch.setenv("GITHUB_TOKEN", token)
    first = open_pull({"a.py": CONFLICT}).head
    second = repo.commit({"a.py": "a\n", "b.py": CONFLICT})
    step = 0
    while not github.faults:
        github.requests.clear()
        github.checks.clear()
        github.statuses.clear()
        github.faults[step] = faults[step % len(faults)]
        repo.git("switch", "-q", "--detach", first)
        pull = github.open_pull()
        codes = [post(pull).code]
        repo.git("switch", "-q", "--detach", second)
        github.push(pull)
        codes.append(post(pull).code)

        assert (codes, len(pull.reviews), len(pull.comments), bool(pull.threads[0]["_resolved_by"])) == (
            [1, 1],
            2,
            3,
            True,
        )
        finished = [(check["conclusion"], len(check["_annotations"])) for check in github.checks]
        assert finished == [("failure", 1)] * 2 * (token == APP_TOKEN)
        assert set({status["_commit"]: status["state"] for status in github.statuses}.values()) <= {"failure"}
        step += 1
    assert step > 15


def test_token_that_expires_for_good_loses_no_result(github, open_pull, post, model, home):
    pull = open_pull()
    model.reviews(lambda _: (github.tokens.clear(), report(claim()))[-1])

    ran = post(pull)

    assert (ran.code, ran.finding["line"], len(list(home.rglob("reviews/*.json")))) == (2, 6, 1)
    assert "wrong or has expired" in ran.err


def test_token_that_cannot_post_is_an_error_and_the_findings_are_still_printed(open_pull, post, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", READ_ONLY_TOKEN)

    ran = post(open_pull({"a.py": CONFLICT}))

    assert (ran.code, len(ran.findings), "not accessible" in ran.err) == (2, 1, True)


def test_sigterm_completes_the_check(github, open_pull, model):
    pull, asked, over = open_pull(), threading.Event(), threading.Event()
    model.script("suspicions", lambda _: (asked.set(), over.wait(60), None)[-1])
    with subprocess.Popen([PULLWRIGHT, "review", github.address(pull), "--post"], stderr=subprocess.DEVNULL) as process:
        assert asked.wait(60)
        assert github.checks[0]["status"] == "in_progress"
        process.send_signal(signal.SIGTERM)
    over.set()

    (check,) = github.checks
    assert (check["conclusion"], check["output"]["title"]) == ("failure", "The review was stopped before it finished.")
