"""Benchmarks of the real server on SQLite, with the GitHub stand-in and a model that answers at once."""

import json
import multiprocessing
import random
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, redirect_stdout
from typing import get_args

import httpx2
from playwright.sync_api import sync_playwright

from channel import megabytes
from pullwright.domain.findings import SEVERITIES, Evidence
from pullwright.domain.outcomes import FindingOutcome
from pullwright.domain.pulls import PullRef
from pullwright.domain.turns import TranscriptEntry
from pullwright.server.jobs.ledger import day_of
from pullwright.store import tables
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from support.github import GitHub
from support.github.apps import APP_BOT
from support.github.hooks import signed
from support.github.issues import reactions
from support.model_server import ModelServer, reply
from support.repos import CART, Repo
from support.scenes import until
from support.servers import SECRET, Deployment
from support.tools import open_browser


@contextmanager
def deployed(folder, repositories=1, **account):
    """Start the server and its stand-ins, with this many repositories and these settings for the account."""
    source = Repo(folder / "source")
    with GitHub(folder / "github", source) as github, ModelServer() as model:
        github.validates = False
        github.push_main(source.commit({"cart.py": CART}))
        for n in range(1, repositories):
            github.add_repository(f"octo/shop{n}").open_issue(age_s=3600)
        model.script("reply", lambda heard: reply(f"Re: {heard.text.rpartition('@helper ')[2].split()[0]}"))
        site = Deployment(github, folder / "home")
        site.env["ANTHROPIC_BASE_URL"] = model.url
        site.configure(daily_budget_usd=1000, auto_issues=False, **account)
        try:
            site.start(polled=repositories)
            yield github, site
        finally:
            with redirect_stdout(None):
                site.close()


def send_webhooks(url, seconds, results):
    """Send 100 webhooks a second, and put each one's status and milliseconds on the queue `results`.

    It runs in a process of its own. A request is timed from when it was due, so that a stall cannot hide itself.
    """
    with closing(httpx2.Client()) as http, ThreadPoolExecutor(20) as pool:
        start = time.perf_counter() + 0.5

        def send(n):
            payload = {"action": "labeled", "repository": {"full_name": "octo/shop"}, "issue": {"number": n % 100 + 1}}
            body = json.dumps(payload | {"padding": "x" * 10_000}).encode()
            time.sleep(max(0, start + n / 100 - time.perf_counter()))
            headers = {"X-GitHub-Event": "issues", "X-Hub-Signature-256": signed(SECRET, body)}
            status = http.post(f"{url}/webhooks/github", content=body, headers=headers).status_code
            return status, (time.perf_counter() - start - n / 100) * 1000

        results.put(list(pool.map(send, range(100 * seconds))))


def wait_for_eyes(github, issue):
    """Mention the bot, and return the milliseconds until it reacts with 👀."""
    began, comment = time.perf_counter(), github.say(issue, "writer", "@helper hello")
    until(lambda: "eyes" in reactions(comment))
    wait_ms = (time.perf_counter() - began) * 1000
    until(lambda: "rocket" in reactions(comment))
    return wait_ms


def webhooks(folder):
    """Measure how soon a mention gets its reaction, and how fast webhooks are answered under load."""
    with deployed(folder / "webhooks") as (github, site):
        issues = [github.open_issue(age_s=60) for _ in range(100)]
        # Syncs are paced after the first 100, and the allowance takes 25 s to come back.
        for when, rest_s in (("after 100 new issues", 0), ("on a quiet server", 30)):
            time.sleep(rest_s)
            waits = [wait_for_eyes(github, issue) for issue in issues[:30]]
            text = (
                f"mention to 👀 {when}, 30 times: median {statistics.median(waits):.0f} ms, worst {max(waits):.0f} ms"
            )
            yield text, max(waits) < 1000

        spawning = multiprocessing.get_context("spawn")
        results = spawning.Queue()
        spawning.Process(target=send_webhooks, args=(site.server.url, 20, results)).start()
        statuses, times = zip(*results.get(), strict=True)
        median, high = statistics.median(times), statistics.quantiles(times, n=100)[-1]
        text = f"2,000 webhooks at 100 a second: median {median:.0f} ms, 99th percentile {high:.0f} ms"
        yield text, set(statuses) == {202} and high < 100


def burst(folder):
    """Check that 500 mentions sent at once are each answered once, in order."""
    with deployed(folder / "burst") as (github, site):
        github.limit = 10**6
        issues, began = [github.open_issue(age_s=60) for _ in range(100)], time.perf_counter()
        mentions = [github.say(issue, "writer", f"@helper {issue.number}.{n}") for n in range(5) for issue in issues]
        until(lambda: time.sleep(0.5) or all("rocket" in reactions(comment) for comment in mentions), 900)
        seconds = time.perf_counter() - began
        time.sleep(25)
        in_order = sum(
            [post["body"].split("\n\n")[1] for post in github.said(issue, APP_BOT)]
            == [f"Re: {issue.number}.{n}" for n in range(5)]
            for issue in issues
        )
        yield (
            f"500 mentions: {in_order} of 100 threads answered once each and in order, in {seconds:.0f} s",
            in_order == 100,
        )
        size = megabytes(site.server.process.pid)
        yield f"the idle server after that: {size:.0f} MB", size < 300


def many_repositories(folder, seconds=120):
    """Measure the requests and the memory that 200 quiet repositories take."""
    with deployed(folder / "many", repositories=200) as (github, site):
        first, spent, requests = github.spent, github.spent, len(github.requests)
        time.sleep(seconds)
        rate, spent = (len(github.requests) - requests) * 60 / seconds, github.spent - spent
        text = (
            f"200 idle repositories: {first} calls to start, then {rate:.0f} requests a minute, of which {spent} count"
        )
        yield text, first < 1000 and 0 < rate < 900 and spent == 0
        size = megabytes(site.server.process.pid)
        yield f"the idle server meanwhile: {size:.0f} MB", size < 250


def add_findings_and_costs(database):
    """Give each of the 10,000 threads five findings, and a review of ten calls within the last 90 days."""
    pick, now, rows = random.Random(1).choice, time.time(), defaultdict(list)
    for n in range(1, 10_001):
        at, place = now - n * 777, {"thread": f"thread-{n}", "repository": f"octo/shop{n % 20}"}
        for k in range(5):
            kinds = {
                "severity": pick(SEVERITIES),
                "evidence": pick(get_args(Evidence)),
                "outcome": pick(get_args(FindingOutcome)),
            }
            words = {
                "title": "An empty cart divides by zero",
                "place": "cart.py:6",
                "url": f"https://example.invalid/{n}",
            }
            rows[tables.findings].append(
                {"id": f"{n}-{k}", "state": "open", "created_at": at, **kinds, **words, **place}
            )
        causes = {"why_incomplete": pick(("", "budget")), "why_untested": pick(("", "no_tests"))}
        rows[tables.reviews].append({"job": f"job-{n}", "created_at": at, "is_recheck": False, **causes, **place})
        charge = {
            "job": f"job-{n}",
            "account": "main",
            "repository": place["repository"],
            "day": day_of(at),
            "usd": 0.02,
        }
        rows[tables.charges] += [charge | {"is_turn": False, "is_strangers": False, "is_priced": True}] * 10
        rows[tables.audit].append(
            {"key": str(n), "created_at": at, "actor": "admin", "action": "stopped", "what": "the work", **place}
        )
    with database.transaction() as connection:
        for table, added in rows.items():
            connection.execute(table.insert(), added)


def pages(folder):
    """Time the web app's pages on a large database."""
    with deployed(folder / "pages") as (github, site), closing(Database(site.home / "pullwright.db")) as database:
        words = "The guard at `cart.py:6` is **missing**.\n\n```python\nassert average([]) == 0\n```\n" * 3
        with database.transaction():
            for n in range(1, 10_001):
                conversation = Conversation(database, f"thread-{n}")
                conversation.open(github.url, PullRef(f"octo/shop{n % 20}", n), f"{github.url}/octo/shop/pull/{n}")
                conversation.update(title=f"Change number {n}")
                for k in range(1000 if n == 1 else 3):
                    conversation.add(
                        TranscriptEntry(
                            key=f"{k}",
                            role="reply" if k % 2 else "message",
                            text=f"{words} {k}",
                            author="writer",
                            is_writer=True,
                        )
                    )
            add_findings_and_costs(database)
        slowest = {}
        for path in (
            "/",
            "/threads/thread-2",
            "/threads/thread-1",
            "/parts/sidebar?q=number+77",
            "/overview",
            "/settings",
            "/findings",
            "/findings?repository=octo/shop7&severity=low&evidence=tool&outcome=fixed",
            "/findings?offset=40000",
            "/audit",
        ):
            times = []
            for _ in range(21):
                began = time.perf_counter()
                assert site.get(path).status_code == 200
                times.append((time.perf_counter() - began) * 1000)
            slowest[path] = statistics.median(times[1:])
        text = ", ".join(f"{path} {ms:.0f} ms" for path, ms in slowest.items())
        yield f"pages with 10,000 threads and 50,000 findings, median of 20: {text}", max(slowest.values()) < 100

        with sync_playwright() as playwright:
            page = open_browser(playwright).new_page()
            page.goto(site.server.first_link().split()[-1])
            began = time.perf_counter()
            page.goto(f"{site.server.url}/threads/thread-1")
            page.get_by_text("999", exact=True).wait_for()
            seconds = time.perf_counter() - began
        yield f"a thread of 1,000 messages opens in Chromium in {seconds:.2f} s", seconds < 1
