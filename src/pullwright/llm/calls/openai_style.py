"""OpenAI's two formats, Responses and Chat Completions: at OpenAI, on the clouds, at gateways and on local servers."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from pullwright.llm.calls import logins
from pullwright.llm.calls.call import ModelCall
from pullwright.llm.calls.chat_model import CHAT_PROFILE, ChatModel
from pullwright.llm.calls.http import RecordingClient
from pullwright.llm.calls.requests import Prepared
from pullwright.llm.spec import ModelSpec, is_claude


class OpenAIStyleClient:
    """The OpenAI SDK, signed in for one model."""

    def __init__(self, spec: ModelSpec, http: RecordingClient) -> None:
        self._sdk = _connect(spec, http)
        has_no_maker = spec.route.kind == "vertex" and "/" not in spec.name
        self._name = f"google/{spec.name}" if has_no_maker else spec.name

    async def prepare(self, call: ModelCall) -> Prepared:
        """Return the call with the pydantic-ai model and the settings that fit its route."""
        if call.spec.route.protocol == "responses":
            return self._for_responses(call)
        return self._for_openrouter(call) if call.spec.route.kind == "openrouter" else self._for_chat(call)

    def _for_responses(self, call: ModelCall) -> Prepared:
        profile: Any = dict(OpenAIProvider.model_profile(call.spec.published_name) or {})
        profile["supports_json_schema_output"] = True
        model = OpenAIResponsesModel(self._name, provider=OpenAIProvider(openai_client=self._sdk), profile=profile)
        settings = {"openai_store": False} | ({"thinking": call.spec.effort} if call.sends("effort") else {})
        marks_cache = call.sends("cache") and bool(profile.get("supports_cache"))
        return Prepared(call=call, model=model, settings=settings, marks_cache=marks_cache)

    def _for_chat(self, call: ModelCall) -> Prepared:
        marks_cache = call.sends("cache") and is_claude(call.spec.published_name) and call.spec.route.kind != "ollama"
        model = ChatModel(self._name, self._sdk, call, marks_cache=marks_cache)
        # A gateway's name for a model says nothing of what it can do, so ask, and drop it if refused.
        settings = {"openai_reasoning_effort": call.spec.effort} if call.sends("effort") else {}
        return Prepared(call=call, model=model, settings=settings, marks_cache=marks_cache)

    def _for_openrouter(self, call: ModelCall) -> Prepared:
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        model = OpenRouterModel(self._name, provider=OpenRouterProvider(openai_client=self._sdk), profile=CHAT_PROFILE)
        settings = {"thinking": call.spec.effort} if call.sends("effort") else {}
        # Gemini charges for storing a marked cache, and caches by itself.
        marks_cache = call.sends("cache") and is_claude(call.spec.published_name)
        return Prepared(call=call, model=model, settings=settings, marks_cache=marks_cache)


def _connect(spec: ModelSpec, http: RecordingClient) -> openai.AsyncOpenAI:
    """Create the SDK client for a model's address and credentials. OpenAI's own headers go to OpenAI alone."""
    route = spec.route
    openai_headers = ["OpenAI-Organization", "OpenAI-Project", *logins.headers_from_variable("OPENAI_CUSTOM_HEADERS")]
    headers = dict.fromkeys([] if spec.provider == "openai" else openai_headers, openai.omit) | dict(route.headers)
    shared: dict[str, Any] = {"http_client": http, "max_retries": 0, "default_headers": headers}
    if route.kind == "bedrock":
        from openai.providers import bedrock

        region = logins.aws_region(route)
        root = (route.base_url or f"https://bedrock-runtime.{region}.amazonaws.com").removesuffix("/anthropic")
        url = root if root.endswith("/v1") else f"{root}/openai/v1"
        signer = bedrock(
            endpoint="mantle" if "bedrock-mantle." in url else "runtime",
            region=region,
            base_url=url,
            api_key=route.api_key,
        )
        return openai.AsyncOpenAI(provider=signer, **shared)
    address = urlsplit(route.base_url or "https://api.openai.com/v1")
    url, token = address._replace(query="").geturl(), None
    if route.kind == "vertex":
        token, project = logins.google_login(route)
        url += f"/projects/{project}/locations/{route.region}/endpoints/openapi"
    elif route.uses_login:
        token = logins.azure_login()
    # Given no key at all, the SDK would look for OpenAI's, and send it to this address.
    key = token or route.api_key or "none"
    return openai.AsyncOpenAI(base_url=url, api_key=key, default_query=dict(parse_qsl(address.query)), **shared)
