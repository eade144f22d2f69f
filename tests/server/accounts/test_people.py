"""Roles, sign-in with GitHub, the audit log, and whose agent works an account's threads."""

import re
import time
from collections import defaultdict
from contextlib import closing

import httpx2
import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from pullwright.domain.memories import Rule
from pullwright.store.rules import RuleStore
from pullwright.store.tables import github_users
from pullwright.store.users import UserStore
from support.emulator import emulator
from support.github.apps import APP_CLIENT, APP_ID, app_pem
from support.model_server import agent, call, claim, reply, report
from support.repos import CART, CART_WITHOUT_GUARD
from support.scenes import until
from support.web import agree_to_questions, answered, assert_sound, database_of, once_idle, sign_in, thread_path


@pytest.fixture(autouse=True)
def with_github_sign_in(site, without_auto_issues):
    site.env |= APP_CLIENT


def signed_in(site, login):
    """Return a client that has been through GitHub's sign-in as that account, whether or not it was let in."""
    site.github.signed_in, http = login, httpx2.Client(base_url=site.server.url, timeout=60)
    if http.get("/sign-in/github", follow_redirects=True).status_code == 200:
        http.headers["x-csrf-token"] = http.get("/api/csrf-token").json()["token"]
    return http


def with_role(site, role, name=None):
    with database_of(site) as database:
        UserStore(database).add(name := name or f"a-{role}", role)
        token = UserStore(database).issue(name, "token")[1]
    return httpx2.Client(base_url=site.server.url, timeout=60, headers={"authorization": f"Bearer {token}"})


def let_minutes_elapse(site, minutes):
    with database_of(site) as database:
        database.run(sa.update(github_users).values(checked_at=time.time() - 60 * minutes))


def test_each_role_is_offered_only_what_it_may_do(github, open_pull, site, page, run, monkeypatch):
    pull = open_pull()
    site.start()
    monkeypatch.setenv("PULLWRIGHT_HOME", str(site.home))
    url, path = site.server.url, thread_path(site, pull)
    agree_to_questions(page)

    a_viewer_only_looks(page, run, path, url)
    a_member_acts_in_threads(page, run)
    an_admin_manages_users(github, page, run, pull)
    the_audit_log_names_who_did_what(page, pull)
    assert "role is missing" in run("user", "role", "vic").err and "viewer" in run("user", "role", "vic", "boss").err


def a_viewer_only_looks(page, run, path, url):
    page.goto(run("user", "add", "vic", "--role", "viewer").out.strip())
    page.goto(url + path)
    expect(page.get_by_text("You can look at this thread, but not act in it.")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Send|Archive|Review again"))).to_have_count(0)
    assert_sound(page)


def a_member_acts_in_threads(page, run):
    assert run("user", "role", "vic", "member").out == "The role of vic is now member.\n"
    page.reload()
    page.get_by_role("button", name="Archive").click()
    expect(page.locator("#state")).to_have_text("archived")
    page.get_by_role("link", name="Settings").click()
    expect(page.locator("main h2")).to_have_text(["Repository rules", "Connected accounts", "Your API tokens"])


def an_admin_manages_users(github, page, run, pull):
    page.goto(run("user", "add", "ada").out.strip())
    assert answered(github.say(pull, "writer", "@helper override: it is urgent"))
    assert answered(github.say(pull, "owner", "@helper autofix on")) and answered(
        github.say(pull, "owner", "@helper stop")
    )
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_role("heading", name="Account main")).to_be_visible()
    page.get_by_label("Name of a new user").fill("kim")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#new-links code")).to_contain_text("/sign-in?token=")
    with page.expect_response("**/api/users/kim"):
        page.get_by_label("Role of kim").select_option("viewer")
    page.get_by_role("button", name="Remove admin").click()
    expect(page.locator("#user-list li")).to_have_count(3)
    page.get_by_label("Role of ada").select_option("member")
    expect(page.get_by_role("alert")).to_contain_text("ada is the only admin")
    assert_sound(page)


def the_audit_log_names_who_did_what(page, pull):
    page.get_by_role("link", name="Audit").click()
    expect(page.locator("#audit li")).to_contain_text(
        [
            "ada removed the user admin",
            "ada changed the role of kim to viewer",
            "ada added the user kim, as member",
            "@owner stopped the work",
            "@owner switched auto-fix on",
            f"@writer overrode the check on {pull.head[:10]}: it is urgent",
            "The command line added the user ada, as admin",
            "vic changed the thread to archived",
        ]
    )


def test_github_sign_in_needs_write_access_and_follows_its_loss(github, open_pull, site, page):
    pull, vault = open_pull(), github.add_repository("octo/vault")
    vault.is_hidden, github.user_token_life_s = True, 60
    github.permissions |= {"sam": "write", "onlooker": "read"}
    vault.permissions["sam"] = "read"
    site.start(polled=2)
    issue = vault.open_issue(age_s=60)
    assert answered(vault.say(issue, "writer", "@helper help"))
    url, own, other = site.server.url, thread_path(site, pull), thread_path(site, issue, "octo/vault")

    for github.signed_in in ("nobody", "onlooker"):
        page.goto(url)
        page.get_by_role("link", name="Sign in with GitHub").click()
        expect(page.get_by_role("alert")).to_contain_text("You need write access")
        assert page.context.cookies() == []
    assert_sound(page)
    assert page.goto(f"{url}/sign-in/github/callback?code=1&state=forged").status == 400

    github.signed_in = "sam"
    page.get_by_role("link", name="Sign in with GitHub").click()
    expect(page.locator(".who")).to_have_text("@sam member")
    page.goto(url + other)
    expect(page.get_by_text("you see only what was posted on GitHub")).to_be_visible()
    page.goto(url + own)
    page.get_by_role("button", name="Archive").click()
    expect(page.locator("#state")).to_have_text("archived")

    github.permissions["sam"] = "read"
    page.get_by_role("button", name="Unarchive").click()
    expect(page.get_by_role("alert")).to_have_text("GitHub no longer lets you write to this repository.")
    page.goto(url + other)
    expect(page.locator(".who")).to_have_text("@sam viewer")

    page.goto("about:blank")
    let_minutes_elapse(site, 6)
    github.before_request = lambda _, path: (
        path.endswith("/user") and github.faults.update({len(github.requests): "500"})
    )
    assert page.goto(url + other).status == 502
    github.before_request = lambda *_: None
    assert page.goto(url + other).status == 200

    del vault.permissions["sam"]
    let_minutes_elapse(site, 3)
    page.wait_for_url("**/sign-in")


def test_sign_in_admits_only_a_writer_on_another_authors_emulator(site, tmp_path):
    client_id, secret = APP_CLIENT.values()
    installation = {"installation_id": 100, "account": "octo", "repository_selection": "all"}
    app = {"app_id": int(APP_ID), "slug": "helper", "name": "Helper", "private_key": app_pem()}
    app |= {"permissions": {"metadata": "read", "contents": "write"}, "installations": [installation]}
    site.env["PULLWRIGHT_PUBLIC_URL"] = "http://127.0.0.1:8710"
    client = {"client_id": client_id, "client_secret": secret, "name": "Helper"}
    seed = {
        "users": [{"login": "octo"}, {"login": "nobody"}],
        "repos": [{"owner": "octo", "name": "shop", "private": True}],
        "apps": [app],
        "oauth_apps": [client | {"redirect_uris": ["http://127.0.0.1:8710/sign-in/github/callback"]}],
    }
    with emulator(tmp_path, seed) as url:
        site.env |= {"GITHUB_SERVER_URL": url, "GITHUB_API_URL": url}
        site.configure(repositories=["octo/shop"])
        site.start(polled=0)
        until(lambda: site.logged("serving"))

        def who_is(login):
            with httpx2.Client(base_url=site.server.url) as http:
                form = http.get("/sign-in/github", follow_redirects=True).text
                fields = dict(re.findall(r'name="(\w+)" value="([^"]*)"', form)) | {"login": login}
                back = http.post(f"{url}/login/oauth/callback", data=fields).headers["location"]
                http.get(back.removeprefix(site.env["PULLWRIGHT_PUBLIC_URL"]))
                return http.get("/api/me").json()

        assert who_is("octo") == {"name": "@octo", "role": "member", "from_github": True}
        assert who_is("nobody")["error"] == "unauthorized"


FOR_ADMINS = {"/api/accounts", "/api/accounts/agents", "/api/users", "/parts/setup"}


class Routes:
    """Every route of a server that has a pull request, and a thread's path, in the shop and in the vault."""

    def __init__(self, site, vault, pulls, paths):
        self.vault, self.pulls, self.paths = vault, pulls, paths
        described = site.get("/api/openapi.json").json()["paths"]
        pages = [
            "/",
            "/threads/{id}",
            "/overview",
            "/findings",
            "/audit",
            "/settings",
            "/agents",
            "/metrics",
            "/healthz",
        ]
        pages += [f"/agents/{{id}}{tab}" for tab in ("", "/memory", "/seed", "/settings")]
        pages += ["/parts/sidebar", "/parts/setup", "/parts/agents/{id}/catalog"]
        routes = [(method.upper(), path) for path, methods in described.items() for method in methods]
        self.routes = [route for route in routes if "sign-out" not in route[1]] + [("GET", path) for path in pages]

    def walk(self, http, repository):
        """Ask every route about that repository and its thread, and return the answers by route."""
        body = {"text": "Hi", "archived": True, "enabled": True, "fix": "0" * 12, "role": "admin", "agent": None}
        body |= {"autofix_default": True, "code": "made", "state": "x"}
        thread, answers = self.paths[repository].removeprefix("/threads/"), {}
        for method, route in self.routes:
            known = {"id": thread if "/threads/" in route else "default", "owner": "octo", "name": repository.name[5:]}
            address = route.format_map(defaultdict(lambda: "x", known))
            queries = (
                {},
                {"q": "title", "after": 0},
                {"q": repository.address(self.pulls[repository])},
                {"repository": repository.name, "archived": "false"},
            )
            if method == "GET":
                answers[method, route] = [http.get(address, params=query) for query in queries]
            else:
                answers[method, route] = [http.request(method, address, json=body | {"ref": f"{repository.name}#1"})]
        return answers


def text_of(answers):
    # An answer may repeat the name that it was asked about, in a refusal or in a link.
    texts = (answer.text for found in answers.values() for answer in found)
    return re.sub(r"does not serve octo/vault", "", "".join(texts))


def allowed(answers, *, changes):
    return {route for (method, route), found in answers.items() if (method != "GET") == changes and found[0].is_success}


@pytest.fixture
def routes(github, repo, open_pull, model, site):
    """The vault is closed to the outsider. Of the shop, the reader may see only what is on GitHub."""
    vault, own = github.add_repository("octo/vault"), github.add_repository("octo/own")
    vault.source, vault.is_hidden, github.is_hidden = repo, True, True
    github.permissions |= {"reader": "read", "outsider": "write"}
    own.permissions["reader"] = "write"
    pulls = {github: open_pull()}
    vault.push_main(repo.commit({"cart.py": CART}))
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    pulls[vault] = vault.open_pull(title="VAULT title")
    site.start(polled=3)
    site.api("POST", "/agents/default/memories", text="OWNERS memory", tier="working")
    model.script("recheck", call("recheck", fixed=[]))
    paths = {}
    for repository, mark in ((github, "PRIVATE"), (vault, "VAULT")):
        model.reviews(report(claim(title="VAULT finding" if repository is vault else "A posted finding")))
        model.script("reply", agent(call("search", pattern=f"{mark}-tool-call"), reply(f"{mark} reply")))
        assert answered(repository.say(pulls[repository], "writer", "@helper review"))
        paths[repository] = path = thread_path(site, pulls[repository], repository.name)
        site.api("POST", f"{path}/messages", text=f"{mark} message")
        until(lambda path=path, mark=mark: f"{mark} reply" in site.api("GET", f"{path}/entries").text)
        once_idle(site, path)
        site.api("PATCH", path, archived=True)
        site.api("PATCH", path, archived=False)
        with database_of(site) as database:
            RuleStore(database, github.url, repository.name).keep(Rule(text=f"{mark} rule", author="writer", url=""))
    return Routes(site, vault, pulls, paths)


def test_no_route_leaks_to_any_kind_of_user(routes, github, model, site):
    """The steps share one server, because filling one for each would be slow."""
    before = site.api("GET", "/audit").json(), len(model.heard)
    with closing(with_role(site, "viewer")) as viewer:
        a_viewer_reads_every_thread_and_changes_nothing(routes, viewer)

    with closing(signed_in(site, "outsider")) as outsider, closing(signed_in(site, "reader")) as reader:
        for http in (outsider, reader):
            a_closed_repository_shows_on_no_route(routes, http)
        a_reader_sees_only_what_is_on_github(routes, github, reader)
        assert (site.api("GET", "/audit").json(), len(model.heard)) == before
        a_writer_sees_the_figures_and_messages_of_their_own_repository(routes, github, site, outsider)
        a_comment_wakes_a_readers_live_update_and_a_web_message_does_not(routes, github, site, reader)

    with closing(with_role(site, "member")) as member, closing(with_role(site, "admin")) as admin:
        a_member_changes_only_threads_and_their_own_connection(routes, member)
        an_admin_reads_the_admins_routes_but_no_other_owners_memory(routes, admin)


def a_viewer_reads_every_thread_and_changes_nothing(routes, viewer):
    seen = routes.walk(viewer, routes.vault)
    changes = [found[0] for (method, _), found in seen.items() if method != "GET"]
    assert {(answer.status_code, answer.json()["error"]) for answer in changes} == {(403, "forbidden")}
    assert not allowed(seen, changes=False) & FOR_ADMINS and "OWNERS" not in text_of(seen)
    assert all(f"VAULT {kind}" in text_of(seen) for kind in ("title", "finding", "message", "reply", "rule"))


def a_closed_repository_shows_on_no_route(routes, http):
    seen = routes.walk(http, routes.vault)
    assert not re.search(f"(?i)vault|OWNERS|{routes.paths[routes.vault][9:]}", text_of(seen))
    assert allowed(seen, changes=True) == {"/api/auth/github/disconnect"}
    assert not allowed(seen, changes=False) & {*FOR_ADMINS, "/metrics"}


def a_reader_sees_only_what_is_on_github(routes, github, reader):
    seen = routes.walk(reader, github)
    assert not re.search("PRIVATE|OWNERS|Opened in the web", text_of(seen)) and "A posted finding" in text_of(seen)
    assert not re.search(r'(cost_usd|spend_usd|reviews_usd|turns_usd|fixed_usd)(&#34;|"):0\.\d*[1-9]', text_of(seen))
    assert allowed(seen, changes=True) == {"/api/auth/github/disconnect"}


def a_writer_sees_the_figures_and_messages_of_their_own_repository(routes, github, site, outsider):
    everyones, theirs = site.api("GET", "/overview").json(), outsider.get("/api/overview").json()
    assert theirs["repositories"] == everyones["repositories"][:1] and theirs["reviews"]["count"] == 1
    today = theirs["spend"][0]["days"][-1]
    assert today["reviews_usd"] + today["turns_usd"] == pytest.approx(theirs["repositories"][0]["spend_usd"])
    assert "PRIVATE message" in outsider.get(f"/api{routes.paths[github]}/entries").text


def a_comment_wakes_a_readers_live_update_and_a_web_message_does_not(routes, github, site, reader):
    cursor = reader.get(f"/api{routes.paths[github]}/entries").json()["cursor"]
    site.api("POST", f"{routes.paths[github]}/messages", text="PRIVATE again")
    github.say(routes.pulls[github], "visitor", "In the open")
    news = reader.get(f"/api{routes.paths[github]}/entries?after={cursor}&while_state=idle").json()
    assert [entry["text"] for entry in news["entries"]] == ["In the open"]


def a_member_changes_only_threads_and_their_own_connection(routes, member):
    seen = routes.walk(member, routes.vault)
    assert not allowed(seen, changes=False) & FOR_ADMINS and "OWNERS" not in text_of(seen)
    assert all(route.startswith(("/api/threads", "/api/auth")) for route in allowed(seen, changes=True))
    assert "/api/threads/{id}/messages" in allowed(seen, changes=True)


def an_admin_reads_the_admins_routes_but_no_other_owners_memory(routes, admin):
    seen = routes.walk(admin, routes.vault)
    assert allowed(seen, changes=False) > FOR_ADMINS and "OWNERS" not in text_of(seen)


def test_an_account_keeps_its_agent_by_id(github, open_pull, model, site, page):
    pull = open_pull()
    model.script("reply", reply())
    site.configure(agent="Keeper")
    site.start()

    def heard_on_github():
        assert answered(github.say(pull, "writer", "@helper hello"))
        return re.findall(r"(\w+)'s note", model.heard[-1].text)

    with closing(with_role(site, "member", "sam")) as sam:
        sams = sam.post("/api/agents", json={"name": "Keeper"}).json()["id"]
        sam.post(f"/api/agents/{sams}/memories", json={"text": "Sam's note", "tier": "working"})
        assert sam.put(f"/api/agents/{sams}/accounts/main").status_code == 404
    ours = site.api("POST", "/agents", name="Keeper").json()["id"]
    site.api("POST", f"/agents/{ours}/memories", text="Admin's note", tier="working")
    site.api("PATCH", f"/agents/{ours}", name="Renamed")
    assert heard_on_github() == ["Admin"]

    site.api("DELETE", f"/agents/{ours}")
    site.server.stop()
    site.start()
    assert heard_on_github() == []

    sign_in(page, site)
    page.get_by_role("link", name="Go to Settings").click()
    expect(page.get_by_text("its agent was deleted")).to_be_visible()
    page.get_by_label("The agent of the account main").select_option(label="Keeper, of sam")
    page.get_by_role("button", name="Pick").click()
    expect(page.get_by_text("takes over once sam agrees")).to_be_visible()
    assert heard_on_github() == []

    sign_in(page, site, "sam")
    page.goto(f"{site.server.url}/agents/{sams}/memory")
    assert_sound(page)
    page.get_by_role("button", name="Agree").click()
    expect(page.locator("#public")).to_contain_text("its memories can reach public replies")
    assert heard_on_github() == ["Sam"]
