"""Which model to call, where, and how."""

from dataclasses import dataclass, field
from typing import Literal

from pullwright.domain.config import Effort
from pullwright.llm.prices import Tariff

Protocol = Literal["messages", "responses", "chat"]


@dataclass(frozen=True)
class ModelSpec:
    """`tariff` and `context_tokens` are the operator's, and outrank the published ones."""

    provider: str
    name: str
    protocol: Protocol
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    effort: Effort = "medium"
    tariff: Tariff | None = None
    context_tokens: int | None = None
    timeout_s: float = 600

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"
