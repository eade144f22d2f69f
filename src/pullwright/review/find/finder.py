"""Stage 3: three reviewers read the change at once, in as many parts as the model's window needs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from pullwright.domain.memories import rules_in
from pullwright.domain.paths import has_test_name, is_source
from pullwright.llm.budget import Allowance
from pullwright.llm.chat import Prompt
from pullwright.llm.counting import BYTES_PER_TOKEN
from pullwright.llm.errors import ModelError, OverBudget, TooLong
from pullwright.llm.loop import Task, run_task
from pullwright.llm.model import Model
from pullwright.review.answers import Claim, Report
from pullwright.review.checks.run import Evidence, Progress
from pullwright.review.find.briefing import Context, prompt
from pullwright.review.find.slices import Section, pack
from pullwright.review.verify.proofs import Prover
from pullwright.review.verify.tools import Toolbox
from pullwright.workspace.change import Change

FOCUSES = ("correctness", "security", "maintainability")
# The other 40% is kept for reflection and the judge.
REVIEWERS = Allowance("reviewers", limit=0.6)
_SHARE = REVIEWERS.limit / len(FOCUSES)
# Of a reviewer's share and of the window, what the opening prompt may take. The rest is for tools and the answer.
_OPENING_OF_SHARE, _OPENING_OF_WINDOW = 0.5, 0.6
_MOST_CLAIMS = 8
_SMALLEST_BATCH, _MOST_SURROUNDINGS = 300, 30_000


@dataclass
class Reading:
    """`unread` gives the reason for each file that not every reviewer got through."""

    claims: list[tuple[str, Claim]] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    failures: list[tuple[str, ModelError]] = field(default_factory=list)
    anything_read: bool = False
    rules_used: dict[str, str] = field(default_factory=dict)


@dataclass
class Reviewers:
    model: Model
    change: Change
    evidence: Evidence
    context: Context
    prover: Prover | None
    timeout_s: float
    progress: Progress

    def __post_init__(self) -> None:
        self._example = self._example_test()
        task = self._task("", prompt("focus-maintainability"), self._toolbox(), REVIEWERS, 0)
        self._fixed_bytes = sum(size for _, size in task.request().blocks())

    def affordable(self, sections: Sequence[Section]) -> list[Section]:
        """The sections, in order, that fit in a reviewer's share of the budget."""
        room = self.model.input_tokens_for(_SHARE * _OPENING_OF_SHARE) * BYTES_PER_TOKEN - self._fixed_bytes
        # Each batch repeats the instructions and the surroundings.
        weight = 1.25 + self._fixed_bytes / self._capacity()
        chosen = []
        for section in sections:
            if section.size * weight <= room:
                chosen.append(section)
                room -= round(section.size * weight)
        return chosen

    async def read(self, sections: Sequence[Section]) -> Reading:
        reading = Reading()
        async with asyncio.TaskGroup() as group:
            for focus in FOCUSES:
                brief = prompt(f"focus-{focus}")
                group.create_task(self._read(focus, brief, sections, REVIEWERS, _SHARE, reading))
        reading.claims.sort(key=lambda pair: FOCUSES.index(pair[0]))
        return reading

    async def look_again(self, sections: Sequence[Section], brief: str, allowance: Allowance) -> Reading:
        reading = Reading()
        await self._read("second look", brief, sections, allowance, self.model.free(allowance), reading)
        return reading

    async def _read(
        self, focus: str, brief: str, sections: Sequence[Section], allowance: Allowance, share: float, reading: Reading
    ) -> None:
        queue = pack(sections, self._capacity())
        total = sum(map(_size, queue))
        while queue:
            batch, toolbox = queue.pop(0), self._toolbox()
            room = min(
                self._capacity() // 3, _MOST_SURROUNDINGS, self._spare_bytes(share * _size(batch) / total, batch)
            )
            briefing = self.context.briefing(batch, room=room)
            try:
                task = self._task(briefing, brief, toolbox, allowance, share * _size(batch) / total, focus)
                report = await run_task(self.model, task)
            except ModelError as error:
                if isinstance(error, TooLong):
                    capacity = min(self._capacity(), _size(batch) // 2)
                    smaller = pack([*batch], capacity) if capacity >= _SMALLEST_BATCH else [batch]
                    if len(smaller) > 1:
                        queue = smaller + queue
                        continue
                lost = batch if isinstance(error, TooLong) else [each for part in (batch, *queue) for each in part]
                queue = queue if isinstance(error, TooLong) else []
                reason = {TooLong: "too long for the model's window", OverBudget: "the budget ran out"}
                for section in lost:
                    reading.unread[section.path] = reason.get(type(error), "a reviewer did not finish")
                reading.failures.append((focus, error))
            else:
                reading.anything_read = True
                rules = rules_in(self.context.rules([section.path for section in batch], room))
                claims = (_with_rule(_with_code(claim, toolbox), rules) for claim in report.findings[:_MOST_CLAIMS])
                reading.claims += [(focus, claim) for claim in claims]
                reading.rules_used |= {id: rules[id] for id in map(_rule_id, report.rules_used) if id in rules}

    def _capacity(self) -> int:
        """The most bytes of the change in one batch. A quarter of the opening is left for its surroundings."""
        opening = int(self.model.window_bytes() * _OPENING_OF_WINDOW) - self._fixed_bytes
        return max(_SMALLEST_BATCH, opening * 3 // 4)

    def _spare_bytes(self, share: float, batch: Sequence[Section]) -> int:
        affordable = self.model.input_tokens_for(share * _OPENING_OF_SHARE) * BYTES_PER_TOKEN
        return max(_size(batch) // 4, affordable - self._fixed_bytes - _size(batch), 1000)

    def _toolbox(self) -> Toolbox:
        return Toolbox(self.change, self.evidence, self.prover, self.timeout_s)

    def _task(
        self, briefing: str, brief: str, toolbox: Toolbox, allowance: Allowance, share: float, focus: str = ""
    ) -> Task[Report]:
        proving = prompt("proving", example=self._example) if self.prover else prompt("not-proving")
        return Task(
            system=prompt("reviewer", proving=proving),
            prompts=[Prompt(briefing, shared=True), Prompt(brief)],
            answer_name="report",
            answer=Report,
            allowance=allowance,
            share=share,
            tools=toolbox.tools(),
            on_call=lambda tool: self.progress(f"Reviewing ({focus}: {tool})"),
        )

    def _example_test(self) -> str:
        if not self.evidence.suite:
            return "The project's tests did not run; use unittest, node:test, or a .sh script."
        tests = self.evidence.related or [p for p in self.change.head.entries if has_test_name(p) and is_source(p)]
        # Only a plain name may stand in the instructions: a path is the change's own text.
        plain = [
            path
            for path in tests
            if len(path) < 60 and path.replace("/", "").replace(".", "").replace("-", "").isidentifier()
        ]
        return "Write and place it as the project's own tests are" + (f", such as `{plain[0]}`." if plain else ".")


def _size(batch: Sequence[Section]) -> int:
    return sum(section.size for section in batch)


def _rule_id(named: str | None) -> str:
    return (named or "").strip("[] ").removeprefix("rule ")


def _with_rule(claim: Claim, rules: dict[str, str]) -> Claim:
    """A rule is named only if there is such a rule, and in its own words."""
    id = _rule_id(claim.rule)
    return claim.model_copy(update={"rule": f"Rule `{id}`: {rules[id]}" if id in rules else None})


def _with_code(claim: Claim, toolbox: Toolbox) -> Claim:
    tried = toolbox.proofs.get((claim.proof_path or "").removeprefix("./"))
    return claim.model_copy(update={"proof_code": claim.proof_code or tried})
