"""Runs the stages that need a model, in order: find, verify and judge."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from pullwright.code.symbols import Symbols
from pullwright.domain.configuration.schema import Config
from pullwright.domain.diff import FileChange
from pullwright.domain.findings import rank
from pullwright.domain.paths import is_source, may_be_a_test
from pullwright.domain.text import count, first_few, one_line
from pullwright.git.change import Change
from pullwright.llm.cost.budget import total_usd
from pullwright.llm.errors import ModelError
from pullwright.review.answers import Suspicion, Verdict
from pullwright.review.checks.run import ChecksRun
from pullwright.review.conclude.merging import without_duplicates, without_repeats
from pullwright.review.concurrency import side_by_side
from pullwright.review.find.briefing import BriefingWriter
from pullwright.review.find.finder import Finder, SliceReading
from pullwright.review.find.listing import DiffSection, with_functions
from pullwright.review.find.usages import usages_of_changed_names
from pullwright.review.incremental import Rechecked
from pullwright.review.judge.judging import Judge
from pullwright.review.plan import ReviewPlan
from pullwright.review.report.wording import tests_line
from pullwright.review.result import Dropped, ModelAssessment, RoleSpend
from pullwright.review.reviewer import FINDING, JUDGING, VERIFYING, ReportProgress, Reviewer, ReviewModels
from pullwright.review.triage import by_risk
from pullwright.review.verify.claims import Candidate, with_safe_suggestion
from pullwright.review.verify.proofs import Prover
from pullwright.review.verify.tools import tool_specs
from pullwright.review.verify.verifier import Verified, Verifier
from pullwright.review.work import JUDGE, VERIFY, Done, Ending, stopped_by

# Only so many files are parsed for their functions: the budget seldom has room for the context of more.
_MOST_FILES_WITH_FUNCTIONS = 60
_LONGEST_SUMMARY = 700


@dataclass(kw_only=True)
class ModelResult:
    """What the model stages add to a review. `opinion` is the models' assessment, or None if none was opened."""

    candidates: list[Candidate] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    opinion: ModelAssessment | None = None


class ModelReview:
    """The model stages of one review. A model's failure ends as a shortfall, and is never raised."""

    def __init__(self, change: Change, config: Config, models: ReviewModels, progress: ReportProgress) -> None:
        self._change, self._config, self._models, self._progress = change, config, models, progress
        specs = tool_specs(may_run_code=config.tests.enabled)
        self.reviewer = Reviewer(model=models.reviewer, tool_specs=specs, progress=progress)
        self._symbols = Symbols(change.head)
        self._briefing_writer = BriefingWriter(change, config.instructions, {})
        self._readings: list[SliceReading] = []
        self._candidates: list[Candidate] = []
        self._dropped: list[Dropped] = []
        self._endings: list[Ending] = []
        self._notes: list[str] = []
        self._rules_used: dict[str, str] = {}
        self._verdict: Verdict | None = None

    def close(self) -> None:
        """End the process that parses the change's files, which a long-running server would otherwise keep."""
        self._symbols.close()

    async def listings_with_functions(self, files: Sequence[FileChange]) -> Mapping[str, DiffSection]:
        """List the riskiest edited source files within their functions."""
        edited = [file for file in by_risk(files) if file.old and file.new and file.hunks]
        chosen = [file for file in edited if is_source(file.path) and not may_be_a_test(file.path)]
        return {
            file.path: await asyncio.to_thread(with_functions, self._change, file, self._symbols)
            for file in chosen[:_MOST_FILES_WITH_FUNCTIONS]
        }

    async def find(self, plan: ReviewPlan, files: Sequence[FileChange]) -> None:
        """Read the plan's slices, and keep the suspicions for `verify_and_judge`."""
        change, paths = self._change, {file.path for file in files}
        # In a later review `files` are diffs against the last head, while names are compared with the base.
        against_base = [file for file in change.files if file.path in paths]
        with closing(Symbols(change.base)) as base:
            usages = await asyncio.to_thread(
                usages_of_changed_names, change, against_base, head=self._symbols, base=base
            )
        self._briefing_writer = BriefingWriter(change, self._config.instructions, usages)
        find_result = await Finder(self.reviewer, self._briefing_writer).find(plan.slices, files)
        self._readings = find_result.readings
        self._endings += find_result.endings
        self._notes += find_result.notes
        self._rules_used |= dict(filter(None, map(self._briefing_writer.rule_named, find_result.rules_used)))
        if plan.detail.removed_lines:
            self._notes.append(f"To fit the budget, at most {plan.detail.removed_lines} lines of a removal were read.")
        if shortened := list(self._briefing_writer.shortened_rule_files):
            names = first_few(shortened, 5, lambda name: f"`{one_line(name)}`")
            self._notes.append(f"For want of room, only the start of these rule files was read: {names}.")

    async def verify_and_judge(
        self, plan: ReviewPlan, checks: ChecksRun, earlier: Rechecked, *, is_small_follow_up: bool
    ) -> ModelResult:
        """Verify what was found and have that judged, unless nothing could be read."""
        if not self._readings:
            return self._result()
        if is_small_follow_up and not any(reading.suspicions for reading in self._readings):
            self._endings += [Done(VERIFY), Done(JUDGE)]
            self._notes.append("The new edits are small and raised no suspicion, so the judge was not asked again.")
            return self._result()
        change, timeout_s = self._change, self._config.tests.timeout_s
        prover = Prover(change, checks.tests, checks.testbed, timeout_s) if checks.testbed else None
        verifier = Verifier(
            reviewer=self.reviewer,
            briefing_writer=self._briefing_writer,
            change=change,
            checks=checks,
            symbols=self._symbols,
            prover=prover,
            timeout_s=timeout_s,
            known=[*checks.findings, *earlier.open, *earlier.dismissed],
        )
        judge = Judge(
            model=self._models.judge,
            briefing_writer=self._briefing_writer,
            change=change,
            sections=plan.sections,
            settled=[*checks.findings, *earlier.open],
            dismissed=earlier.dismissed,
            tests=tests_line(checks.tests.summary),
        )
        self._add(await verifier.verify(self._readings, origin="verify/from-finder", keep=self._share_kept_for(judge)))
        async with side_by_side() as group:
            # Running the suite on each suggested fix is slow, so it starts now. The prover remembers the results.
            group.create_task(_with_safe_suggestions(self._candidates, prover))
            await self._judge(judge, verifier)
        checked = await _with_safe_suggestions(self._candidates, prover)
        self._candidates = [candidate for candidate, _ in checked]
        self._notes += [note for _, note in checked if note]
        return self._result()

    async def _judge(self, judge: Judge, verifier: Verifier) -> None:
        """Ask the judge, and verify any suspicions that it raises. If it also gave a low score, ask it once more."""
        try:
            verdict = await self._get_verdict(judge)
        except ModelError as error:
            self._endings.append(stopped_by(error, JUDGE, "The judge did not finish"))
            return
        self._endings.append(Done(JUDGE))
        if not verdict.suspicions:
            return
        is_unsure = verdict.score < self._config.gate.threshold
        await self._verify_judges_suspicions(
            verifier, verdict.suspicions, keep=self._share_kept_for(judge) if is_unsure else 0
        )
        if not is_unsure:
            return
        try:
            second_verdict = await self._get_verdict(judge)
        except ModelError as error:
            self._notes.append(f"The judge could not score the review a second time: {error.cause}.")
            return
        verified = {(suspicion.path, suspicion.quote) for suspicion in verdict.suspicions}
        if new := [
            suspicion for suspicion in second_verdict.suspicions if (suspicion.path, suspicion.quote) not in verified
        ]:
            await self._verify_judges_suspicions(verifier, new, keep=0)

    async def _get_verdict(self, judge: Judge) -> Verdict:
        """Get the judge's verdict, and merge the candidates that it calls duplicates. Raises a ModelError."""
        self._progress(f"Judging with {judge.model.current.spec}")
        self._verdict = await judge.judge(self._candidates, self._dropped)
        self._candidates = without_duplicates(self._candidates, self._verdict.duplicates)
        return self._verdict

    async def _verify_judges_suspicions(self, verifier: Verifier, suspicions: list[Suspicion], *, keep: float) -> None:
        """Verify the judge's suspicions on the slice that holds the first of them, whose prefix is in the cache."""
        first_path = suspicions[0].path
        reading = next((reading for reading in self._readings if first_path in reading.paths), self._readings[0])
        serious = [candidate.finding for candidate in self._candidates if candidate.finding.severity != "low"]
        verified = await verifier.verify(
            [replace(reading, suspicions=suspicions)], origin="verify/from-judge", keep=keep, also_known=serious
        )
        verified.candidates = [
            replace(candidate, finding=replace(candidate.finding, found_by="second look"))
            for candidate in verified.candidates
        ]
        # A minor finding gives way to a graver one on its line.
        raised = {candidate.finding.id for candidate in verified.candidates if candidate.finding.severity != "low"}
        self._candidates = [
            old for old in self._candidates if old.finding.severity != "low" or old.finding.id not in raised
        ]
        self._add(verified)

    def _add(self, verified: Verified) -> None:
        """Take in what a verification gave, keeping the candidates free of repeats and the worst first."""
        self._dropped += verified.dropped
        self._endings += verified.endings
        self._rules_used |= verified.rules_used
        candidates = without_repeats([*self._candidates, *verified.candidates])
        self._candidates = sorted(candidates, key=lambda candidate: rank(candidate.finding))

    def _share_kept_for(self, judge: Judge) -> float:
        """Return the fraction of the cap to keep for the judge. Priced and unpriced models draw on different caps."""
        reviewer = self._models.reviewer
        shares_cap = reviewer.current.tariff.unit == judge.model.current.tariff.unit
        return judge.likely_cost(reviewer.thinking_tokens) if shares_cap else 0

    def _result(self) -> ModelResult:
        models, verdict = self._models, self._verdict
        look_at = (verdict.look_at[:3] or [verdict.reason]) if verdict else []
        assessment = ModelAssessment(
            model=str(models.reviewer.current.spec),
            judge_model=str(models.judge.current.spec) if verdict else None,
            summary=one_line(self._readings[0].summary, _LONGEST_SUMMARY) if self._readings else "",
            score=verdict.score if verdict else None,
            look_at=tuple(one_line(place, 400) for place in look_at if place.strip()),
            dropped=tuple(self._dropped),
            spend=_spend(models),
            budget_usd=models.budget.caps["usd"],
            budget_tokens=int(models.budget.caps["tokens"]),
        )
        notes = [f"Followed rule `{id}`: {one_line(text, 700)}" for id, text in self._rules_used.items()]
        notes += dict.fromkeys([*models.reviewer.price_notes(), *models.judge.price_notes()])
        if cut_off := self.reviewer.cut_off:
            notes.append(f"The output limit cut off {count(cut_off, 'answer')}, of which nothing was used.")
        return ModelResult(
            candidates=self._candidates, endings=self._endings, notes=notes + self._notes, opinion=assessment
        )


async def _with_safe_suggestions(
    candidates: Sequence[Candidate], prover: Prover | None
) -> list[tuple[Candidate, str | None]]:
    return [await asyncio.to_thread(with_safe_suggestion, candidate, prover) for candidate in candidates]


def _spend(models: ReviewModels) -> tuple[RoleSpend, ...]:
    """Sum up the calls, tokens and cost of each role that called a model."""
    spend = []
    for role in (FINDING.role, VERIFYING.role, JUDGING.role):
        charges = [charge for charge in models.budget.charges if charge.role == role and charge.input_tokens]
        if charges:
            spend.append(
                RoleSpend(
                    role=role,
                    calls=len(charges),
                    input_tokens=sum(charge.input_tokens for charge in charges),
                    output_tokens=sum(charge.output_tokens for charge in charges),
                    usd=total_usd(charge.usd for charge in charges),
                    max_usd=total_usd(charge.max_usd for charge in charges),
                )
            )
    return tuple(spend)
