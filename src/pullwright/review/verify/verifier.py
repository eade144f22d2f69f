"""Has a model verify suspicions, the most harmful first, as far as the budget reaches."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from pullwright.code.symbols import Symbols
from pullwright.domain.findings import SEVERITIES, Finding, rank
from pullwright.domain.text import count, keep_ends, one_line
from pullwright.git.change import Change
from pullwright.llm.errors import ModelError, ModelRefused, OverBudget, TooLong
from pullwright.llm.tool_use.loop import Task, run_task
from pullwright.review.answers import Grades, Suspicion
from pullwright.review.checks.run import ChecksRun
from pullwright.review.concurrency import together
from pullwright.review.find.briefing import BriefingWriter
from pullwright.review.find.finder import SliceReading
from pullwright.review.find.listing import excerpt_of
from pullwright.review.prompting import prompt
from pullwright.review.report.wording import tests_line
from pullwright.review.result import Dropped
from pullwright.review.reviewer import VERIFYING, Reviewer
from pullwright.review.verify.claims import Candidate, check, place
from pullwright.review.verify.grades import apply_grades
from pullwright.review.verify.proofs import Prover
from pullwright.review.verify.runnable import proving_instructions
from pullwright.review.verify.tools import Toolbox
from pullwright.review.work import VERIFY, Done, Ending, Reason, Shortfall, stopped_by

_MOST_ROUNDS = 6
_MOST_IN_A_BATCH = 40
_TOKENS_A_GRADE = 130
_TOKENS_A_ROUND = 400
_LINES_AROUND_A_SUSPICION = 20
_EXCERPT_BACKGROUND_BYTES = 6000
# A small window gets shorter excerpts: one line on each side for this many of its tokens.
_WINDOW_TOKENS_A_LINE = 1000
# In a smaller window, the full instructions and the tools would leave no room for the code.
_SMALLEST_WINDOW_FOR_TOOLS = 8000
_LONGEST_FIELD = 700
_MOST_KNOWN = 30


@dataclass(frozen=True, kw_only=True)
class _Batch:
    """Suspicions that one conversation verifies, with the briefing that it opens with."""

    briefing: str
    suspicions: Sequence[Suspicion]


@dataclass(kw_only=True)
class Verified:
    """What came of some suspicions. `endings` say whether every serious one was reached."""

    candidates: list[Candidate] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    rules_used: dict[str, str] = field(default_factory=dict)
    endings: list[Ending] = field(default_factory=list)


@dataclass(kw_only=True)
class Verifier:
    """The verifier of one review. `known` are the findings that were there before any model spoke."""

    reviewer: Reviewer
    briefing_writer: BriefingWriter
    change: Change
    checks: ChecksRun
    symbols: Symbols
    prover: Prover | None
    timeout_s: float
    known: Sequence[Finding]

    async def verify(
        self, readings: Sequence[SliceReading], *, origin: str, keep: float, also_known: Sequence[Finding] = ()
    ) -> Verified:
        """Verify the readings' suspicions, and try to leave `keep` of the cap. A model's failure is never raised.

        `origin` names the prompt that says whose suspicions they are.
        """
        total = sum(len(reading.suspicions) for reading in readings)
        if not total:
            return Verified(endings=[Done(VERIFY)])
        self.reviewer.progress(f"Verifying {count(total, 'suspicion')}")
        proving = await asyncio.to_thread(lambda: self._proving)
        known = [*sorted(self.known, key=rank)[:_MOST_KNOWN], *also_known[:_MOST_KNOWN]]
        return await _Verification(self, known, prompt(origin), proving).run(readings, keep)

    @cached_property
    def _proving(self) -> str:
        return proving_instructions(self.change, self.checks)


class _Verification:
    """One pass over some suspicions. Each ends as a candidate, as dropped, or as unreached."""

    def __init__(self, verifier: Verifier, known: Sequence[Finding], origin: str, proving: str) -> None:
        self._verifier = verifier
        self._model = verifier.reviewer.model
        self._known = known
        self._origin = origin
        self._proving = proving
        self._result = Verified()
        self._place = cache(lambda path, quote, line: place(verifier.change, path, quote, near=line, replacement=None))
        self._to_retry: list[Suspicion] = []
        self._unchecked: list[Suspicion] = []
        self._out_of_money = self._model.budget.exhausted(self._model.current.tariff.unit)
        self._unreached: list[tuple[Suspicion, ModelError | None]] = []

    async def run(self, readings: Sequence[SliceReading], keep: float) -> Verified:
        batches = []
        for reading in readings:
            ordered = sorted(reading.suspicions, key=_severity_rank)
            for start in range(0, len(ordered), _MOST_IN_A_BATCH):
                batches.append(_Batch(briefing=reading.briefing, suspicions=ordered[start : start + _MOST_IN_A_BATCH]))
        batches.sort(key=lambda batch: _severity_rank(batch.suspicions[0]))
        for part in await together(*(self._try_batch(batch, share) for batch, share in self._fund(batches, keep))):
            self._add(part)
        await self._retry()
        self._account_for_unreached()
        return self._result

    def _fund(self, batches: Sequence[_Batch], keep: float) -> list[tuple[_Batch, float]]:
        """Share the money among the batches. If it does not cover one use of tools for each, show them less code."""
        money = self._money(batches, keep)
        if sum(self._cost(batch, rounds=1) for batch in batches) > money:
            ordered = sorted((suspicion for batch in batches for suspicion in batch.suspicions), key=_severity_rank)
            starts = range(0, len(ordered), _MOST_IN_A_BATCH)
            smaller = [self._on_excerpts(ordered[start : start + _MOST_IN_A_BATCH]) for start in starts]
            batches = max(batches, smaller, key=lambda option: self._spare(option, keep))
            money = self._money(batches, keep)
        funded = []
        rounds = 1 if self._spare(batches, keep) >= 0 else 0
        for batch in batches:
            if (least := self._cost(batch, rounds=rounds)) <= money:
                funded.append((batch, least))
                money -= least
            else:
                self._to_retry += batch.suspicions
        # Serious suspicions that have no batch yet come before anyone's tools.
        spare = money / 2 if any(map(_is_serious, self._to_retry)) else money
        total = sum(len(batch.suspicions) for batch, _ in funded)
        return [(batch, least + spare * len(batch.suspicions) / total) for batch, least in funded]

    def _money(self, batches: Sequence[_Batch], keep: float) -> float:
        """Return the fraction of the cap that may be spent on these batches.

        Some is held back, as a call reserves its whole input, however cheap the cache then makes it.
        """
        requests = [self._task(batch, None, 0).request() for batch in batches]
        reserved = max(self._model.worst_estimate(request) - self._model.expected(request, 0) for request in requests)
        return self._model.free(VERIFYING) - max(keep, reserved)

    def _spare(self, batches: Sequence[_Batch], keep: float) -> float:
        """Return what would be left after each batch had one turn of tools. It is negative if they cost too much."""
        return self._money(batches, keep) - sum(self._cost(batch, rounds=1) for batch in batches)

    def _cost(self, batch: _Batch, *, rounds: int) -> float:
        """Estimate what a batch costs with that many turns of tools, going by the thinking seen so far."""
        task, model = self._task(batch, None, 0), self._model
        a_round = model.expected(task.request(), model.thinking_tokens + _TOKENS_A_ROUND, repeated=True)
        return model.expected(task.request(), model.thinking_tokens + task.answer_tokens) + rounds * a_round

    async def _retry(self) -> None:
        """Give the serious suspicions that are left one more try, on excerpts, with whatever money there is."""
        waiting = sorted(filter(_is_serious, self._to_retry), key=_severity_rank)
        self._unreached += [(suspicion, None) for suspicion in self._to_retry if not _is_serious(suspicion)]
        size = _MOST_IN_A_BATCH
        while waiting:
            batch = self._on_excerpts(waiting[:size])
            self._to_retry = []
            money = self._model.free(VERIFYING)
            try:
                if self._cost(batch, rounds=0) > money:
                    raise self._out_of_money
                self._add(await self._ask(batch, money * len(batch.suspicions) / len(waiting)))
            except ModelError as error:
                if isinstance(error, OverBudget | TooLong) and len(batch.suspicions) > 1:
                    size = len(batch.suspicions) // 2
                    continue
                # The next may well be shorter, or harmless. Any other error would only come again.
                lost = batch.suspicions if isinstance(error, TooLong | ModelRefused) else waiting
                self._unreached += [(suspicion, error) for suspicion in lost]
                waiting = waiting[len(lost) :]
            else:
                self._unreached += [(suspicion, None) for suspicion in self._to_retry]
                waiting = waiting[size:]

    async def _try_batch(self, batch: _Batch, share: float) -> Verified:
        """Verify one batch. If the model fails, set its suspicions aside for a retry or as unreached."""
        try:
            return await self._ask(batch, share)
        except (OverBudget, TooLong):
            self._to_retry += batch.suspicions
        except ModelError as error:
            self._unreached += [(suspicion, error) for suspicion in batch.suspicions]
        return Verified()

    async def _ask(self, batch: _Batch, share: float) -> Verified:
        """Have one batch graded, and check each claim with our own code. Raises a ModelError."""
        verifier = self._verifier
        toolbox = Toolbox(
            change=verifier.change,
            checks=verifier.checks,
            symbols=verifier.symbols,
            prover=verifier.prover,
            timeout_s=verifier.timeout_s,
        )
        had_no_tools = asyncio.Event()
        task = replace(self._task(batch, toolbox, share), on_no_money_for_tools=had_no_tools.set)
        answer = await run_task(self._model, task)
        graded = apply_grades(
            batch.suspicions,
            answer.grades,
            known=self._known,
            proofs=toolbox.proofs,
            rule_named=verifier.briefing_writer.rule_named,
        )
        self._to_retry += graded.ungraded
        if had_no_tools.is_set():
            # The model must grade as wrong whatever it could not look up, which is not the same as refuting it.
            self._unchecked += filter(_is_serious, graded.refuted)
        part = Verified(dropped=graded.dropped, rules_used=graded.rules_used)
        for claim in graded.claims:
            checked = await asyncio.to_thread(check, claim, verifier.change, verifier.prover)
            if isinstance(checked, Candidate):
                part.candidates.append(checked)
            else:
                part.dropped.append(checked)
        return part

    def _add(self, part: Verified) -> None:
        self._result.candidates += part.candidates
        self._result.dropped += part.dropped
        self._result.rules_used |= part.rules_used

    def _account_for_unreached(self) -> None:
        """Record the unverified suspicions as dropped, and report a shortfall for the serious ones."""
        serious = defaultdict[ModelError | None, list[Suspicion]](list)
        for suspicion, error in self._unreached:
            self._result.dropped.append(_not_verified(suspicion, error.cause if error else "it got no grade"))
            if _is_serious(suspicion):
                serious[error].append(suspicion)
        if self._unchecked:
            serious[self._out_of_money] += self._unchecked
        shortfalls = [_shortfall(suspicions, error) for error, suspicions in serious.items()]
        self._result.endings += shortfalls or [Done(VERIFY)]

    def _on_excerpts(self, suspicions: Sequence[Suspicion]) -> _Batch:
        """Make a batch whose briefing shows only the code around these suspicions."""
        change = self._verifier.change
        wanted = defaultdict[str, set[int]](set)
        around = min(_LINES_AROUND_A_SUSPICION, self._model.current.window // _WINDOW_TOKENS_A_LINE)
        for suspicion in suspicions:
            placed = self._place(suspicion.path, suspicion.quote, suspicion.line)
            path, line = (placed.path, placed.quote.line) if placed else (suspicion.path, suspicion.line)
            wanted[path].update(range(line - around, line + around + 1))
        excerpts = [excerpt_of(change, path, lines) for path, lines in wanted.items()]
        room = min(_EXCERPT_BACKGROUND_BYTES, self._model.window_bytes() // 20)
        return _Batch(briefing=self._verifier.briefing_writer.of_excerpts(excerpts, room=room), suspicions=suspicions)

    def _task(self, batch: _Batch, toolbox: Toolbox | None, share: float) -> Task[Grades]:
        """Build the model's task for a batch. Without a toolbox, it serves only to estimate the cost."""
        verifier, fence = self._verifier, self._verifier.briefing_writer.fence
        listed = (self._described(number, suspicion) for number, suspicion in enumerate(batch.suspicions, 1))
        facts = [f"{tests_line(verifier.checks.tests.summary)}.", *verifier.checks.notes]
        facts += ["These findings are known already:"] if self._known else []
        facts += (_known_finding(number, finding) for number, finding in enumerate(self._known, 1))
        is_cramped = self._model.current.window < _SMALLEST_WINDOW_FOR_TOOLS
        instructions = prompt(
            "verify/brief" if is_cramped else "verify/verify",
            origin=self._origin,
            suspicions=fence("\n\n".join(listed)),
            checks=fence("\n".join(facts)),
            proving=self._proving,
        )
        return verifier.reviewer.task(
            Grades,
            briefing=batch.briefing,
            instructions=instructions,
            allowance=VERIFYING,
            share=share,
            answer_tokens=_TOKENS_A_GRADE * (len(batch.suspicions) + 1),
            tools=toolbox.tools() if toolbox and not is_cramped else (),
            max_rounds=_MOST_ROUNDS,
        )

    def _described(self, number: int, suspicion: Suspicion) -> str:
        is_found = self._place(suspicion.path, suspicion.quote, suspicion.line)
        where = f"{one_line(suspicion.path)}:{suspicion.line}"
        remark = "" if is_found else " [This is not in the head's file. To keep it, give a quote that is.]"
        return (
            f"{number}. {one_line(suspicion.title)} ({where}, {suspicion.severity})\n"
            f"Quote: {one_line(suspicion.quote, 300)}{remark}\n"
            f"Trigger: {one_line(suspicion.trigger, _LONGEST_FIELD)}\nHarm: {one_line(suspicion.harm, _LONGEST_FIELD)}"
        )


def _not_verified(suspicion: Suspicion, why: str) -> Dropped:
    return Dropped(
        path=one_line(suspicion.path),
        title=one_line(suspicion.title, 160),
        stage="reflection",
        reason=f"Not verified: {why}.",
    )


def _known_finding(number: int, finding: Finding) -> str:
    line = (
        f"K{number}. {finding.title} ({finding.path}:{finding.line}, {finding.severity}). {one_line(finding.body, 300)}"
    )
    return f"{line}\n{keep_ends(finding.proof.output, 600)}" if finding.proof and finding.proof.output else line


def _shortfall(suspicions: Sequence[Suspicion], error: ModelError | None) -> Shortfall:
    what = f"{count(len(suspicions), 'serious suspicion')} went unverified"
    paths = tuple(dict.fromkeys(one_line(suspicion.path) for suspicion in suspicions))
    if error:
        return stopped_by(error, VERIFY, what, paths)
    message, remedy = f"{what}: the model gave no grade, twice", "Try a stronger model with --model."
    return Shortfall(work=VERIFY, reason=Reason.UNUSABLE_REPLY, message=message, remedy=remedy, paths=paths)


def _severity_rank(suspicion: Suspicion) -> int:
    """Return a sort key that puts the most severe suspicion first."""
    return SEVERITIES.index(suspicion.severity)


def _is_serious(suspicion: Suspicion) -> bool:
    return suspicion.severity != "low"
