"""Our wire formats, held to pydantic-ai's: it is kept in step with services that these tests cannot reach."""

import asyncio
import difflib
import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.llm.chat import Prompt, Reply, Request, ToolCall, ToolResult, Usage
from pullwright.llm.dialects.common import Call, Declined
from pullwright.llm.spec import ModelSpec
from pullwright.llm.tools import spec_of
from pullwright.llm.wire import DIALECTS, Wire
from pullwright.review.answers import Suspicions
from support.model_server import Say

TOOL = spec_of("suspicions", Suspicions)
OPENING = Request("Be brief.", (Prompt("Shared.", shared=True), Prompt("Own.")), (TOOL,), continues=True)
MODELS = {
    "messages": "claude-sonnet-5 claude-opus-5-5 claude-opus-4-6 claude-haiku-4-5 claude-sonnet-4-20250514",
    "responses": "gpt-4o gpt-5 gpt-5.4-mini gpt-5.6 gpt-6-sol o3",
    "chat": "local",
}
# What pydantic-ai spells out, and a request means without it; or asks for, and we do not read.
NEEDLESS = ("stream", "is_error", "display", "context", "status")


def spec_for(protocol, name="model", url=""):
    return ModelSpec("any", name, protocol, url + ("" if protocol == "messages" else "/v1"), "planted-key")


async def ours(spec):
    wire = Wire(spec)
    reply = await wire.send(OPENING, max_tokens=4000, without=())
    more = (reply, ToolResult(reply.calls[0], "Result."), Prompt("More."))
    await wire.send(replace(OPENING, messages=(*OPENING.messages, *more)), max_tokens=4000, without=())
    await wire.send(replace(OPENING, tools=(), format=TOOL, continues=False), max_tokens=4000, without=())
    await wire.close()
    return reply.text, reply.usage


async def theirs(spec):
    from pydantic_ai import messages
    from pydantic_ai.direct import model_request
    from pydantic_ai.models import ModelRequestParameters, anthropic, openai
    from pydantic_ai.output import OutputObjectDefinition
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.tools import ToolDefinition

    where, settings = {"api_key": spec.api_key, "base_url": spec.base_url}, {"max_tokens": 4000, "thinking": "medium"}
    if spec.protocol == "messages":
        profile = {"supports_json_schema_output": True}
        model = anthropic.AnthropicModel(spec.name, provider=AnthropicProvider(**where), profile=profile)
        if not model.profile["anthropic_supports_adaptive_thinking"]:
            settings = {"max_tokens": 4000, "anthropic_thinking": {"type": "enabled", "budget_tokens": 2000}}
    elif spec.protocol == "responses":
        model = openai.OpenAIResponsesModel(spec.name, provider=OpenAIProvider(**where))
        settings["openai_store"] = False
    else:
        profile = {"openai_chat_supports_max_completion_tokens": False}
        model = openai.OpenAIChatModel(spec.name, provider=OpenAIProvider(**where), profile=profile)
        settings["openai_reasoning_effort"] = "medium"

    def ask(history, cache, **parameters):
        more = {"model_settings": settings | {"cache": cache}}
        return model_request(model, history, model_request_parameters=ModelRequestParameters(**parameters), **more)

    user = messages.UserPromptPart(["Shared.", messages.CachePoint(), "Own."])
    opening = messages.ModelRequest([messages.SystemPromptPart("Be brief."), user])
    tools = [
        ToolDefinition(
            name="suspicions", description=TOOL.description, parameters_json_schema=TOOL.schema, strict=False
        )
    ]
    reply = await ask([opening], True, function_tools=tools)
    result = messages.ToolReturnPart("suspicions", "Result.", reply.tool_calls[0].tool_call_id)
    more = messages.ModelRequest([result, messages.UserPromptPart("More.")])
    await ask([opening, reply, more], True, function_tools=tools)
    output = OutputObjectDefinition(dict(TOOL.schema), name="suspicions")
    await ask([opening], {"messages": False}, output_mode="native", output_object=output)
    used = reply.usage
    return reply.text, Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)


def essence(value):
    if isinstance(value, dict):
        return {key: essence(each) for key, each in value.items() if key not in NEEDLESS}
    if isinstance(value, list):
        return [essence(each) for each in value]
    return "an id" if str(value).startswith("call_") else value


@pytest.mark.filterwarnings("ignore")
def test_we_send_and_read_what_pydantic_ai_does(model, monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    # Anthropic's format gives a schema no name.
    for answer in ("suspicions", "text"):
        model.script(answer, Say("Looking.", calls=[("suspicions", "{}")]))
    for protocol, name in [(protocol, name) for protocol, names in MODELS.items() for name in names.split()]:
        seen = []
        for client in (ours, theirs):
            model.forget()
            reply = asyncio.run(client(spec_for(protocol, name, model.url)))
            headers = [model.heard[0].headers[each] for each in ("Authorization", "anthropic-version", "Content-Type")]
            bodies = [essence(each.body) for each in model.heard]
            seen.append(json.dumps([name, str(reply), headers, bodies], indent=1, sort_keys=True).splitlines())
        assert seen[0] == seen[1], "\n".join([name, *difflib.unified_diff(*seen)])


THOUGHT = {
    "messages": {
        "content": [
            {"type": "thinking", "thinking": "", "signature": "sealed"},
            {"type": "text", "text": "\n"},
            {"type": "tool_use", "id": "a", "name": "look", "input": {}},
        ]
    },
    "responses": {
        "output": [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
            {"type": "function_call", "call_id": "a", "name": "look", "arguments": ""},
        ]
    },
    "chat": {
        "choices": [
            {
                "message": {
                    "content": "<think>Hm.</think>\n",
                    "reasoning_content": "sealed",
                    "tool_calls": [{"id": "a", "function": {"name": "look", "arguments": {}}}],
                }
            }
        ]
    },
}


@pytest.mark.parametrize("protocol", DIALECTS)
def test_reasoning_goes_back_to_its_own_model_and_to_no_fallback(protocol):
    reply = DIALECTS[protocol].read(json.dumps(THOUGHT[protocol]).encode(), spec_for(protocol))
    assert reply == Reply("", (ToolCall("a", "look", "{}"),))
    request = Request("", (Prompt("Go."), reply, ToolResult(reply.calls[0], "Seen.")))
    for other, dialect in DIALECTS.items():
        for name in ("model", "spare")[other != protocol :]:
            body = json.dumps(dialect.write(Call(spec_for(other, name), request, 1000, ())))
            assert ("sealed" in body, '"look"' in body, "\\n" in body) == (name == "model", True, False)


KEYS = "content type text input output choices message tool_calls function name arguments usage input_tokens error"
ANYTHING = st.recursive(
    st.sampled_from([None, 1, -1.5, "", "text", "tool_use", "message", "function_call", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
)


@given(st.sampled_from(list(DIALECTS)), ANYTHING)
def test_any_answer_is_a_reply_or_is_refused(protocol, answer):
    with suppress(ValueError, Declined):
        assert isinstance(DIALECTS[protocol].read(json.dumps(answer).encode(), spec_for(protocol)).text, str)
