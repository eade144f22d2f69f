"""Anthropic's Messages."""

import json
import re

from pydantic import BaseModel

from pullwright.llm.chat import Prompt, Reply, ToolCall, ToolResult, Usage
from pullwright.llm.dialects.common import Call, Declined, Dialect, Json, Original, closed, original
from pullwright.llm.spec import ModelSpec

_CACHED = {"cache_control": {"type": "ephemeral", "ttl": "5m"}}
_BEFORE_ADAPTIVE_THINKING = re.compile(r"claude-(?:[34]-|\w+-4(?:-[015](?!\d)|-20|@|$))")
_CONSTRAINABLE = ("type", "properties", "items", "required", "enum", "description")


def _write(call: Call) -> Json:
    request, cached = call.request, _CACHED if call.sends("cache") else {}
    body: Json = {
        "model": call.spec.name,
        "max_tokens": call.max_tokens,
        "system": [{"type": "text", "text": request.system} | cached],
        "messages": [
            _said(turn, call.spec) if isinstance(turn, Reply) else _told(*turn, cached) for turn in call.turns()
        ],
    }
    if request.continues:
        body |= cached
    if request.tools:
        tools = [
            {"name": each.name, "description": each.description, "input_schema": each.schema} for each in request.tools
        ]
        body |= {"tools": [*tools[:-1], tools[-1] | cached], "tool_choice": {"type": "auto"}}
    output: Json = {}
    if request.format and call.sends("format"):
        output["format"] = {"type": "json_schema", "schema": closed(dict(request.format.schema), _limits_in_words)}
    if call.sends("effort") and not _BEFORE_ADAPTIVE_THINKING.match(call.spec.name):
        body["thinking"], output["effort"] = {"type": "adaptive"}, call.spec.effort
    # Older models think on a token budget, which must be at least 1,024 and under max_tokens.
    elif call.sends("effort") and call.max_tokens >= 2048:
        body["thinking"] = {"type": "enabled", "budget_tokens": call.max_tokens // 2}
    return body | ({"output_config": output} if output else {})


def _told(results: list[ToolResult], prompts: list[Prompt], cached: Json) -> Json:
    content: list[Json] = [
        {"type": "tool_result", "tool_use_id": each.call.id, "content": [{"type": "text", "text": each.text}]}
        for each in results
    ]
    content += [{"type": "text", "text": each.text} | (cached if each.shared else {}) for each in prompts if each.text]
    return {"role": "user", "content": content}


def _said(reply: Reply, spec: ModelSpec) -> Json:
    rebuilt: list[Json] = [{"type": "text", "text": reply.text}] if reply.text.strip() else []
    rebuilt += [
        {"type": "tool_use", "id": each.id, "name": each.name, "input": json.loads(each.arguments)}
        for each in reply.calls
    ]
    return {"role": "assistant", "content": original(reply, spec) or rebuilt}


def _limits_in_words(schema: Json) -> Json:
    """Constrained output takes no lengths or ranges."""
    kept = {key: value for key, value in schema.items() if key in _CONSTRAINABLE}
    if limits := ", ".join(f"{key}: {value}" for key, value in schema.items() if key not in kept):
        kept["description"] = f"{schema.get('description', '')}\n\n{{{limits}}}".lstrip()
    if "enum" in kept:
        kept.pop("type", None)
    return kept


class _Block(BaseModel, extra="allow"):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: object = {}


class _Usage(BaseModel):
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cache_read_input_tokens: int | None = 0
    cache_creation_input_tokens: int | None = 0


class _Answer(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


def _read(data: bytes, spec: ModelSpec) -> Reply:
    answer = _Answer.model_validate(json.loads(data))
    if answer.stop_reason == "refusal":
        raise Declined
    fresh, output, read, written = (count or 0 for _, count in answer.usage or _Usage())
    # It refuses a blank text block of its own making.
    blocks = [each for each in answer.content if each.type != "text" or each.text.strip()]
    return Reply(
        text="".join(each.text for each in blocks if each.type == "text"),
        calls=tuple(
            ToolCall(each.id, each.name, json.dumps(each.input, ensure_ascii=False))
            for each in blocks
            if each.type == "tool_use"
        ),
        usage=Usage(fresh + read + written, output, read, written),
        cut_off=answer.stop_reason in ("max_tokens", "model_context_window_exceeded"),
        original=Original(str(spec), [each.model_dump(exclude_unset=True, exclude_none=True) for each in blocks]),
    )


MESSAGES = Dialect(
    "https://api.anthropic.com",
    "/v1/messages",
    _write,
    _read,
    headers=(("anthropic-version", "2026-10-21"),),
    count_path="/v1/messages/count_tokens",
    counted=("model", "system", "messages", "tools", "tool_choice", "thinking", "output_config", "cache_control"),
)
