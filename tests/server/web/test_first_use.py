"""From a server's first start to its first pushed fix, in real Chromium."""

import sqlite3
import threading
from contextlib import closing

import httpx2
import pytest
from playwright.sync_api import expect

from support import demo
from support.fixes import DELIVER, EDITS
from support.github.apps import app_pem
from support.model_server import Say, agent, claim, reply, report
from support.repos import CART_WITHOUT_GUARD
from support.scenes import until
from support.web import SCRIPT, assert_sound

pytestmark = pytest.mark.usefixtures("stocked_shop")


def test_a_new_user_gets_from_the_first_start_to_a_pushed_fix(github, repo, model, site, page):
    site.env = {name: value for name, value in site.env.items() if "_APP_" not in name}
    server = site.start(polled=0)

    link = the_first_link_signs_in_once(page, server)
    settings_create_and_install_the_app(github, site, page)
    settings_are_kept_and_secrets_are_not_stored_plain(site, page, link)
    pull = a_reviewed_pull_request_is_found_by_search(github, repo, model, page)
    a_turn_is_stopped_from_the_page(github, model, page, pull)
    auto_fix_pushes_a_fix_after_approval(model, page, pull)
    the_overview_counts_the_fix_of_an_archived_thread(page, pull)
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")


def the_first_link_signs_in_once(page, server):
    page.goto(f"{server.url}/settings")
    expect(page.get_by_role("heading", name="Sign in to Pullwright")).to_be_visible()
    assert_sound(page)
    link = server.first_link().split()[-1]
    page.goto(link)
    expect(page.get_by_text("Nothing has happened yet")).to_be_visible()
    assert httpx2.get(link).status_code == 401
    return link


def settings_create_and_install_the_app(github, site, page):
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


def settings_are_kept_and_secrets_are_not_stored_plain(site, page, link):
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
    assert not any(secret in dump for secret in (app_pem().splitlines()[1], token, link.rpartition("=")[2]))


def a_reviewed_pull_request_is_found_by_search(github, repo, model, page):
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
    return pull


def a_turn_is_stopped_from_the_page(github, model, page, pull):
    go_on = threading.Event()
    model.script("reply", agent(demo.LOOK, lambda _: go_on.wait(60) and Say(delay_s=60)))
    page.get_by_label("Message").fill("Why is it red?")
    page.keyboard.press("Enter")
    expect(page.locator(".tool summary").first).to_have_text("read_file cart.py")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped. Nothing was changed.")).to_be_visible()
    assert github.said(pull, "helper[bot]") == []


def auto_fix_pushes_a_fix_after_approval(model, page, pull):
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


def the_overview_counts_the_fix_of_an_archived_thread(page, pull):
    expect(page.get_by_text(f"Reviewed {pull.head[:10]}")).to_be_visible()
    page.get_by_role("button", name="Archive").click()
    page.get_by_role("searchbox").fill("")
    expect(page.get_by_text("No threads yet.")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    # "Fix now" took our own finding too, so the push was checked again.
    expect(page.locator("#repositories li")).to_contain_text("Fixed 1Dismissed 0")
    assert_sound(page)
