"""Converting our requests to pydantic-ai's types, and its responses back to ours."""

import re
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, cast

import httpx2
from pydantic_ai import direct
from pydantic_ai import messages as ai_messages
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from pullwright.domain.text import valid
from pullwright.llm.calls.call import ModelCall
from pullwright.llm.calls.http import Exchange
from pullwright.llm.chat import ModelReply, Prompt, ToolCall, ToolResult, Usage
from pullwright.llm.errors import Failure

_CONNECT_S = 10
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)
# Some chat templates write the opening tag themselves. A tag in quotes, or in JSON, is part of the answer.
_UNOPENED_THOUGHTS = re.compile(r"\A(?!\s*(?:\{|```))(?:(?!</?think>).)*?</think>(?![`'\"])\s*", re.DOTALL)


@dataclass(frozen=True)
class _Original:
    """A reply as the model gave it. Its reasoning is signed, so no other model takes it back."""

    author: tuple[str, str]
    response: ai_messages.ModelResponse


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A call, with the model and the settings that its provider needs.

    With `marks_cache`, each prompt is a part of its own, so that a cache can end at one. Otherwise they are joined,
    since Ollama would make a message of each part, and drop the first when its window overflows.
    """

    call: ModelCall
    model: Model
    settings: dict[str, Any]
    marks_cache: bool

    async def reply(self, exchange: Exchange) -> ModelReply:
        """Send the call and return the reply, even if the server ignores whether we asked for a stream."""
        if exchange.wants_stream:
            read_as_asked, read_other_way = self._streamed, self._whole
        else:
            read_as_asked, read_other_way = self._whole, self._streamed
        try:
            return self._read(await read_as_asked(exchange), exchange)
        except (ModelAPIError, Failure):
            answer_in_other_form = exchange.whole if exchange.wants_stream else exchange.unasked_stream
            if answer_in_other_form is None:
                raise
        # The HTTP client replays the answer that it kept, so nothing is sent again.
        return self._read(await read_other_way(exchange), exchange)

    async def _streamed(self, exchange: Exchange) -> ai_messages.ModelResponse:
        async with direct.model_request_stream(self.model, self._messages(), **self._options()) as stream:
            async for _ in stream:
                exchange.has_begun = True
            return _finished(stream.get())

    async def _whole(self, exchange: Exchange) -> ai_messages.ModelResponse:
        return await direct.model_request(self.model, self._messages(), **self._options())

    async def count(self) -> int:
        """Return the provider's count of the input tokens."""
        usage = await self.model.count_tokens(self._messages(), self._settings(), self._parameters())
        return int(usage.input_tokens)

    def _options(self) -> dict[str, Any]:
        return {"model_settings": self._settings(), "model_request_parameters": self._parameters(), "instrument": False}

    def _settings(self) -> ModelSettings:
        call = self.call
        # An answer that is not streamed is silent until it is whole.
        timeout = httpx2.Timeout(None, connect=_CONNECT_S, read=call.silence_s if call.sends("stream") else None)
        settings = {"max_tokens": call.max_tokens, "timeout": timeout, **self.settings}
        if self.marks_cache:
            settings["cache"] = {"messages": call.request.continues}
        return cast(ModelSettings, settings)

    def _parameters(self) -> ModelRequestParameters:
        request = self.call.request
        tools = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=dict(tool.schema), strict=False
            )
            for tool in request.tools
        ]
        if request.format and self.call.sends("format"):
            strict = None if self.call.spec.route.protocol == "messages" else False
            answer = OutputObjectDefinition(dict(request.format.schema), name=request.format.name, strict=strict)
            return ModelRequestParameters(output_mode="native", output_object=answer)
        return ModelRequestParameters(function_tools=tools)

    def _messages(self) -> list[ai_messages.ModelMessage]:
        """Convert the conversation to pydantic-ai's messages.

        All that we say between two replies becomes one message, as many chat templates insist that the roles alternate.
        """
        messages: list[ai_messages.ModelMessage] = []
        for is_reply, group in groupby(self.call.request.messages, lambda message: isinstance(message, ModelReply)):
            said = list(group)
            if is_reply:
                messages += [self._response(reply) for reply in said if isinstance(reply, ModelReply)]
                continue
            parts: list[ai_messages.ModelRequestPart] = (
                [] if messages else [ai_messages.SystemPromptPart(self.call.request.system)]
            )
            results = [result for result in said if isinstance(result, ToolResult)]
            parts += [ai_messages.ToolReturnPart(result.call.name, result.text, result.call.id) for result in results]
            if prompts := [prompt for prompt in said if isinstance(prompt, Prompt) and prompt.text]:
                parts.append(ai_messages.UserPromptPart(self._content(prompts)))
            messages.append(ai_messages.ModelRequest(parts))
        return messages

    def _content(self, prompts: list[Prompt]) -> str | list[ai_messages.UserContent]:
        """Return the content of a user message, with a cache mark after each shared prompt if marks are sent."""
        if not self.marks_cache:
            return "\n\n".join(prompt.text for prompt in prompts)
        content: list[ai_messages.UserContent] = []
        for prompt in prompts:
            content += [prompt.text, ai_messages.CachePoint()] if prompt.shared else [prompt.text]
        return content

    def _response(self, reply: ModelReply) -> ai_messages.ModelResponse:
        """Convert an earlier reply for sending back. Only the model that wrote it gets its reasoning too."""
        if isinstance(reply.original, _Original) and reply.original.author == self._author:
            return reply.original.response
        parts: list[ai_messages.ModelResponsePart] = [ai_messages.TextPart(reply.text)] if reply.text.strip() else []
        # Another provider's ids may hold characters that Anthropic refuses, which pydantic-ai mends.
        parts += [ai_messages.ToolCallPart(call.name, call.arguments, call.id) for call in reply.calls]
        return ai_messages.ModelResponse(parts)

    def _read(self, response: ai_messages.ModelResponse, exchange: Exchange) -> ModelReply:
        """Convert pydantic-ai's response to our reply."""
        parts = [_cleaned(part) for part in response.parts]
        # Anthropic refuses a blank text block of its own making.
        parts = [part for part in parts if not isinstance(part, ai_messages.TextPart) or part.content.strip()]
        calls = [part for part in parts if isinstance(part, ai_messages.ToolCallPart)]
        used, details = response.usage, response.provider_details or {}
        # Gemini adds its reason to the word.
        ending, _, why = str(details.get("finish_reason")).partition(": ")
        reasons = why, details.get("refusal_category"), details.get("refusal")
        refusal = ": ".join(str(reason) for reason in reasons if reason) or "it gave no reason"
        return ModelReply(
            text="".join(part.content for part in parts if isinstance(part, ai_messages.TextPart)),
            calls=tuple(
                ToolCall(id=call.tool_call_id, name=valid(call.tool_name), arguments=str(call.args)) for call in calls
            ),
            usage=Usage(
                input=used.input_tokens,
                output=used.output_tokens,
                cache_read=used.cache_read_tokens,
                cache_write=used.cache_write_tokens,
            ),
            cut_off=response.finish_reason == "length",
            refusal=refusal if "content_filter" in (response.finish_reason, ending) else None,
            was_streamed=exchange.whole is None,
            original=_Original(self._author, replace(response, parts=parts)),
        )

    @property
    def _author(self) -> tuple[str, str]:
        return str(self.call.spec), self.call.spec.route.protocol


def _finished(response: ai_messages.ModelResponse) -> ai_messages.ModelResponse:
    """Return a streamed response, or raise Failure if the stream ended early: a partial answer may well parse."""
    has_ended = response.finish_reason or "finish_reason" in (response.provider_details or {})
    if not has_ended or response.finish_reason == "error":
        raise Failure("temporary", "its stream ended before the answer did", maybe_billed=True)
    return response


def _cleaned(part: ai_messages.ModelResponsePart) -> ai_messages.ModelResponsePart:
    """Return a part as valid text, with a call's arguments as JSON and no reasoning among the words."""
    if isinstance(part, ai_messages.TextPart):
        return replace(part, content=valid(without_thoughts(part.content)))
    if isinstance(part, ai_messages.ThinkingPart):
        return replace(part, content=valid(part.content))
    if isinstance(part, ai_messages.ToolCallPart):
        arguments = part.args if isinstance(part.args, str) and part.args.strip() else part.args_as_json_str()
        return replace(part, args=valid(arguments), tool_call_id=valid(part.tool_call_id))
    return part


def without_thoughts(text: str) -> str:
    """Strip the reasoning that some servers leave before the answer."""
    answer, removed = _THOUGHTS.subn("", text)
    return answer if removed else _UNOPENED_THOUGHTS.sub("", text)
