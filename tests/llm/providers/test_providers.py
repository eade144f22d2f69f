"""Each built-in provider, and the operator's own: the address, the body and the credentials of a whole review."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from pullwright.app.model_specs import spec_of
from pullwright.app.settings import Settings
from support import network_guard
from support.clouds import AWS_LOGIN, TokenIssuer, needs_headers, needs_signature
from support.model_server import UNLIMITED, ModelServer, Refuse, call, claim, report
from support.socks import socks_proxy
from support.tools import ROOT

pytestmark = pytest.mark.usefixtures("without_tests")
BEARER = {"Authorization": "Bearer planted-key"}
AZURE = "https://r.openai.azure.com"


@pytest.fixture
def server():
    """A model server that no variable points to yet. Its verifier thinks, and reads a file before it answers."""
    with ModelServer() as server:
        server.reviews(report(claim()))
        looks = replace(call("read_file", path="cart.py"), signature="sealed-thought")
        server.script("grades", lambda heard: None if heard.results else looks)
        yield server


@pytest.fixture
def export(monkeypatch, server):
    def export(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value.replace("URL", server.url))

    return export


@pytest.fixture
def reviews_whole(cart, review, server):
    """Run a review, and check what every provider must get right."""

    def reviews_whole(model, path, name_sent=None):
        ran = review("HEAD", "--model", model)

        assert ran.json["shortfalls"] == [], ran.reasons
        assert (ran.finding["line"], ran.json["score"], ran.err) == (6, 0.9, "")
        assert {(heard.path, heard.model) for heard in server.heard} == {(path, name_sent or model.partition(":")[2])}
        assert all(0 < heard.max_tokens < UNLIMITED for heard in server.heard)
        assert all(heard.body.get("stream") or path.endswith("-stream") for heard in server.heard)
        assert "def average" in server.of("grades")[-1].results[0]
        return ran

    return reviews_whole


def is_cached_and_keeps_its_thoughts(server):
    first, second = server.of("grades")
    assert not any("cache_control" in heard.body for heard in server.heard)
    assert 0 < first.usage[2] < second.usage[2]
    return "sealed-thought" in json.dumps(second.body)


def test_anthropic_serves_the_default_models_in_the_given_workspace(cart, review, server, export):
    export({"ANTHROPIC_BASE_URL": "URL", "ANTHROPIC_API_KEY": "planted-key", "ANTHROPIC_WORKSPACE_ID": "wrkspc_1"})
    server.check = needs_headers(BEARER | {"anthropic-workspace-id": "wrkspc_1"})

    ran = review("HEAD")

    assert (ran.json["model"], ran.json["judge_model"]) == ("anthropic:claude-sonnet-5-5", "anthropic:claude-opus-5-5")
    assert ran.json["cost_usd"] == ran.json["max_cost_usd"] == pytest.approx(server.bill(), abs=1e-6)
    assert [heard.body["output_config"]["effort"] for heard in server.heard] == ["medium"] * 3 + ["high"]
    assert is_cached_and_keeps_its_thoughts(server)


@pytest.mark.parametrize(
    ("name", "thinking"),
    [("claude-haiku-4-5", "enabled"), ("claude-opus-4-6", "adaptive"), ("claude-haiku-9", "adaptive")],
)
def test_claude_of_any_age_is_asked_to_think_in_its_own_way(server, export, reviews_whole, name, thinking):
    export({"ANTHROPIC_BASE_URL": "URL"})

    reviews_whole(f"anthropic:{name}", "/v1/messages")

    assert {heard.body["thinking"]["type"] for heard in server.heard} == {thinking}
    assert all(heard.body["thinking"].get("budget_tokens", 0) < heard.max_tokens for heard in server.heard)


@pytest.mark.parametrize("name", ["gpt-5.4", "gpt-6-sol"])
def test_openai_speaks_responses_and_stores_nothing(server, export, reviews_whole, settings, name):
    settings(providers={"openai": {"protocol": "responses"}})
    export({"OPENAI_BASE_URL": "URL", "OPENAI_API_KEY": "planted-key"})
    server.check = needs_headers(BEARER)

    reviews_whole(f"openai:{name}", "/v1/responses")

    assert {heard.body["store"] for heard in server.heard} == {False}
    assert server.heard[0].body["reasoning"]["effort"] == "medium"
    assert "sealed-thought" in json.dumps(server.of("grades")[-1].body)
    assert ("prompt_cache_breakpoint" in json.dumps(server.heard[0].body)) == (name == "gpt-6-sol")


def test_claude_through_a_gateway_is_cached(server, export, reviews_whole):
    export({"OPENAI_BASE_URL": "URL/v1"})

    ran = reviews_whole("openai:claude-sonnet-5-5", "/v1/chat/completions")

    assert is_cached_and_keeps_its_thoughts(server)
    assert ran.json["cost_usd"] == pytest.approx(server.bill(), abs=1e-6)


def test_bedrock_signs_for_the_runtime_host(server, export, reviews_whole):
    export(AWS_LOGIN | {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "URL"})
    server.bases, server.check, name = [""], needs_signature("bedrock"), "eu.anthropic.claude-sonnet-5-5"

    ran = reviews_whole(f"bedrock:{name}", f"/model/{name}/invoke-with-response-stream")

    assert all("anthropic_version" in heard.body and "model" not in heard.body for heard in server.heard)
    assert is_cached_and_keeps_its_thoughts(server)
    assert ran.json["cost_usd"] > 0


def test_bedrock_signs_for_the_mantle_host(server, export, reviews_whole):
    export(AWS_LOGIN | {"ANTHROPIC_BEDROCK_MANTLE_BASE_URL": "URL/anthropic"})
    server.bases, server.check = ["/anthropic/v1"], needs_signature("bedrock-mantle")

    ran = reviews_whole("bedrock:claude-sonnet-5-5", "/anthropic/v1/messages", "anthropic.claude-sonnet-5-5")

    assert ran.json["cost_usd"] > 0


@pytest.mark.parametrize("has_key", [True, False])
def test_bedrock_serves_other_makers_in_openais_format(server, export, reviews_whole, has_key):
    export(AWS_LOGIN | {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "URL"})
    export({"AWS_BEARER_TOKEN_BEDROCK": "planted-key"} if has_key else {})
    server.bases, server.check = ["/openai/v1"], needs_headers(BEARER) if has_key else needs_signature("bedrock")

    reviews_whole("bedrock:openai.gpt-oss-120b-1:0", "/openai/v1/chat/completions")


def test_wrong_signature_is_named_and_the_sessions_token_is_not_shown(cart, review, server, export):
    export(AWS_LOGIN | {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "URL"})
    server.bases, server.check = [""], needs_signature("bedrock", "another-secret")

    ran = review("HEAD", "--model", "bedrock:eu.anthropic.claude-sonnet-5-5")

    assert (ran.code, "refused the login" in ran.reasons, "planted" in ran.out) == (3, True, False)


@pytest.mark.parametrize(
    ("name", "path", "name_sent"),
    [
        ("claude-sonnet-5-5", "/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict", None),
        ("gemini-3-pro-preview", "/endpoints/openapi/chat/completions", "google/gemini-3-pro-preview"),
    ],
)
def test_vertex_renews_its_token(server, export, reviews_whole, tmp_path, name, path, name_sent):
    place = "/v1/projects/shop/locations/europe-west1"
    with TokenIssuer() as google:
        export(google.google_login(tmp_path) | {"GOOGLE_VERTEX_BASE_URL": "URL", "CLOUD_ML_REGION": "europe-west1"})
        server.bases, server.check = [place, f"{place}/endpoints/openapi"], google.check

        ran = reviews_whole(f"vertex:{name}", place + path, name_sent)

    assert google.scopes == {"https://www.googleapis.com/auth/cloud-platform"}
    assert 2 <= len(google.issued) < len(google.used)
    assert "sealed-thought" in json.dumps(server.of("grades")[-1].body)
    assert ran.json["cost_usd"] > 0


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize(
    ("base_model", "path"), [("gpt-5.4", "/openai/v1/responses"), ("claude-sonnet-5-5", "/anthropic/v1/messages")]
)
def test_azure_deployment_is_reached_with_a_key_or_a_login_and_is_priced(
    server, export, reviews_whole, settings, tmp_path, has_key, base_model, path
):
    settings(models={"azure:reviews": {"base_model": base_model}})
    server.bases = [path.rpartition("/")[0]]
    with TokenIssuer() as entra:
        export({"AZURE_OPENAI_ENDPOINT": "URL/"})
        export({"AZURE_OPENAI_API_KEY": "planted-key"} if has_key else entra.azure_login(tmp_path, os.environ["PATH"]))
        by_key = needs_headers({"x-api-key": "planted-key"} if "claude" in base_model else BEARER)
        server.check = by_key if has_key else entra.check

        ran = reviews_whole("azure:reviews", path)

    assert entra.scopes == (set() if has_key else {"https://ai.azure.com"})
    assert has_key or 2 <= len(entra.issued) < len(entra.used)
    assert ran.json["cost_usd"] > 0


def test_gemini_gets_its_signatures_back_and_its_totals_count_once(server, export, reviews_whole):
    export({"GOOGLE_GEMINI_BASE_URL": "URL", "GEMINI_API_KEY": "planted-key"})
    server.bases, server.check = ["/v1beta/openai"], needs_headers(BEARER)

    ran = reviews_whole("gemini:gemini-3-pro-preview", "/v1beta/openai/chat/completions")

    assert "sealed-thought" in json.dumps(server.of("grades")[-1].body)
    assert sum(spend["input_tokens"] + spend["output_tokens"] for spend in ran.json["spend"]) == server.tokens()


def test_openrouter_caches_claude(server, export, reviews_whole):
    export({"OPENROUTER_BASE_URL": "URL", "OPENROUTER_API_KEY": "planted-key"})
    server.bases, server.check = ["/api/v1"], needs_headers(BEARER)

    ran = reviews_whole("openrouter:anthropic/claude-sonnet-5.5", "/api/v1/chat/completions")

    is_cached_and_keeps_its_thoughts(server)
    assert server.heard[0].body["reasoning"]["effort"] == "medium"
    for heard in server.heard:
        heard.model = "claude-sonnet-5-5"
    assert ran.json["cost_usd"] == pytest.approx(server.bill(), abs=1e-6)


def test_ollama_by_its_own_variable_gets_no_other_providers_key(server, export, reviews_whole, settings):
    settings(models={"ollama:qwen3:8b": {"context_tokens": 32768}})
    export({"OLLAMA_HOST": server.url.removeprefix("http://"), "OPENAI_API_KEY": "planted-key"})
    server.check = needs_headers({"Authorization": "Bearer none"})

    reviews_whole("ollama:qwen3:8b", "/v1/chat/completions")


@pytest.mark.parametrize(("kind", "path"), [("openai", "/v1/chat/completions"), ("anthropic", "/v1/messages")])
def test_named_provider_mixes_with_another_and_each_gets_only_its_own_secrets(
    cart, review, server, export, settings, kind, path
):
    with ModelServer() as hosted:
        hosted.reviews()
        local = {"kind": kind, "base_url": server.url, "api_key_env": "LOCAL_KEY", "headers": {"X-Team": "shop"}}
        settings(providers={"local": local})
        export({"LOCAL_KEY": "local-key", "ANTHROPIC_BASE_URL": hosted.url, "ANTHROPIC_WORKSPACE_ID": "planted-id"})
        export(dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_ORG_ID"), "planted-key"))
        export(dict.fromkeys(("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"), "X-Gateway: planted-pass"))
        server.check = needs_headers({"Authorization": "Bearer local-key", "X-Team": "shop"})
        hosted.check = needs_headers(BEARER | {"X-Team": None})

        ran = review("HEAD", "--model", "local:qwen3", "--judge-model", "anthropic:claude-opus-5-5")

    assert (ran.json["model"], ran.json["score"], [heard.role for heard in hosted.heard]) == (
        "local:qwen3",
        0.9,
        ["verdict"],
    )
    assert {heard.path for heard in server.heard} == {path}
    assert not any("planted" in str(heard.headers) for heard in server.heard)


def test_repository_can_name_a_provider_and_never_define_one(cart, review, server, settings, configure):
    settings(providers={"local": {"base_url": server.url}})
    configure("models: {reviewer: 'local:qwen3'}")
    assert review("HEAD").json["judge_model"] == "local:qwen3"

    configure(f"providers: {{mine: {{base_url: '{server.url}'}}}}")
    assert 'unknown key "providers"' in review("HEAD").err


@pytest.mark.parametrize("by_flag", [True, False])
def test_unknown_prefix_lists_the_providers(cart, review, settings, configure, by_flag):
    settings(providers={"local": {"base_url": "http://127.0.0.1:9"}})
    configure("" if by_flag else "models: {reviewer: 'qwen3:8b'}")

    ran = review("HEAD", *(("--model", "qwen3:8b") if by_flag else ()))

    assert ran.code == 2
    assert "anthropic, openai, bedrock, vertex, azure, gemini, openrouter, ollama, local" in " ".join(ran.err.split())


@pytest.mark.parametrize("model", ["bedrock:claude-sonnet-5-5", "vertex:gemini-3-pro", "azure:gpt-5.4", "gemini:x"])
def test_repository_cannot_start_a_login_that_the_operator_has_not_set_up(cart, review, configure, model):
    configure(f"models: {{reviewer: '{model}'}}")

    assert [shortfall["reason"] for shortfall in review("HEAD").json["shortfalls"]] == ["no_model"]


@pytest.mark.parametrize(
    ("model", "variables", "remedy"),
    [
        ("bedrock:claude-opus-5-5", {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "URL"}, "set AWS_REGION"),
        ("bedrock:claude-opus-5-5", {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "URL", "AWS_REGION": "us-west-2"}, "aws sso"),
        (
            "bedrock:openai.gpt-oss-20b",
            {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "URL", "AWS_REGION": "us-west-2"},
            "aws sso",
        ),
        ("vertex:claude-opus-5-5", {"GOOGLE_VERTEX_BASE_URL": "URL"}, "gcloud auth"),
        ("azure:gpt-5.4", {"AZURE_OPENAI_ENDPOINT": "URL"}, "az login"),
    ],
)
def test_missing_login_is_named_and_costs_nothing(cart, review, server, export, model, variables, remedy):
    export(variables)

    ran = review("HEAD", "--model", model)

    shortfall = ran.json["shortfalls"][0]
    assert (shortfall["reason"], remedy in shortfall["remedy"]) == ("model_access", True)
    assert (server.heard, ran.json["cost_usd"], ran.err) == ([], 0, "")


@pytest.mark.parametrize(
    ("model", "environ", "address", "protocol"),
    [
        ("openai:gpt-5.4", {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://api.openai.com/v1"}, None, "responses"),
        ("anthropic:x", {"ANTHROPIC_FEDERATION_RULE_ID": "fdrl_1"}, None, "messages"),
        ("vertex:claude-x", {}, "https://aiplatform.googleapis.com/v1", "messages"),
        ("vertex:gemini-x", {"CLOUD_ML_REGION": "eu"}, "https://aiplatform.eu.rep.googleapis.com/v1", "chat"),
        ("vertex:x", {"GOOGLE_CLOUD_LOCATION": "us-east5"}, "https://us-east5-aiplatform.googleapis.com/v1", "chat"),
        ("azure:gpt", {"AZURE_OPENAI_ENDPOINT": f"{AZURE}/openai/v1/"}, f"{AZURE}/openai/v1", "responses"),
        ("azure:claude-x", {"AZURE_OPENAI_ENDPOINT": AZURE}, "https://r.services.ai.azure.com/anthropic", "messages"),
        ("azure:DeepSeek-V4", {"ANTHROPIC_FOUNDRY_RESOURCE": "r"}, "https://r.services.ai.azure.com/openai/v1", "chat"),
        ("gemini:x", {"GOOGLE_API_KEY": "k"}, "https://generativelanguage.googleapis.com/v1beta/openai", "chat"),
        ("openrouter:a/b", {"OPENROUTER_API_KEY": "k"}, "https://openrouter.ai/api/v1", "chat"),
        ("ollama:x", {}, "http://127.0.0.1:11434/v1", "chat"),
        ("ollama:x", {"OLLAMA_HOST": "0.0.0.0"}, "http://127.0.0.1:11434/v1", "chat"),
        ("ollama:x", {"OLLAMA_HOST": ":8080"}, "http://127.0.0.1:8080/v1", "chat"),
        ("Ollama:x", {"OLLAMA_HOST": "https://gpu.test/"}, "https://gpu.test/v1", "chat"),
    ],
)
def test_each_provider_defaults_to_its_usual_address_and_protocol(model, environ, address, protocol):
    route = spec_of(model, "medium", Settings(model=model), environ).route

    assert (route.base_url, route.protocol) == (address, protocol)


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("anthropic.claude-opus-5-5", "https://bedrock-mantle.eu-west-1.api.aws/anthropic"),
        ("global.anthropic.claude-opus-5-5", "https://bedrock-runtime.eu-west-1.amazonaws.com"),
        ("anthropic.claude-3-haiku-20240307-v1:0", "https://bedrock-runtime.eu-west-1.amazonaws.com"),
    ],
)
def test_bedrocks_host_follows_from_the_name(name, address):
    from pullwright.llm.calls.claude import bedrock_address

    assert bedrock_address(name, "eu-west-1") == address


@pytest.mark.parametrize("exempt", ["", "127.0.0.1"])
def test_socks_proxy_serves_models_and_github(github, open_pull, post, model, monkeypatch, exempt):
    model.reviews(report(claim()))
    pull = open_pull()
    with socks_proxy() as (address, ports):
        for name in network_guard.ENVIRON:
            if name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("all_proxy", address)
        monkeypatch.setenv("no_proxy", exempt)

        assert post(pull).json["score"] == 0.9

    assert len(pull.comments) == 1
    assert ports == (set() if exempt else {int(url.rpartition(":")[2]) for url in (github.url, model.url)})


def test_only_the_provider_in_use_is_loaded(cart, model):
    model.reviews()
    program = (
        "import atexit, sys; from pullwright.cli.main import main\n"
        "sdks = 'anthropic openai pydantic_ai botocore google.auth azure.identity'.split()\n"
        "atexit.register(lambda: print(*(name for name in sdks if name in sys.modules))); main()"
    )

    def loaded(*words):
        ran = subprocess.run([sys.executable, "-c", program, *words], cwd=cart.path, capture_output=True, text=True)
        return ran.stdout.splitlines()[-1]

    assert (loaded("--help"), loaded("review", "HEAD", "--no-model")) == ("", "")
    assert loaded("review", "HEAD", "--model", "openai:local") == "openai pydantic_ai"


def test_missing_cloud_library_is_installed_or_named(cart, review, monkeypatch, tmp_path):
    monkeypatch.setattr("pullwright.app.extras._MODULES", {"bedrock": ("stand_in_for_boto",)})
    monkeypatch.syspath_prepend(tmp_path)
    command = "HEAD", "--model", "bedrock:claude-sonnet-5-5"
    assert "[bedrock] extra" in review(*command).err

    installer = tmp_path / "installer"
    installer.write_text("#!/bin/sh\necho 'No route to the index' >&2; exit 1")
    installer.chmod(0o755)
    monkeypatch.setenv("PULLWRIGHT_INSTALLER", str(installer))
    assert "No route to the index" in " ".join(review(*command).err.split())

    installer.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/stand_in_for_boto.py')
    assert "no AWS region" in review(*command).reasons
    assert (tmp_path / "stand_in_for_boto.py").read_text().split() == ["bedrock", sys.executable]
    assert all("script/install-extra" in (ROOT / name).read_text() for name in ("script/run", "action.yml"))


def test_the_tests_guard_refuses_other_machines():
    """It raises the event alone, so no socket is involved."""
    with pytest.raises(OSError, match="may not reach"):
        sys.audit("socket.getaddrinfo", "elsewhere.invalid", 443, 0, 0, 0)

    assert network_guard.attempts.pop() == "elsewhere.invalid"


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_query_of_an_address_is_kept(cart, review, server, export, provider):
    export({f"{provider.upper()}_BASE_URL": "URL?code=abc"})
    server.check = lambda target, *_: None if "code=abc" in target else Refuse(401)

    assert review("HEAD", "--model", f"{provider}:local").json["shortfalls"] == []
