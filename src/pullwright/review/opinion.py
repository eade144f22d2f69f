"""Stages 2 to 5 in order: everything that needs a model."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.config import Config
from pullwright.domain.diff import FileChange
from pullwright.domain.findings import Finding
from pullwright.domain.text import count, keep_ends, one_line, printable
from pullwright.llm.budget import Allowance, Budget, total_usd
from pullwright.llm.endpoint import Unavailable
from pullwright.llm.errors import ModelError, OverBudget
from pullwright.llm.model import Model
from pullwright.review.answers import Verdict
from pullwright.review.checks.run import Evidence, Progress
from pullwright.review.find.briefing import Context, prompt
from pullwright.review.find.finder import REVIEWERS, Reading, Reviewers
from pullwright.review.find.slices import Section, section_of
from pullwright.review.judge.judging import JUDGE, Panel, Reflected, without_repeats
from pullwright.review.result import Dropped, Gap, Opinion, Spend
from pullwright.review.triage import riskiest
from pullwright.review.verify.claims import Candidate, check, with_safe_suggestion
from pullwright.review.verify.proofs import Prover
from pullwright.workspace.change import Change

# Of the 40% that reviewers cannot touch, the judge's part: its model is the dearer one.
_JUDGES_PART = 0.26


@dataclass(frozen=True)
class Models:
    reviewer: Model
    judge: Model
    budget: Budget


@dataclass
class Consulted:
    opinion: Opinion
    findings: list[Finding] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


async def consult(
    change: Change, files: Sequence[FileChange], evidence: Evidence, config: Config, models: Models, progress: Progress
) -> Consulted:
    """A model's failure is recorded in the opinion, never raised."""
    suspect = {finding.path for finding in evidence.findings}
    chosen = riskiest([file for file in files if file.hunks], config.max_files, suspect=suspect)
    paths = {file.path for file in chosen}
    unread = {
        file.path: f"past max_files ({config.max_files})" for file in files if file.hunks and file.path not in paths
    }
    # Renames and mode changes have no lines, but can break what refers to them.
    chosen += [file for file in files if not file.hunks][: config.max_files]
    context = await asyncio.to_thread(Context, change, evidence, chosen)
    prover = Prover(change, evidence, evidence.lab, config.tests.timeout_s) if evidence.lab else None
    reviewers = Reviewers(models.reviewer, change, evidence, context, prover, config.tests.timeout_s, progress)

    narrow = [section_of(file, file.hunks) for file in chosen]
    sections = reviewers.affordable(narrow)
    paths = {section.path for section in sections}
    wide = [section_of(file, change.with_functions(file)) for file in chosen if file.path in paths]
    unread |= {file.path: "the budget does not reach it" for file in chosen if file.hunks and file.path not in paths}

    session = _Session(change, models, reviewers, progress, unread)
    if sections:
        await session.run(wide if reviewers.affordable(wide) == wide else sections, sections)
    else:
        session.fail("The reviewers could not start", models.budget.exhausted(models.reviewer.current.tariff.unit))
    checked = [await asyncio.to_thread(with_safe_suggestion, each, prover) for each in session.reflected.kept]
    notes = [f"Followed rule `{id}`: {one_line(text, 700)}" for id, text in session.rules_used.items()]
    notes += [note for _, note in checked if note]
    return Consulted(session.opinion(), [each for each, _ in checked], unread, notes)


@dataclass
class _Session:
    change: Change
    models: Models
    reviewers: Reviewers
    progress: Progress
    unread: dict[str, str]
    reflected: Reflected = Reflected(())  # noqa: RUF009
    verdict: Verdict | None = None
    dropped: list[Dropped] = field(default_factory=list)
    gaps: dict[str, Gap] = field(default_factory=dict)
    rules_used: dict[str, str] = field(default_factory=dict)

    async def run(self, wide: Sequence[Section], narrow: Sequence[Section]) -> None:
        reviewer, judge = self.models.reviewer, self.models.judge
        self.progress(f"Reviewing {count(len(wide), 'file')} with {reviewer.current.spec}")
        reading = await self.reviewers.read(wide)
        self.unread |= reading.unread
        for focus, error in reading.failures:
            self.fail(f"The {focus} reviewer did not finish", error)
        if not reading.anything_read:
            return
        panel = Panel(reviewer, judge, self.reviewers.context, wide, narrow, list(self.unread))
        same_purse = reviewer.current.tariff.unit == judge.current.tariff.unit
        if not await self._weigh(panel, reading, _JUDGES_PART * same_purse):
            return
        assert self.verdict
        if feedback := (self.verdict.send_back or "").strip():
            await self._second_attempt(panel, wide, keep_ends(feedback, 1500), same_purse)

    async def _second_attempt(self, panel: Panel, sections: Sequence[Section], feedback: str, same_purse: bool) -> None:
        """Only if reflection and a second judging both fit. The reviewer's look gets what is left beyond them."""
        for_reflection, for_judge = 1.2 * panel.worst["reflection"], 1.2 * panel.worst["judge"]
        leave = for_judge * same_purse
        if (
            self.models.judge.free(JUDGE) < for_judge
            or self.models.reviewer.free(Allowance("", leave=leave)) < for_reflection
        ):
            return
        self.progress("Looking again, as the judge asks")
        known = "\n".join(
            f"- {each.finding.path}:{each.finding.line} {each.finding.title}" for each in self.reflected.kept
        )
        data = self.reviewers.context.data
        brief = prompt("second-look", feedback=data(feedback), known=data(known or "None."))
        reading = await self.reviewers.look_again(sections, brief, replace(REVIEWERS, leave=leave + for_reflection))
        for _, error in reading.failures:
            if not isinstance(error, OverBudget):
                self.fail("The second look did not finish", error)
        await self._weigh(panel, reading, leave, feedback)

    async def _weigh(self, panel: Panel, reading: Reading, for_judge: float, feedback: str = "") -> bool:
        """Check the claims, reflect on them, and have the result judged. False if that did not finish."""
        candidates = list(self.reflected.kept)
        self.rules_used |= reading.rules_used
        if reading.claims:
            self.progress(f"Checking {count(len(reading.claims), 'claim')}")
        for focus, claim in reading.claims:
            checked = await asyncio.to_thread(check, claim, focus, self.change, self.reviewers.prover)
            if isinstance(checked, Candidate):
                candidates.append(checked)
            else:
                self.dropped.append(checked)
        self.reflected = replace(self.reflected, kept=without_repeats(candidates))
        stage = "Reflection"
        try:
            self.progress("Reflecting")
            self.reflected = await panel.reflect(
                self.reflected.kept, Allowance("reflection", leave=for_judge), feedback
            )
            self.dropped += self.reflected.dropped
            stage = "The judge"
            self.progress(f"Judging with {self.models.judge.current.spec}")
            self.verdict = await panel.score(self.reflected, self.dropped, may_send_back=not feedback)
        except ModelError as error:
            self.fail(f"{stage} did not finish", error)
            return False
        return True

    def fail(self, what: str, error: ModelError) -> None:
        """One cause is told once, however many reviewers it stopped."""
        if error.cause in self.gaps and "reviewer" in what:
            what = "The reviewers did not finish"
        self.gaps[error.cause] = Gap(f"{what}: {error.cause}", error.remedy, isinstance(error, Unavailable))

    def opinion(self) -> Opinion:
        models, verdict = self.models, self.verdict
        look_at = (verdict.look_at[:3] or [verdict.send_back or verdict.reason]) if verdict else []
        return replace(
            spent_only(models),
            judge_model=str(models.judge.current.spec) if verdict else None,
            summary=printable(self.reflected.summary),
            score=verdict.score if verdict else None,
            look_at=tuple(one_line(each, 400) for each in look_at if each.strip()),
            dropped=tuple(dict.fromkeys(self.dropped)),
            unfinished=tuple(self.gaps.values()),
        )


def spent_only(models: Models) -> Opinion:
    """An opinion that holds nothing but what the models have cost."""
    caps = models.budget.caps
    name = str(models.reviewer.current.spec)
    return Opinion(name, spend=_spend(models), budget_usd=caps["usd"], budget_tokens=int(caps["tokens"]))


def _spend(models: Models) -> tuple[Spend, ...]:
    spend = []
    for role in ("reviewers", "reflection", "judge"):
        charges = [each for each in models.budget.charges if each.role == role and each.input_tokens]
        if charges:
            tokens = sum(each.input_tokens for each in charges), sum(each.output_tokens for each in charges)
            spend.append(Spend(role, len(charges), *tokens, total_usd(each.usd for each in charges)))
    return tuple(spend)
