"""OpenAI's Chat Completions, as local servers and gateways speak it."""

import json
import re
import secrets

from pydantic import BaseModel, Field

from pullwright.llm.chat import Reply, ToolCall
from pullwright.llm.dialects.common import Call, Declined, Dialect, Json, Original, closed, original
from pullwright.llm.dialects.responses import Cached
from pullwright.llm.spec import ModelSpec

# Where servers put a model's reasoning. Some refuse a tool's result unless it comes back.
_REASONING = ("reasoning", "reasoning_content", "reasoning_details")
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


def _write(call: Call) -> Json:
    request = call.request
    messages: list[Json] = [{"role": "system", "content": request.system}]
    for turn in call.turns():
        if isinstance(turn, Reply):
            messages.append(_said(turn, call.spec))
        else:
            results, prompts = turn
            messages += [{"role": "tool", "tool_call_id": each.call.id, "content": each.text} for each in results]
            parts = [{"type": "text", "text": each.text} for each in prompts]
            messages += [{"role": "user", "content": parts if parts[1:] else prompts[0].text}] if parts else []
    # Ollama ignores the newer name, and so would write without a limit.
    limit = "max_tokens" if call.sends("max_tokens") else "max_completion_tokens"
    body: Json = {"model": call.spec.name, "messages": messages, limit: call.max_tokens, "stream": False}
    # A gateway's name for a model says nothing of what it can do, so ask, and drop it if refused.
    if call.sends("effort"):
        body["reasoning_effort"] = call.spec.effort
    if request.tools:
        functions = [
            {"name": each.name, "description": each.description, "parameters": each.schema} for each in request.tools
        ]
        body |= {"tools": [{"type": "function", "function": each} for each in functions], "tool_choice": "auto"}
    if request.format and call.sends("format"):
        schema = {"name": request.format.name, "schema": closed(dict(request.format.schema)), "strict": False}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _said(reply: Reply, spec: ModelSpec) -> Json:
    reasoning, signed = original(reply, spec) or ({}, [Json()] * len(reply.calls))
    calls = [
        {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.arguments}} | signature
        for each, signature in zip(reply.calls, signed, strict=True)
    ]
    return {"role": "assistant", "content": reply.text or None, **reasoning} | ({"tool_calls": calls} if calls else {})


class _Function(BaseModel):
    name: str
    arguments: object = None


class _Call(BaseModel):
    id: str | None = None
    function: _Function
    extra_content: Json | None = None


class _Message(BaseModel, extra="allow"):
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    prompt_tokens_details: Cached | None = None


class _Answer(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def _read(data: bytes, spec: ModelSpec) -> Reply:
    answer = _Answer.model_validate(json.loads(data))
    choice, used = answer.choices[0], answer.usage or _Usage()
    message, calls = choice.message, choice.message.tool_calls or []
    if message.refusal or choice.finish_reason == "content_filter":
        raise Declined
    content = message.content or ""
    text = content if isinstance(content, str) else "".join(str(part.get("text") or "") for part in content)
    reasoning = {key: value for key, value in (message.model_extra or {}).items() if key in _REASONING and value}
    signed = [{"extra_content": each.extra_content} if each.extra_content else {} for each in calls]
    return Reply(
        text=_THOUGHTS.sub("", text),
        calls=tuple(
            ToolCall(each.id or f"call_{secrets.token_hex(8)}", each.function.name, _as_text(each.function.arguments))
            for each in calls
        ),
        usage=(used.prompt_tokens_details or Cached()).usage(used.prompt_tokens, used.completion_tokens),
        cut_off=choice.finish_reason == "length",
        original=Original(str(spec), (reasoning, signed)),
    )


def _as_text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) and arguments else json.dumps(arguments or {})


COMPLETIONS = Dialect("https://api.openai.com/v1", "/chat/completions", _write, _read)
