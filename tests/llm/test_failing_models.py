"""Models and servers that fail. No failure may end as a clean review."""

import asyncio
import socket
import subprocess
import time
from dataclasses import replace

import httpx2
import pytest

from pullwright.llm.chat import Prompt, Request, ToolSpec
from pullwright.llm.cost.budget import Allowance, Budget
from pullwright.llm.cost.counting import was_cut
from pullwright.llm.endpoint import Endpoint
from pullwright.llm.errors import ModelUnavailable
from pullwright.llm.model import Model
from pullwright.llm.spec import ModelSpec, Route
from pullwright.llm.tool_use.loop import MAX_BAD_REPLIES, Task, run_task
from pullwright.review.answers import Suspicions
from support import network_guard
from support.model_server import UNLIMITED, Disconnect, ModelServer, Refuse, Say, call, claim, report, verdict
from support.tools import installed

pytestmark = pytest.mark.usefixtures("without_tests")
LOCAL = ("HEAD", "--model", "openai:local")
HELLO = Request(system="Be brief.", messages=(Prompt("Hello"),))
BAD_REPLIES = [
    Say('Sure! Here you go: {"suspicions": [{"path": '),
    Say('{"verdict": "fine"}'),
    Say(""),
    Say(calls=[("suspicions", "{broken")]),
    call("suspicions", issues=[]),
    report(claim(severity="blocker")),
]


@pytest.fixture
def large(repo):
    repo.commit({"keep": ""})
    repo.commit(
        {f"m{file}.py": "".join(f"value_{file}_{n} = compute({n}, 'x')\n" for n in range(200)) for file in range(4)}
    )


def send(server, *, protocol="chat", url=None, api_key=None, **more):
    waits, budget = [], Budget(usd=1, tokens=100_000)

    async def sleep(seconds):
        waits.append(seconds)

    async def main():
        route = Route(kind="openai", protocol=protocol, base_url=url or f"{server.url}/v1", api_key=api_key)
        endpoint = Endpoint(ModelSpec(provider="openai", name="local", route=route, **more), budget, sleep)
        try:
            return await endpoint.send(HELLO, Allowance(role="test"), want=1000)
        except ModelUnavailable as error:
            return error
        finally:
            await endpoint.close()

    return asyncio.run(main()), waits, budget


@pytest.mark.parametrize("bad", BAD_REPLIES)
def test_bad_reply_is_asked_for_again(cart, review, model, bad):
    model.reviews(bad, report(claim()))

    assert review(*LOCAL).finding["evidence"] == "quoted"
    assert "could not be used" in model.of("suspicions")[1].last


@pytest.mark.parametrize("role", ["suspicions", "grades", "verdict"])
@pytest.mark.parametrize("bad", BAD_REPLIES[:2])
def test_bad_replies_end_in_a_visible_failure(cart, review, model, role, bad):
    model.reviews(report(claim(severity="medium")))
    model.script(role, bad)

    ran = review(*LOCAL)

    assert (ran.code, len(model.of(role))) == (3, 2 * MAX_BAD_REPLIES)
    assert "unusable replies" in ran.reasons
    assert ran.files["cart.py"]["reviewed"] == (role != "suspicions")


def test_score_out_of_range_is_no_score(cart, review, model):
    model.reviews()
    model.script("verdict", verdict(85))

    ran = review("HEAD")

    assert (ran.code, ran.json["score"]) == (3, None)


def test_suspicion_that_could_not_be_verified_is_a_shortfall_and_no_finding(cart, review, model):
    model.reviews(report(claim()))
    model.script("grades", Refuse(404, "gone"))

    ran = review("HEAD")

    assert (ran.code, ran.findings) == (3, [])
    assert "1 serious suspicion went unverified" in ran.reasons
    assert [dropped["title"] for dropped in ran.json["dropped"]] == [claim()["title"]]


def test_findings_outlive_a_failed_judge(cart, review, model):
    model.reviews(report(claim()))
    model.script("verdict", Refuse(404, "gone"))

    ran = review("HEAD")

    assert (ran.code, len(ran.findings)) == (1, 1)
    assert "The judge did not finish" in ran.reasons


def test_rate_limit_waits_as_told_and_overload_backs_off(model):
    model.script(
        "text",
        Refuse(429, "Too many tokens, please wait", headers={"Retry-After": 7}),
        Refuse(529),
        Refuse(500),
        Say("ok"),
    )

    reply, waits, budget = send(model)

    assert (reply.text, waits) == ("ok", [7, 2, 4])
    assert sum(charge.amount for charge in budget.charges) == model.tokens()


@pytest.mark.parametrize(("refusal", "requests"), [(Refuse(503), 5), (Refuse(429, headers={"Retry-After": 9999}), 1)])
def test_waiting_has_an_end(model, refusal, requests):
    model.script("text", refusal)

    assert "did not answer" in send(model)[0].cause
    assert len(model.heard) == requests


@pytest.mark.parametrize("lost", [Disconnect(), Say("late", delay_s=3), Say("ok", without_usage=True)])
def test_call_of_unknown_cost_stays_charged_at_its_worst(model, lost):
    model.script("text", lost, Say("ok"))

    reply, _, budget = send(model, timeout_s=2)

    assert reply.text == "ok"
    assert budget.charges[0].amount > 1000 + model.count(model.heard[0].blocks)


def test_server_that_is_down_costs_nothing(model):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error, _, budget = send(model, url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")

    assert "could not connect" in error.cause
    assert sum(charge.amount for charge in budget.charges) == 0


def test_key_does_not_follow_a_redirect(model):
    with ModelServer() as elsewhere:
        model.script("text", Refuse(307, headers={"Location": f"{elsewhere.url}/v1/messages"}))

        error, _, _ = send(model, protocol="messages", url=model.url, api_key="planted-key")

    assert (isinstance(error, ModelUnavailable), elsewhere.heard) == (True, [])


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (Refuse(429, "You exceeded your current quota", "insufficient_quota"), "has no quota or credit left"),
        (Refuse(400, "Your credit balance is too low"), "has no quota or credit left"),
        (Refuse(401, "Incorrect API key: planted-key"), "Check OPENAI_API_KEY"),
        (Refuse(404, "model not found"), "model not found"),
    ],
)
def test_hopeless_errors_stop_at_once_and_name_the_cause(cart, review, model, monkeypatch, refusal, words):
    monkeypatch.setenv("OPENAI_API_KEY", "planted-key")
    model.script("*", refusal)

    ran = review(*LOCAL)

    assert (ran.code, len(model.heard), "planted-key" in ran.out) == (3, 1, False)
    assert words in ran.reasons


def test_fallback_model_takes_over(cart, review, model, user_settings, tmp_path):
    user_settings(f"config: {tmp_path / 'no-tests.yml'}\nfallback_models: ['openai:spare']")
    for role in ("suspicions", "verdict"):
        model.script(role, lambda heard: Refuse(402, "pay") if heard.wire == "messages" else None)

    ran = review("HEAD")

    assert (ran.code, ran.json["model"], ran.json["judge_model"]) == (0, "openai:spare", "openai:spare")


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("reasoning_effort", "Unsupported parameter: 'reasoning_effort'"),
        ("reasoning_effort", "gateway.UnsupportedParamsError: this model does not support ['deliberation']"),
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    ],
)
def test_refused_parameter_is_dropped_and_the_output_limit_never_is(cart, review, model, parameter, message):
    for role in ("suspicions", "verdict"):
        model.script(role, lambda heard: Refuse(400, message) if parameter in heard.body else None)

    assert review(*LOCAL).code == 0

    assert 1 <= sum(parameter in heard.body for heard in model.heard) <= 2
    assert all(0 < heard.max_tokens < UNLIMITED for heard in model.heard)


def test_refusal_that_nothing_mends_is_tried_once_more(model):
    model.script("text", Refuse(400, "unknown field"))

    assert (isinstance(send(model)[0], ModelUnavailable), len(model.heard)) == (True, 2)


@pytest.mark.parametrize(
    "no_tools",
    [
        Refuse(400, "library/gemma does not support tools"),
        Refuse(500, "tools param requires --jinja flag"),
        Say("Hello!"),
    ],
)
def test_server_without_tools_gets_a_schema_constrained_request(cart, review, model, no_tools):
    for role in ("grades", "verdict"):
        model.script(role, lambda heard: no_tools if heard.tools else None)
    model.script("suspicions", lambda heard: no_tools if heard.tools else report(claim()))

    ran = review(*LOCAL)

    assert (ran.finding["line"], ran.json["score"]) == (6, 0.9)
    for answer in ("suspicions", "grades"):
        (constrained,) = [heard for heard in model.of(answer) if not heard.tools]
        assert answer in constrained.body["response_format"]["json_schema"]["schema"]["properties"]


@pytest.mark.parametrize(
    "too_long",
    [
        Refuse(400, "This model's maximum context length is 6000 tokens.", "context_length_exceeded"),
        Refuse(400, "the request exceeds the context window"),
        replace(report(), input_tokens=4096),
    ],
)
@pytest.mark.usefixtures("large")
def test_prompt_past_the_window_is_split_and_never_sent_again(review, model, too_long):
    for role in ("suspicions", "verdict"):
        model.script(role, lambda heard: too_long if model.count(heard.blocks) > 6000 else None)

    ran = review(*LOCAL)

    sent = [heard.text for heard in model.heard]
    read = "".join(heard.text for heard in model.of("suspicions") if model.count(heard.blocks) <= 6000)
    assert (ran.code, len(set(sent))) == (0, len(sent))
    assert all(f"value_{file}_{n} =" in read for file in range(4) for n in range(200))


@pytest.mark.parametrize("has_tools", [True, False])
@pytest.mark.usefixtures("large")
def test_every_suspicion_is_verified_in_a_small_window(review, model, has_tools):
    claims = [
        claim(path=f"m{file}.py", line=n + 1, quote=f"value_{file}_{n} = compute({n}, 'x')", title=f"Bad {file}.{n}")
        for file in range(4)
        for n in (5, 150)
    ]

    def answer(heard):
        if heard.tools and not has_tools:
            return Refuse(400, "library/gemma does not support tools")
        if model.count(heard.blocks) > 4096:
            return Refuse(400, "This model's maximum context length is 4096 tokens.", "context_length_exceeded")
        is_first_look = heard.role == "suspicions" and not heard.is_second_look
        return report(*(shown for shown in claims if shown["quote"] in heard.text)) if is_first_look else None

    for role in ("suspicions", "grades", "verdict"):
        model.script(role, answer)

    ran = review(*LOCAL)

    assert (len(ran.findings), ran.json["shortfalls"]) == (len(claims), [])


@pytest.mark.usefixtures("large")
def test_server_that_cuts_every_prompt_makes_the_review_incomplete(review, model):
    model.script("suspicions", replace(report(), input_tokens=200))

    ran = review(*LOCAL)

    assert (ran.code, {file["reason"] for file in ran.files.values()}) == (3, {"too long for the model's window"})
    assert "OLLAMA_CONTEXT_LENGTH" in ran.reasons
    assert len(model.heard) <= 12


def test_cut_that_only_the_tools_account_for_is_noticed():
    request = Request(
        system="Be brief.",
        messages=(Prompt("word " * 3000),),
        tools=(ToolSpec(name="tool", description="word " * 2000, schema={}),),
    )

    assert (was_cut(request, 4096), was_cut(request, 3100)) == (True, False)


def test_tool_output_that_exceeds_the_window_is_trimmed(cart, review, model):
    cart.commit({"notes.txt": "a long line of notes\n" * 200})
    cart.commit({"cart.py": "x = 1\n"})
    too_long = Refuse(400, "prompt is too long")
    model.reviews(report(claim(line=1, quote="x = 1", severity="medium")))
    model.script("grades", call("read_file", path="notes.txt"), too_long, None)

    assert review("HEAD").code == 0

    _, refused, trimmed = model.of("grades")
    assert "line of notes" in refused.text
    assert (trimmed.results, trimmed.told_to_finish) == (["[This output was removed to save room.]"], True)


def test_openais_own_api_is_spoken_to_in_responses(model):
    model.script("suspicions", call("nothing"), report(claim()))
    spec = ModelSpec(
        provider="openai", name="gpt-5.4", route=Route(kind="openai", protocol="responses", base_url=f"{model.url}/v1")
    )
    task = Task(
        system="Review.",
        prompts=[Prompt("The change.")],
        answer_name="suspicions",
        answer=Suspicions,
        allowance=Allowance(role="test"),
        share=1,
    )

    async def main():
        reviewer = Model([spec], Budget(usd=1, tokens=0))
        try:
            return await run_task(reviewer, task)
        finally:
            await reviewer.close()

    assert asyncio.run(main()).suspicions[0].line == 6
    assert [(heard.wire, heard.body["store"], heard.body["reasoning"]["effort"]) for heard in model.heard] == [
        ("responses", False, "medium")
    ] * 2


@pytest.fixture
def llama_server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--jinja --offline --host 127.0.0.1 --port {port} -c 512 -np 1 --temp 0"
    command = [installed("llama/bin/llama-server"), "-m", installed("smollm.gguf"), *options.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    httpx2.get(f"http://127.0.0.1:{port}/health").raise_for_status()
                    break
                except httpx2.HTTPError:
                    time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_real_server_answers_doctor(llama_server, run, monkeypatch, repo, provider):
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", llama_server)

    assert f"{provider}:smol answers" in run("doctor", "-C", repo.path, "--model", f"{provider}:smol").out


def test_real_servers_small_window_is_named_and_leaves_the_review_incomplete(llama_server, cart, review, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llama_server)

    ran = review(*LOCAL)

    assert (ran.code, ran.files["cart.py"]["reason"]) == (3, "too long for the model's window")
    assert "its window is 512 tokens" in ran.reasons


@pytest.fixture(scope="module")
def real_ollama(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    folder, program = tmp_path_factory.mktemp("ollama"), installed("ollama/bin/ollama")
    (folder / "Modelfile").write_text(f"FROM {installed('smollm.gguf')}")
    env = {"HOME": str(folder), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "768"}
    quiet = {"env": env | network_guard.ENVIRON, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "serve"], **quiet) as server:
        try:
            while server.poll() is None and subprocess.run([program, "create", "smol"], cwd=folder, **quiet).returncode:
                time.sleep(0.1)
            yield address
        finally:
            server.terminate()


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_real_ollama_is_asked_for_its_window(real_ollama, cart, review, run, monkeypatch, provider):
    monkeypatch.setenv("OLLAMA_HOST", real_ollama)
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://{real_ollama}/v1")

    ran = review("HEAD", "--model", f"{provider}:smol")
    doctor = run("doctor", "-C", cart.path, "--model", f"{provider}:smol")

    assert (ran.code, "its window is 768 tokens" in ran.reasons) == (3, True)
    assert "answers, but its window of 768 tokens" in doctor.out


def test_model_that_never_answered_is_not_named_as_the_reviewer(cart, run, model):
    model.script("*", Refuse(404, "model not found"))

    ran = run("review", "HEAD", "-C", cart.path)

    assert "was answered" in ran.out and "Reviewed by" not in ran.out
