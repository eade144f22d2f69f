"""Which model to call, where, and how."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pullwright.domain.configuration.schema import Effort, ProviderKind
from pullwright.llm.cost.prices import Tariff

Protocol = Literal["messages", "responses", "chat"]


@dataclass(frozen=True, kw_only=True)
class Route:
    """How to reach a model. A `base_url` of None is the provider's own address.

    With `uses_login`, the vendor's credential chain is used in place of a key. `extra` is the package extra that the
    route needs. `key_variable` and `url_setting` name, for messages, where the operator sets the key and the address.
    """

    kind: ProviderKind
    protocol: Protocol
    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    uses_login: bool = False
    region: str | None = None
    project: str | None = None
    extra: str | None = None
    parallel_requests: int | None = None
    key_variable: str = ""
    url_setting: str = ""

    @property
    def may_be_own_server(self) -> bool:
        """Whether this may be the user's own server: Ollama, or Anthropic's or OpenAI's kind with any address set."""
        return self.kind == "ollama" or (self.kind in ("anthropic", "openai") and self.base_url is not None)


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """One model of one provider. `tariff` and `context_tokens` are the operator's, and outrank the published ones.

    `base_model` is the published model behind a name that the operator chose, such as an Azure deployment's.
    """

    provider: str
    name: str
    route: Route
    base_model: str | None = None
    effort: Effort = "medium"
    tariff: Tariff | None = None
    context_tokens: int | None = None
    timeout_s: float = 600
    silence_s: float | None = None

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def published_name(self) -> str:
        """The name by which the model's maker and the price list know it."""
        return self.base_model or self.name


def is_claude(name: str) -> bool:
    """Whether a model's name is one of Claude's, under any cloud's or gateway's prefix."""
    return re.search(r"(?:^|[./:_-])claude\b", name, re.IGNORECASE) is not None
