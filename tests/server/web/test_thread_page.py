"""The web app shows what is true and does each thing once, in real Chromium."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from pullwright.domain.memories import Rule
from pullwright.server.accounts.users import sign_in_link
from pullwright.server.web.markdown import comment
from pullwright.store.rules import RuleStore
from support.demo import statuses
from support.fixes import adds
from support.github.apps import APP_BOT
from support.model_server import call, claim, reply, report
from support.scenes import until
from support.servers import Deployment
from support.web import Gate, agree_to_questions, answered, assert_sound, database_of, once_idle, sign_in, thread_path


@pytest.fixture
def site(github, model, tmp_path):
    github.validates = False
    with closing(Deployment(github, tmp_path / "home")) as deployment:
        deployment.configure(auto_issues=False)
        yield deployment


def at_once(request, times=4):
    with ThreadPoolExecutor(times) as pool:
        return [future.result() for future in [pool.submit(request) for _ in range(times)]]


def test_transcript_checks_search_and_phone(github, open_pull, model, site, page):
    body = "### Why\n\n<!-- a template -->\n<details><summary>More</summary>\n\nFolded words\n\n</details>"
    pull = open_pull(body=body, title="A title that goes on and on " * 9)
    model.reviews(report(claim()))
    model.script("recheck", call("recheck", fixed=[]))
    model.script("reply", reply("Because of the guard."))
    site.start()
    assert answered(github.say(pull, "writer", "@helper review"))
    path = thread_path(site, pull)
    sign_in(page, site)
    page.goto(site.server.url + path)

    github.say(pull, "visitor", "See https://example.invalid/notes for more.")
    expect(page.get_by_role("link", name="https://example.invalid/notes")).to_be_visible()
    page.get_by_label("Message").fill("Why is that?")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Because of the guard.")).to_be_visible()

    in_order = ["Folded words", "@helper review", "Reviewed", "Opened in", "for more.", "Why is that?", "Because of"]
    for _ in ("live", "reloaded"):
        expect(page.locator("#entries > *")).to_have_text([re.compile(words) for words in in_order])
        assert not re.search("###|<details|a template", page.locator("#entries").text_content())
        expect(page.get_by_text("Folded words")).to_be_hidden()
        page.reload()

    row = page.get_by_role("button", name="Pull request #1")
    expect(row).to_contain_text("1 failing")
    row.click()
    run = github.start_run(pull.head, "Lint")
    expect(page.locator("#checks li", has_text="Lint")).to_contain_text("pending")
    github.finish_run(run, "failure")
    expect(row).to_contain_text("2 failing")
    page.keyboard.press("Escape")

    assert_sound(page)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator("h1").bounding_box()["height"] < 50
    expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 1280, "height": 720})

    page.get_by_role("button", name="Review again").dblclick()
    expect(page.get_by_text(f"Reviewed {pull.head[:10]}")).to_have_count(2)
    once_idle(site, path)
    assert len(github.checks) == 2

    page.get_by_role("button", name="Archive").click()
    expect(page.locator("#state")).to_have_text("archived")
    row.click()
    expect(page.locator("#why-no-fix")).to_contain_text("Unarchive it first")
    expect(page.get_by_role("button", name="Fix now")).to_be_disabled()
    assert site.api("PUT", f"{path}/autofix", enabled=True, now=True).status_code == 409
    page.keyboard.press("Escape")

    pull.title = "Renamed since"
    github.note(pull, "renamed", "edited", rename={"from": "", "to": pull.title})
    found = page.get_by_role("navigation", name="Threads").get_by_role("link")
    for words in ("renamed", f"{github.address(pull)}/files#diff-1"):
        page.get_by_label("Search threads").fill("nothing of the kind")
        expect(page.get_by_text("No thread matches that.")).to_be_visible()
        page.get_by_label("Search threads").fill(words)
        expect(found).to_contain_text("Renamed since")
    with page.expect_navigation():
        found.click()
    expect(page.get_by_label("Search threads")).to_have_value(words)
    expect(found).to_have_count(1)

    for address in ("/overview", "/findings", "/audit"):
        page.goto(site.server.url + address)
        assert_sound(page)
    assert page.goto(f"{site.server.url}/no/such/page").status == 404
    expect(page.get_by_role("heading")).to_have_text("There is no such page")
    assert_sound(page)


def test_a_threads_state_follows_from_the_facts(github, repo, open_pull, model, site, page):
    pull = open_pull()
    github.say(pull, "visitor", "A stranger's words hold each fix for approval.")
    site.start()
    path, asked = thread_path(site, pull), agree_to_questions(page)
    sign_in(page, site)
    page.goto(site.server.url + path)
    state, approve = page.locator("#state"), page.get_by_role("button", name="Approve and push")

    def hold_a_fix(name):
        model.script("reply", adds(name))
        assert answered(github.say(pull, "writer", f"@helper add {name}"))
        expect(approve).to_have_count(1)
        return next(id for id, how in once_idle(site, path)["fixes"].items() if how == "held")

    rejected = hold_a_fix("rejected.txt")
    model.script("reply", reply("It adds a file."))
    assert answered(github.say(pull, "writer", "@helper what does it do?"))
    assert once_idle(site, path)["state"] == "waiting"
    page.get_by_role("button", name="Archive").click()
    expect(page.get_by_role("button", name="Unarchive")).to_be_visible()
    assert [thread["state"] for thread in site.api("GET", "/threads").json()] == ["waiting"]
    page.get_by_role("button", name="Unarchive").click()
    page.get_by_role("button", name="Reject").click()
    expect(state).to_have_text("idle")
    assert "Nobody can approve it" in asked[0] and site.api("POST", f"{path}/approve", fix=rejected).status_code == 409
    assert answered(github.say(pull, "writer", f"@helper approve {rejected}"))
    assert "has been rejected" in github.said(pull, APP_BOT)[-1]["body"]

    outdated = hold_a_fix("outdated.txt")
    repo.commit({"notes.txt": "More."})
    github.push(pull)
    expect(page.locator(f"[data-fix-state='{outdated}']")).to_have_text("outdated")
    expect(approve).to_have_count(0)
    assert "outdated" in site.api("POST", f"{path}/approve", fix=outdated).json()["message"]

    pushed = hold_a_fix("pushed.txt")
    approve.dblclick()
    assert {sent.status_code for sent in at_once(lambda: site.api("POST", f"{path}/approve", fix=pushed))} == {202}
    expect(page.locator(".badge", has_text="fix pushed")).to_be_visible()
    site.api("POST", f"{path}/approve", fix=pushed)
    assert answered(github.say(pull, "writer", "@helper help")) and statuses(github, pull).count("fix pushed") == 1

    site.api("PUT", f"{path}/autofix", enabled=True)
    expect(page.get_by_role("img", name="Auto-fix is on")).to_have_count(2)
    once_idle(site, path)
    github.git_fault = lambda _: 503
    page.get_by_label("Message").fill("Still there?")
    page.keyboard.press("Enter")
    expect(state).to_have_text("waiting for GitHub")
    github.git_fault = lambda _: None
    expect(state).to_have_text("idle")

    github.close(pull, merged=True)
    expect(state).to_have_text("merged")
    expect(page.get_by_role("img", name="Auto-fix is on")).to_have_count(0)
    expect(page.get_by_role("button", name="Review again")).to_be_disabled()
    done = [(entry["action"], entry["what"]) for entry in site.api("GET", "/audit").json()]
    assert done.count(("approved", f"the fix {pushed}")) == done.count(("rejected", f"the fix {rejected}")) == 1

    site.server.stop()
    expect(state).to_have_text("waiting for the server")


def test_settings_act_once_and_say_what_is_wrong(github, site, page):
    site.env = {name: value for name, value in site.env.items() if "_APP_" not in name}
    site.start(polled=0)
    with database_of(site) as database:
        for text in ("First rule.", "Second rule."):
            RuleStore(database, github.url, "octo/shop").keep(Rule(text=text, author="writer", url=""))
    asked = agree_to_questions(page)
    sign_in(page, site)
    page.goto(f"{site.server.url}/settings")

    page.get_by_role("button", name="Forget rule").first.dblclick()
    expect(page.locator("#rules li")).to_have_count(1)
    for label in ("old", "new"):
        page.get_by_label("What the token is for").fill(label)
        page.get_by_role("button", name="Create a token").dblclick()
        expect(page.locator("#tokens li", has_text=label)).to_have_count(1)
    page.locator("#new-tokens .secret", has_text="for old").get_by_role("button", name="Dismiss").click()
    # Signing in again in another tab makes this page's CSRF token stale.
    with database_of(site) as database:
        page.request.get(sign_in_link(database, "admin", {}))
    page.locator("#tokens li", has_text="old").get_by_role("button").dblclick()
    expect(page.locator("#tokens li")).to_have_text([re.compile("new")])
    expect(page.locator("#new-tokens code")).to_have_text(re.compile(r"pwt_\S+"))
    assert [rule["text"] for rule in site.api("GET", "/repositories/octo/shop/rules").json()] == ["Second rule."]
    assert len(asked) == 2 and "First rule." in asked[0] and "lose access" in asked[1]

    once = {"Authorization": f"Bearer {site.token}", "Idempotency-Key": "one"}
    made = at_once(lambda: site.http.post(f"{site.server.url}/api/tokens", json={"label": "script"}, headers=once))
    agents = at_once(lambda: site.api("POST", "/agents", name="Twin"))
    assert [len({answer.json()["id"] for answer in answers}) for answers in (made, agents)] == [1, 1]

    for form, field, typed, words in (
        ("#create-app", "Organization", "no spaces!", "must be a name on GitHub"),
        ("#connect-token", "GitHub token", "hunter2", "starts with ghp_"),
        ("#create-token", "What the token is for", "  ", "The label field must not be blank."),
    ):
        page.get_by_label(field).fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator(f"{form} .field-error")).to_contain_text(words)
        expect(page.get_by_label(field)).to_have_attribute("aria-invalid", "true")
    assert_sound(page)

    page.get_by_label("Organization").fill("")
    page.get_by_role("button", name="Create the App").click()
    page.wait_for_url("**/installations/new")
    page.goto(f"{site.server.url}/settings")
    expect(page.get_by_text("The App is not installed")).to_be_visible()
    github.is_app_installed = True
    expect(page.get_by_role("switch", name="octo/shop")).to_be_visible()
    expect(page.get_by_text("Still to set up")).to_have_count(0)
    assert site.api("POST", "/setup/manifest", organization="").status_code == 409

    github.app_id = "deleted"
    time.sleep(3)
    page.reload()
    page.get_by_role("button", name="Replace the App").click()
    page.get_by_role("link", name="Install", exact=True).click()
    expect(page.get_by_role("switch", name="octo/shop")).to_be_visible()
    expect(page.get_by_text("GitHub refuses the App")).to_have_count(0)


def test_seeds_chats_and_an_expired_token(github, model, site, page):
    github.publish("sam/kite", readme="KITE README")
    github.publish("sam/bare")
    model.script("facts", seeding := Gate(call("facts", facts=["The owner flies kites."])))
    site.start()
    site.api("POST", "/auth/github/token", token=(token := github.new_token("sam")))
    agree_to_questions(page)
    sign_in(page, site)
    seed_page = f"{site.server.url}/agents/default/seed"

    def tick_and_learn():
        for name in ("sam/kite", "sam/bare"):
            page.get_by_label(name, exact=True).check()
            page.get_by_label(f"README of {name}").check()
        page.get_by_role("button", name="Learn from").click()

    page.goto(seed_page)
    tick_and_learn()
    until(lambda: page.wait_for_timeout(20) or seeding.reached.is_set())
    page.reload()
    expect(page.get_by_text("It is reading what you ticked")).to_be_visible()
    seeding.opened.set()
    expect(page.get_by_text("with the README of sam/kite.")).to_be_visible()
    tick_and_learn()
    expect(page.locator(".field-error")).to_have_text(
        re.compile(r"six hours\. Try again at [A-Z][a-z]{2} \d+, [\d:]+\s[AP]M\.$")
    )

    def ask_and_reload(words):
        model.script("reply", answering := Gate(reply(f"Re: {words}")))
        page.get_by_label("Message").fill(words)
        page.keyboard.press("Enter")
        until(lambda: page.wait_for_timeout(20) or answering.reached.is_set())
        page.reload()
        expect(page.locator("#entries")).to_contain_text(words)
        return answering

    page.goto(f"{site.server.url}/agents/default")
    ask_and_reload("First question").opened.set()
    expect(page.get_by_text("Re: First question")).to_be_visible()
    answering = ask_and_reload("Second question")
    page.get_by_role("button", name="Clear the chat").click()
    expect(page.get_by_text("Nothing has been said yet")).to_be_visible()
    answering.opened.set()
    model.script("reply", reply("Re: Third"))
    site.api("POST", "/agents/default/chat", text="Third")
    assert [entry["text"] for entry in site.api("GET", "/agents/default/chat").json()] == ["Third", "Re: Third"]

    del github.tokens[token]
    page.goto(f"{site.server.url}/settings")
    expect(page.get_by_text("This token has expired")).to_be_visible()
    page.get_by_label("GitHub token").fill(github.new_token("sam"))
    with page.expect_navigation():
        page.keyboard.press("Enter")
    until(lambda: not site.api("GET", "/auth/github/status").json()["expired"])

    github_answers = threading.Event()
    github.before_request = lambda _, path: path.endswith("/user") and github_answers.wait(100)
    page.goto(seed_page)
    expect(page.locator("#facts li")).to_have_text(["The owner flies kites."])
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#facts")).to_have_count(0)
    expect(page.get_by_text("Waiting for GitHub to list")).to_be_visible()
    github_answers.set()


PIECES = [
    *("<details>", "</details>", "<summary", " open", ">", "<", "<!--", "-->", "<b>", "<script>", "</div>"),
    *(" onclick=x", "\n", "\n\n", "# ", "`", "[a](", "javascript:x", ")", "https://a.invalid/", '"', "![", "]", "&lt;"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_comment_yields_only_harmless_tags(text):
    with_attributes = r'p class="headline"|pre tabindex="0"|a href="https://[^"]*"( title="[^"]*")?'
    harmless = f"/?(p|br|br /|details|summary|code|pre|blockquote|a)|{with_attributes}"

    assert [tag for tag in re.findall("<([^>]*)>?", comment(text)) if not re.fullmatch(harmless, tag)] == []
