"""The server waits out an outage of GitHub, its database or its disk, and then recovers."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from support.demo import statuses
from support.fixes import adds
from support.github import ADMIN_TOKEN
from support.model_server import claim, report
from support.scenes import until
from support.servers import Deployment, full_disk, unreachable
from support.web import Gate, answered

pytestmark = pytest.mark.usefixtures("without_auto_issues")


def ended(site):
    return [line["message"] for line in list(site.server.logs) if "usd" in line]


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
    pull, url = open_pull(), new_postgres()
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
