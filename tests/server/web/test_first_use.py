"""The web app: in real Chromium, and its API."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from pullwright.server.accounts.vault import Vault
from pullwright.store.database import Database
from pullwright.store.options import OptionStore
from support import demo
from support.fixes import DELIVER, EDITS
from support.github.apps import app_pem
from support.github.people import OAUTH
from support.model_server import Refuse, Say, agent, call, claim, reply, report
from support.repos import CART_WITHOUT_GUARD
from support.scenes import until
from support.servers import Deployment
from support.web import SCRIPT, agree_to_questions, assert_sound


@pytest.fixture
def site(github, repo, model, tmp_path):
    github.validates = False
    demo.stock_shop(github, repo, "tests: {enabled: false}")
    with closing(Deployment(github, tmp_path / "home")) as deployment:
        yield deployment


def test_from_the_first_start_to_a_pushed_fix(github, repo, model, site, page):
    site.env = {name: value for name, value in site.env.items() if "_APP_" not in name}
    server = site.start(polled=0)
    page.goto(f"{server.url}/settings")
    expect(page.get_by_role("heading", name="Sign in to Pullwright")).to_be_visible()
    assert_sound(page)
    link = server.first_link().split()[-1]
    page.goto(link)
    expect(page.get_by_text("Nothing has happened yet")).to_be_visible()
    assert httpx2.get(link).status_code == 401

    page.get_by_role("link", name="Go to Settings").click()
    page.get_by_role("button", name="Create the App").click()
    page.wait_for_url("**/installations/new")
    assert "The App is not installed" in until(lambda: "Still to" in (text := site.get("/settings").text) and text)
    page.get_by_role("link", name="Install").click()
    assert page.get_by_role("switch", name="octo/shop").count() == 1
    until(lambda: site.get("/healthz").json()["repositories_polled"])
    assert github.manifest["public"] is False and {"workflows", "administration"}.isdisjoint(
        github.manifest["default_permissions"]
    )
    page.reload()
    page.get_by_role("switch", name="octo/shop").check()
    page.get_by_label("What the token is for").fill(SCRIPT)
    page.keyboard.press("Enter")
    token = page.locator("#new-tokens code").inner_text()
    page.reload()
    expect(page.get_by_role("switch", name="octo/shop")).to_be_checked()
    assert_sound(page)
    with closing(sqlite3.connect(site.home / "pullwright.db")) as database:
        dump = "".join(database.iterdump())
    assert not any(each in dump for each in (app_pem().splitlines()[1], token, link.rpartition("=")[2]))

    model.reviews(report(claim(title=SCRIPT)))
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    pull = github.open_pull(title=SCRIPT, branch=SCRIPT, age_s=0)
    github.say(pull, "visitor", f"{SCRIPT} ![x](https://example.invalid/x.png) [x](javascript:window.ran=1)")
    github.finish_run(github.start_run(pull.head, SCRIPT), "failure", {"test": f"Error: {SCRIPT}"})
    page.keyboard.press("/")
    page.keyboard.type("shop#1")
    page.get_by_role("navigation", name="Threads").get_by_role("link", name="<script>").click()
    page.locator(".finding summary").click()
    expect(page.get_by_text("Evidence: quoted")).to_be_visible()

    go_on = threading.Event()
    model.script("reply", agent(demo.LOOK, lambda _: go_on.wait(60) and Say(delay_s=60)))
    page.get_by_label("Message").fill("Why is it red?")
    page.keyboard.press("Enter")
    expect(page.locator(".tool summary").first).to_have_text("read_file cart.py")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped. Nothing was changed.")).to_be_visible()
    assert github.said(pull, "helper[bot]") == []

    model.script("reply", agent(EDITS, DELIVER, reply(SCRIPT)))
    page.get_by_role("button", name="Pull request #1").click()
    switch = page.get_by_role("switch", name="Fix failing checks and review comments")
    expect(page.locator("#checks")).to_contain_text(SCRIPT)
    page.route("**/autofix", lambda route: route.fulfill(status=409, json={"message": "Refused."}), times=1)
    switch.click()
    expect(page.get_by_role("alert")).to_have_text("Refused.")
    expect(switch).not_to_be_checked()
    switch.check()
    expect(page.get_by_role("img", name="Auto-fix is on")).to_have_count(2)
    assert_sound(page)
    page.get_by_role("button", name="Fix now").click()
    head = pull.head
    page.get_by_role("button", name="Approve and push").click()
    expect(page.locator(".badge", has_text="fix pushed")).to_be_visible()
    assert pull.head != head and page.locator("#turns").text_content() == "1 of 3 turns used"
    expect(page.locator(".message pre", has_text=f"Error: {SCRIPT}")).to_be_visible()
    assert page.locator("#entries img, #entries script, #entries a[href^=javascript]").count() == 0
    assert_sound(page)

    expect(page.get_by_text(f"Reviewed {pull.head[:10]}")).to_be_visible()
    page.get_by_role("button", name="Archive").click()
    page.get_by_role("searchbox").fill("")
    expect(page.get_by_text("No threads yet.")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    # "Fix now" took our own finding too, so the push was checked again.
    expect(page.locator("#repositories li")).to_contain_text("Fixed 1Dismissed 0")
    assert_sound(page)
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")


def test_who_may_call_the_api_and_no_input_breaks_it(github, model, site, run, monkeypatch, tmp_path):
    model.script("reply", reply())
    server, issue = site.start(), github.open_issue(age_s=60)
    monkeypatch.setenv("PULLWRIGHT_HOME", str(site.home))
    link, token = run("user", "add", "sam").out.strip(), run("user", "token", "sam").out
    assert re.fullmatch(r"pwt_\S+\n", token) and "already" in run("user", "add", "sam").err
    assert "There is no user" in run("user", "link", "nobody").err
    bearer, description = {"authorization": f"Bearer {token.strip()}"}, site.get("/api/openapi.json").json()

    with httpx2.Client(base_url=server.url) as http:
        routes = [(method, path) for path, methods in description["paths"].items() for method in methods]
        for method, path in (*routes, ("get", "/metrics"), ("get", "/api/openapi.json"), ("get", "/parts/sidebar")):
            assert http.request(method, path).json()["error"] == "unauthorized"
        assert {http.get(path).headers["location"] for path in ("/", "/overview", "/settings", "/threads/x")} == {
            "/sign-in"
        }
        assert "HttpOnly" in http.get(link).headers["set-cookie"]
        assert "script-src 'self';" in http.get("/").headers["content-security-policy"]
        csrf, new = http.get("/api/csrf-token").json()["token"], {"ref": github.address(issue)}
        for headers, error in (({}, "csrf_missing"), ({"x-csrf-token": "wrong"}, "csrf_invalid")):
            refused = http.post("/api/threads", json=new, headers=headers)
            assert (refused.status_code, refused.json()["error"]) == (403, error)
        thread = http.post("/api/threads", json=new, headers={"x-csrf-token": csrf}).json()
        assert (
            http.put(f"/api/threads/{thread['id']}/autofix", json={"enabled": True}, headers=bearer).status_code == 409
        )
        assert "pull-row" not in http.get(f"/threads/{thread['id']}").text
        assert http.get("/setup/callback?code=x&state=forged").status_code == 400

        run("user", "remove", "sam")

        assert [http.get("/api/threads", headers=each).status_code for each in ({}, bearer)] == [401, 401]

    (tmp_path / "openapi.json").write_text(json.dumps(description))
    # Without an OAuth app, connecting answers 501.
    (tmp_path / "schemathesis.toml").write_text(f"""
        checks.not_a_server_error.expected-statuses = ["2xx", "3xx", "4xx", "501"]
        parameters."path.id" = "{thread["id"]}"
        [[operations]]
        include-path-regex = "^/api/agents/"
        parameters."path.id" = "{site.get("/api/agents").json()[0]["id"]}"
    """)
    fuzz = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        "openapi.json",
        "--url",
        server.url,
        "--seed",
        "1",
        "-n",
        "8",
    ]
    fuzz += ["--checks", "not_a_server_error", "--phases", "fuzzing", "-H", f"Authorization: Bearer {site.token}"]
    done = subprocess.run(fuzz, cwd=tmp_path, env=os.environ, capture_output=True, text=True)
    assert done.returncode == 0 and re.search(r"\d\d+ generated", done.stdout), (
        done.stdout[-3000:] + done.stderr[-1000:]
    )


def test_the_vaults_key_is_not_in_the_database(tmp_path):
    with closing(Database(tmp_path / "test.db")) as database:
        Vault(OptionStore(database), {}, tmp_path).put("app", "the key")

        assert Vault(OptionStore(database), {}, tmp_path).get("app") == "the key"
        assert Vault(OptionStore(database), {"PULLWRIGHT_SECRET": "another"}, tmp_path).get("app") is None
        assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600


def test_connect_tick_seed_chat_and_revoke(github, model, site, page):
    github.signed_in, github.pins["sam"], github.profiles["sam"] = "sam", ["sam/loom"], {"bio": SCRIPT}
    github.publish("sam/kite", language="Rust", topics=["wind", "physics"], readme="KITE README")
    github.publish("sam/loom", language="Elixir", readme="LOOM README")
    model.script("facts", call("facts", facts=["The owner simulates kites in Rust.", SCRIPT]))
    site.env |= OAUTH
    agree_to_questions(page)
    page.goto(site.start().first_link().split()[-1])
    page.get_by_role("link", name="Agents").click()
    page.get_by_label("Name of a new agent").fill(SCRIPT)
    assert_sound(page)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="let it learn from GitHub").click()
    page.wait_for_url("**/seed")
    consent = page.url
    page.get_by_role("link", name="Connect GitHub").click()
    page.wait_for_url("**/settings#connected-accounts")
    assert_sound(page)
    page.get_by_role("link", name="Connect GitHub").click()
    expect(page.locator("#connected-accounts")).to_contain_text("sam by OAuth (read:user)")

    page.goto(consent)
    learn, readme = page.get_by_role("button", name="Learn from"), page.get_by_label("README of sam/kite")
    learn.wait_for()
    assert (page.locator("#seed input").count(), page.locator("#seed :checked").count()) == (5, 0)
    assert learn.is_disabled() and readme.is_disabled()
    page.get_by_label("sam/kite", exact=True).check()
    readme.check()
    learn.click()
    expect(page.locator("#facts li")).to_have_text(["The owner simulates kites in Rust.", SCRIPT])
    assert "KITE README" in model.heard[0].text and not re.search("loom|LOOM|<script", model.heard[0].text)
    assert_sound(page)

    page.get_by_role("link", name="Memory").click()
    expect(page.get_by_text("Memories are matched by words alone")).to_be_visible()
    assert_sound(page)
    page.get_by_role("button", name="Delete: <script>").click()
    expect(page.locator("#memories li")).to_have_count(1)
    page.get_by_role("link", name="Chat").click()
    model.script("reply", Refuse(404, "gone"), reply(f"You fly **kites**. {SCRIPT}"))
    page.wait_for_url(consent.removesuffix("/seed"))
    page.get_by_label("Message").fill("What do I build?")
    page.keyboard.press("Enter")
    expect(page.locator("#chat .field-error")).to_contain_text("No reply")
    page.keyboard.press("Enter")
    expect(page.locator(".reply .prose strong")).to_have_text("kites")
    assert "simulates kites" in model.heard[-1].text and model.heard[-1].text.count("What do I build?") == 1
    assert_sound(page)

    page.get_by_role("link", name="From GitHub").click()
    expect(page.get_by_text("Replies that were already written stay")).to_be_visible()
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#facts")).to_have_count(0)
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Delete the agent").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["default"])
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("button", name="Disconnect").click()
    page.get_by_label("GitHub token").fill(github.new_token("sam", "public_repo"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("this token can push to your public repositories")).to_be_visible()
    page.get_by_role("button", name="Disconnect").click()
    expect(page.get_by_role("link", name="The token works until you revoke it")).to_be_visible()
