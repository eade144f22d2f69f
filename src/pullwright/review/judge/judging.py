"""Asks the judge how sound and complete the review is, showing it as much of the change as its budget allows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pullwright.domain.findings import Finding
from pullwright.domain.text import count, keep_ends, one_line, whole_paragraphs
from pullwright.git.change import Change
from pullwright.llm.chat import Prompt, Request
from pullwright.llm.cost.counting import BYTES_PER_TOKEN
from pullwright.llm.errors import OverBudget, TooLong
from pullwright.llm.model import Model
from pullwright.llm.prompts import titled
from pullwright.llm.tool_use.loop import Task, run_task
from pullwright.review.answers import Verdict
from pullwright.review.find.briefing import BriefingWriter
from pullwright.review.find.listing import DiffSection, excerpt_of
from pullwright.review.find.slices import first_part, paths_of
from pullwright.review.prompting import prompt
from pullwright.review.result import Dropped
from pullwright.review.reviewer import JUDGING
from pullwright.review.verify.claims import Candidate

# The judge's model is the dearer one, so its input is held to this fraction of the cap.
_INPUT_SHARE = 0.08
_ANSWER_TOKENS = 500
_LEAST_THINKING_TOKENS = 800
_SMALLEST_ROOM = 1500
_LARGEST_ROOM = 400_000
_SMALLEST_PART = 500
# The lines shown around a finding, and of each piece of code that it cites, from the most to the least.
_EXCERPT_SIZES = ((5, 40), (2, 20), (1, 8), (0, 3))
_MOST_CITATIONS = 4
_CITATION = re.compile(r"(.+?):L?(\d{1,9})(?:-L?(\d{1,9}))?")


@dataclass(frozen=True, kw_only=True)
class Judge:
    """The judge of one review. `sections` is the change as it was read, riskiest first.

    `settled` are the findings that the review holds whatever the models say, and `tests` says how the suite ran.
    """

    model: Model
    briefing_writer: BriefingWriter
    change: Change
    sections: Sequence[DiffSection]
    settled: Sequence[Finding]
    dismissed: Sequence[Finding]
    tests: str

    def likely_cost(self, thinking_tokens: int) -> float:
        """Estimate the fraction of the cap that judging takes, if the judge thinks that much."""
        output = max(thinking_tokens, _LEAST_THINKING_TOKENS) + _ANSWER_TOKENS
        return _INPUT_SHARE + self.model.expected(Request(system="", messages=()), output)

    async def judge(self, candidates: Sequence[Candidate], dropped: Sequence[Dropped]) -> Verdict:
        """Ask for the verdict, and show less if the window or the budget demands it. Raises a ModelError."""
        model = self.model
        free = model.free(JUDGING)
        affordable = model.input_tokens_for(min(_INPUT_SHARE, free / 3)) * BYTES_PER_TOKEN
        room = max(_SMALLEST_ROOM, min(affordable, model.window_bytes() // 2, _LARGEST_ROOM))
        while True:
            text = self._briefing(candidates, dropped, room)
            task = Task(
                system=prompt("judge/judge"),
                prompts=[Prompt(text)],
                answer_name="verdict",
                answer=Verdict,
                allowance=JUDGING,
                share=free,
                answer_tokens=_ANSWER_TOKENS,
            )
            try:
                return await run_task(model, task)
            except (TooLong, OverBudget):
                room = min(room, len(text)) // 2
                if room < _SMALLEST_ROOM // 2:
                    raise

    def _briefing(self, candidates: Sequence[Candidate], dropped: Sequence[Dropped], room: int) -> str:
        """Write what the judge reads, in about `room` bytes. The findings come first, and the change gets the rest."""
        fence, briefing_writer = self.briefing_writer.fence, self.briefing_writer
        serious = sum(candidate.finding.severity != "low" for candidate in candidates)
        room_for_one = max(400, room * 2 // 3 // max(1, serious))
        findings = [self._described(number, candidate, room_for_one) for number, candidate in enumerate(candidates, 1)]
        settled = [f"- {finding.path}:{finding.line} ({finding.severity}) {finding.title}" for finding in self.settled]
        settled += [
            f"- {finding.path}:{finding.line} (dismissed by a maintainer) {finding.title}" for finding in self.dismissed
        ]
        let_go = [f"- {suspicion.path}: {suspicion.title} ({one_line(suspicion.reason, 200)})" for suspicion in dropped]
        parts = {
            "Rules of this repository": briefing_writer.rules(paths_of(self.sections), room // 10),
            "What the author says of the change": briefing_writer.description(room // 16),
            "Checks and earlier findings": fence(
                whole_paragraphs("\n".join([self.tests, *settled]), max(400, room // 8))
            ),
            "The review's findings": fence("\n\n".join(findings)) if findings else "None.",
            "Suspicions that it let go": let_go and fence(whole_paragraphs("\n".join(let_go), room // 6)),
        }
        doubted = {candidate.finding.path for candidate in candidates} | {suspicion.path for suspicion in dropped}
        shown = self._fitting_sections(doubted, max(room // 5, room - len(titled(parts.items()))))
        unseen = len({file.path for file in self.change.files} - set(paths_of(shown)))
        title = f"The change, without {count(unseen, 'of its file')}" if unseen else "The change"
        return titled([*parts.items(), (title, briefing_writer.code(shown))])

    def _fitting_sections(self, doubted: Collection[str], room: int) -> list[DiffSection]:
        """Choose what fits of the change. Files that drew a suspicion come first, as they hold its real logic."""
        shown = []
        for section in sorted(self.sections, key=lambda section: section.path not in doubted):
            if section.size > room >= _SMALLEST_PART:
                section = first_part(section, room)
            if section.size <= room:
                shown.append(section)
                room -= section.size
        return shown

    def _described(self, number: int, candidate: Candidate, room: int) -> str:
        """Describe a candidate to the judge in about `room` bytes, with its code and its test unless it is minor."""
        finding, proof = candidate.finding, candidate.finding.proof
        heading = (
            f"### {number}. {finding.title}\n{finding.path}:{finding.line}, {finding.severity}, {finding.evidence}."
        )
        if finding.severity == "low":
            return f"{heading} {one_line(finding.body, 500)}"
        claim = f"{heading} {candidate.remark}\n{finding.body}"
        # Less around the lines that matter is better than a listing that ends before them.
        for around, longest in _EXCERPT_SIZES:
            code = "\n".join(f"#{section}" for section in self._code_of(candidate, around, longest))
            if len(claim) + len(code) <= room:
                break
        test = f"\nIts test:\n{proof.code}\nIts output on the head:\n{keep_ends(proof.output, 400)}" if proof else ""
        return whole_paragraphs(f"{claim}\n{code}{test}", max(room, len(claim) + _SMALLEST_PART))

    def _code_of(self, candidate: Candidate, around: int, longest: int) -> list[DiffSection]:
        """List the finding's own lines and those that the verifier relied on, as they stand in the head."""
        finding = candidate.finding
        own = range(finding.line - around, finding.end_line + around + 1)
        wanted = {finding.path: set(own)}
        for citation in candidate.relied_on[:_MOST_CITATIONS]:
            if (match := _CITATION.fullmatch(citation.strip())) and match[1] in self.change.head.entries:
                first, last = int(match[2]), int(match[3] or match[2])
                wanted.setdefault(match[1], set()).update(range(first, min(last + 1, first + longest)))
        return [excerpt_of(self.change, path, lines) for path, lines in wanted.items()]
