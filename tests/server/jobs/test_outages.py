"""The real server in ordinary trouble: it waits, stops and recovers."""

import json
import re
import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

import pytest

from pullwright.app.init import FIX_WORKFLOW, WORKFLOW
from pullwright.domain.activity import ActivityItem
from pullwright.domain.errors import GitError
from pullwright.domain.pulls import PullRef
from pullwright.review.posting import verdicts
from pullwright.server.jobs.intake.stopping import came_before_a_stop, stop_thread
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.threads import wording
from support.demo import statuses
from support.fixes import DELIVER, GUARD, adds
from support.github import ADMIN_TOKEN, WRITER_TOKEN
from support.github.apps import APP_BOT
from support.github.issues import reactions
from support.model_server import Say, agent, call, claim, reply, report
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST
from support.scenes import until
from support.servers import Deployment, full_disk, unreachable
from support.web import Gate, answered, once_idle, thread_path

REQUIRED = "tests: {enabled: false}\ngate: {required: true}"


@pytest.fixture
def site(github, model, tmp_path):
    github.validates = False
    with closing(Deployment(github, tmp_path / "home")) as deployment:
        deployment.configure(auto_issues=False)
        yield deployment


def ended(site):
    return [line["message"] for line in list(site.server.logs) if "usd" in line]


def test_nothing_is_pushed_after_a_writers_stop(github, open_pull, model, site):
    pull = open_pull()
    github.remark(pull, "writer", "Add a file")
    site.configure(approve_fixes=False)
    site.start()
    path, head = thread_path(site, pull), pull.head

    def stop(gate, by_comment=False):
        if by_comment:
            assert answered(github.say(pull, "writer", "/pullwright stop"))
        else:
            site.api("POST", f"{path}/stop")
        gate.opened.set()
        # The dispatcher has had its chance to start a round by the time that a later comment is answered.
        assert answered(github.say(pull, "writer", "@helper help"))
        assert not once_idle(site, path)["autofix"] and pull.head == head

    model.script("reply", gate := Gate(adds("late.txt")))
    site.api("PUT", f"{path}/autofix", enabled=True, now=True)
    stop(gate)

    model.script("reply", gate := Gate(adds("late.txt")))
    site.api("PUT", f"{path}/autofix", enabled=True, now=True)
    assert gate.reached.wait(60)
    github.remark(pull, "writer", "A second round")
    stop(gate, by_comment=True)

    model.reviews(gate := Gate(report()))
    site.api("PUT", f"{path}/autofix", enabled=True)
    github.say(pull, "writer", "@helper review")
    assert gate.reached.wait(60)
    github.remark(pull, "writer", "Due after the review")
    github.say(pull, "visitor", "@helper stop")
    until(lambda: site.logged("a stranger may stop only their own jobs"))
    assert site.api("GET", path).json()["autofix"]
    stop(gate)

    site.api("PUT", f"{path}/autofix", enabled=True, now=True)
    until(lambda: pull.head != head)


def test_one_repositorys_git_holds_up_no_other(github, repo, open_pull, model, site):
    pulls = [open_pull(), *(github.open_pull(branch=f"topic-{n}") for n in range(3))]
    other = github.add_repository("octo/other")
    github.git_fault = lambda _: 503
    model.reviews()
    site.start(polled=2)
    asks = [github.say(pull, "writer", "@helper review") for pull in pulls]
    until(lambda: len({line["job"] for line in site.logged("waiting for GitHub")}) == 4)

    assert answered(other.say(other.open_issue(), "writer", "@helper help"))

    public = site.get("/healthz").json()
    named = site.http.get(f"{site.server.url}/healthz", headers={"Authorization": f"Bearer {site.token}"}).json()
    assert (public["status"], public["repositories_failing"]) == ("degraded", 1) and "octo" not in str(public)
    assert list(named["troubles"]) == ["octo/shop"]
    assert 'repository_failing{account="main",repository="octo/shop"} 1' in site.get("/metrics").text
    assert "503" in site.get("/settings").text

    github.close(pulls[0])
    until(lambda: "stopped" in ended(site))
    github.git_fault = lambda _: None

    assert all(map(answered, asks[1:])) and [len(pull.reviews) for pull in pulls[:1]] == [0]
    assert [check["status"] for check in github.checks] == ["completed"] * 4
    assert site.get("/healthz").json()["repositories_failing"] == 0


def test_a_dead_personal_token_fails_at_once(github, open_pull, site):
    pull = open_pull()
    site.env["GITHUB_TOKEN"] = ADMIN_TOKEN
    site.configure(post_as="user", repositories=["octo/shop"])
    site.start()
    assert answered(github.say(pull, "writer", "@pullwright help"))
    del github.tokens[ADMIN_TOKEN]

    github.say(pull, "writer", "@pullwright review")

    until(lambda: "failed" in ended(site))
    assert not site.logged("waiting for GitHub") and site.get("/healthz").json()["status"] == "degraded"
    assert "token" in site.api("GET", "/accounts").json()[0]["repositories"][0]["last_error"]


def test_a_review_outlasts_an_outage_of_postgres(github, open_pull, model, tmp_path, new_postgres):
    github.validates, pull, url = False, open_pull(), new_postgres()
    model.reviews(gate := Gate(report(claim())), None)
    with closing(Deployment(github, tmp_path / "home", url)) as site:
        site.start()
        ask = github.say(pull, "writer", "@helper review")
        assert gate.reached.wait(60)

        with unreachable(url):
            gate.opened.set()
            until(lambda: site.logged("beat failed") and site.get("/healthz").status_code == 503)
            assert site.http.get(f"{site.server.url}/api/threads").json()["error"] == "unavailable"

        assert answered(ask) and len(pull.reviews) == len(pull.comments) == 1
        assert github.checks[0]["output"]["title"] == "1 high finding trips the gate"


def test_jobs_go_on_after_a_full_disk(github, open_pull, model, site):
    pull, issue = open_pull(), github.open_issue()
    model.reviews(reviewing := Gate(report(claim())))
    model.script("reply", answering := Gate(adds("new.txt")))
    # The server's home is a small file system of its own.
    mount = 'c=$(cat "$0/config.yml"); mount -t tmpfs -o size=32m home "$0"; echo "$c" >"$0/config.yml"; exec "$@"'
    server = site.start(wrapper=["unshare", "-Urm", "sh", "-ec", mount, site.home])
    asks = [github.say(pull, "writer", "@helper review"), github.say(issue, "writer", "@helper fix it")]
    assert reviewing.reached.wait(60) and answering.reached.wait(60)

    with full_disk(Path(f"/proc/{server.process.pid}/root{site.home}")):
        reviewing.opened.set()
        answering.opened.set()
        until(lambda: site.logged("beat failed"))
        hint = {"action": "edited", "repository": {"full_name": github.name}, "issue": {"number": issue.number}}
        assert site.webhook("issues", json.dumps(hint).encode()) == 503

    assert all(map(answered, asks)) and len(pull.reviews) == 1
    assert statuses(github, issue) == ["pull request opened"]


def test_pushes_and_new_bases(github, repo, open_pull, model, site):
    site.configure(strangers="ignore")
    pull, ignored = open_pull(config=REQUIRED), github.open_pull(branch="theirs")
    github.bare.git("branch", "stable", "main")
    model.reviews(gate := Gate(report()))
    site.start()
    github.say(pull, "writer", "@helper review")
    assert gate.reached.wait(60)

    def checks():
        assert answered(github.say(pull, "writer", "@helper help"))
        return [check["conclusion"] for check in github.checks if check["head_sha"] == pull.head]

    for n in range(8):
        repo.commit({"notes.txt": str(n)})
        github.push(pull)
        until(lambda n=n: len([line for line in site.logged("queued") if line.get("kind") == "push"]) > n)
    gate.opened.set()
    assert len(checks()) == 1 and len(github.checks) == 2

    github.retarget(pull, "stable")
    assert len(checks()) == 2

    pull.base = "main"
    github.note(pull, "base_ref_changed", "edited", by="visitor")
    assert checks()[2:] == ["failure"] and "against its new base" in github.checks[-1]["output"]["title"]

    skips = len(site.logged("`strangers` is `ignore`"))
    repo.git("checkout", "-q", github.main)
    github.push_main(repo.commit({".pullwright.yml": "broken: ["}))
    github.move_head(ignored, pull.head, by="visitor")
    until(lambda: site.logged("`strangers` is `ignore`")[skips:])
    assert len(github.checks) == 4


def test_calls_wait_for_other_jobs_reservations(github, open_pull, model, site):
    pulls = [open_pull(), *(github.open_pull(branch=f"topic-{n}") for n in range(3))]
    model.reviews(Say(calls=report().calls, delay_s=1))
    site.configure(daily_budget_usd=0.3)
    site.start()

    asks = [github.say(pull, "writer", "@helper review") for pull in pulls]

    assert all(map(answered, asks)) and model.bill() < 0.1
    assert [check["conclusion"] for check in github.checks] == ["success"] * 4


def test_reserved_is_not_spent_and_a_stopped_stream_costs_what_it_can_have(github, open_pull, model, site):
    pull = open_pull()
    model.script("reply", gate := Gate(reply()))
    site.start()
    path = thread_path(site, pull)
    site.api("POST", f"{path}/messages", text="Why?")
    assert gate.reached.wait(60)

    running = site.api("GET", path).json()
    site.api("POST", f"{path}/stop")
    stopped = once_idle(site, path)
    gate.opened.set()

    assert running["cost_usd"] == stopped["reserved_usd"] == 0
    assert 0 < stopped["cost_usd"] < running["reserved_usd"] / 2


def test_a_push_that_fails_and_a_pull_request_that_closes(github, open_pull, model, site):
    pull, faults = open_pull(), [502]
    github.git_fault = lambda target: faults.pop() if faults and "git-receive-pack" in target else None
    site.start()
    path = thread_path(site, pull)

    def ask(text):
        assert answered(github.say(pull, "writer", text))
        return statuses(github, pull)[-1]

    model.script("reply", adds("one.txt"))
    assert ask("@helper fix it") == "fix pushed" and not faults

    github.say(pull, "visitor", "A stranger's words hold the next fix for approval.")
    model.script("reply", adds("two.txt"))
    assert ask("@helper fix more") == "waiting for approval"
    approval = re.search(r"@helper approve \w+", github.said(pull, APP_BOT)[-1]["body"])[0]
    github.refuses_pushes = True
    assert ask(approval) == "waiting for approval"
    assert site.api("GET", f"{path}/entries").json()["entries"][-1]["fix"] == approval.split()[-1]
    github.refuses_pushes = False
    assert ask(approval) == "fix pushed"

    model.script("reply", adds("three.txt"))
    ask("@helper fix the rest")
    branches = github.branches()
    github.close(pull)
    ask(re.search(r"@helper approve \w+", github.said(pull, APP_BOT)[-1]["body"])[0])
    shown = github.said(pull, APP_BOT)[-1]["body"]
    assert "is closed" in shown and "three.txt" in shown
    assert github.branches() == branches and len(github.pulls) == 1


def test_fix_now_takes_our_own_findings(github, open_pull, model, site, sandbox):
    pull = open_pull(config="tests: {command: 'python3 -m pytest {target}'}", base={"tests/test_cart.py": CART_TESTS})
    model.reviews(report(claim(proof_path="tests/test_proof.py", proof_code=EMPTY_CART_TEST)), None)
    model.script("reply", agent(call("edit_file", **GUARD), DELIVER, reply()))
    site.start()
    assert answered(github.say(pull, "writer", "@helper review")) and github.checks[0]["conclusion"] == "failure"

    site.api("PUT", thread_path(site, pull) + "/autofix", enabled=True, now=True)

    until(lambda: pull.threads[0]["_resolved_by"], 120)
    assert "An empty cart divides by zero" in model.of("reply")[0].text
    assert github.bare.git("show", f"{pull.head}:cart.py") == CART.strip()


def test_slash_commands_form_webhooks_and_a_repository_shared_with_the_action(github, repo, open_pull, model, site):
    pull = open_pull()
    site.start()
    payloads = []

    def send_as_a_form(name, body):
        payloads.append(site.webhook(name, urlencode({"payload": body}).encode()))

    github.on_webhook = send_as_a_form
    assert answered(github.say(pull, "writer", "/pullwright override it is fine")) and payloads[0] == 202
    assert [site.webhook("issues", body) for body in (b"payload=%7B", b"[]", b"\xff")] == [400] * 3

    github.push_main(repo.commit({WORKFLOW: files("pullwright.app").joinpath("templates/workflow.yml").read_text()}))
    left = github.say(pull, "writer", "/pullwright override the Action does this")
    assert answered(github.say(pull, "writer", "@helper override: the Action does not hear this"))

    assert reactions(left) == set()
    assert [check["output"]["title"].partition(": ")[2] for check in github.checks] == [
        "it is fine",
        "the Action does not hear this",
    ]


def test_jobs_that_an_earlier_release_began_finish_once(github, open_pull, model, site, monkeypatch):
    """The samples are of a server that was killed at five jobs. These dates give the commits that they name."""
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2026-01-01T00:00:00Z")
    pull = open_pull({"cart.py": CART_WITHOUT_GUARD})
    decided, begun, delivering = (github.open_issue(age_s=3600) for _ in range(3))
    asks = []
    for thread, id in ((pull, 1003), (decided, 1005), (begun, 1007), (begun, 1009), (delivering, 1011)):
        asks.append(github.say(thread, "writer", "@helper asked before the upgrade"))
        asks[-1] |= {"id": id, "created_at": github.stamp(-3600)}
    for _ in range(20):
        github.new_id()
    for name, sample in (("pullwright.db", "server-0004-in-flight.sql"), ("queue.db", "queue-1-in-flight.sql")):
        with closing(sqlite3.connect(site.home / name)) as database:
            database.executescript(Path(__file__).with_name("samples").joinpath(sample).read_text())
    model.script("reply", reply("Decided after the upgrade."))

    site.start()

    assert all(map(answered, asks)), json.dumps(site.server.logs)
    assert len(model.heard) == 1 and (len(pull.reviews), len(pull.comments), len(github.checks)) == (1, 1, 1)
    assert ["Decided before" in said["body"] for said in github.said(decided, APP_BOT)] == [True]
    assert ["Decided after" in said["body"] for said in github.said(begun, APP_BOT)] == [True, False]
    assert statuses(github, delivering) == ["pull request opened"] and len(github.pulls) == 5


def test_a_follow_up_does_not_revive_our_closed_pull_request(github, open_pull, model, site):
    open_pull()
    issue = github.open_issue(age_s=60)
    site.configure(auto_issues=False, auto_review=False)
    site.start()
    model.script("reply", adds("first.txt"))
    assert answered(github.say(issue, "writer", "@helper fix it"))
    model.script("reply", gate := Gate(adds("second.txt")))
    ask = github.say(issue, "writer", "@helper and more")
    assert gate.reached.wait(60)

    github.close(github.pulls[2])
    gate.opened.set()

    assert answered(ask) and len(github.pulls) == 3
    assert "that it builds on has been closed" in github.said(issue, APP_BOT)[-1]["body"]


def test_a_new_base_voids_the_check_though_its_job_is_stopped_or_the_timeline_is_silent(github, open_pull, model, site):
    pull = open_pull(config=REQUIRED)
    github.bare.git("branch", "stable", "main")
    model.reviews()
    model.script("reply", gate := Gate(reply()))
    site.start()
    assert answered(github.say(pull, "writer", "@helper review")) and github.checks[-1]["conclusion"] == "success"
    github.say(pull, "writer", "@helper hold the thread")
    assert gate.reached.wait(60)

    pull.base = "stable"
    github.say(pull, "visitor", "Nothing in the timeline tells of the new base.")
    until(lambda: [line for line in site.logged("queued") if line.get("kind") == "push"])
    site.api("POST", f"{thread_path(site, pull)}/stop")
    gate.opened.set()

    until(lambda: github.checks[-1]["conclusion"] == "failure")
    assert "against its new base" in github.checks[-1]["output"]["title"]


def test_who_delivers_a_held_fix_beside_the_action(github, repo, open_pull, model, site, run, monkeypatch):
    pull = open_pull()
    github.say(pull, "visitor", "A stranger's words hold each fix for approval.")
    site.start()

    def approve_the_last():
        id = re.search(r" approve (\w{12})", github.said(pull)[-1]["body"])[1]
        return github.say(pull, "writer", f"/pullwright approve {id}")

    monkeypatch.setenv("GITHUB_TOKEN", WRITER_TOKEN)
    model.script("reply", adds("by-a-writer.txt"))
    run("fix", github.address(pull), "--post")
    assert answered(approve_the_last()) and statuses(github, pull) == ["fix pushed"]

    workflow = files("pullwright.app").joinpath("templates/workflow-fix.yml").read_text()
    repo.git("switch", "-q", "--detach", github.main)
    github.push_main(repo.commit({FIX_WORKFLOW: workflow}))
    model.script("reply", adds("by-the-app.txt"))
    assert answered(github.say(pull, "writer", "@helper add another"))
    assert answered(approve_the_last()) and statuses(github, pull)[-1] == "fix pushed"


@pytest.mark.parametrize(
    ("kind", "made_at", "may_push", "is_dropped"),
    [
        ("comment", 9, False, True),
        ("comment", 10, True, True),
        ("comment", 10, False, False),
        ("comment", 11, True, False),
        ("web", 10.4, False, True),
        ("web", 10.6, True, False),
    ],
)
def test_a_request_that_was_on_its_way_at_a_stop(tmp_path, kind, made_at, may_push, is_dropped):
    with closing(Database(tmp_path / "test.db")) as database:
        Conversation(database, "thread").open("host", PullRef("octo/shop", 1), "")
        stop_thread(database, "thread", "admin", 10.5)

        assert (
            came_before_a_stop(database, "thread", ActivityItem(key="key", kind=kind, time=made_at), may_push=may_push)
            == is_dropped
        )


def test_a_posted_failure_names_no_path_of_the_machine():
    error = GitError(
        "git: cannot lock '/srv/pullwright/mirrors/a.git/config' for https://host/octo/shop.git, see /pullwright"
    )

    for posted in (wording.failure(error), verdicts.of_error(error).summary):
        assert "srv" not in posted and "host/octo/shop.git" in posted and "cannot lock" in posted
