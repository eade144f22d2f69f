"""OpenAI's Responses, with nothing stored at their end."""

import json
import re

from pydantic import BaseModel

from pullwright.llm.chat import Prompt, Reply, ToolCall, Usage
from pullwright.llm.dialects.common import Call, Declined, Dialect, Json, Original, closed, original
from pullwright.llm.spec import ModelSpec

_DOES_NOT_REASON = re.compile(r"(?:ft:)?(?:chat)?gpt-(?:[34]|5-chat)")
_CACHES_UNASKED = re.compile(r"(?:ft:)?(?:o\d|(?:chat)?gpt-(?:[34]|5(?:\.[1-5])?(?![.\d])))")


def _write(call: Call) -> Json:
    request, name = call.request, call.spec.name
    marks_cache = call.sends("cache") and not _CACHES_UNASKED.match(name)
    items = [{"role": "system", "content": _content([Prompt(request.system, shared=True)], marks_cache)}]
    for turn in call.turns():
        if isinstance(turn, Reply):
            items += original(turn, call.spec) or _rebuilt(turn)
        else:
            results, prompts = turn
            items += [
                {"type": "function_call_output", "call_id": each.call.id, "output": each.text} for each in results
            ]
            items += [{"role": "user", "content": _content(prompts, marks_cache)}] if prompts else []
    body: Json = {"model": name, "input": items, "max_output_tokens": call.max_tokens, "store": False}
    if marks_cache:
        body["prompt_cache_options"] = {"mode": "implicit" if request.continues else "explicit", "ttl": "30m"}
    if not _DOES_NOT_REASON.match(name):
        body["include"] = ["reasoning.encrypted_content"]
        if call.sends("effort"):
            body["reasoning"] = {"effort": call.spec.effort}
    if request.tools:
        body["tool_choice"] = "auto"
        body["tools"] = [
            {"type": "function", "name": name, "description": about, "parameters": schema, "strict": False}
            for name, about, schema in ((each.name, each.description, each.schema) for each in request.tools)
        ]
    if request.format and call.sends("format"):
        schema = closed(dict(request.format.schema))
        body["text"] = {
            "format": {"type": "json_schema", "name": request.format.name, "schema": schema, "strict": False}
        }
    return body


def _content(prompts: list[Prompt], marks_cache: bool) -> object:
    if len(prompts) == 1 and not (marks_cache and prompts[0].shared):
        return prompts[0].text
    mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return [
        {"type": "input_text", "text": each.text} | (mark if marks_cache and each.shared else {}) for each in prompts
    ]


def _rebuilt(reply: Reply) -> list[Json]:
    words = [{"role": "assistant", "content": reply.text}] if reply.text else []
    return words + [
        {"type": "function_call", "call_id": each.id, "name": each.name, "arguments": each.arguments}
        for each in reply.calls
    ]


class _Part(BaseModel, extra="allow"):
    type: str
    text: str = ""


class _Item(BaseModel, extra="allow"):
    type: str
    content: list[_Part] | None = None
    call_id: str = ""
    name: str = ""
    arguments: str = ""


class Cached(BaseModel):
    cached_tokens: int | None = 0
    cache_write_tokens: int | None = 0

    def usage(self, input_tokens: int | None, output_tokens: int | None) -> Usage:
        return Usage(input_tokens or 0, output_tokens or 0, self.cached_tokens or 0, self.cache_write_tokens or 0)


class _Usage(BaseModel):
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    input_tokens_details: Cached | None = None


class _Answer(BaseModel):
    output: list[_Item]
    status: str | None = None
    error: Json | None = None
    incomplete_details: Json | None = None
    usage: _Usage | None = None


def _read(data: bytes, spec: ModelSpec) -> Reply:
    answer = _Answer.model_validate(json.loads(data))
    if answer.error:
        raise ValueError("it failed")
    parts = [part for each in answer.output if each.type == "message" for part in each.content or ()]
    if (answer.incomplete_details or {}).get("reason") == "content_filter" or any(
        part.type == "refusal" for part in parts
    ):
        raise Declined
    used = answer.usage or _Usage()
    items = [each.model_dump(exclude_unset=True, exclude_none=True) for each in answer.output]
    # With nothing stored, only reasoning that came with its content can be sent back.
    is_whole = all("encrypted_content" in each for each in items if each["type"] == "reasoning")
    return Reply(
        text="".join(part.text for part in parts),
        calls=tuple(
            ToolCall(each.call_id, each.name, each.arguments or "{}")
            for each in answer.output
            if each.type == "function_call"
        ),
        usage=(used.input_tokens_details or Cached()).usage(used.input_tokens, used.output_tokens),
        cut_off=answer.status == "incomplete",
        original=Original(str(spec), items) if is_whole and not _DOES_NOT_REASON.match(spec.name) else None,
    )


RESPONSES = Dialect(
    "https://api.openai.com/v1",
    "/responses",
    _write,
    _read,
    count_path="/responses/input_tokens",
    counted=("model", "input", "tools", "tool_choice", "reasoning", "text"),
)
