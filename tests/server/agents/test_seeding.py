"""Agents, connecting GitHub and seeding, on the real server and both databases."""

import secrets
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx2
import pytest

from pullwright.store.agents import AgentStore
from pullwright.store.connections import ConnectionStore
from pullwright.store.database import Database
from pullwright.store.users import UserStore
from support.emulator import emulator
from support.github import GitHub
from support.github.people import OAUTH
from support.github.routing import Refusal
from support.model_server import ModelServer, Refuse, Say, call, reply
from support.scenes import until
from support.servers import Deployment
from support.tools import installed

FACTS = [f"Seeded fact {n} is about kites." for n in range(22)]
AUTH = "/api/auth/github"


@contextmanager
def world(folder, database_url, **env):
    with GitHub(folder / "github") as github, ModelServer() as model:
        (folder / "pullwright").mkdir()
        (folder / "pullwright/settings.yml").write_text("fallback_models: ['openai:spare']")
        with closing(Deployment(github, folder / "home", database_url)) as site:
            site.env = {name: value for name, value in site.env.items() if not name.startswith(("ANTHROPIC", "OPENAI"))}
            site.env |= {"ANTHROPIC_BASE_URL": model.url, "OPENAI_BASE_URL": model.url, "XDG_CONFIG_HOME": str(folder)}
            site.env |= env
            # This outlives the `home` fixture, which would take the bundle of certificates away.
            site.env.pop("SSL_CERT_FILE", None)
            site.configure(repositories=[])
            site.start(polled=0)
            with closing(Database(database_url or site.home / "pullwright.db")) as database:
                yield SimpleNamespace(github=github, model=model, site=site, database=database, url=database_url)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shared(request, tmp_path_factory):
    url = request.getfixturevalue("new_postgres")() if request.param == "postgres" else None
    with world(tmp_path_factory.mktemp("memory"), url, **OAUTH) as made:
        yield made


class Owner:
    """A new user, with an agent and an account on GitHub."""

    def __init__(self, world):
        self.world, self.github, self.model, self.name = world, world.github, world.model, f"u{secrets.token_hex(4)}"
        UserStore(world.database).add(self.name, "admin")
        self.headers = {"Authorization": f"Bearer {UserStore(world.database).issue(self.name, 'token')[1]}"}
        self.kite, self.loom, self.vault = (f"{self.name}/{name}" for name in ("kite", "loom", "vault"))
        self.github.publish(
            self.kite, language="Rust", topics=["wind"], readme="\ufeffKITE README " + "x" * 7988 + "TAIL"
        )
        self.github.publish(self.loom, language="Elixir", readme="LOOM README")
        self.github.publish(self.vault, is_hidden=True, readme="VAULT README")
        self.github.pins[self.name] = [self.vault, "octo/shop", self.loom]
        self.github.profiles[self.name] = {
            "bio": "Flies things",
            "blog": "https://example.org",
            "email": "u@example.org",
        }
        self.agent = self.new_agent()
        self.seed_path = f"{self.agent}/memory/seed/github"
        self.model.forget()
        self.model.script("facts", call("facts", facts=FACTS))

    def __call__(self, method, path, headers=None, **body):
        headers = self.headers if headers is None else headers
        return self.world.site.http.request(
            method, self.world.site.server.url + path, json=body or None, headers=headers
        )

    def new_agent(self):
        return f"/api/agents/{self('POST', '/api/agents', name='Helper').json()['id']}"

    def connect(self, scopes="read:user"):
        self.token = self.github.new_token(self.name, scopes)
        return self("POST", f"{AUTH}/token", token=f" {self.token}\n")

    def seed(self, **ticks):
        return self("POST", self.seed_path, **(ticks or {"repos": [self.kite]}))

    def memories(self, query=""):
        return self("GET", f"{self.agent}/memories{query}").json()["memories"]

    def readmes_fetched(self):
        return [path for _, path, _ in self.github.requests if path.endswith("/readme") and self.name in path]

    @contextmanager
    def seed_that_waits(self, answer=None):
        go_on = threading.Event()
        self.model.script("facts", lambda _: go_on.wait(60) and (answer or call("facts", facts=FACTS)))
        with ThreadPoolExecutor() as pool:
            running, before = pool.submit(self.seed), len(self.model.heard)
            try:
                until(lambda: len(self.model.heard) > before)
                yield running
            finally:
                go_on.set()


@pytest.fixture
def owner(shared):
    return Owner(shared)


@pytest.fixture
def connected(owner):
    assert owner.connect().status_code == 200
    return owner


def refusal(response, *more):
    body = response.json()
    assert body["message"]
    return response.status_code, body["error"], *(body[name] for name in more)


def dump(world):
    if world.url:
        return subprocess.run([installed("services/bin/pg_dump"), world.url], capture_output=True, check=True).stdout
    with closing(sqlite3.connect(world.site.home / "pullwright.db")) as database:
        rows = "".join(database.iterdump()).encode()
    # Another process reads the files: closing one here would drop this one's locks.
    return rows + subprocess.run(["cat", *world.site.home.glob("*.db*")], capture_output=True, check=True).stdout


def test_only_a_signed_in_owner_reaches_an_agent(connected, shared):
    other = Owner(shared)
    cookie = {"Cookie": f"pullwright_session={UserStore(shared.database).issue(connected.name, 'session')[1]}"}
    paths = connected.seed_path, f"{connected.agent}/chat", connected.agent

    assert refusal(connected("GET", connected.seed_path, {})) == (401, "unauthorized")
    assert refusal(connected("DELETE", connected.seed_path, cookie)) == (403, "csrf_missing")
    assert refusal(connected("DELETE", connected.seed_path, cookie | {"x-csrf-token": "x"})) == (403, "csrf_invalid")
    for method, path in [(method, path) for path in paths for method in ("GET", "DELETE")] + [("POST", paths[0])]:
        assert refusal(other(method, path)) == (404, "not_found")
    for id in ("0123456789abcdef", "default", "%00", "'--"):
        assert refusal(connected("GET", f"/api/agents/{id}/memory/seed/github")) == (404, "not_found")
    assert [agent["id"] for agent in shared.site.api("GET", "/agents").json()] == ["default"]


def test_seeding_without_a_connection_is_refused_and_says_where_to_connect(owner):
    assert refusal(owner.seed(), "connect_url") == (412, "not_connected", f"{AUTH}/connect")
    assert (
        owner("GET", owner.seed_path).json().items() >= {"connected": False, "connect_url": f"{AUTH}/connect"}.items()
    )


def test_malformed_selections_tokens_and_names_are_refused(connected):
    bodies = (
        {"repos": "a/b"},
        {"repos": ["../../user"]},
        {"repos": [f"a/b{n}" for n in range(13)]},
        {"include_profile": 1},
    )
    for body in (*bodies, {"repo": [connected.kite]}):
        assert refusal(connected.seed(**body)) == (400, "validation_error")
    for token in ("", "hunter2", "ghp_new\nline12345", f"ghs_{'a' * 36}", 7):
        assert refusal(connected("POST", f"{AUTH}/token", token=token)) == (400, "validation_error")
    assert refusal(connected("POST", "/api/agents", name=" ")) == (400, "validation_error")


def test_a_token_that_github_does_not_know_is_refused(connected):
    assert refusal(connected("POST", f"{AUTH}/token", token=f"ghp_{'a' * 36}")) == (400, "invalid_token")
    del connected.github.tokens[connected.token]
    assert refusal(connected.seed()) == refusal(connected("GET", connected.seed_path)) == (400, "invalid_token")


def test_a_token_with_dangerous_scopes_is_refused_and_a_wide_one_is_warned_of(owner):
    refused = owner.connect("repo, read:user, workflow")
    assert refusal(refused, "refused_scopes") == (400, "token_scope_refused", ["repo", "workflow"])
    status = owner("GET", f"{AUTH}/status").json()
    assert (status["connected"], status["configured"], status["token_connect"]["available"]) == (False, True, True)
    assert "scopes=read:user" in status["token_connect"]["create_url"]

    for scopes, kind, warnings in (
        ("", "classic", 0),
        ("read:org, public_repo", "classic", 1),
        (None, "fine_grained", 1),
    ):
        made = owner.connect(scopes).json()
        assert (made["connect_method"], made["token_kind"], len(made["warnings"])) == ("token", kind, warnings)
        assert (made["connected"], made["username"], ", ".join(made["scopes"])) == (True, owner.name, scopes or "")


def test_invalid_and_empty_selections_read_nothing_and_cost_nothing(connected):
    kite, outside = connected.kite, [connected.vault, "octo/shop"]
    refused = connected.seed(repos=[kite, *outside], readmes=[kite, connected.loom])

    assert refusal(refused, "rejected") == (400, "invalid_selection", [*outside, connected.loom])
    assert refusal(connected.seed(include_profile=False, repos=[])) == (400, "empty_selection")
    assert (connected.model.heard, connected.readmes_fetched()) == ([], [])
    assert connected.seed().status_code == 200


def test_only_what_is_ticked_is_read_and_sent(connected):
    kite, loom, model = connected.kite, connected.loom, connected.model
    for n in range(45):
        connected.github.publish(f"{connected.name}/r{n}")
    before = connected("GET", connected.seed_path).json()
    repos = before["catalog"]["repos"]
    assert (before["fact_count"], before["seeded_at"], before["selection"], len(repos)) == (0, None, None, 41)
    assert [(repository["key"], repository["pinned"], repository["topics"]) for repository in repos[:2]] == [
        (loom, True, []),
        (kite, False, ["wind"]),
    ]
    assert list(before["catalog"]["profile"]) == ["login", "name", "bio", "company", "location", "site", "followers"]

    bare = f"{connected.name}/r1"
    made = connected.seed(repos=[kite.upper(), kite, loom, bare], readmes=[kite, bare]).json()

    selection = {"profile": False, "repos": [kite, loom, bare], "readmes": [kite, bare]}
    assert (made["seeded"], made["facts"], made["selection"], made["readmes_read"]) == (
        20,
        FACTS[:20],
        selection,
        [kite],
    )
    assert connected.readmes_fetched() == [f"/api/v3/repos/{repository}/readme" for repository in (kite, bare)]
    (heard,) = model.heard
    assert all(fragment in heard.text for fragment in ("\nKITE README", "x" * 7988, "Elixir", "wind"))
    assert not any(
        fragment in heard.text for fragment in ("TAIL", "LOOM", "vault", "/r2", "Flies", "example.org", connected.token)
    )
    kept = connected.memories()
    assert [(fact["tier"], fact["salience"]) for fact in (kept[0], kept[4], kept[5], kept[19])] == [
        ("working", 0.7),
        ("working", 0.66),
        ("recall", 0.65),
        ("recall", 0.51),
    ]
    context = {"source": "github_seed", "handle": connected.name, "seeded_at": made["seeded_at"], "rank": 7}
    assert kept[7]["context"] == context | {"selection": selection}
    assert (kept[7]["type"], kept[7]["tags"]) == ("reference", ["github", "github_seed"])
    assert connected("GET", connected.seed_path).json().items() >= {"fact_count": 20, "selection": selection}.items()


def test_a_second_seed_is_refused_for_six_hours_and_then_replaces_the_first(connected, shared):
    with connected.seed_that_waits() as first:
        assert refusal(connected.seed()) == (429, "rate_limited")
    assert (first.result().status_code, len(connected.model.heard)) == (200, 1)
    again = connected.seed()
    assert refusal(again)[0] == 429 and 21_000 < int(again.headers["retry-after"]) <= 21_601
    assert again.json()["retry_at"] > first.result().json()["seeded_at"]

    agents = AgentStore(shared.database)
    (agent,) = agents.of(connected.name)
    agents.update(agent.id, charged_at=agent.charged_at - 6 * 3600)
    connected.model.script("facts", call("facts", facts=["y" * 700, " ", "New.", "new."]))
    assert connected.seed(include_profile=True).status_code == 200
    assert [len(memory["text"]) for memory in connected.memories()] == [600, 4]
    assert "Flies things" in connected.model.heard[-1].text and "u@example.org" not in connected.model.heard[-1].text

    assert [connected("DELETE", connected.seed_path).json() for _ in range(2)] == [{"deleted": 2}, {"deleted": 0}]
    assert refusal(connected.seed()) == (429, "rate_limited")


@pytest.mark.parametrize("answer", [call("facts", facts=["", "--"]), Say("I cannot.")])
def test_an_answer_without_facts_fails_the_seed_and_gives_the_window_back(connected, answer):
    connected.model.script("facts", answer)
    # The last try is without tools, and Anthropic's format gives its schema no name.
    connected.model.script("text", answer)
    assert refusal(connected.seed(), "window_refunded") == (502, "distill_error", True)
    connected.model.script("facts", lambda heard: answer if heard.wire == "messages" else call("facts", facts=FACTS))
    assert connected.seed().json()["seeded"] == 20


def test_an_unavailable_model_and_a_failed_readme_give_the_window_back(connected):
    connected.model.script("facts", Refuse(404, "gone"))
    tried = ["anthropic:claude-sonnet-5-5", "openai:spare"]
    more = "window_refunded", "providers_tried", "retry_at"
    assert refusal(connected.seed(), *more) == (503, "distill_unavailable", True, tried, None)

    connected.model.script("facts", Refuse(404, "gone"), call("facts", facts=FACTS))
    connected.github.publish(connected.loom, readme=Refusal(500, "Server Error"))
    failed = connected.seed(repos=[connected.loom], readmes=[connected.loom])
    assert refusal(failed, "window_refunded") == (502, "github_error", True)
    assert (connected.seed().status_code, connected.model.heard[-1].body["model"]) == (200, "spare")


def test_a_seed_that_is_revoked_while_it_runs_stores_nothing(connected):
    for path, refused in ((connected.seed_path, (409, "conflict")), (f"{AUTH}/disconnect", (412, "not_connected"))):
        with connected.seed_that_waits() as running:
            assert connected("DELETE", path).status_code == 200
        assert (refusal(running.result()), connected.memories()) == (refused, [])
    connected.connect()
    with connected.seed_that_waits(Say("Unusable, and so asked for again.")) as running:
        connected("POST", f"{AUTH}/token", token=connected.github.new_token("another"))
    assert (refusal(running.result()), len(connected.model.heard)) == ((409, "conflict"), 3)
    connected.connect()
    connected.model.script("facts", call("facts", facts=FACTS))
    assert connected.seed().status_code == 200


def test_after_a_disconnect_the_database_holds_no_token_and_no_fact(connected, shared):
    facts = [f"{connected.name} flies kite number {n}." for n in range(12)]
    connected.model.script("facts", call("facts", facts=facts))
    for agent in (connected.agent, connected.new_agent()):
        assert connected("POST", f"{agent}/memory/seed/github", include_profile=True).json()["seeded"] == 12
    note = connected("POST", f"{connected.agent}/memories", text="Prefers tabs.").json()
    connected("PATCH", connected.agent, instructions="Be terse.")
    connected.model.script("reply", reply("Hello."))
    assert connected("POST", f"{connected.agent}/chat", text="Which kite is number 11?").json()[1]["text"] == "Hello."
    prompt = connected.model.heard[-1].text
    fenced = prompt.partition("Your memories")[2].partition("</data-")[0]
    assert ([fact in fenced for fact in (*facts[:5], facts[11])], prompt.count("flies kite")) == ([True] * 6, 10)
    assert "Be terse." in prompt and "tabs" not in prompt
    sealed = ConnectionStore(shared.database).get(connected.name).sealed_token
    assert [secret.encode() in dump(shared) for secret in (facts[0], sealed, connected.token)] == [True, True, False]

    answer = connected("DELETE", f"{AUTH}/disconnect").json()

    assert answer == {
        "connected": False,
        "deleted": 24,
        "grant_revoked": False,
        "revoke_url": f"{shared.github.url}/settings/tokens",
    }
    after = dump(shared)
    assert [secret for secret in (f"{connected.name} flies", sealed, connected.token) if secret.encode() in after] == []
    assert connected.memories() == connected.memories("?q=tab") == [note] and connected.memories("?q=kite") == []
    assert connected("DELETE", f"{connected.agent}/memories/{note['id']}").status_code == 204
    assert connected("DELETE", connected.agent).status_code == 204
    assert len(connected("GET", "/api/agents").json()) == 1 and b"Which kite is" not in dump(shared)


def test_oauth_checks_its_state_and_the_grant_is_revoked(owner, shared):
    shared.github.signed_in, other = owner.name, Owner(shared)

    def way_back():
        there = httpx2.URL(owner("GET", f"{AUTH}/connect").headers["location"])
        assert there.params["scope"] == "read:user"
        return httpx2.URL(httpx2.get(there).headers["location"]).raw_path.decode()

    assert refusal(owner("GET", way_back().replace("code=", "code=9"))) == (400, "invalid_token")
    back = way_back()
    assert refusal(owner("GET", f"{back}x")) == refusal(other("GET", back)) == (400, "invalid_state")
    assert owner("GET", back).headers["location"] == "/settings#connected-accounts"
    assert refusal(owner("GET", back)) == (400, "invalid_state")
    assert owner("GET", f"{AUTH}/status").json().items() >= {"connect_method": "oauth", "username": owner.name}.items()

    answer = owner("DELETE", f"{AUTH}/disconnect").json()
    assert (answer["grant_revoked"], answer["revoke_url"]) == (True, None)
    assert (owner.name, False) not in shared.github.tokens.values()


def test_removing_a_user_takes_everything_back(connected, shared, run, monkeypatch):
    connected.model.script("facts", call("facts", facts=[f"{connected.name} keeps bees."]))
    connected.seed()
    for name in ("PULLWRIGHT_HOME", "PULLWRIGHT_DATABASE_URL"):
        monkeypatch.setenv(name, shared.site.env.get(name, ""))

    assert (b"keeps bees" in dump(shared), run("user", "remove", connected.name).code) == (True, 0)
    assert b"keeps bees" not in dump(shared)


def test_a_crash_gives_the_window_back_and_a_new_secret_means_connect_again(tmp_path, database_url):
    with world(tmp_path, database_url) as own:
        owner = Owner(own)
        assert refusal(owner("GET", f"{AUTH}/connect")) == (501, "not_configured")
        owner.connect()
        with owner.seed_that_waits():
            own.site.server.kill_with_children()
        own.site.env["PULLWRIGHT_SECRET"] = "another"
        own.site.start(polled=0)

        assert owner("GET", f"{AUTH}/status").json().items() >= {"connected": False, "connect_again": True}.items()
        assert refusal(owner.seed(), "connect_url") == (412, "not_connected", "/settings#connected-accounts")
        assert "Connect again" in owner("GET", "/settings").text
        owner.connect()
        assert owner.seed().json()["seeded"] == 20


def test_oauth_connects_and_disconnects_on_another_authors_emulator(tmp_path):
    callback = "http://pullwright.test/api/auth/github/callback"
    app = {
        "client_id": "client-id",
        "client_secret": "client-secret",
        "name": "Pullwright",
        "redirect_uris": [callback],
    }
    with emulator(tmp_path, {"users": [{"login": "octo"}], "oauth_apps": [app]}) as url:
        there = {"GITHUB_SERVER_URL": url, "GITHUB_API_URL": url, "PULLWRIGHT_PUBLIC_URL": "http://pullwright.test"}
        with world(tmp_path, None, **OAUTH, **there) as own:
            owner = Owner(own)
            authorize = httpx2.URL(owner("GET", f"{AUTH}/connect").headers["location"])
            assert "Authorize <strong>Pullwright" in httpx2.get(authorize).text
            agreed = httpx2.post(f"{url}/login/oauth/callback", data={**authorize.params, "login": "octo"})

            assert owner("GET", httpx2.URL(agreed.headers["location"]).raw_path.decode()).status_code == 302
            assert owner("GET", f"{AUTH}/status").json().items() >= {"connected": True, "username": "octo"}.items()
            assert owner("DELETE", f"{AUTH}/disconnect").json()["connected"] is False
