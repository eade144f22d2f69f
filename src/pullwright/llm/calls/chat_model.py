"""Chat Completions as local servers and gateways speak it, which differs from OpenAI's in caching and in usage."""

from typing import Any

from openai import AsyncOpenAI
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.usage import RequestUsage

from pullwright.llm.calls.call import ModelCall
from pullwright.llm.chat import Prompt

CHAT_PROFILE = OpenAIModelProfile(
    supports_json_schema_output=True,
    openai_chat_streaming_requires_finish_reason=True,
    # Gemini repeats the totals in every chunk, and the others send them once.
    openai_chat_streaming_repeats_usage_totals=True,
    # The library would take `<think>` for reasoning anywhere, also in code that an answer quotes.
    thinking_tags=("<\0think>", "</\0think>"),
)


class ChatModel(OpenAIChatModel):
    """Pydantic-ai's Chat Completions model, adapted to local servers and gateways.

    With `marks_cache`, it marks what Claude should cache, in the form that gateways forward to Anthropic.
    """

    def __init__(self, name: str, sdk: AsyncOpenAI, call: ModelCall, *, marks_cache: bool) -> None:
        # Ollama ignores the output limit's newer name, and so would write without one.
        limit = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=not call.sends("max_tokens"))
        provider = OpenAICompatibleProvider("openai-compatible", openai_client=sdk)
        super().__init__(name, provider=provider, profile=CHAT_PROFILE | limit)
        self._request, self._marks_cache = call.request, marks_cache

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _MarkedStream if self._marks_cache else _Stream

    def _map_usage(self, response: ChatCompletion) -> RequestUsage:
        return _usage(response.usage, is_marked=self._marks_cache)

    def _finalize_cache_breakpoints(self, tools: list[Any], openai_messages: list[Any]) -> None:
        """Put cache marks on the first message, on shared prompts, and on the last message if more will follow."""
        if not self._marks_cache:
            return
        shared = {prompt.text for prompt in self._request.messages if isinstance(prompt, Prompt) and prompt.shared}
        for message in (openai_messages[0], *(openai_messages[-1:] if self._request.continues else ())):
            if isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"]}]
            message["content"][-1]["cache_control"] = {"type": "ephemeral"}
        for message in openai_messages:
            for part in message["content"] if isinstance(message.get("content"), list) else ():
                if part.get("text") in shared:
                    part["cache_control"] = {"type": "ephemeral"}


class _Stream(OpenAIStreamedResponse):
    """A streamed response to a request without cache marks, whose usage we read ourselves."""

    def _map_usage(self, response: ChatCompletionChunk) -> RequestUsage:
        return _usage(response.usage, is_marked=False)


class _MarkedStream(OpenAIStreamedResponse):
    """A streamed response to a request with cache marks, whose usage we read ourselves."""

    def _map_usage(self, response: ChatCompletionChunk) -> RequestUsage:
        return _usage(response.usage, is_marked=True)


def _usage(reported: CompletionUsage | None, *, is_marked: bool) -> RequestUsage:
    """Convert the usage that a server reports. Where it is unclear, assume the higher cost."""
    if reported is None:
        return RequestUsage()
    counts = reported.model_dump(exclude_none=True)
    details = counts.get("prompt_tokens_details", {})
    prompt = int(counts.get("prompt_tokens", 0))
    read = int(details.get("cached_tokens", 0))
    # Gemini and xAI show thinking in the total alone.
    output = max(int(counts.get("completion_tokens", 0)), int(counts.get("total_tokens", 0)) - prompt)
    # A gateway that does not say what it wrote to the cache may have written all that it did not read.
    assumed_written = prompt - read if is_marked else 0
    written = details.get("cache_write_tokens", counts.get("cache_creation_input_tokens", assumed_written))
    return RequestUsage(
        input_tokens=prompt, output_tokens=output, cache_read_tokens=read, cache_write_tokens=int(written)
    )
