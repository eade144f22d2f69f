"""Has a model read the slices side by side, and list what may be wrong in them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pullwright.domain.diff import FileChange
from pullwright.domain.paths import is_prose, may_be_a_test
from pullwright.domain.text import count
from pullwright.llm.cost.counting import BYTES_PER_TOKEN
from pullwright.llm.errors import ModelError, ModelRefused, OverBudget, TooLong
from pullwright.llm.tool_use.loop import Task, run_task
from pullwright.review.answers import Suspicion, Suspicions
from pullwright.review.concurrency import together
from pullwright.review.find.briefing import BriefingWriter
from pullwright.review.find.listing import DiffSection
from pullwright.review.find.slices import cut_into_slices, paths_of, size_of
from pullwright.review.plan import Capacity, Slice
from pullwright.review.prompting import prompt
from pullwright.review.reviewer import FINDING, Reviewer
from pullwright.review.work import Done, Ending, Reason, WorkItem, stopped_by

# Fractions of the cap: what the first pass is planned to cost at most, and what it may spend on whole functions.
_READING_SHARE = 0.62
_FUNCTIONS_SHARE = 0.04
# Also fractions of the cap: a second look follows only a cheap first pass, and may cost no more than its share.
_CHEAP_FIRST_PASS = 0.16
_SECOND_LOOK_SHARE = 0.08
_LEAST_LINES_FOR_SECOND_LOOK = 40
# The plan is made before any reply has been seen, so it allows for a model that thinks at length.
_PLANNED_THINKING_TOKENS = 3000
_ANSWER_TOKENS = 1500
_WINDOW_SHARE = 0.65
_UNCOUNTED_SHARE = 0.3
_SMALLEST_SLICE_BYTES = 400
_SMALLEST_SPLIT_FOR_MONEY = 20_000
_TRUST_BOUNDARY = re.compile(
    r"authenticat|authoriz|permission|passw|secret|credential|api[_-]?key|bearer|csrf|cookie|session[_ ]?id|webhook"
    r"|subprocess|child_process|shell=|\beval\(|\bexec\(|innerHTML|\bSELECT .{0,200} FROM\b|deserializ|upload|redirect",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class SliceReading:
    """One request's worth of the change, as the model saw it, and what the model suspects in it."""

    briefing: str
    paths: tuple[str, ...]
    suspicions: list[Suspicion]
    summary: str = ""


@dataclass(kw_only=True)
class FindResult:
    """What the find stage gives: the readings, riskiest first, and how each slice ended."""

    readings: list[SliceReading] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    rules_used: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def capacity_of(reviewer: Reviewer) -> Capacity:
    """Work out how much the find stage can read, from the model's prices and window."""
    model = reviewer.model

    def bytes_for(share: float) -> int:
        return model.input_tokens_for(share) * BYTES_PER_TOKEN

    instruction_bytes = sum(size for _, size in _task(reviewer, "", prompt("find/first-pass"), 0).request().blocks())
    reply_share = (_PLANNED_THINKING_TOKENS + _ANSWER_TOKENS) / max(1, model.output_tokens_for(1))
    largest = int(model.window_bytes() * _WINDOW_SHARE) - instruction_bytes
    if not model.current.can_count:
        # Without the provider's count, a request must reserve a token for each of its bytes.
        largest = min(largest, model.input_tokens_for(_UNCOUNTED_SHARE))
    return Capacity(
        total=bytes_for(_READING_SHARE),
        request_cost=instruction_bytes + bytes_for(min(reply_share, _READING_SHARE / 4)),
        largest_briefing=max(2 * _SMALLEST_SLICE_BYTES, largest),
        for_functions=bytes_for(_FUNCTIONS_SHARE),
        limited_by=Reason.BUDGET if model.current.tariff.unit == "usd" else Reason.TOKEN_BUDGET,
    )


@dataclass(frozen=True)
class Finder:
    """Runs the find stage of one review."""

    reviewer: Reviewer
    briefing_writer: BriefingWriter

    async def find(self, slices: Sequence[Slice], files: Sequence[FileChange]) -> FindResult:
        """Read every slice once, and the riskiest again if that was cheap. A model's failure is never raised."""
        model = self.reviewer.model
        result = FindResult()
        paths = {path for slice in slices for path in slice.work.paths}
        in_slices = f" in {len(slices)} slices" if len(slices) > 1 else ""
        self.reviewer.progress(f"Reading {count(len(paths), 'file')}{in_slices} with {model.current.spec}")
        share = _READING_SHARE / len(slices)
        for part in await together(*(self._read(slice, share) for slice in slices)):
            result.readings += part.readings
            result.endings += part.endings
            result.rules_used += part.rules_used
        if result.readings and FINDING.limit - model.free(FINDING) < _CHEAP_FIRST_PASS:
            await self._look_again(result, files)
        return result

    async def _read(self, slice: Slice, share: float) -> FindResult:
        """Read one slice, in smaller parts if it proves too long for the window or too large to reserve for."""
        result = FindResult()
        queue = [list(slice.sections)]
        room = slice.background_bytes
        while queue:
            sections = queue.pop(0)
            briefing = self.briefing_writer.of_slice(sections, room=room)
            try:
                answer = await run_task(
                    self.reviewer.model, _task(self.reviewer, briefing, prompt("find/first-pass"), share)
                )
            except ModelError as error:
                if isinstance(error, TooLong):
                    room = min(room, capacity_of(self.reviewer).largest_briefing // 4)
                parts = self._smaller(sections, error)
                if len(parts) > 1:
                    queue = parts + queue
                elif isinstance(error, TooLong) and self.briefing_writer.of_slice(sections, room=room) != briefing:
                    queue.insert(0, sections)
                elif isinstance(error, ModelRefused):
                    result.endings.append(_unread(slice.work, sections, error))
                else:
                    lost = [section for part in (sections, *queue) for section in part]
                    result.endings.append(_unread(slice.work, lost, error))
                    return result
            else:
                result.readings.append(
                    SliceReading(
                        briefing=briefing,
                        paths=paths_of(sections),
                        suspicions=answer.suspicions,
                        summary=answer.summary,
                    )
                )
                result.rules_used += answer.rules_used
        result.endings = result.endings or [Done(slice.work)]
        return result

    def _smaller(self, sections: list[DiffSection], error: ModelError) -> list[list[DiffSection]]:
        """Return the sections as several slices if smaller ones could avoid this error, and else as one."""
        smaller_size = size_of(sections) * 3 // 5
        if isinstance(error, TooLong) and smaller_size >= _SMALLEST_SLICE_BYTES:
            return cut_into_slices(sections, min(smaller_size, capacity_of(self.reviewer).largest_briefing * 3 // 4))
        if isinstance(error, OverBudget) and smaller_size >= _SMALLEST_SPLIT_FOR_MONEY:
            return cut_into_slices(sections, smaller_size)
        return [sections]

    async def _look_again(self, result: FindResult, files: Sequence[FileChange]) -> None:
        """Add what a second look at the riskiest slice finds. It is not planned work, so a failure is only noted."""
        reading, model = result.readings[0], self.reviewer.model
        code = [file for file in files if file.path in reading.paths and _is_product_code(file.path)]
        if sum(file.size for file in code) < _LEAST_LINES_FOR_SECOND_LOOK:
            return
        touches_boundary = any(_TRUST_BOUNDARY.search(row.text) for file in code for row in file.rows("+-"))
        known = "\n".join(f"- {suspicion.path}:{suspicion.line} {suspicion.title}" for suspicion in reading.suspicions)
        instructions = prompt(
            "find/second-look",
            known=self.briefing_writer.fence(known or "None."),
            focus=prompt("find/focus-security" if touches_boundary else "find/focus-correctness"),
        )
        task = _task(self.reviewer, reading.briefing, instructions, _SECOND_LOOK_SHARE)
        if model.expected(task.request(), model.thinking_tokens + _ANSWER_TOKENS // 2) > _SECOND_LOOK_SHARE:
            return
        self.reviewer.progress("Taking a second look")
        try:
            reading.suspicions.extend((await run_task(model, task)).suspicions)
        except ModelError as error:
            result.notes.append(f"A second look was tried and did not finish: {error.cause}.")


def _task(reviewer: Reviewer, briefing: str, instructions: str, share: float) -> Task[Suspicions]:
    return reviewer.task(
        Suspicions,
        briefing=briefing,
        instructions=instructions,
        allowance=FINDING,
        share=share,
        answer_tokens=_ANSWER_TOKENS,
    )


def _unread(work: WorkItem, sections: Sequence[DiffSection], error: ModelError) -> Ending:
    """Return the shortfall for sections that a model's failure left unread."""
    return stopped_by(error, work, "The change was not read in full", paths_of(sections))


def _is_product_code(path: str) -> bool:
    return not is_prose(path) and not may_be_a_test(path)
