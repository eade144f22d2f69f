"""One request to one provider, through pydantic-ai. It is slow to import, so import this module late."""

import json
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, cast

import httpx2
from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from pullwright.domain.text import one_line, valid
from pullwright.llm.chat import Prompt, Reply, Request, ToolCall, Usage
from pullwright.llm.errors import Failure, classify
from pullwright.llm.spec import ModelSpec

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
warnings.filterwarnings("ignore", module=r"pydantic_ai|anthropic|openai|genai_prices|pullwright\.llm\.wire")

_GATEWAY_TIMEOUTS = (408, 502, 504, 524)


class Wire:
    """`without` names the optional parts of a request that the server has refused."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        # A redirect would carry the key to another host.
        self._http = httpx2.AsyncClient(timeout=httpx2.Timeout(spec.timeout_s, connect=10), follow_redirects=False)
        self._models: dict[bool, Model] = {}
        self._model(())

    async def close(self) -> None:
        await self._http.aclose()

    async def send(self, request: Request, *, max_tokens: int, without: Collection[str]) -> Reply:
        """Raises Failure. It never retries: each attempt needs its own reservation."""
        with self._failures():
            response = await model_request(
                self._model(without),
                _messages(request, without),
                model_settings=self._settings(request, max_tokens, without),
                model_request_parameters=_parameters(request, without),
                instrument=False,
            )
        used = response.usage
        return Reply(
            text=valid(response.text or ""),
            calls=tuple(
                ToolCall(call.tool_call_id, valid(call.tool_name), valid(call.args_as_json_str()))
                for call in response.tool_calls
            ),
            usage=Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens),
            cut_off=response.finish_reason == "length",
            original=response,
        )

    async def count(self, request: Request, *, without: Collection[str]) -> int:
        """The provider's own count, which is free. Raises Failure."""
        with self._failures():
            settings = self._settings(request, 2048, without)
            model = self._model(without)
            counted = await model.count_tokens(_messages(request, without), settings, _parameters(request, without))
        return counted.input_tokens

    def _model(self, without: Collection[str]) -> Model:
        # Ollama ignores `max_completion_tokens`, and so would write without a limit.
        new_name = "max_tokens" in without
        if new_name not in self._models:
            self._models[new_name] = self._connect(new_name)
        return self._models[new_name]

    def _connect(self, max_completion_tokens: bool) -> Model:
        spec = self._spec
        key = spec.api_key or "none"
        if spec.protocol == "messages":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            url = spec.base_url or "https://api.anthropic.com"
            anthropic = AnthropicProvider(api_key=key, base_url=url, http_client=self._http)
            return AnthropicModel(spec.name, provider=anthropic, profile={"supports_json_schema_output": True})

        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.openai import OpenAIProvider

        url = spec.base_url or "https://api.openai.com/v1"
        openai = OpenAIProvider(api_key=key, base_url=url, http_client=self._http)
        if spec.protocol == "responses":
            return OpenAIResponsesModel(spec.name, provider=openai)
        profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=max_completion_tokens)
        return OpenAIChatModel(spec.name, provider=openai, profile=profile)

    def _settings(self, request: Request, max_tokens: int, without: Collection[str]) -> ModelSettings:
        spec = self._spec
        settings: dict[str, Any] = {"max_tokens": max_tokens, "max_retries": 0, "request_timeout": spec.timeout_s}
        if "cache" not in without:
            settings["cache"] = True if request.continues else {"messages": False}
        if "effort" not in without:
            profile = self._model(without).profile
            if spec.protocol == "chat" and not profile.get("openai_supports_reasoning"):
                # A gateway's name for a model says nothing of what it can do, so ask, and drop it if refused.
                settings["openai_reasoning_effort"] = spec.effort
            elif spec.protocol == "messages" and not profile.get("anthropic_supports_adaptive_thinking"):
                # Older models think on a token budget, which must be at least 1,024 and under max_tokens.
                if max_tokens >= 2048:
                    settings["anthropic_thinking"] = {"type": "enabled", "budget_tokens": max_tokens // 2}
            else:
                settings["thinking"] = spec.effort
        if spec.protocol == "responses":
            settings["openai_store"] = False
        return cast(ModelSettings, settings)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except exceptions.ModelHTTPError as error:
            status = error.status_code
            trouble = classify(status, json.dumps(error.body, default=str).replace('\\"', '"'))
            if isinstance(error, exceptions.ModelQuotaExceededError):
                trouble = "quota"
            words = f"HTTP {status}: {self._said(_message_in(error.body))}"
            billed = status in _GATEWAY_TIMEOUTS or status < 300
            raise Failure(trouble, words, retry_after_s=error.retry_after, maybe_billed=billed) from error
        except exceptions.UserError as error:
            raise Failure("parameter", self._said(error), retry_after_s=None, maybe_billed=False) from error
        except exceptions.ContentFilterError as error:
            raise Failure("refused", self._said(error), retry_after_s=None, maybe_billed=True) from error
        # The SDKs let anything through when a server's answer has the wrong shape.
        except Exception as error:
            cause: BaseException | None = error
            while cause and not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
                cause = cause.__cause__
            is_slow = isinstance(error, exceptions.ModelTimeoutError | exceptions.ModelRequestTimeout) and not cause
            words = f"could not connect: {self._said(cause)}" if cause else self._said(error)
            raise Failure(
                "timeout" if is_slow else "passing", words, retry_after_s=None, maybe_billed=cause is None
            ) from error

    def _said(self, words: object) -> str:
        key = self._spec.api_key or ""
        text = str(words) or type(words).__name__
        return one_line(text.replace(key, "[redacted]") if len(key) >= 8 else text, 300)


def _message_in(body: object) -> object:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        param = body.get("param")
        body = f"{inner} ({param})" if param and str(param) not in str(inner) else inner
    return body or "no details"


def _messages(request: Request, without: Collection[str]) -> list[messages.ModelMessage]:
    result: list[messages.ModelMessage] = []
    parts: list[messages.ModelRequestPart] = [messages.SystemPromptPart(request.system)]
    content: list[messages.UserContent] = []

    def flush() -> None:
        # One user message a turn: many chat templates insist that the roles alternate.
        if content:
            is_plain = len(content) == 1 and isinstance(content[0], str)
            parts.append(messages.UserPromptPart(str(content[0]) if is_plain else list(content)))
        result.append(messages.ModelRequest(list(parts)))
        parts.clear()
        content.clear()

    for message in request.messages:
        if isinstance(message, Prompt):
            content.append(message.text)
            if message.shared and "cache" not in without:
                content.append(messages.CachePoint())
        elif isinstance(message, Reply):
            flush()
            if isinstance(message.original, messages.ModelResponse):
                result.append(message.original)
            else:
                result.append(messages.ModelResponse([messages.TextPart(message.text)]))
        else:
            parts.append(messages.ToolReturnPart(message.call.name, message.text, message.call.id))
    flush()
    return result


def _parameters(request: Request, without: Collection[str]) -> ModelRequestParameters:
    if request.format and "format" not in without:
        output = OutputObjectDefinition(dict(request.format.schema), name=request.format.name)
        return ModelRequestParameters(output_mode="native", output_object=output)
    return ModelRequestParameters(
        function_tools=[
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=dict(tool.schema), strict=False
            )
            for tool in request.tools
        ]
    )
