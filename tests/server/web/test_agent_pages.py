"""An agent's pages, in real Chromium: connecting GitHub, seeding, memory and chat."""

import re
import threading

import pytest
from playwright.sync_api import expect

from support.github.people import OAUTH
from support.model_server import Refuse, call, reply
from support.scenes import until
from support.web import (
    SCRIPT,
    Gate,
    agree_to_questions,
    assert_sound,
    sign_in,
)


@pytest.mark.usefixtures("stocked_shop")
def test_an_agent_learns_from_github_until_its_owner_revokes_that(github, model, site, page):
    github.signed_in, github.pins["sam"], github.profiles["sam"] = "sam", ["sam/loom"], {"bio": SCRIPT}
    github.publish("sam/kite", language="Rust", topics=["wind", "physics"], readme="KITE README")
    github.publish("sam/loom", language="Elixir", readme="LOOM README")
    model.script("facts", call("facts", facts=["The owner simulates kites in Rust.", SCRIPT]))
    site.env |= OAUTH
    agree_to_questions(page)
    page.goto(site.start().first_link().split()[-1])

    consent = a_new_agent_leads_to_connecting_github(page)
    only_what_is_ticked_is_learned(model, page, consent)
    a_memory_can_be_deleted(page)
    the_chat_uses_memories_and_retries_a_failed_message(model, page, consent)
    the_seed_is_revoked_and_the_agent_deleted(page)
    a_token_with_wide_scopes_is_warned_of(github, page)


def a_new_agent_leads_to_connecting_github(page):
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
    return consent


def only_what_is_ticked_is_learned(model, page, consent):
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


def a_memory_can_be_deleted(page):
    page.get_by_role("link", name="Memory").click()
    expect(page.get_by_text("Memories are matched by words alone")).to_be_visible()
    assert_sound(page)
    page.get_by_role("button", name="Delete: <script>").click()
    expect(page.locator("#memories li")).to_have_count(1)


def the_chat_uses_memories_and_retries_a_failed_message(model, page, consent):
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


def the_seed_is_revoked_and_the_agent_deleted(page):
    page.get_by_role("link", name="From GitHub").click()
    expect(page.get_by_text("Replies that were already written stay")).to_be_visible()
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#facts")).to_have_count(0)
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Delete the agent").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["default"])


def a_token_with_wide_scopes_is_warned_of(github, page):
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("button", name="Disconnect").click()
    page.get_by_label("GitHub token").fill(github.new_token("sam", "public_repo"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("this token can push to your public repositories")).to_be_visible()
    page.get_by_role("button", name="Disconnect").click()
    expect(page.get_by_role("link", name="The token works until you revoke it")).to_be_visible()


@pytest.mark.usefixtures("without_auto_issues")
def test_an_agents_pages_stay_true_while_a_model_or_github_is_slow(github, model, site, page):
    github.publish("sam/kite", readme="KITE README")
    github.publish("sam/bare")
    model.script("facts", seeding := Gate(call("facts", facts=["The owner flies kites."])))
    site.start()
    site.api("POST", "/auth/github/token", token=(token := github.new_token("sam")))
    agree_to_questions(page)
    sign_in(page, site)
    seed_page = f"{site.server.url}/agents/default/seed"

    a_running_seed_survives_a_reload_and_a_second_must_wait(page, seeding, seed_page)
    a_pending_reply_survives_a_reload_but_not_a_cleared_chat(model, site, page)
    an_expired_token_can_be_replaced(github, site, page, token)
    a_seed_can_be_revoked_while_github_is_silent(github, page, seed_page)


def a_running_seed_survives_a_reload_and_a_second_must_wait(page, seeding, seed_page):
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


def a_pending_reply_survives_a_reload_but_not_a_cleared_chat(model, site, page):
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


def an_expired_token_can_be_replaced(github, site, page, token):
    del github.tokens[token]
    page.goto(f"{site.server.url}/settings")
    expect(page.get_by_text("This token has expired")).to_be_visible()
    page.get_by_label("GitHub token").fill(github.new_token("sam"))
    with page.expect_navigation():
        page.keyboard.press("Enter")
    until(lambda: not site.api("GET", "/auth/github/status").json()["expired"])


def a_seed_can_be_revoked_while_github_is_silent(github, page, seed_page):
    github_answers = threading.Event()
    github.before_request = lambda _, path: path.endswith("/user") and github_answers.wait(100)
    page.goto(seed_page)
    expect(page.locator("#facts li")).to_have_text(["The owner flies kites."])
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#facts")).to_have_count(0)
    expect(page.get_by_text("Waiting for GitHub to list")).to_be_visible()
    github_answers.set()
