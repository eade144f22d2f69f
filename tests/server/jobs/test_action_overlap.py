"""The server and the Action share a repository without doing anything twice."""

import re
from importlib.resources import files
from urllib.parse import urlencode

import pytest

from pullwright.app.init import FIX_WORKFLOW, WORKFLOW
from support.demo import statuses
from support.fixes import adds
from support.github import WRITER_TOKEN
from support.github.issues import reactions
from support.web import answered

pytestmark = pytest.mark.usefixtures("without_auto_issues")


def test_a_slash_command_that_comes_as_a_form_is_obeyed(github, open_pull, site):
    pull = open_pull()
    site.start()
    payloads = []

    def send_as_a_form(name, body):
        payloads.append(site.webhook(name, urlencode({"payload": body}).encode()))

    github.on_webhook = send_as_a_form
    assert answered(github.say(pull, "writer", "/pullwright override it is fine")) and payloads[0] == 202
    assert [site.webhook("issues", body) for body in (b"payload=%7B", b"[]", b"\xff")] == [400] * 3


def test_slash_commands_are_left_to_the_action_once_its_workflow_is_there(github, repo, open_pull, site):
    pull = open_pull()
    site.start()
    assert answered(github.say(pull, "writer", "/pullwright override it is fine"))

    github.push_main(repo.commit({WORKFLOW: files("pullwright.app").joinpath("templates/workflow.yml").read_text()}))
    left = github.say(pull, "writer", "/pullwright override the Action does this")
    assert answered(github.say(pull, "writer", "@helper override: the Action does not hear this"))

    assert reactions(left) == set()
    assert [check["output"]["title"].partition(": ")[2] for check in github.checks] == [
        "it is fine",
        "the Action does not hear this",
    ]


def test_the_server_delivers_a_held_fix_that_the_action_would_not(
    github, repo, open_pull, model, site, run, monkeypatch
):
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
