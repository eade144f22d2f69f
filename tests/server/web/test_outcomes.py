"""Evidence that the reviews help: findings' outcomes, the Overview, and shadow mode."""

import pytest
from playwright.sync_api import expect

from pullwright.review.conclude.shortfall_codes import WORDS
from pullwright.review.work import Reason
from support import demo
from support.fixes import adds
from support.github.issues import reactions
from support.model_server import call, claim, report
from support.repos import CART, CART_WITHOUT_GUARD
from support.scenes import until
from support.web import answered, assert_sound, once_idle, sign_in, thread_path


def outcomes(site):
    return {finding["number"]: finding["outcome"] for finding in site.api("GET", "/findings").json()["findings"]}


def test_four_outcomes_are_recorded_and_shown_with_default_settings(github, repo, model, site, page, sandbox):
    demo.stock_shop(github, repo, has_empty_cart_test=False)
    model.reviews(report(demo.PROVEN_CLAIM))
    model.script("reply", demo.AGENTS["Simplify the average"])
    site.start()
    pushed, autofixed, dismissed, merged = (
        demo.drop_the_guard(github, repo, f"Simplify {n}", age_s=0) for n in range(4)
    )
    until(lambda: list(outcomes(site).values()) == ["open"] * 4, 300)
    until(lambda: all(thread["state"] == "idle" for thread in site.api("GET", "/threads").json()))

    each_finding_gets_its_outcome_without_another_review(
        github, repo, model, site, autofixed, dismissed, merged, pushed
    )
    the_overview_adds_them_up(model, site, page)
    the_findings_can_be_filtered(site, page, dismissed)


def each_finding_gets_its_outcome_without_another_review(
    github, repo, model, site, autofixed, dismissed, merged, pushed
):
    asked_so_far = len(model.heard)

    demo.push_the_guard(github, repo, pushed)
    site.api("PUT", f"{thread_path(site, autofixed)}/autofix", enabled=True, now=True)
    github.resolve(dismissed, dismissed.comments[0], "writer")
    repo.git("switch", "-q", "--detach", merged.head)
    repo.commit({"cart.py": f"{CART_WITHOUT_GUARD}# The file changes, and the fault stays.\n"})
    github.push(merged)
    github.close(merged, merged=True)

    until(lambda: outcomes(site) == {1: "fixed", 2: "fixed", 3: "dismissed", 4: "merged_open"}, 300)
    until(lambda: all(thread["state"] != "working" for thread in site.api("GET", "/threads").json()))
    assert outcomes(site)[4] == "merged_open" and {heard.role for heard in model.heard[asked_so_far:]} == {"reply"}
    assert [len(pull.comments) for pull in (pushed, merged)] == [1, 1]


def the_overview_adds_them_up(model, site, page):
    overview = site.api("GET", "/overview").json()
    assert overview["findings"]["fixed_share"] == 0.5 and overview["reviews"]["count"] == 4
    assert overview["findings"]["cost_per_fixed_usd"] == pytest.approx(
        model.bill(("suspicions", "grades", "verdict")) / 2
    )
    sign_in(page, site)
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#fixed-share")).to_contain_text("50%")
    expect(page.locator("#fixed-share")).to_contain_text("2 fixed, 1 dismissed, 1 merged while open")
    expect(page.locator("#complete .figure, #tests-ran .figure")).to_have_text(["100%", "100%"])
    expect(page.get_by_text("of the $10.00 that turns may use")).to_be_visible()
    assert_sound(page)


def the_findings_can_be_filtered(site, page, dismissed):
    page.get_by_role("link", name="Findings", exact=True).click()
    for name, value in {
        "Repository": "octo/shop",
        "Severity": "high",
        "Evidence": "reproduced",
        "Outcome": "dismissed",
    }.items():
        page.get_by_label(name).select_option(value)
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("#total")).to_have_text("1 finding")
    expect(page.get_by_role("link", name="An empty cart")).to_have_attribute("href", dismissed.comments[0]["html_url"])
    assert_sound(page)
    for name, value in (("repository", "octo/other"), ("severity", "low"), ("evidence", "quoted")):
        assert site.api("GET", f"/findings?{name}={value}").json()["total"] == 0


def test_outcomes_follow_a_writers_thumb_and_the_recheck_of_an_unproven_finding(github, repo, open_pull, model, site):
    disliked, mended = open_pull(), github.open_pull(branch="other")
    model.reviews(report(claim()))
    site.configure(poll_seconds=0.1)
    site.start()
    assert all(answered(github.say(pull, "writer", "@helper review")) for pull in (disliked, mended))

    mended.comments[0]["_thumbs_down"].append("visitor")
    disliked.comments[0]["_thumbs_down"].append("writer")
    until(lambda: outcomes(site) == {1: "dismissed", 2: "open"})
    disliked.comments[0]["_thumbs_down"].clear()
    until(lambda: outcomes(site)[1] == "open")

    model.script("recheck", call("recheck", fixed=[1]))
    repo.commit({"cart.py": CART.replace("return 0", "return 0.0")})
    github.push(mended)
    until(lambda: outcomes(site)[2] == "fixed")
    model.script("recheck", call("recheck", fixed=[]))
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    github.push(mended)
    until(lambda: outcomes(site)[2] == "open")
    figures = site.api("GET", "/overview").json()["reviews"]
    assert figures["tests_ran"] == {"share": 0, "commonest_cause": WORDS["not_asked"]} and set(Reason) < set(WORDS)


def test_a_merge_during_a_check_fixes_nothing(github, repo, open_pull, model, site):
    pull = open_pull()
    model.reviews(report(claim()))
    site.start()
    assert answered(github.say(pull, "writer", "@helper review"))
    path = thread_path(site, pull)
    once_idle(site, path)

    def merge(_):
        github.git_fault = lambda _: None
        repo.git("switch", "-q", "--detach", github.main)
        repo.git("merge", "-q", "--no-ff", "-m", "Merge", pull.head)
        github.push_main("HEAD")
        github.close(pull, merged=True)

    github.git_fault = merge
    repo.commit({"notes.txt": "unrelated"})
    github.push(pull)
    until(lambda: site.api("GET", path).json()["state"] == "merged")
    assert outcomes(site) == {1: "merged_open"}


@pytest.mark.parametrize("where", ["account", "repository"])
def test_shadow_mode_writes_nothing(github, repo, model, site, page, where):
    demo.stock_shop(
        github, repo, "tests: {enabled: false}\ngate: {required: true}\n" + "shadow: true" * (where == "repository")
    )
    site.configure(shadow=where == "account", approve_fixes=False)
    model.reviews(report(claim()))
    model.script("reply", adds("new.txt"))
    site.start()
    pull = demo.drop_the_guard(github, repo, "Simplify", age_s=0)
    until(lambda: outcomes(site) == {1: "open"})
    path, branches = thread_path(site, pull), github.branches()
    for words in ("@helper fix it", "@helper override: why not", "@helper autofix now", "@helper remember to be kind"):
        github.say(pull, "writer", words)
    github.remark(pull, "writer", "A comment for auto-fix")
    github.label(pull, "pullwright:review")

    sign_in(page, site)
    page.goto(site.server.url + path)
    expect(page.get_by_text("Reviewed in shadow mode")).to_have_count(2)
    expect(page.locator("#shadow")).to_be_visible()
    page.get_by_label("Message").fill("Add a file")
    page.keyboard.press("Enter")
    expect(page.locator(".patch")).to_contain_text("new.txt")
    assert "switched" not in site.api("GET", "/audit").text
    assert "Shadow mode" in site.api("PUT", f"{path}/autofix", enabled=True).json()["message"]
    until(lambda: not once_idle(site, path)["autofix"])
    page.get_by_role("link", name="Findings").click()
    expect(page.locator("#findings li")).to_contain_text("not posted, in shadow mode")

    writes = {path for method, path, _ in github.requests if method != "GET"}
    assert writes <= {"/api/graphql", "/api/v3/app/installations/1/access_tokens"} and github.branches() == branches
    assert site.api("GET", "/overview").json()["repositories"][0]["posted"] == 0

    if where == "repository":
        repo.git("switch", "-q", "--detach", github.main)
        github.push_main(repo.commit({".pullwright.yml": "tests: {enabled: false}"}))
        assert answered(ask := github.say(pull, "writer", "@helper review")) and "eyes" in reactions(ask)
        (finding,) = site.api("GET", "/findings").json()["findings"]
        assert finding["posted"] and finding["url"] == pull.comments[-1]["html_url"]
