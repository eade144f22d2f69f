"""Asking the user's own server for its real window, and for how many requests it takes at once."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import httpx2

from pullwright.llm.calls.http import tls_context
from pullwright.llm.spec import ModelSpec

_TIMEOUT_S = 10
_OLLAMAS_DEFAULT_WINDOW = 4096
_MALFORMED_ANSWER = (ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True, kw_only=True)
class ServerFacts:
    """What a server says of itself. One that `cuts_silently` drops part of a long prompt, and answers all the same."""

    window: int
    parallel_requests: int
    cuts_silently: bool
    runs_the_model: bool = True


def ollama_with(window: int | None, spec: ModelSpec) -> ServerFacts:
    """Return the facts of an Ollama server. With no `window`, take the operator's, or else Ollama's default."""
    window = window or spec.context_tokens or _OLLAMAS_DEFAULT_WINDOW
    return ServerFacts(window=window, parallel_requests=1, cuts_silently=True)


async def ask_server(spec: ModelSpec) -> ServerFacts | None:
    """Return the facts of Ollama or llama.cpp, and None for any other server. Raises httpx2.HTTPError if it is down."""
    route = spec.route
    root = httpx2.URL(route.base_url or "")
    root = root.copy_with(path=root.path.removesuffix("/v1") or "/", query=None)
    headers = ({"Authorization": f"Bearer {route.api_key}"} if route.api_key else {}) | dict(route.headers)
    async with httpx2.AsyncClient(base_url=root, headers=headers, timeout=_TIMEOUT_S, verify=tls_context()) as http:
        if "models" in _json_object(await http.get("/api/ps")):
            window = await _ollamas_window(http, spec)
            return replace(ollama_with(window, spec), runs_the_model=window is not None)
        if route.kind == "ollama":
            return ollama_with(None, spec)
        properties = _json_object(await http.get("/props"))
    with suppress(*_MALFORMED_ANSWER):
        if (window := int(properties["default_generation_settings"]["n_ctx"])) > 0:
            slots = max(1, int(properties["total_slots"]))
            return ServerFacts(window=window, parallel_requests=slots, cuts_silently=False)
    return None


async def _ollamas_window(http: httpx2.AsyncClient, spec: ModelSpec) -> int | None:
    """Return the context window that Ollama gives the model, or None if it does not say.

    Only a loaded model shows the window that it really got. A request with no prompt loads it, and runs nothing.
    """
    await http.post("/api/generate", json={"model": spec.name, "stream": False}, timeout=spec.timeout_s)
    loaded = _json_object(await http.get("/api/ps"))
    names = {spec.name.lower(), f"{spec.name.lower()}:latest"}
    with suppress(*_MALFORMED_ANSWER):
        windows = [int(model["context_length"]) for model in loaded["models"] if model["name"].lower() in names]
        return min(window for window in windows if window > 0)
    return _shown_window(_json_object(await http.post("/api/show", json={"model": spec.name})))


def _shown_window(shown: dict[str, Any]) -> int | None:
    """Read the window from a model's description. Only a model in Ollama's cloud gets all that it was trained for."""
    with suppress(*_MALFORMED_ANSWER):
        if shown.get("remote_host"):
            return max(int(value) for key, value in shown["model_info"].items() if key.endswith(".context_length"))
    stated = re.search(r"^num_ctx\s+([1-9]\d*)", str(shown.get("parameters")), re.MULTILINE)
    return int(stated[1]) if stated else None


def _json_object(response: httpx2.Response) -> dict[str, Any]:
    """Return a response's JSON object, or an empty one if it failed or holds something else."""
    with suppress(*_MALFORMED_ANSWER):
        return dict(response.json()) if response.is_success else {}
    return {}
