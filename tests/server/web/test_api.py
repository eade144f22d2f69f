"""Who may call the API, and that no input breaks it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from support.model_server import reply

pytestmark = pytest.mark.usefixtures("stocked_shop")


def test_only_a_present_user_with_a_token_or_a_session_may_call_the_api(github, site, run, monkeypatch):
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

        assert [http.get("/api/threads", headers=headers).status_code for headers in ({}, bearer)] == [401, 401]


def test_no_input_causes_a_server_error(github, model, site, tmp_path):
    model.script("reply", reply())
    server, issue = site.start(), github.open_issue(age_s=60)
    thread = site.api("POST", "/threads", ref=github.address(issue)).json()
    description = site.get("/api/openapi.json").json()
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
