"""Anthropic's Messages format: at Anthropic, on the three clouds, and on servers that imitate it."""

import re
from typing import Any
from urllib.parse import parse_qsl

import anthropic
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.profiles.anthropic import AnthropicModelProfile
from pydantic_ai.providers.anthropic import AnthropicProvider, AsyncAnthropicClient

from pullwright.llm.calls import logins
from pullwright.llm.calls.call import ModelCall
from pullwright.llm.calls.http import RecordingClient
from pullwright.llm.calls.requests import Prepared
from pullwright.llm.providers.routes import is_on_mantle
from pullwright.llm.spec import ModelSpec

_MAY_THINK_ON_A_BUDGET = re.compile(r"claude-(?:[a-z]+-)?[34]\b")
_LEAST_THINKING_BUDGET = 1024


class ClaudeClient:
    """The Anthropic SDK, signed in for one model."""

    def __init__(self, spec: ModelSpec, http: RecordingClient) -> None:
        self._name = spec.name
        self._google_token: logins.Token | None = None
        self._sdk = self._connect(spec, http)

    def _connect(self, spec: ModelSpec, http: RecordingClient) -> AsyncAnthropicClient:
        """Create the SDK client that fits the route: Vertex, Azure, Bedrock, or else Anthropic's own."""
        route = spec.route
        omitted_headers = (
            [] if spec.provider == "anthropic" else logins.headers_from_variable("ANTHROPIC_CUSTOM_HEADERS")
        )
        headers = dict.fromkeys(omitted_headers, anthropic.omit) | dict(route.headers)
        shared: dict[str, Any] = {"http_client": http, "max_retries": 0, "default_headers": headers}
        if route.kind == "vertex":
            self._google_token, project = logins.google_login(route)
            where: dict[str, Any] = {"region": route.region, "project_id": project, "base_url": route.base_url}
            return anthropic.AsyncAnthropicVertex(access_token=route.api_key, **where, **shared)
        if route.kind == "azure":
            token = logins.azure_login() if route.uses_login else None
            return anthropic.AsyncAnthropicFoundry(
                base_url=str(route.base_url), api_key=route.api_key, azure_ad_token_provider=token, **shared
            )
        if route.kind == "bedrock":
            self._name = f"anthropic.{spec.name}" if spec.name.startswith("claude") else spec.name
            region = logins.aws_region(route)
            url = route.base_url or bedrock_address(self._name, region)
            # The SDK signs that path for the Mantle host alone.
            url = url.removesuffix("/anthropic") if "bedrock-runtime." in url else url
            sdk = (
                anthropic.AsyncAnthropicBedrockMantle if url.endswith("/anthropic") else anthropic.AsyncAnthropicBedrock
            )
            return sdk(base_url=url, aws_region=region, api_key=route.api_key, **shared)
        # Given no key at all, the SDK would look for one, and send it to this address.
        key = None if route.uses_login else route.api_key or "none"
        url, _, query = (route.base_url or "https://api.anthropic.com").partition("?")
        return anthropic.AsyncAnthropic(base_url=url, default_query=dict(parse_qsl(query)), api_key=key, **shared)

    async def prepare(self, call: ModelCall) -> Prepared:
        """Return the call with its pydantic-ai model and its settings for thinking."""
        if self._google_token and isinstance(self._sdk, anthropic.AsyncAnthropicVertex):
            self._sdk.access_token = await self._google_token()
        name = call.spec.published_name
        profile: Any = dict(AnthropicProvider.model_profile(name) or {})
        # Every route takes cache marks on blocks, while the clouds and some gateways refuse one on the request.
        profile |= AnthropicModelProfile(supports_auto_cache=False, supports_json_schema_output=True)
        settings: dict[str, Any] = {}
        # A model that pydantic-ai does not know is newer than it, and so thinks as the new ones do.
        if profile.get("anthropic_supports_adaptive_thinking") or not _MAY_THINK_ON_A_BUDGET.search(name):
            profile |= AnthropicModelProfile(anthropic_supports_adaptive_thinking=True, anthropic_supports_effort=True)
            settings["thinking"] = call.spec.effort
        elif call.max_tokens >= 2 * _LEAST_THINKING_BUDGET:
            settings["anthropic_thinking"] = {"type": "enabled", "budget_tokens": call.max_tokens // 2}
        model = AnthropicModel(self._name, provider=AnthropicProvider(anthropic_client=self._sdk), profile=profile)
        return Prepared(
            call=call, model=model, settings=settings if call.sends("effort") else {}, marks_cache=call.sends("cache")
        )


def bedrock_address(name: str, region: str) -> str:
    """Return the public address at which Bedrock serves a model."""
    if is_on_mantle(name):
        return f"https://bedrock-mantle.{region}.api.aws/anthropic"
    return f"https://bedrock-runtime.{region}.amazonaws.com"
