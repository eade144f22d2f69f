"""The Settings page does each thing once and says what is wrong, in real Chromium."""

import re
import time

import pytest
from playwright.sync_api import expect

from pullwright.domain.memories import Rule
from pullwright.server.accounts.users import sign_in_link
from pullwright.store.rules import RuleStore
from support.web import agree_to_questions, assert_sound, at_once, database_of, sign_in

pytestmark = pytest.mark.usefixtures("without_auto_issues")


def test_settings_act_once_and_say_what_is_wrong(github, site, page):
    site.env = {name: value for name, value in site.env.items() if "_APP_" not in name}
    site.start(polled=0)
    with database_of(site) as database:
        for text in ("First rule.", "Second rule."):
            RuleStore(database, github.url, "octo/shop").keep(Rule(text=text, author="writer", url=""))
    asked = agree_to_questions(page)
    sign_in(page, site)
    page.goto(f"{site.server.url}/settings")

    double_clicks_act_once(site, page, asked)
    repeated_requests_create_once(site)
    a_bad_field_says_what_is_wrong(page)
    the_page_notices_that_the_app_is_installed(github, site, page)
    a_deleted_app_can_be_replaced(github, page)


def double_clicks_act_once(site, page, asked):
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


def repeated_requests_create_once(site):
    once = {"Authorization": f"Bearer {site.token}", "Idempotency-Key": "one"}
    made = at_once(lambda: site.http.post(f"{site.server.url}/api/tokens", json={"label": "script"}, headers=once))
    agents = at_once(lambda: site.api("POST", "/agents", name="Twin"))
    assert [len({answer.json()["id"] for answer in answers}) for answers in (made, agents)] == [1, 1]


def a_bad_field_says_what_is_wrong(page):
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


def the_page_notices_that_the_app_is_installed(github, site, page):
    page.get_by_label("Organization").fill("")
    page.get_by_role("button", name="Create the App").click()
    page.wait_for_url("**/installations/new")
    page.goto(f"{site.server.url}/settings")
    expect(page.get_by_text("The App is not installed")).to_be_visible()
    github.is_app_installed = True
    expect(page.get_by_role("switch", name="octo/shop")).to_be_visible()
    expect(page.get_by_text("Still to set up")).to_have_count(0)
    assert site.api("POST", "/setup/manifest", organization="").status_code == 409


def a_deleted_app_can_be_replaced(github, page):
    github.app_id = "deleted"
    time.sleep(3)
    page.reload()
    page.get_by_role("button", name="Replace the App").click()
    page.get_by_role("link", name="Install", exact=True).click()
    expect(page.get_by_role("switch", name="octo/shop")).to_be_visible()
    expect(page.get_by_text("GitHub refuses the App")).to_have_count(0)
