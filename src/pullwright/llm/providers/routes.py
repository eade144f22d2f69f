"""Working out how to reach a model, from its provider's environment variables and the operator's settings."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from pullwright.domain.configuration.schema import ProviderKind
from pullwright.domain.errors import UsageError
from pullwright.domain.text import unquoted
from pullwright.domain.urls import full_address
from pullwright.llm.spec import Protocol, Route, is_claude

KEY_VARIABLES: dict[ProviderKind, tuple[str, ...]] = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY",),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
    "vertex": (),
    "azure": ("AZURE_OPENAI_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "openrouter": ("OPENROUTER_API_KEY",),
    "ollama": ("OLLAMA_API_KEY",),
}
URL_VARIABLES: dict[ProviderKind, tuple[str, ...]] = {
    "anthropic": ("ANTHROPIC_BASE_URL",),
    "openai": ("OPENAI_BASE_URL",),
    "bedrock": ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
    "vertex": ("GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"),
    "azure": ("AZURE_OPENAI_ENDPOINT", "ANTHROPIC_FOUNDRY_BASE_URL"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL",),
    "openrouter": ("OPENROUTER_BASE_URL",),
    "ollama": ("OLLAMA_BASE_URL",),
}
_OLLAMA_PORT = 11434
# Azure serves these makers' models through Chat Completions alone.
_CHAT_ONLY_ON_AZURE = re.compile(r"deepseek|llama|mi[ns]+tral|grok|phi-|cohere|kimi|gpt-oss", re.IGNORECASE)


class NotSetUp(UsageError):
    """A provider lacks its key, its address or its login."""


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A provider as the operator defines it. What is None comes from the usual variables of its `kind`."""

    name: str
    kind: ProviderKind
    base_url: str | None = None
    api_key_env: str | None = None
    protocol: Protocol | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    parallel_requests: int | None = None


@dataclass(frozen=True, kw_only=True)
class _Lookup:
    """Reads the environment variables of one provider, for one model.

    `is_chosen` means that the operator asked for this provider, and not only a repository's config.
    """

    provider: Provider
    model: str
    environ: Mapping[str, str]
    is_chosen: bool

    @property
    def is_separate_server(self) -> bool:
        """Whether the operator gave it its own name and address, so that it must not get its kind's usual key."""
        return self.provider.name != self.provider.kind and self.provider.base_url is not None

    def first(self, *variables: str) -> tuple[str, str | None]:
        """Return the first of the variables that is set, and its value. If none is, the value is None."""
        for variable in variables:
            if value := unquoted(self.environ.get(variable, "")):
                if not (value.isascii() and value.isprintable()):
                    raise UsageError(f"{variable} holds characters that no key or address has.", "Copy it again.")
                return variable, value
        return next(iter(variables), ""), None

    def value(self, *variables: str) -> str | None:
        return self.first(*variables)[1]

    def label(self, *variables: str) -> str | None:
        """Return a variable's value that becomes part of an address, such as a region. It must be a plain name."""
        variable, value = self.first(*variables)
        if value and not re.fullmatch(r"[\w.:-]+", value):
            raise UsageError(f"{variable} must be a plain name, and not an address.")
        return value

    def route(
        self, protocol: Protocol, *, keys: tuple[str, ...] | None = None, urls: tuple[str, ...] | None = None
    ) -> Route:
        """Return the route with its key and address. `keys` and `urls` replace the kind's usual variables."""
        provider = self.provider
        own_key = f"the `api_key_env` of {provider.name}"
        if provider.api_key_env:
            key_variable, key = self.first(provider.api_key_env)
            # What is not written like a variable may be the key itself, pasted in the wrong place.
            key_variable = key_variable if key_variable.isupper() else f"the variable that {own_key} names"
            if key is None:
                raise self.lacks("key", f"Set {key_variable}.")
        elif self.is_separate_server and provider.kind != "bedrock":
            key_variable, key = own_key, None
        else:
            key_variable, key = self.first(*(keys or KEY_VARIABLES[provider.kind]))
        url_setting, url = (
            ("", None) if self.is_separate_server else self.first(*(urls or URL_VARIABLES[provider.kind]))
        )
        if url is None and provider.base_url:
            url_setting, url = f"the `base_url` of {provider.name}", provider.base_url
        return Route(
            kind=provider.kind,
            protocol=protocol if protocol == "messages" else provider.protocol or protocol,
            base_url=url and _checked(url, url_setting),
            api_key=key,
            headers=provider.headers,
            parallel_requests=provider.parallel_requests,
            key_variable=key_variable,
            url_setting=url_setting,
        )

    def lacks(self, what: str, remedy: str) -> NotSetUp:
        """Build the error that says what the provider's set-up is missing."""
        return NotSetUp(f"There is no {what} for {self.provider.name}:{self.model}.", remedy)


def route_of(provider: Provider, model: str, environ: Mapping[str, str], *, is_chosen: bool) -> Route:
    """Return how to reach a model, given its published name. Raises NotSetUp, or UsageError for a bad variable."""
    is_defined = provider != Provider(name=provider.kind, kind=provider.kind)
    return _ROUTES[provider.kind](
        _Lookup(provider=provider, model=model, environ=environ, is_chosen=is_chosen or is_defined)
    )


def _anthropic(lookup: _Lookup) -> Route:
    route = lookup.route("messages")
    url = _unless_host(route.base_url, "api.anthropic.com")
    route = replace(route, base_url=url and url.removesuffix("/v1"))
    if lookup.is_separate_server:
        return route
    if not route.api_key and lookup.value("ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_PROFILE"):
        # The SDK names the workspace itself, when it gets its token.
        return replace(route, uses_login=True)
    if not (route.api_key or url):
        raise lookup.lacks("key", "Set ANTHROPIC_API_KEY, or ANTHROPIC_BASE_URL for a local server.")
    workspace = lookup.value("ANTHROPIC_WORKSPACE_ID")
    return replace(route, headers={"anthropic-workspace-id": workspace, **route.headers}) if workspace else route


def _openai(lookup: _Lookup) -> Route:
    route = lookup.route("responses")
    if url := _unless_host(route.base_url, "api.openai.com"):
        return replace(route, base_url=_with_path(url, "/v1"), protocol=lookup.provider.protocol or "chat")
    if not route.api_key:
        raise lookup.lacks("key", "Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server.")
    return replace(route, base_url=None)


def _bedrock(lookup: _Lookup) -> Route:
    *runtime, mantle = URL_VARIABLES["bedrock"]
    # A private address of either host is better than the public one of the right host.
    urls = (mantle, *runtime) if is_on_mantle(lookup.model) else (*runtime, mantle)
    route = lookup.route("messages" if is_claude(lookup.model) else "chat", urls=urls)
    region = lookup.label("AWS_REGION", "AWS_DEFAULT_REGION")
    if not (lookup.is_chosen or region or route.api_key or lookup.value("AWS_PROFILE")):
        raise lookup.lacks("AWS region", "Set AWS_REGION, and sign in to AWS.")
    return replace(route, region=region, uses_login=not route.api_key, extra="bedrock")


def is_on_mantle(name: str) -> bool:
    """Whether Bedrock serves a model on its Mantle host. Profiles, ARNs and versioned ids are the runtime's."""
    return name.startswith(("claude", "anthropic.")) and not re.search(r"-v\d", name)


def _vertex(lookup: _Lookup) -> Route:
    route = lookup.route("messages" if is_claude(lookup.model) else "chat")
    project = lookup.label("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT")
    if not (lookup.is_chosen or project or lookup.value("GOOGLE_APPLICATION_CREDENTIALS")):
        raise lookup.lacks("Google Cloud project", "Set GOOGLE_CLOUD_PROJECT, and sign in to Google Cloud.")
    region = lookup.label("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION") or "global"
    return replace(
        route,
        base_url=_with_path(route.base_url or f"https://{_vertex_host(region)}", "/v1"),
        region=region,
        project=project,
        uses_login=not route.api_key,
        extra=None if route.api_key else "vertex",
    )


def _vertex_host(region: str) -> str:
    if region == "global":
        return "aiplatform.googleapis.com"
    return (
        f"aiplatform.{region}.rep.googleapis.com" if region in ("us", "eu") else f"{region}-aiplatform.googleapis.com"
    )


def _azure(lookup: _Lookup) -> Route:
    """Return the route to a model on Azure.

    One Foundry resource serves both Claude and OpenAI's models, so the variables of either serve for both. A key is
    used only with the address that belongs to it.
    """
    openai = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT")
    foundry = ("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_BASE_URL")
    resource = lookup.label("ANTHROPIC_FOUNDRY_RESOURCE")
    has_foundry = bool(resource or lookup.value(foundry[1]))
    has_openai = bool(lookup.value(openai[1]))
    for_claude = is_claude(lookup.model)
    key, url = foundry if has_foundry and (for_claude or not has_openai) else openai
    keys = (key,) if for_claude else (key, "AZURE_OPENAI_AD_TOKEN")
    other_protocol: Protocol = "chat" if _CHAT_ONLY_ON_AZURE.search(lookup.model) else "responses"
    route = lookup.route("messages" if for_claude else other_protocol, keys=keys, urls=(url,))
    address = route.base_url or (resource and f"https://{resource}.services.ai.azure.com")
    if not address:
        raise lookup.lacks("Azure resource", "Set AZURE_OPENAI_ENDPOINT, or ANTHROPIC_FOUNDRY_RESOURCE.")
    # The portal shows an address with the path of one API, or of one project.
    root = re.sub(r"(?<!/)/(?:openai|anthropic|api/projects|models)(?:[/?].*)?$", "", address)
    if for_claude:
        root = root.replace(".openai.azure.com", ".services.ai.azure.com")
    return replace(
        route,
        base_url=root + ("/anthropic" if for_claude else "/openai/v1"),
        uses_login=not route.api_key,
        extra=None if route.api_key else "azure",
    )


def _gemini(lookup: _Lookup) -> Route:
    return _with_a_key(lookup, "https://generativelanguage.googleapis.com", "/v1beta/openai")


def _openrouter(lookup: _Lookup) -> Route:
    return replace(_with_a_key(lookup, "https://openrouter.ai", "/api/v1"), protocol="chat")


def _with_a_key(lookup: _Lookup, host: str, path: str) -> Route:
    """Return the Chat Completions route of a hosted provider that needs a key. `host` and `path` are defaults."""
    route = lookup.route("chat")
    if not (route.api_key or lookup.is_separate_server):
        raise lookup.lacks("key", f"Set {route.key_variable}.")
    return replace(route, base_url=_with_path(route.base_url or host, path))


def _ollama(lookup: _Lookup) -> Route:
    route = lookup.route("chat")
    if route.base_url:
        return replace(route, base_url=route.base_url.removesuffix("/v1") + "/v1")
    # Ollama's own variable may lack the scheme, the host or the port, and may be the address that it listens on.
    host = lookup.value("OLLAMA_HOST") or ""
    if "://" not in host:
        host = re.sub(r"^(?:0\.0\.0\.0|\[::\])?(?=:\d|$)", "127.0.0.1", host)
        host = f"http://{host}" if re.search(r":\d+(?:/|$)", host) else f"http://{host}:{_OLLAMA_PORT}"
    return replace(route, base_url=_checked(host, "OLLAMA_HOST").removesuffix("/v1") + "/v1", url_setting="OLLAMA_HOST")


def _checked(url: str, setting: str) -> str:
    """Return the address in full, or raise a UsageError that names the setting from which it came."""
    try:
        return full_address(url)
    except ValueError as error:
        raise UsageError(f"{setting}: {error}.") from None


def _unless_host(url: str | None, host: str) -> str | None:
    """Return the address, or None if it is on `host`, the vendor's own."""
    return None if url and urlsplit(url).hostname == host else url


def _with_path(url: str, path: str) -> str:
    """Add the usual path to an address that has none."""
    parts = urlsplit(url)
    return url if parts.path else parts._replace(path=path).geturl()


_ROUTES: dict[ProviderKind, Callable[[_Lookup], Route]] = {
    "anthropic": _anthropic,
    "openai": _openai,
    "bedrock": _bedrock,
    "vertex": _vertex,
    "azure": _azure,
    "gemini": _gemini,
    "openrouter": _openrouter,
    "ollama": _ollama,
}
