"""Stage 5: reflection weighs the reviewers' findings, and a judge weighs the review."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import BaseModel

from pullwright.domain.findings import EVIDENCE, Finding, rank, reads_alike
from pullwright.domain.text import keep_ends, one_line
from pullwright.llm.budget import Allowance
from pullwright.llm.chat import Prompt
from pullwright.llm.counting import BYTES_PER_TOKEN
from pullwright.llm.errors import TooLong
from pullwright.llm.loop import Task, run_task
from pullwright.llm.model import Model
from pullwright.llm.prompts import titled
from pullwright.review.answers import Decision, Reflection, Verdict
from pullwright.review.find.briefing import Context, prompt
from pullwright.review.find.slices import Section
from pullwright.review.result import Dropped
from pullwright.review.verify.claims import Candidate

T = TypeVar("T", bound=BaseModel)

JUDGE = Allowance("judge")
_ANSWER_TOKENS = 2000
_SMALLEST_ROOM, _LARGEST_WIDE = 1500, 12_000


@dataclass(frozen=True)
class Reflected:
    kept: Sequence[Candidate]
    dropped: Sequence[Dropped] = ()
    summary: str = ""


def without_repeats(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Fold findings that are plainly one: on the same line, in much the same words. The best-proven stays."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: rank(each.finding)[::-1]):
        index = next((n for n, other in enumerate(kept) if _is_repeat(candidate.finding, other.finding)), None)
        if index is None:
            kept.append(candidate)
        else:
            kept[index] = _merged(kept[index], candidate, None)
    return kept


def apply_reflection(candidates: Sequence[Candidate], reflection: Reflection) -> Reflected:
    """Only a clear decision removes a finding: silence keeps it, and so does a merge that leads nowhere."""
    numbered = dict(enumerate(candidates, 1))
    decisions = {each.finding: each for each in reflection.decisions if each.finding in numbered}
    actions = {number: decision.action for number, decision in decisions.items()}
    kept, dropped = dict(numbered), []
    for number, decision in decisions.items():
        into = decision.into or 0
        if decision.action == "drop":
            finding = kept.pop(number).finding
            dropped.append(Dropped(finding.path, finding.title, "reflection", one_line(decision.reason, 300)))
        elif decision.action == "merge" and into != number and into in kept and actions.get(into) != "drop":
            kept[into] = _merged(kept[into], kept.pop(number), decision.add)
    final = [_regraded(candidate, decisions.get(number)) for number, candidate in kept.items()]
    return Reflected(final, dropped, keep_ends(reflection.summary.strip(), 1200))


@dataclass
class Panel:
    """`wide` is what the reviewers read, and `sections` the same with less around it.

    `worst` is, for each role, what asking it again would reserve.
    """

    reviewer: Model
    judge: Model
    context: Context
    wide: Sequence[Section]
    sections: Sequence[Section]
    unread: Sequence[str]

    def __post_init__(self) -> None:
        self.worst: dict[str, float] = {}

    async def reflect(self, candidates: Sequence[Candidate], allowance: Allowance, feedback: str = "") -> Reflected:
        def parts(room: int) -> dict[str, str]:
            return {
                "Candidates": self._listed(candidates, room) or "None.",
                "The judge's objection to your first attempt": feedback and self.context.data(feedback),
            }

        answer = await self._ask(self.reviewer, "reflection", Reflection, allowance, candidates, parts)
        return apply_reflection(candidates, answer)

    async def score(self, reflected: Reflected, dropped: Sequence[Dropped], *, may_send_back: bool) -> Verdict:
        def parts(room: int) -> dict[str, str]:
            rejects = "\n".join(f"- {each.path}: {each.title} ({each.reason})" for each in dropped)
            return {
                "The review's summary": self.context.data(reflected.summary),
                "The review's findings": self._listed(reflected.kept, room) or "None beyond the checks above.",
                "Claims that were dropped": rejects and self.context.data(keep_ends(rejects, room // 4)),
                "This is the second attempt": "" if may_send_back else "It cannot be sent back again.",
            }

        return await self._ask(self.judge, "judge", Verdict, JUDGE, reflected.kept, parts)

    async def _ask(
        self,
        model: Model,
        role: str,
        answer: type[T],
        allowance: Allowance,
        candidates: Sequence[Candidate],
        parts: Callable[[int], dict[str, str]],
    ) -> T:
        """Show as much of the change as the window and the budget allow."""
        free = model.free(allowance)
        room = min(model.input_tokens_for(free * 0.6) * BYTES_PER_TOKEN, model.window_bytes() // 2, 400_000)
        while True:
            text = titled([*self._background(candidates, room).items(), *parts(room // 2).items()])
            system = prompt(role)
            task = Task(system, [Prompt(text)], answer.__name__.lower(), answer, allowance, free)
            if model.worst(task.request(), _ANSWER_TOKENS) > free:
                await model.current.count(task.request())
            is_smallest = room <= _SMALLEST_ROOM
            if is_smallest or model.worst(task.request(), _ANSWER_TOKENS) <= free:
                try:
                    result = await run_task(model, task)
                except TooLong:
                    if is_smallest:
                        raise
                else:
                    self.worst[role] = model.worst_if_new(task.request(), _ANSWER_TOKENS)
                    return result
            room = max(_SMALLEST_ROOM, min(room, len(text)) * 2 // 3)

    def _background(self, candidates: Sequence[Candidate], room: int) -> dict[str, str]:
        context = self.context
        named = {candidate.finding.path for candidate in candidates}
        shown: list[str] = []
        left_out, left = list(self.unread), room * 2 // 3
        is_small = sum(section.size for section in self.wide) <= min(left, _LARGEST_WIDE)
        for section in sorted(self.wide if is_small else self.sections, key=lambda section: section.path not in named):
            if section.size <= left or not shown:
                shown.append(keep_ends(str(section), left))
                left -= min(left, section.size)
            else:
                left_out.append(section.path)
        return {
            "Rules of this repository": context.rules([section.path for section in self.sections], room // 8),
            "What the author says of the change": context.description(room // 12),
            "Checks that already ran": context.checks(max(400, room // 8)),
            "The change": context.data("\n\n".join(shown)),
            "Changed files not shown here": context.data(keep_ends("\n".join(left_out), room // 20))
            if left_out
            else "",
        }

    def _listed(self, candidates: Sequence[Candidate], room: int) -> str:
        each_room = max(500, room // max(1, len(candidates)))
        texts = [keep_ends(_described(number, each), each_room) for number, each in enumerate(candidates, 1)]
        return self.context.data("\n\n".join(texts)) if texts else ""


def _described(number: int, candidate: Candidate) -> str:
    finding, proof = candidate.finding, candidate.finding.proof
    lines = [
        f"### {number}. {finding.title}",
        f"{finding.path}:{finding.line}, {finding.severity}, {finding.evidence}. {candidate.remark}",
        finding.body,
        f"Code:\n{finding.code}",
        f"Proposed fix:\n{finding.suggestion}" if finding.suggestion else "",
        f"Test:\n{proof.code}\nIts output on the head:\n{keep_ends(proof.output, 600)}" if proof else "",
    ]
    return "\n".join(filter(None, lines))


def _is_repeat(one: Finding, other: Finding) -> bool:
    return one.id == other.id and one.line == other.line and reads_alike(one, other)


def _merged(stays: Candidate, goes: Candidate, addition: str | None) -> Candidate:
    """A merge loses neither a proof nor the worse severity."""
    best = min(stays, goes, key=lambda each: EVIDENCE.index(each.finding.evidence))
    body = f"{best.finding.body} {one_line(addition or '', 400)}".strip()
    severity = min(stays.finding, goes.finding, key=rank).severity
    return replace(best, finding=replace(best.finding, body=body, severity=severity))


def _regraded(candidate: Candidate, decision: Decision | None) -> Candidate:
    if decision and decision.severity:
        return replace(candidate, finding=replace(candidate.finding, severity=decision.severity))
    return candidate
