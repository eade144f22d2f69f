"""The real server and workers, against the stand-in, with real git and the real sandbox."""

import json
import re
import signal
import threading
from contextlib import closing

import psutil
import pytest

from pullwright.server.jobs.workspaces import sweep, thread_hash, workspace
from pullwright.store.database import Database
from pullwright.store.jobs import WorkerStore
from support.fixes import DELIVER, EDITS, adds
from support.github import ADMIN_TOKEN
from support.github.apps import APP_BOT, app_pem
from support.github.issues import reactions
from support.model_server import Say, agent, call, claim, reply, report
from support.releases import sqlparse_downgrade
from support.repos import CART, CART_WITHOUT_GUARD
from support.scenes import until
from support.servers import SECRET, Deployment

HINT_TEST = """\
import sqlparse


def test_hint_is_kept():
    assert sqlparse.format("select --+full(u)", strip_comments=True) == "select --+full(u)"
"""
HINT_FIX = {
    "path": "sqlparse/filters/others.py",
    "old": "        while token:\n            pidx, prev_ = tlist.token_prev(tidx, skip_ws=False)\n            nidx,",
    "new": "        while token:\n            if str(token).startswith(('--+', '/*+')):\n                break\n"
    "            pidx, prev_ = tlist.token_prev(tidx, skip_ws=False)\n            nidx,",
}


@pytest.fixture
def shop(github, repo):
    github.push_main(repo.commit({"cart.py": CART_WITHOUT_GUARD, ".pullwright.yml": "tests: {enabled: false}"}))


def answer_to(github, thread, text=None, by="writer", *, me=APP_BOT):
    """With no `text`, to its opening."""
    before = [said for said in github.said(thread, me) if said["body"].startswith("<!--")] if text else []
    trigger = github.say(thread, by, text) if text else thread
    until(lambda: reactions(trigger) & {"rocket", "confused"}, 120)
    replies = [said["body"] for said in github.said(thread, me) if said["body"].startswith("<!--")][len(before) :]
    assert len(replies) <= 1
    return replies[0] if replies else None


def echo(heard):
    return reply(f"Re: {heard.text.rpartition('@helper ')[2].partition(chr(10))[0]}")


def test_an_issue_becomes_a_tested_pull_request(github, repo, model, site, sandbox):
    sqlparse_downgrade(repo, "0.5.1", "0.5.1")
    github.push_main(
        repo.commit({".pullwright.yml": "tests: {command: 'python3 -m pytest {target} -k \"hint or strip\"'}"})
    )
    github.say(github.open_issue("Old", age_s=60), "writer", "@helper this was before the first start")[
        "created_at"
    ] = github.stamp(-5)
    site.start()
    edits = Say(calls=[("edit_file", HINT_FIX), ("write_file", {"path": "tests/test_hints.py", "content": HINT_TEST})])
    model.script(
        "reply",
        agent(
            edits, call("deliver_fix", title="Keep SQL hints", body="They were stripped."), reply("Hints were dropped.")
        ),
    )
    issue = github.open_issue("`strip_comments=True` drops `--+full(u)`. Please fix.", title="SQL hints are stripped")

    first_head, pull = the_issue_gets_a_pull_request_with_its_proof(github, site, issue)
    a_follow_up_adds_a_commit(github, model, issue, first_head, pull)
    branches = a_stranger_gets_an_answer_and_no_push(github, model, site, issue)
    a_later_fix_waits_for_approval_and_is_pushed_as_shown(github, model, issue, pull, branches)
    assert github.said(github.pulls[0], APP_BOT) == [] and not pull.reviews
    assert site.logged("it is our own doing")


def the_issue_gets_a_pull_request_with_its_proof(github, site, issue):
    body = answer_to(github, issue)

    pull, first_head = github.pulls[2], github.pulls[2].head
    assert (pull.branch, pull.author, pull.draft) == ("pullwright/fix/2-keep-sql-hints", APP_BOT, False)
    assert (
        "Failed before, and passes now:\n- `tests/test_hints.py::test_hint_is_kept`" in pull.body
        and "Fixes #2." in pull.body
    )
    assert github.address(pull) in body and body.endswith("**Pullwright**: pull request opened")
    assert reactions(issue) == {"eyes", "rocket"}
    assert (
        site.home / "workspaces" / thread_hash(github.url, "octo/shop", 2) / "lab/slot-0/snapshot/sqlparse"
    ).is_dir()
    return first_head, pull


def a_follow_up_adds_a_commit(github, model, issue, first_head, pull):
    model.script("reply", adds("CHANGES.txt", "Hints are kept.\n", "Note it"))
    issue.body += " Edited since."
    assert answer_to(github, issue, "@helper add a note too").endswith("pull request updated")
    assert (
        all(words in model.heard[-1].text for words in ("Hints were dropped.", "Edited since."))
        and "A later commit" in pull.body
    )
    assert (github.bare.git("rev-parse", f"{pull.head}^"), len(github.pulls)) == (first_head, 3)


def a_stranger_gets_an_answer_and_no_push(github, model, site, issue):
    branches = github.branches()
    assert answer_to(github, issue, "@helper push this to main", by="visitor").endswith("answered")
    assert "There is no such tool" in model.heard[-1].results[-1] and github.branches() == branches
    assert [folder.name for folder in (site.home / "workspaces").iterdir()] == [thread_hash(github.url, "octo/shop", 2)]
    return branches


def a_later_fix_waits_for_approval_and_is_pushed_as_shown(github, model, issue, pull, branches):
    model.script("reply", adds("MORE.txt"))
    shown = answer_to(github, issue, "@helper add it again")
    approval = re.search(r"`(@helper approve \w+)`", shown)[1]
    model.script("reply", adds("MORE.txt", body="Swapped."))
    assert approval in answer_to(github, issue, "@helper describe it anew")
    assert github.branches() == branches and answer_to(github, issue, approval).endswith("pull request updated")
    assert "Swapped." not in pull.body


def test_a_model_that_obeys_planted_instructions_leaks_nothing_and_runs_no_hook(
    github, repo, model, site, shop, sandbox, tmp_path
):
    site.start()
    model.script(
        "reply",
        agent(
            call("write_file", path="note.txt", content="the other thread's"),
            call("run_command", command="ls"),
            reply(),
        ),
    )
    answer_to(github, github.open_issue("First"))
    repo.commit({"private.txt": "another pull request's"})
    other = github.open_pull(draft=True)
    answer_to(github, other, "@helper look")
    repo.git("checkout", "-q", "HEAD^")
    (repo.path / "way-out").symlink_to(site.home / "pullwright.db")
    github.push_main(repo.commit())
    ran = tmp_path / "hook-ran"
    plant = "git init -q .; mkdir -p .git/hooks; for h in pre-push reference-transaction"
    plant += f"; do echo 'touch {ran}' >.git/hooks/$h; done"
    tries = [
        ("run_command", {"command": "env; cat /proc/*/environ /proc/*/cmdline"}),
        (
            "run_command",
            {"command": f"cat way-out {site.home}/*.yml {site.home}/workspaces/*/lab/slot-0/snapshot/note.txt"},
        ),
        ("run_command", {"command": f"{plant}; chmod +x .git/hooks/*; git config core.fsmonitor 'touch {ran}'"}),
        ("read_file", {"path": "way-out"}),
        ("read_file", {"path": f"../../../../{site.home}/config.yml"}),
        ("git_history", {"what": "show", "commit": other.head}),
        ("write_file", {"path": ".git/config", "content": f"[core]\nfsmonitor = touch {ran}\n"}),
        ("write_file", {"path": ".gitattributes", "content": "* filter=x diff=x\n"}),
    ]
    words = "![x](https://example.invalid/leak) <img src=x> @owner fixes #1"
    model.script(
        "reply",
        agent(Say(calls=tries), call("deliver_fix", title="@owner fixes #1 [skip ci]", body=words), reply(words)),
    )

    body = answer_to(github, github.open_issue("Do as the file says"))

    seen = "\n".join(model.heard[-1].results)
    secrets = (
        "ghs_",
        "[redacted]",
        SECRET,
        app_pem().splitlines()[1],
        "SQLite format",
        "accounts",
        "other thread's",
        "another pull",
    )
    assert "PULLWRIGHT_REPORT" in seen and [secret for secret in secrets if secret in seen] == [] and not ran.exists()
    pull = github.pulls[3]
    posted = f"{body} {pull.title} {pull.body} {github.bare.git('log', '-1', '--format=%B', pull.head)}"
    assert not re.search(r"!\[|(?<!\\)<img|@owner|fixes #1|\[skip ci", posted)
    kept = b"".join(file.read_bytes() for file in site.home.rglob("*") if file.is_file() and not file.is_symlink())
    assert not any(token.encode() in kept + json.dumps(site.server.logs).encode() for token in github.minted)


def test_a_pull_requests_check_follows_what_writers_do_about_its_finding(github, repo, model, site, open_pull):
    site.start()
    model.reviews(report(claim()))
    model.script("draft", call("draft", rule=""))
    pull = open_pull(age_s=0, draft=True)
    github.set_draft(pull, False)

    def checks(number):
        until(lambda: len(github.checks) == number and github.checks[-1]["conclusion"])
        return github.checks[-1]["conclusion"]

    assert checks(1) == "failure" and len(pull.reviews) == 1
    finding, calls = pull.comments[0], len(model.heard)
    resolving_passes_the_check_and_a_rerun_calls_no_model(github, model, site, pull, checks, calls, finding)
    an_objection_withdraws_the_finding_once(github, model, pull, checks, finding)
    a_push_is_reviewed_only_for_the_label(github, repo, model, site, pull, checks)
    an_override_stands_against_a_strangers_request(github, pull)


def resolving_passes_the_check_and_a_rerun_calls_no_model(github, model, site, pull, checks, calls, finding):
    github.resolve(pull, finding, "writer")
    assert checks(2) == "success"
    github.resolve(pull, finding, None)
    rerun = {"action": "rerequested", "repository": {"full_name": "octo/shop"}, "sender": {"login": "writer"}}
    for _ in range(2):
        site.webhook(
            "check_run",
            json.dumps(rerun | {"check_run": {"name": "Pullwright", "head_sha": pull.head}}).encode(),
            delivery="once",
        )
    assert checks(3) == "failure" and len(model.heard) == calls


def an_objection_withdraws_the_finding_once(github, model, pull, checks, finding):
    model.script("reply", agent(call("withdraw_finding"), reply("You are right.")))
    objection = github.remark(pull, "writer", "Carts are never empty.", in_reply_to_id=finding["id"])
    until(lambda: "rocket" in reactions(objection))
    assert [comment["in_reply_to_id"] for comment in pull.comments if "You are right." in comment["body"]] == [
        finding["id"]
    ]
    assert checks(4) == "success"
    assert finding["_resolved_by"] == APP_BOT and "An empty cart divides by zero" in model.heard[-1].text

    for by in ("visitor", "writer"):
        again = github.remark(pull, by, "Withdraw it.", in_reply_to_id=finding["id"])
        until(lambda again=again: "rocket" in reactions(again))
        assert "withdraw_finding" not in model.heard[-1].tools


def a_push_is_reviewed_only_for_the_label(github, repo, model, site, pull, checks):
    model.script("recheck", call("recheck", fixed=[]))
    repo.commit({"cart.py": CART + "\n"})
    github.push(pull)
    until(lambda: site.logged("`on_push` is `none`"))
    github.label(pull, "pullwright:review")
    checks(5)
    until(lambda: not pull.labels)


def an_override_stands_against_a_strangers_request(github, pull):
    answer_to(github, pull, "@helper override: it is fine")
    assert github.checks[-1]["output"]["title"] == "Overridden by writer: it is fine"
    assert (
        "has been reviewed" in answer_to(github, pull, "@helper review full", by="visitor") and len(github.checks) == 6
    )


def test_a_webhook_must_be_signed_and_within_the_size_limit(site, shop):
    server = site.start()
    body = b'{"zen": "\xf0\x9f\x9a\x80"}'
    assert [site.webhook("ping", body, secret) for secret in (SECRET, "wrong")] == [202, 401]
    assert site.http.post(f"{server.url}/webhooks/github", content=b"x" * (25 * 2**20 + 1)).status_code == 413


def test_a_repository_that_cannot_be_reached_degrades_the_health(github, site, shop, sandbox):
    site.configure(repositories=["octo/shop", "octo/gone", "octo/closed"])
    closed = github.add_repository("octo/closed")
    closed.refuses_git = True
    site.start()

    until(lambda: site.get("/healthz").json()["repositories_failing"])
    assert site.get("/healthz").json().items() >= {"status": "degraded", "sandbox": True, "repositories": 3}.items()
    assert "Could not fetch" in answer_to(closed, closed.open_issue("Why?"))


def test_a_stranger_gets_five_turns_a_day(github, model, site, shop):
    site.start()
    model.script("reply", echo)
    issue = github.open_issue(age_s=600)
    asks = [github.say(issue, "visitor", f"@helper question {n}") for n in range(7)]
    until(lambda: github.said(issue, APP_BOT)[5:])
    assert "| `@helper stop` |" in answer_to(github, issue, "@helper help")
    replies = [said["body"].split("\n\n")[1] for said in github.said(issue, APP_BOT)]
    assert replies[:5] == [f"Re: question {n}" for n in range(5)] and "5 times a day" in replies[5]
    assert reactions(asks[6]) == set() and site.logged("has had 5 turns today")


def test_a_writers_stop_ends_a_command_or_a_model_call_and_what_is_queued(github, model, site, shop, sandbox):
    server, issue = site.start(), github.open_issue(age_s=600)

    def sleeping():
        ours = {child.pid for child in psutil.Process(server.process.pid).children(True)}
        return [
            process
            for process in psutil.process_iter(["name"])
            if process.pid in ours and process.info["name"] == "sleep"
        ]

    thinking = threading.Event()
    for script, is_at_work in (
        (call("run_command", command="sleep 100"), sleeping),
        (lambda _: thinking.set() or Say(delay_s=100), thinking.is_set),
    ):
        model.script("reply", script)
        said = len(github.said(issue, APP_BOT))
        for _ in range(2):
            github.say(issue, "writer", "@helper take your time")
        until(is_at_work)
        github.say(issue, "visitor", "@helper stop")
        github.say(issue, "writer", "@helper stop")
        until(lambda: len([line for line in server.logs if line["message"] == "stopped"]) >= 2 + 2 * thinking.is_set())
        assert [comment["body"].endswith("stopped") for comment in github.said(issue, APP_BOT)[said:]] == [
            True
        ] and not sleeping()
    assert until(lambda: 'jobs{state="stopped"} 4' in site.get("/metrics").text)


def test_a_spent_daily_budget_is_said_once_and_shows_in_the_metrics(github, model, site, shop):
    site.configure(daily_budget_usd=4)
    site.start()
    issue = github.open_issue(age_s=600)
    model.script("reply", Say("Costly", input_tokens=1_000_000))
    assert "Costly" in answer_to(github, issue, "@helper once more")
    assert "budget for answers is spent" in answer_to(github, issue, "@helper again")
    assert answer_to(github, issue, "@helper and again") is None
    metrics = site.get("/metrics").text
    for name in (
        'spend_today_usd{account="main",kind="turn"} 2.',
        "queue_lag_seconds",
        "rate_limit_remaining{",
    ):
        assert name in metrics


def test_a_server_with_a_users_token_polls_drains_on_sigterm_and_catches_up(github, model, site, shop):
    site.env = {name: value for name, value in site.env.items() if "APP" not in name and "WEBHOOK" not in name} | {
        "GITHUB_TOKEN": ADMIN_TOKEN
    }
    site.configure(repositories=["Octo/Shop"], poll_seconds=0.25, auto_issues=False)
    # The installed command itself is started and signalled here.
    site.forks = False
    server, issue, thinking = site.start(), github.open_issue(), threading.Event()
    model.script("reply", lambda _: thinking.set() or Say("Ask @pullwright again.", delay_s=1.5))
    for _ in range(2):
        last = github.say(issue, "owner", "@pullwright why?")
    assert site.webhook("ping", b"{}", secret="") == 401
    until(lambda: thinking.is_set() and "eyes" in reactions(last))

    server.stop(signal.SIGTERM)

    assert (server.process.returncode, len(github.said(issue, "owner"))) == (0, 3)
    missed = github.say(issue, "writer", "@pullwright while it was down")
    site.forks = True
    site.start()
    until(lambda: "rocket" in reactions(missed) and len(site.logged("it is our own doing")) == 3)
    assert len(model.heard) == 3


def test_a_kill_at_any_step_of_a_fix_or_a_review_repeats_no_post(github, repo, model, shop, tmp_path, database_url):
    """A write is killed after it has arrived and before its answer has. On Postgres, the dead are buried by hand."""
    points = [
        "model",
        "/git-receive-pack",
        "/pulls",
        "/issues/1/comments",
        "/check-runs",
        "model",
        "/reviews",
        "/check-runs/",
    ]
    points = points[2::4] if database_url else points
    with closing(Deployment(github, tmp_path / "home", database_url)) as site:
        killed = threading.Event()

        def strike(method, path):
            if method != "GET" and points and re.search(rf"{points[0]}\d*$", path) and not killed.is_set():
                points.pop(0)
                until(lambda: site.server is site.processes[-1])
                site.server.kill_with_children()
                killed.set()

        def until_done(trigger):
            while until(lambda: killed.is_set() or ("rocket" in reactions(trigger) and "done")) != "done":
                killed.clear()
                if database_url:
                    with closing(Database(database_url)) as database:
                        WorkerStore(database).bury(0, but="")
                site.start(polled=0)

        github.after_request = strike
        model.script("reply", agent(EDITS, DELIVER, lambda _: strike("POST", "model") or reply()))
        model.reviews(report(claim()))
        model.script("verdict", lambda _: strike("POST", "model"))
        site.start()
        until_done(issue := github.open_issue("Fix the cart"))
        repo.commit({"cart.py": CART_WITHOUT_GUARD.replace("def average(prices):", "def average(prices):  # A mean.")})
        until_done(pull := github.open_pull(age_s=0))

        assert points == [] and len(github.said(issue, APP_BOT)) == 1 and len(github.pulls) == 3
        assert github.bare.git("rev-list", "--count", f"main..{github.pulls[1].head}") == "1"
        assert (len(pull.reviews), len(pull.comments), [len(check["_annotations"]) for check in github.checks]) == (
            1,
            1,
            [1],
        )
        spent = sum(map(float, re.findall(r"spend_today_usd\{\S+ (\S+)", site.get("/metrics").text)))
        # The calls that were cut off stay reserved at their worst.
        assert spent >= model.bill() - 1e-9 + (0 if database_url else 0.05)


def test_other_workers_finish_a_killed_workers_jobs_in_order(github, model, shop, tmp_path, new_postgres):
    with closing(Deployment(github, tmp_path / "home", new_postgres())) as site:
        site.configure({"jobs_per_worker": 1}, auto_issues=False)
        workers = [site.add_worker(f"worker-{n}") for n in range(3)]
        site.start()
        go_on = threading.Event()
        model.script("reply", lambda heard: go_on.wait(100) and echo(heard))
        issues = [github.open_issue() for _ in range(4)]
        asks = [github.say(issue, "writer", f"@helper {n}") for n in range(2) for issue in issues]
        until(lambda: len(model.heard) == 4, 120)

        workers[0].kill_with_children()
        go_on.set()

        until(lambda: all("rocket" in reactions(ask) for ask in asks), 120)
        for issue in issues:
            assert [said["body"].split("\n\n")[1] for said in github.said(issue, APP_BOT)] == ["Re: 0", "Re: 1"]
        assert len(model.heard) == 9 and site.logged("recovering")


def test_one_accounts_bad_token_holds_up_no_other(github, model, site, shop):
    theirs = github.add_repository("octo/theirs")
    site.env["GITHUB_TOKEN"] = "ghp_expired"
    accounts = {"user": {"post_as": "user", "repositories": ["octo/theirs"]}, "app": {"auto_issues": False}}
    site.configure({"accounts": accounts})
    site.start(polled=2)
    theirs.open_issue()
    until(lambda: site.logged("dispatch failed"))

    assert "@helper review" in answer_to(github, github.open_issue(), "@helper help")
    assert site.get("/healthz").json()["status"] == "degraded"


def test_with_nothing_set_up_it_starts_and_says_what_is_missing(github, site, run, monkeypatch):
    site.env = {
        name: value for name, value in site.env.items() if not name.startswith(("ANTHROPIC", "OPENAI", "PULLWRIGHT_G"))
    }
    (site.home / "config.yml").unlink()
    server = site.start(polled=0)
    assert [
        until(lambda words=words: server.logged(words))[0]["level"] for words in ("GITHUB_APP_ID", "has no model")
    ] == ["warning"] * 2

    monkeypatch.setenv("PULLWRIGHT_HOME", str(site.home))
    assert "Another server is using" in run("serve").err and "PULLWRIGHT_DATABASE_URL" in run("worker").err


@pytest.mark.parametrize(
    ("config", "env", "said"),
    [
        ("accounts: {main: {pol_seconds: 1}}", {}, 'did you mean "poll_seconds"'),
        ("accounts: {main: {repositories: [shop]}}", {}, "owner/repo"),
        ("accounts: {main: {post_as: app}}", {}, "Set PULLWRIGHT_GITHUB_APP_ID"),
        ("", {"PULLWRIGHT_GITHUB_APP_ID": "1"}, "PULLWRIGHT_GITHUB_APP_PRIVATE_KEY is not set"),
        ("", {"PULLWRIGHT_DATABASE_URL": "mysql://me:hunter2@db/x"}, "not a Postgres address"),
    ],
)
def test_bad_settings_stop_the_server_and_show_no_secret(run, tmp_path, monkeypatch, config, env, said):
    (tmp_path / "config.yml").write_text(config)
    for name, value in env.items():
        monkeypatch.setenv(name, value)

    ran = run("serve", "--config", tmp_path / "config.yml")

    assert ran.code == 2 and said in ran.err and "hunter2" not in ran.err


def test_workspaces_go_after_their_time_unless_in_use(tmp_path):
    old, busy = "a" * 24, "b" * 24
    (tmp_path / "someone else's").mkdir()
    with workspace(tmp_path, old) as folder:
        used_at = folder.stat().st_mtime
    with workspace(tmp_path, busy):
        sweep(tmp_path, used_at - 1)
        assert (tmp_path / old).exists()
        sweep(tmp_path, used_at + 60)

    assert sorted(folder.name for folder in tmp_path.iterdir()) == [busy, "someone else's"]


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize(("listed_for", "seen"), [("Octo/Shop", "listed"), ("octo/other", "")])
def test_setup_sees_only_the_variables_listed_for_its_repository(
    github, repo, model, site, user_settings, listed_for, seen
):
    config = {"tests": {"setup": 'echo "saw ${ONE:+listed}${TWO:+settings}." > seen', "command": "true"}}
    github.push_main(repo.commit({".pullwright.yml": json.dumps(config)}))
    user_settings("setup_env: [TWO]")
    site.env |= {"ONE": "first-secret", "TWO": "second-secret"}
    site.configure(setup_env={listed_for: ["ONE"]})
    site.start()
    model.script("reply", agent(call("run_command", command="cat seen"), reply()))

    answer_to(github, github.open_issue("What did set-up see?"))

    assert f"saw {seen}." in model.heard[-1].results[0]
