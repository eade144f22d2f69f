"""The reviewer's model, as the find and verify stages use it.

The requests of both stages start alike, so that the provider's cache makes the second one cheap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel

from pullwright.llm.chat import Prompt, ToolSpec
from pullwright.llm.cost.budget import Allowance, Budget
from pullwright.llm.model import Model
from pullwright.llm.tool_use.loop import Task
from pullwright.llm.tool_use.paging import READ_MORE, ReadMore
from pullwright.llm.tool_use.tools import Tool, spec_of
from pullwright.review.answers import Grades, Suspicions
from pullwright.review.prompting import prompt

T = TypeVar("T", bound=BaseModel)
ReportProgress = Callable[[str], None]

# The roles' names are public, as `spend[].role`. The find stage cannot touch the last quarter of the cap.
FINDING = Allowance(role="reviewers", limit=0.75)
VERIFYING = Allowance(role="reflection")
JUDGING = Allowance(role="judge")
# In a smaller window, the room that the other stage's tools would take is worth more than the cache.
_SMALLEST_SHARED_WINDOW = 32_000


@dataclass(frozen=True, kw_only=True)
class ReviewModels:
    """The two models of a review, and the budget that they share."""

    reviewer: Model
    judge: Model
    budget: Budget


@dataclass(kw_only=True)
class Reviewer:
    """Builds the model's tasks for the find and verify stages.

    `tool_specs` are the verifier's tools. `cut_off` counts the replies that the output limit cut off.
    """

    model: Model
    tool_specs: Sequence[ToolSpec]
    progress: ReportProgress
    cut_off: int = field(default=0, init=False)

    def task(
        self,
        answer: type[T],
        *,
        briefing: str,
        instructions: str,
        allowance: Allowance,
        share: float,
        answer_tokens: int,
        tools: Sequence[Tool[Any]] = (),
        max_rounds: int = 0,
    ) -> Task[T]:
        """Make a task whose request is the same as any other's on this briefing, up to its `instructions`."""
        shares_prefix = self.model.current.window >= _SMALLEST_SHARED_WINDOW
        others = spec_of(READ_MORE, ReadMore), spec_of("grades", Grades), spec_of("suspicions", Suspicions)
        return Task(
            system=prompt("reviewer"),
            prompts=[Prompt(briefing, shared=True), Prompt(instructions)],
            answer_name=answer.__name__.lower(),
            answer=answer,
            allowance=allowance,
            share=share,
            tools=tools,
            on_call=lambda tool: self.progress(f"Verifying ({tool})"),
            max_rounds=max_rounds,
            answer_tokens=answer_tokens,
            listed=(*self.tool_specs, *others) if shares_prefix else (),
            on_cut_off=self._count_cut_off,
        )

    def _count_cut_off(self) -> None:
        self.cut_off += 1
