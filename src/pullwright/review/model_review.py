"""The stages that need a model, in order: find, verify and judge."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pullwright.code.symbols import Symbols
from pullwright.domain.config import Config
from pullwright.domain.diff import FileChange
from pullwright.domain.findings import Finding, rank
from pullwright.domain.paths import is_source, may_be_a_test
from pullwright.domain.text import count, first_few, one_line
from pullwright.llm.budget import total_usd
from pullwright.llm.errors import ModelError
from pullwright.review.answers import Suspicion, Verdict
from pullwright.review.checks.run import Checks
from pullwright.review.concurrency import errors_ungrouped
from pullwright.review.find.briefing import Briefer
from pullwright.review.find.finder import Finder, Found, Reading
from pullwright.review.find.listing import Section, with_functions
from pullwright.review.find.usages import usages_of_changed_names
from pullwright.review.judge.judging import Draft, Judge
from pullwright.review.merging import without_duplicates, without_repeats
from pullwright.review.plan import Plan
from pullwright.review.report.wording import tests_line
from pullwright.review.result import Dropped, Opinion, Spend
from pullwright.review.reviewer import FINDING, JUDGING, VERIFYING, Models, Progress, Reviewer
from pullwright.review.triage import by_risk
from pullwright.review.verify.claims import Candidate, with_safe_suggestion
from pullwright.review.verify.proofs import Prover
from pullwright.review.verify.tools import tool_specs
from pullwright.review.verify.verifier import Verifier
from pullwright.review.work import JUDGE, Done, Ending, stopped_by
from pullwright.workspace.change import Change

# Only so many files are parsed for their functions: the budget seldom has room for the context of more.
_MOST_FILES_WITH_FUNCTIONS = 60
_LONGEST_SUMMARY = 700


@dataclass
class ModelResult:
    """What the model stages add to a review."""

    candidates: list[Candidate] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rules_used: dict[str, str] = field(default_factory=dict)
    summary: str = ""
    verdict: Verdict | None = None


class ModelReview:
    """The model stages of one review. A model's failure ends as a shortfall, and is never raised."""

    def __init__(self, change: Change, config: Config, models: Models, progress: Progress) -> None:
        self._change, self._config, self._models, self._progress = change, config, models, progress
        self._symbols = Symbols(change.head)
        specs = tool_specs(may_run_code=config.tests.enabled)
        self.reviewer = Reviewer(model=models.reviewer, tool_specs=specs, progress=progress)
        self._briefer = Briefer(change, {})
        self._found = Found()
        self.result = ModelResult()

    def listings_with_functions(self, files: Sequence[FileChange]) -> Mapping[str, Section]:
        """List the riskiest edited source files within their functions. This parses them, and so blocks."""
        edited = [file for file in by_risk(files) if file.old and file.new and file.hunks]
        chosen = [file for file in edited if is_source(file.path) and not may_be_a_test(file.path)]
        return {
            file.path: with_functions(self._change, file, self._symbols) for file in chosen[:_MOST_FILES_WITH_FUNCTIONS]
        }

    async def find(self, plan: Plan, files: Sequence[FileChange]) -> None:
        change, result = self._change, self.result
        usages = await asyncio.to_thread(
            usages_of_changed_names, change, files, head=self._symbols, base=Symbols(change.base)
        )
        self._briefer = Briefer(change, usages)
        self._found = found = await Finder(self.reviewer, self._briefer).find(plan.slices, files)
        result.endings += found.endings
        result.notes += found.notes
        result.rules_used |= dict(filter(None, map(self._briefer.rule_named, found.rules_used)))
        result.summary = one_line(found.readings[0].summary, _LONGEST_SUMMARY) if found.readings else ""
        if plan.detail.removed_lines:
            result.notes.append(f"To fit the budget, only {plan.detail.removed_lines} lines of each removal were read.")
        if shortened := list(self._briefer.shortened_rule_files):
            names = first_few(shortened, 5, lambda name: f"`{one_line(name)}`")
            result.notes.append(f"To fit the budget, only the start of these rule files was read: {names}.")

    async def verify_and_judge(
        self, plan: Plan, checks: Checks, *, settled: Sequence[Finding], dismissed: Sequence[Finding]
    ) -> None:
        """`settled` are the findings that the review holds whatever the models say."""
        if not self._found.readings:
            return
        change, timeout_s = self._change, self._config.tests.timeout_s
        prover = Prover(change, checks.tests, checks.lab, timeout_s) if checks.lab else None
        verifier = Verifier(
            reviewer=self.reviewer,
            briefer=self._briefer,
            change=change,
            checks=checks,
            symbols=self._symbols,
            prover=prover,
            timeout_s=timeout_s,
        )
        judge = Judge(model=self._models.judge, briefer=self._briefer, change=change, sections=plan.sections)
        known, tests = [*settled, *dismissed], tests_line(checks.tests.summary)

        await self._verify(verifier, self._found.readings, known, "verify/from-finder", keep=self._kept_for(judge))
        with errors_ungrouped():
            async with asyncio.TaskGroup() as group:
                # Running the suite on each suggested fix is slow, so it starts now. The prover remembers the results.
                group.create_task(self._with_safe_suggestions(self.result.candidates, prover))
                await self._judge(judge, verifier, known, settled, tests)
        checked = await self._with_safe_suggestions(self.result.candidates, prover)
        self.result.candidates = [candidate for candidate, _ in checked]
        self.result.notes += [note for _, note in checked if note]

    def opinion(self, dropped: Sequence[Dropped]) -> Opinion:
        models, verdict = self._models, self.result.verdict
        look_at = (verdict.look_at[:3] or [verdict.reason]) if verdict else []
        return Opinion(
            model=str(models.reviewer.current.spec),
            judge_model=str(models.judge.current.spec) if verdict else None,
            summary=self.result.summary,
            score=verdict.score if verdict else None,
            look_at=tuple(one_line(place, 400) for place in look_at if place.strip()),
            dropped=tuple(dict.fromkeys([*self.result.dropped, *dropped])),
            spend=_spend(models),
            budget_usd=models.budget.caps["usd"],
            budget_tokens=int(models.budget.caps["tokens"]),
        )

    def notes(self) -> list[str]:
        notes = [f"Followed rule `{id}`: {one_line(text, 700)}" for id, text in self.result.rules_used.items()]
        if cut_off := self.reviewer.cut_off:
            notes.append(f"The output limit cut off {count(cut_off, 'answer')}, of which nothing was used.")
        return notes + self.result.notes

    async def _verify(
        self, verifier: Verifier, readings: Sequence[Reading], known: Sequence[Finding], origin: str, *, keep: float
    ) -> list[Candidate]:
        verified, result = await verifier.verify(readings, known=known, origin=origin, keep=keep), self.result
        result.dropped += verified.dropped
        result.endings += verified.endings
        result.rules_used |= verified.rules_used
        result.candidates = _in_order(without_repeats([*result.candidates, *verified.candidates]))
        return verified.candidates

    async def _judge(
        self, judge: Judge, verifier: Verifier, known: Sequence[Finding], settled: Sequence[Finding], tests: str
    ) -> None:
        """Have the review judged, and what the judge suspects verified. After a low score, then judge it again."""
        result = self.result

        async def ask() -> Verdict:
            self._progress(f"Judging with {judge.model.current.spec}")
            draft = Draft(candidates=result.candidates, settled=settled, dropped=result.dropped, tests=tests)
            result.verdict = await judge.judge(draft)
            result.candidates = without_duplicates(result.candidates, result.verdict.duplicates)
            return result.verdict

        try:
            verdict = await ask()
        except ModelError as error:
            result.endings.append(stopped_by(error, JUDGE, "The judge did not finish"))
            return
        result.endings.append(Done(JUDGE))
        if not verdict.suspicions:
            return
        is_unsure = verdict.score < self._config.gate.threshold
        await self._verify_judges(verifier, verdict.suspicions, known, keep=self._kept_for(judge) * is_unsure)
        if is_unsure:
            try:
                again = await ask()
            except ModelError as error:
                result.notes.append(f"The judge could not score the review a second time: {error.cause}.")
                return
            reason = "Not verified: the judge's suspicions go to the verifier only once."
            result.dropped += [
                Dropped(one_line(one.path), one_line(one.title, 160), "reflection", reason) for one in again.suspicions
            ]

    async def _verify_judges(
        self, verifier: Verifier, suspicions: Sequence[Suspicion], known: Sequence[Finding], *, keep: float
    ) -> None:
        """Verify the judge's suspicions on the slice that holds the first of them, whose prefix is in the cache."""
        readings, result = self._found.readings, self.result
        reading = next((reading for reading in readings if suspicions[0].path in reading.paths), readings[0])
        before = result.candidates
        serious = [candidate.finding for candidate in before if candidate.finding.severity != "low"]
        again = [replace(reading, suspicions=list(suspicions))]
        new = await self._verify(verifier, again, [*known, *serious], "verify/from-judge", keep=keep)
        # A minor finding gives way to a graver one on its line.
        raised = {candidate.finding.id for candidate in new if candidate.finding.severity != "low"}
        result.candidates = [
            replace(candidate, finding=replace(candidate.finding, found_by="second look"))
            if candidate in new
            else candidate
            for candidate in result.candidates
            if candidate.finding.severity != "low" or candidate.finding.id not in raised
        ]

    def _kept_for(self, judge: Judge) -> float:
        """Return the fraction of the cap to keep for the judge. Priced and unpriced models draw on different caps."""
        reviewer = self._models.reviewer
        shares_cap = reviewer.current.tariff.unit == judge.model.current.tariff.unit
        return judge.likely_cost(reviewer.thinking_tokens) if shares_cap else 0

    @staticmethod
    async def _with_safe_suggestions(
        candidates: Sequence[Candidate], prover: Prover | None
    ) -> list[tuple[Candidate, str | None]]:
        return [await asyncio.to_thread(with_safe_suggestion, candidate, prover) for candidate in candidates]


def _in_order(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: rank(candidate.finding))


def _spend(models: Models) -> tuple[Spend, ...]:
    spend = []
    for role in (FINDING.role, VERIFYING.role, JUDGING.role):
        charges = [charge for charge in models.budget.charges if charge.role == role and charge.input_tokens]
        if charges:
            tokens = sum(charge.input_tokens for charge in charges), sum(charge.output_tokens for charge in charges)
            spend.append(Spend(role, len(charges), *tokens, total_usd(charge.usd for charge in charges)))
    return tuple(spend)
