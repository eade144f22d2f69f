"""What real model servers do beside answering: odd replies, limits, broken streams, and errors of many causes."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.llm import server_errors
from pullwright.llm.calls.requests import without_thoughts
from pullwright.llm.tool_use.tools import parse_arguments
from pullwright.review.answers import Suspicions
from support.model_server import Refuse, Say, call, claim, report, suspicion
from support.ollama import Ollama

pytestmark = pytest.mark.usefixtures("without_tests")
LOCAL = ("HEAD", "--model", "openai:local")
WIRES = ("messages", "chat", "responses")
ROLES = ("suspicions", "grades", "verdict")


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("pullwright.llm.endpoint._BACKOFF_S", (0, 0, 0, 0))


@pytest.fixture(params=WIRES)
def wire(request, model, settings):
    """Sets a priced model in each format, and returns a function that adds settings."""

    def choose(**more):
        name = "claude-sonnet-5-5" if request.param == "messages" else "gpt-5.4"
        protocol = "responses" if request.param == "responses" else "chat"
        settings(model=name, providers={"openai": {"protocol": protocol}}, **more)

    choose()
    return choose


def refusing_when(model, is_refused, refusal):
    """Script a review that finds the cart's bug, but for the requests that are refused."""
    for role in ROLES:
        usual = report(claim()) if role == "suspicions" else None
        model.script(role, lambda heard, usual=usual: refusal if is_refused(heard) else usual)


def test_list_that_comes_as_a_string_is_decoded(cart, review, model):
    model.reviews(
        replace(call("suspicions", summary="", suspicions=json.dumps([suspicion(claim())])), claims=[claim()])
    )

    assert review(*LOCAL).finding["line"] == 6
    assert len(model.of("suspicions")) == 1


@given(st.sampled_from(["[1]", '{"a": 1}', "[", "plain"]), st.booleans(), st.booleans())
def test_only_what_should_be_a_list_or_an_object_is_decoded(quote, item_as_text, list_as_text):
    item = suspicion(claim(quote=quote))
    items = [json.dumps(item) if item_as_text else item]
    text = json.dumps({"summary": quote, "suspicions": json.dumps(items) if list_as_text else items})

    answer = parse_arguments(Suspicions, text)

    assert (answer.summary, answer.suspicions[0].quote) == (quote, quote)


@pytest.mark.parametrize(
    "thoughts", ["Let me see.\n</think>\n\n", "<think>Let me see.</think>", "Hm.</think>", 'Say "so"</think>\n']
)
def test_reasoning_is_stripped_from_an_answer(cart, run, model, thoughts):
    model.script("*", Say(f"{thoughts}It strips `<think>` and `</think>` tags."))

    ran = run("ask", "-C", cart.path, "--model", "openai:local", "what does it do?")

    assert ran.out == "It strips `<think>` and `</think>` tags.\n"


@pytest.mark.parametrize("answer", ["Use `</think>` here.", '{"quote": "a </think> b"}', "A <think>b</think> pair."])
def test_tag_inside_an_answer_is_no_reasoning(answer):
    assert without_thoughts(answer) == answer


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.usefixtures("wire")
def test_answer_is_read_whether_or_not_the_gateway_streams(cart, review, model, streams):
    model.streams = streams
    model.reviews(report(claim()))

    ran = review("HEAD")

    assert (ran.finding["line"], len(model.heard)) == (6, 3)
    assert ran.json["cost_usd"] == pytest.approx(model.bill(), abs=1e-6)


@pytest.mark.parametrize("streams", [True, "always"])
def test_server_that_refuses_to_stream_is_asked_for_whole_answers_and_read_either_way(cart, review, model, streams):
    model.streams = streams
    refusal = Refuse(400, "Your organization must be verified to stream this model.", "unsupported_value")
    refusing_when(model, lambda heard: heard.body.get("stream"), refusal)

    assert review(*LOCAL).json["score"] == 0.9


@pytest.mark.parametrize("breaks", ["drop", "end", "error", "stall"])
def test_broken_stream_is_never_used_and_stays_charged(cart, review, model, wire, breaks):
    wire(model_silence_s=1 if breaks == "stall" else None)
    model.reviews(replace(report(), breaks=breaks), report(claim()))

    ran = review("HEAD")

    assert (ran.finding["line"], ran.json["shortfalls"]) == (6, [])
    assert ran.json["cost_usd"] > model.bill()


def test_silence_has_an_end(cart, review, model, settings):
    settings(model_silence_s=0.3)
    model.script("*", replace(report(), breaks="stall"))

    ran = review(*LOCAL)

    assert (len(model.heard), ran.json["shortfalls"][0]["reason"]) == (2, "model_timeout")
    assert "model_silence_s" in ran.reasons


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens: 16000 > 8192, which is the maximum allowed number of output tokens for claude-3-5-haiku-20241022",
        "max_tokens is too large: 16000. This model supports at most 8,192 completion tokens.",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "It has a maxOutputTokens value of 16000 but the supported range is from 1 (inclusive) to 8193 (exclusive).",
        "`max_tokens` must be less than or equal to `8192`, which is less than the `context_window` for this model",
        "The maximum tokens you requested exceeds the model limit.",
    ],
)
def test_output_limit_that_is_too_high_is_lowered(cart, review, model, message):
    refusing_when(model, lambda heard: heard.max_tokens > 8192, Refuse(400, message))

    assert review(*LOCAL).json["shortfalls"] == []

    assert model.heard[1].max_tokens == (8192 if "192" in message or "193" in message else 8000)
    assert all("reasoning_effort" in heard.body for heard in model.heard)


@given(st.text("0123456789, >exclusive", max_size=40), st.integers(512, 100_000))
def test_output_limit_only_ever_falls(words, refused):
    assert 0 < server_errors.lower_output_limit(words, refused) < refused


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 16384 tokens. However, you requested more.",
        "'max_tokens' is too large. This model's maximum context length is 16384 tokens and your request has "
        "{0} input tokens.",
        "input length and `max_tokens` exceed context limit: {0} + 16000 > 16384",
    ],
)
def test_stated_window_is_adopted_and_the_output_limit_lowered(cart, review, model, message):
    def answer(heard):
        if model.count(heard.blocks) + heard.max_tokens > 16384:
            return Refuse(400, message.format(model.count(heard.blocks)))
        return report(claim()) if heard.role == "suspicions" else None

    model.script("*", answer)

    assert review(*LOCAL).json["shortfalls"] == []

    refused, again = model.of("suspicions")
    assert (again.text, 8000 < again.max_tokens < refused.max_tokens) == (refused.text, True)
    assert len(model.of("grades")) == 1


@pytest.fixture
def ollama(monkeypatch):
    with Ollama(4096) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        yield server


@pytest.mark.parametrize("provider", ["ollama", "openai", "proxied"])
@pytest.mark.parametrize(("lines", "bytes_per_token"), [(300, 4), (130, 2.2)])
def test_ollama_reads_every_line_of_a_change_just_over_its_window(
    repo, review, ollama, provider, lines, bytes_per_token
):
    """At 2.2 bytes a token our estimate is too low, so only the server's count shows the overflow."""
    repo.commit({"keep": ""})
    repo.commit({"m.py": "".join(f"value_{n} = compute({n}, 'x')\n" for n in range(lines))})
    ollama.bytes_per_token = bytes_per_token
    ollama.reviews(replace(report(), delay_s=0.05))

    ollama.is_behind_a_proxy = provider == "proxied"

    ran = review("HEAD", "--model", "ollama:qwen3" if provider == "ollama" else "openai:qwen3")

    read = [heard.text for heard in ollama.of("suspicions") if not heard.is_trimmed and not heard.is_second_look]
    assert (ran.code, ollama.dropped) == (0, 0), ran.reasons
    assert ollama.most_at_once == 1 or provider == "proxied"
    assert len(read) > 1
    assert all(any(f"value_{n} =" in text for text in read) for n in range(lines))


def test_ollama_never_drops_the_change_from_a_conversation(cart, review, ollama):
    cart.commit({"notes.txt": "".join(f"{n} {n} {n}\n" for n in range(200))})
    cart.commit({"cart.py": "x = 1\n"})
    ollama.window, ollama.bytes_per_token = 8192, 1.5
    ollama.reviews(report(claim(line=1, quote="x = 1")))
    ollama.script("grades", lambda heard: None if heard.told_to_finish else call("read_file", path="notes.txt"))

    ran = review("HEAD", "--model", "ollama:qwen3")

    assert (ollama.dropped, len(ran.findings), len(ollama.of("grades")) > 1) == (0, 1, True)


def test_count_of_a_cut_prompt_is_not_taken_for_the_window(repo, review, model):
    repo.commit({"keep": ""})
    repo.commit({"m.py": "".join(f"value_{n} = compute({n}, 'x')\n" for n in range(600))})
    model.reviews(replace(report(), input_tokens=300), report())

    assert review(*LOCAL).code == 0


def test_operator_limits_a_servers_parallel_requests(repo, review, ollama, settings):
    repo.commit({"keep": ""})
    repo.commit({f"m{file}.py": "".join(f"v_{file}_{n} = f({n})\n" for n in range(200)) for file in range(5)})
    settings(providers={"ollama": {"parallel_requests": 2}})
    ollama.reviews(replace(report(), delay_s=0.3))

    assert (review("HEAD", "--model", "ollama:qwen3").code, ollama.most_at_once) == (0, 2)


def test_thinking_that_shows_only_in_the_total_is_charged(cart, review, model):
    model.reviews(replace(report(), thinks=5000, unlisted_thinking=True))

    assert review("HEAD", "--model", "openai:gpt-5.4").json["cost_usd"] == pytest.approx(model.bill(), abs=1e-6)
    assert model.bill() > 5000 * 15e-6


def test_quota_that_names_a_delay_is_waited_out(cart, review, model, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr("pullwright.llm.model.Model.__init__.__defaults__", (sleep,))
    error = {
        "code": 429,
        "message": "You exceeded your current quota, please check your plan and billing details.",
        "status": "RESOURCE_EXHAUSTED",
        "details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "2s"}],
    }
    model.reviews(Refuse(429, body=[{"error": error}]), report())

    assert (review(*LOCAL).code, waits) == (0, [2])


@pytest.mark.usefixtures("wire")
def test_refusal_fails_its_own_task_alone_at_its_real_cost(cart, review, model):
    model.reviews(report(claim(severity="medium")))
    model.script("grades", Say(refuses=True))

    ran = review("HEAD")

    assert [(shortfall["work"], shortfall["reason"]) for shortfall in ran.json["shortfalls"]] == [("verify", "refusal")]
    assert (len(model.of("grades")), ran.json["score"], "on safety grounds" in ran.reasons) == (1, 0.9, True)
    assert ran.json["cost_usd"] == pytest.approx(model.bill(), abs=1e-6)


@pytest.mark.parametrize("refusal", [Say(refuses=True), Refuse(400, "The prompt was filtered.", "content_filter")])
def test_refused_request_alone_goes_to_the_fallback(cart, review, model, settings, refusal):
    settings(fallback_models=["openai:spare"])
    refusing_when(model, lambda heard: (heard.role, heard.wire) == ("suspicions", "messages"), refusal)

    assert review("HEAD").json["shortfalls"] == []

    assert [heard.model for heard in model.heard] == [
        "claude-sonnet-5-5",
        "spare",
        "claude-sonnet-5-5",
        "claude-opus-5-5",
    ]


def test_reasoning_does_not_go_to_a_fallback(cart, review, model, settings):
    settings(fallback_models=["claude-opus-5-5"])
    model.reviews(report(claim()))
    model.script("grades", replace(call("list_files"), signature="sealed"), Refuse(402, "pay"), None)

    assert review("HEAD").finding["line"] == 6

    assert ["sealed" in json.dumps(heard.body) for heard in model.of("grades")] == [False, True, False]


def test_tools_that_need_responses_get_them(cart, review, model):
    message = (
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses."
    )
    refusing_when(model, lambda heard: heard.wire == "chat", Refuse(400, message))

    assert review("HEAD", "--model", "openai:gpt-5.4").json["shortfalls"] == []

    assert [heard.wire for heard in model.heard] == ["chat", "responses", "responses", "chat", "responses"]
    assert all(heard.tools and heard.body["reasoning"] for heard in model.heard if heard.wire == "responses")


@pytest.mark.parametrize(
    ("status", "message", "reason", "words"),
    [
        (400, "anthropic-workspace-id is required with this key", "model_access", "Set ANTHROPIC_WORKSPACE_ID"),
        (400, "You have reached your specified workspace API usage limits.", "no_quota", "spend cap"),
        (429, "Your project has exceeded its monthly spending cap.", "no_quota", "spend cap"),
        (403, "Country, region, or territory not supported", "model_access", "not offered in this region"),
        (400, "User location is not supported for the API use.", "model_access", "not offered in this region"),
        (400, "Invocation of model ID x with on-demand throughput is refused", "model_access", "region"),
        (403, "User is not authorized to perform: bedrock:InvokeModel", "model_access", "needs a permission"),
        (401, "The principal lacks the required data action", "model_access", "needs a permission"),
        (400, "API key not valid. Please pass a valid API key.", "key_refused", "Check ANTHROPIC_API_KEY"),
        (404, "No endpoints found matching your data policy (model training)", "model_access", "needs a permission"),
        (404, "Your organization must be verified to use the model", "model_access", "needs a permission"),
        (404, "404 page not found", "model_unavailable", "Check ANTHROPIC_BASE_URL"),
        (400, "messages: roles must alternate", "model_unavailable", "roles must alternate"),
        (404, "model: claude-sonet-5-5", "model_unavailable", "Check the model's name"),
        (400, "The provided model identifier is invalid.", "model_unavailable", "Check the model's name"),
    ],
)
def test_each_error_names_its_real_cause(cart, review, model, status, message, reason, words):
    model.script("*", Refuse(status, message))

    ran = review("HEAD")

    assert (ran.code, len(model.heard), ran.json["shortfalls"][0]["reason"]) == (3, 1, reason)
    assert words in ran.reasons
    assert ("the model's name" in ran.reasons) == ("the model's name" in words)


@pytest.mark.parametrize("body", [{"error": {"message": "upstream down"}}, {"choices": [{}], "output": 3}, [], "text"])
@pytest.mark.usefixtures("wire")
def test_success_that_is_no_reply_is_asked_for_again(cart, review, model, body):
    model.reviews(Refuse(200, body=body), report(claim()))

    assert review("HEAD").finding["line"] == 6


@pytest.mark.usefixtures("wire")
def test_reply_that_is_not_valid_text_can_be_sent_back(cart, review, model):
    model.reviews(report(claim()))
    model.script("grades", Say("Half a pair: \ud83d", calls=[("list_files", "{}")]), None)

    assert review("HEAD").finding["line"] == 6


@pytest.mark.usefixtures("wire")
def test_error_before_any_answer_costs_little_and_is_named(cart, review, model):
    model.script("*", Say(breaks="error at once"))

    ran = review("HEAD")

    assert (len(model.heard), "Overloaded" in ran.reasons, ran.json["cost_usd"] < 0.25) == (5, True, True)


def test_failed_attempts_that_take_the_money_are_named(cart, review, model):
    model.script("*", replace(report(), breaks="drop"))

    ran = review("HEAD")

    assert (len(model.heard) < 5, ran.json["shortfalls"][0]["reason"]) == (True, "model_unavailable")


@pytest.mark.parametrize(
    "refusal",
    [Say(refuses="content_filter: PROHIBITED_CONTENT"), Say("It breaks our usage policy.", breaks="error at once")],
)
def test_refusal_in_other_words_is_recognised_and_not_retried(cart, review, model, refusal):
    model.script("*", refusal)

    assert (review(*LOCAL).json["shortfalls"][0]["reason"], len(model.heard)) == ("refusal", 1)
