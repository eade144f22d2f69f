"""How the server delivers a fix, and when it holds one back."""

import re

import pytest

from support.demo import statuses
from support.fixes import DELIVER, GUARD, adds
from support.github.apps import APP_BOT
from support.model_server import agent, call, claim, reply, report
from support.repos import CART, CART_TESTS, EMPTY_CART_TEST
from support.scenes import until
from support.web import Gate, answered, thread_path

pytestmark = pytest.mark.usefixtures("without_auto_issues")


def test_a_fix_that_cannot_be_pushed_is_not_lost(github, open_pull, model, site):
    pull, faults = open_pull(), [502]
    github.git_fault = lambda target: faults.pop() if faults and "git-receive-pack" in target else None
    site.start()
    path = thread_path(site, pull)

    def ask(text):
        assert answered(github.say(pull, "writer", text))
        return statuses(github, pull)[-1]

    a_push_is_tried_again_after_a_502(model, faults, ask)
    a_refused_push_leaves_the_fix_held(github, model, site, pull, path, ask)
    a_fix_for_a_closed_pull_request_is_shown(github, model, pull, ask)


def a_push_is_tried_again_after_a_502(model, faults, ask):
    model.script("reply", adds("one.txt"))
    assert ask("@helper fix it") == "fix pushed" and not faults


def a_refused_push_leaves_the_fix_held(github, model, site, pull, path, ask):
    github.say(pull, "visitor", "A stranger's words hold the next fix for approval.")
    model.script("reply", adds("two.txt"))
    assert ask("@helper fix more") == "waiting for approval"
    approval = re.search(r"@helper approve \w+", github.said(pull, APP_BOT)[-1]["body"])[0]
    github.refuses_pushes = True
    assert ask(approval) == "waiting for approval"
    assert site.api("GET", f"{path}/entries").json()["entries"][-1]["fix"] == approval.split()[-1]
    github.refuses_pushes = False
    assert ask(approval) == "fix pushed"


def a_fix_for_a_closed_pull_request_is_shown(github, model, pull, ask):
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
