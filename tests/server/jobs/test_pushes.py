"""What a push or a new base does to a pull request's check."""

import pytest

from support.model_server import reply, report
from support.scenes import until
from support.web import Gate, answered, thread_path

pytestmark = pytest.mark.usefixtures("without_auto_issues")
REQUIRED = "tests: {enabled: false}\ngate: {required: true}"


def test_a_required_check_follows_the_head_and_the_base(github, repo, open_pull, model, site):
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

    pushes_during_a_review_get_one_check(github, repo, site, pull, gate, checks)
    a_writers_new_base_gets_a_new_check(github, pull, checks)
    a_strangers_new_base_fails_the_check(github, pull, checks)
    an_ignored_strangers_push_gets_no_check(github, repo, site, ignored, pull)


def pushes_during_a_review_get_one_check(github, repo, site, pull, gate, checks):
    for n in range(8):
        repo.commit({"notes.txt": str(n)})
        github.push(pull)
        until(lambda n=n: len([line for line in site.logged("queued") if line.get("kind") == "push"]) > n)
    gate.opened.set()
    assert len(checks()) == 1 and len(github.checks) == 2


def a_writers_new_base_gets_a_new_check(github, pull, checks):
    github.retarget(pull, "stable")
    assert len(checks()) == 2


def a_strangers_new_base_fails_the_check(github, pull, checks):
    pull.base = "main"
    github.note(pull, "base_ref_changed", "edited", by="visitor")
    assert checks()[2:] == ["failure"] and "against its new base" in github.checks[-1]["output"]["title"]


def an_ignored_strangers_push_gets_no_check(github, repo, site, ignored, pull):
    skips = len(site.logged("`strangers` is `ignore`"))
    repo.git("checkout", "-q", github.main)
    github.push_main(repo.commit({".pullwright.yml": "broken: ["}))
    github.move_head(ignored, pull.head, by="visitor")
    until(lambda: site.logged("`strangers` is `ignore`")[skips:])
    assert len(github.checks) == 4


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
