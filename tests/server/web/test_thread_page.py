"""A thread's page shows its transcript, checks and state as they are, in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from support.demo import statuses
from support.fixes import adds
from support.github.apps import APP_BOT
from support.model_server import call, claim, reply, report
from support.web import agree_to_questions, answered, assert_sound, at_once, once_idle, sign_in, thread_path

pytestmark = pytest.mark.usefixtures("without_auto_issues")


def test_a_threads_page_keeps_up_with_its_pull_request(github, open_pull, model, site, page):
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

    the_transcript_is_in_order_live_and_reloaded(github, page, pull)
    row = checks_update_live(github, page, pull)
    the_page_fits_a_phone(page)
    a_double_click_reviews_once(github, site, page, pull, path)
    an_archived_thread_refuses_auto_fix(site, page, path, row)
    search_finds_a_new_title_and_an_address(github, page, pull)
    the_other_pages_are_sound(site, page)


def the_transcript_is_in_order_live_and_reloaded(github, page, pull):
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


def checks_update_live(github, page, pull):
    row = page.get_by_role("button", name="Pull request #1")
    expect(row).to_contain_text("1 failing")
    row.click()
    run = github.start_run(pull.head, "Lint")
    expect(page.locator("#checks li", has_text="Lint")).to_contain_text("pending")
    github.finish_run(run, "failure")
    expect(row).to_contain_text("2 failing")
    page.keyboard.press("Escape")
    return row


def the_page_fits_a_phone(page):
    assert_sound(page)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator("h1").bounding_box()["height"] < 50
    expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 1280, "height": 720})


def a_double_click_reviews_once(github, site, page, pull, path):
    page.get_by_role("button", name="Review again").dblclick()
    expect(page.get_by_text(f"Reviewed {pull.head[:10]}")).to_have_count(2)
    once_idle(site, path)
    assert len(github.checks) == 2


def an_archived_thread_refuses_auto_fix(site, page, path, row):
    page.get_by_role("button", name="Archive").click()
    expect(page.locator("#state")).to_have_text("archived")
    row.click()
    expect(page.locator("#why-no-fix")).to_contain_text("Unarchive it first")
    expect(page.get_by_role("button", name="Fix now")).to_be_disabled()
    assert site.api("PUT", f"{path}/autofix", enabled=True, now=True).status_code == 409
    page.keyboard.press("Escape")


def search_finds_a_new_title_and_an_address(github, page, pull):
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


def the_other_pages_are_sound(site, page):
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

    rejected = a_held_fix_waits_until_it_is_rejected(github, model, site, page, pull, asked, path, state, hold_a_fix)
    a_push_outdates_a_held_fix(github, repo, site, page, pull, path, approve, hold_a_fix)
    pushed = many_approvals_push_once(github, site, page, pull, path, approve, hold_a_fix)
    an_outage_of_github_shows_while_it_lasts(github, site, page, path, state)
    a_merge_ends_auto_fix_and_reviews(github, page, pull, state)
    the_audit_log_has_each_decision_once(site, rejected, pushed)
    a_stopped_server_shows(site, state)


def a_held_fix_waits_until_it_is_rejected(github, model, site, page, pull, asked, path, state, hold_a_fix):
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
    return rejected


def a_push_outdates_a_held_fix(github, repo, site, page, pull, path, approve, hold_a_fix):
    outdated = hold_a_fix("outdated.txt")
    repo.commit({"notes.txt": "More."})
    github.push(pull)
    expect(page.locator(f"[data-fix-state='{outdated}']")).to_have_text("outdated")
    expect(approve).to_have_count(0)
    assert "outdated" in site.api("POST", f"{path}/approve", fix=outdated).json()["message"]


def many_approvals_push_once(github, site, page, pull, path, approve, hold_a_fix):
    pushed = hold_a_fix("pushed.txt")
    approve.dblclick()
    assert {sent.status_code for sent in at_once(lambda: site.api("POST", f"{path}/approve", fix=pushed))} == {202}
    expect(page.locator(".badge", has_text="fix pushed")).to_be_visible()
    site.api("POST", f"{path}/approve", fix=pushed)
    assert answered(github.say(pull, "writer", "@helper help")) and statuses(github, pull).count("fix pushed") == 1
    return pushed


def an_outage_of_github_shows_while_it_lasts(github, site, page, path, state):
    site.api("PUT", f"{path}/autofix", enabled=True)
    expect(page.get_by_role("img", name="Auto-fix is on")).to_have_count(2)
    once_idle(site, path)
    github.git_fault = lambda _: 503
    page.get_by_label("Message").fill("Still there?")
    page.keyboard.press("Enter")
    expect(state).to_have_text("waiting for GitHub")
    github.git_fault = lambda _: None
    expect(state).to_have_text("idle")


def a_merge_ends_auto_fix_and_reviews(github, page, pull, state):
    github.close(pull, merged=True)
    expect(state).to_have_text("merged")
    expect(page.get_by_role("img", name="Auto-fix is on")).to_have_count(0)
    expect(page.get_by_role("button", name="Review again")).to_be_disabled()


def the_audit_log_has_each_decision_once(site, rejected, pushed):
    done = [(entry["action"], entry["what"]) for entry in site.api("GET", "/audit").json()]
    assert done.count(("approved", f"the fix {pushed}")) == done.count(("rejected", f"the fix {rejected}")) == 1


def a_stopped_server_shows(site, state):
    site.server.stop()
    expect(state).to_have_text("waiting for the server")
