"""One request as it is about to be sent."""

from dataclasses import dataclass

from pullwright.llm.chat import Request
from pullwright.llm.spec import ModelSpec


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """A request, with the model that it goes to and the limits of this attempt.

    `without` names the optional parts of a request that the server has refused. `silence_s` is how long a stream may
    send nothing.
    """

    spec: ModelSpec
    request: Request
    max_tokens: int
    without: frozenset[str] = frozenset()
    silence_s: float | None = None

    def sends(self, part: str) -> bool:
        """Whether the call includes an optional part: "effort", "cache", "format", "stream" or "max_tokens"."""
        return part not in self.without and (part != "format" or self.request.format is not None)
