"""Builds on earlier reviews: what is left to read, and what has become of their findings."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.diff import FileChange, numbered
from pullwright.domain.findings import Finding, finding_id, is_graver, rank, reads_alike
from pullwright.domain.text import cut_line
from pullwright.git.change import Change
from pullwright.llm.chat import Prompt
from pullwright.llm.cost.budget import Allowance
from pullwright.llm.errors import ModelError
from pullwright.llm.model import Model
from pullwright.llm.prompts import Fence
from pullwright.llm.tool_use.loop import Task, run_task
from pullwright.review.answers import Recheck
from pullwright.review.checks.run import ChecksRun
from pullwright.review.conclude.merging import lies_on_failure
from pullwright.review.prompting import prompt
from pullwright.review.reviewer import FINDING, ReportProgress
from pullwright.review.verify.quotes import locate
from pullwright.review.verify.replay import replay_proof
from pullwright.sandbox.backend import CannotRun

_AROUND_LINES = 20
_LONGEST_LINE = 200
_ASKED_AT_ONCE = 10


@dataclass(frozen=True, kw_only=True)
class EarlierReview:
    """What a review inherits from the earlier reviews of the same change.

    `to_read` holds, by path, the part of each file that no model has read; None means the whole change. `has_moved` is
    false if the head is the one that was last read. With `forgets_doubtful`, a finding is dropped if only a model could
    say whether it still stands. With `is_small_follow_up`, the judge is asked only if something is suspected.
    """

    open: Sequence[Finding] = ()
    dismissed: Sequence[Finding] = ()
    to_read: Mapping[str, FileChange] | None = None
    has_moved: bool = True
    forgets_doubtful: bool = False
    is_small_follow_up: bool = False

    @property
    def needs_model(self) -> bool:
        """Whether a model may have to say which open findings are fixed."""
        return bool(self.open) and self.has_moved


@dataclass(kw_only=True)
class Rechecked:
    """The earlier findings as they stand on the head. `fixed` holds ids."""

    open: list[Finding] = field(default_factory=list)
    dismissed: list[Finding] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_unfinished: bool = False


def on_head(finding: Finding, change: Change) -> Finding:
    """Return the finding moved to the lines where its code now stands, or as near as the file allows."""
    path = next((file.path for file in change.files if file.old_path == finding.path), finding.path)
    # A file that the change itself added and then renamed is known only by its text.
    possible_paths = [path] if path in change.head.entries else [file.path for file in change.files if file.hunks]
    for possible_path in possible_paths:
        if quote := locate(finding.code, change.head.shown_lines(possible_path), near=finding.line, changed=()):
            return replace(finding, path=possible_path, line=quote.line, end_line=quote.end_line)
    line = max(1, min(finding.line, len(change.head.shown_lines(path))))
    return replace(finding, path=path, line=line, end_line=line, code="")


def joined_with_earlier(current: Sequence[Finding], earlier: Rechecked) -> tuple[list[Finding], list[Finding]]:
    """Return the review's findings with the open ones added, and the findings that repeat a dismissed one.

    One that is found again keeps the id and the severity that it was posted with.
    """
    kept = {finding.id: finding for finding in earlier.open}
    new, repeats = [], []
    for finding in current:
        if old := next((old for old in earlier.open if _is_same(finding, old)), None):
            loses_proof = old.proof and (not finding.proof or finding.id in old.other_ids)
            kept[old.id] = old if loses_proof else replace(finding, id=old.id, severity=old.severity)
        elif is_known(finding, earlier.dismissed):
            repeats.append(finding)
        elif old := next((old for old in earlier.open if lies_on_failure(old, finding)), None):
            # A test now fails for a defect that has its comment already.
            kept[old.id] = replace(finding, id=old.id, severity=min(finding, old, key=rank).severity)
        else:
            new.append(with_own_id(finding, [*earlier.open, *earlier.dismissed]))
    findings = [*kept.values(), *new]
    serious = {(finding.path, finding.line) for finding in findings if finding.severity != "low"}
    superseded = [old for old in earlier.open if old.severity == "low" and (old.path, old.line) in serious]
    return [finding for finding in findings if not (finding in superseded and finding.by_a_model)], repeats


def is_known(finding: Finding, known: Collection[Finding]) -> bool:
    """Whether a finding is the same defect as one of the `known` findings."""
    return any(_is_same(finding, old) for old in known)


def with_own_id(finding: Finding, known: Collection[Finding]) -> Finding:
    """Return a new finding under another id if a known one has its id, as happens when they share a line."""
    is_taken = any(finding.id == old.id for old in known)
    return replace(finding, id=finding_id(finding.id, finding.severity)) if is_taken else finding


def _is_same(finding: Finding, old: Finding) -> bool:
    """Whether a finding of this review is the same defect as an earlier one."""
    same_place = (finding.path, finding.line, finding.code) == (old.path, old.line, old.code)
    if finding.id in old.other_ids:
        return True
    if finding.by_a_model and old.by_a_model:
        # A mild finding, open or dismissed, must not swallow a grave and different one on its line.
        shares_id = old.id in (finding.id, finding_id(finding.id, finding.severity))
        # A minor one has had no comment, so it stands for nothing graver, however alike they read.
        stands_for_it = not is_graver(finding, old) or (old.severity != "low" and reads_alike(finding, old))
        return (shares_id or same_place) and stands_for_it
    if finding.found_by == old.found_by == "tests":
        return finding.id == old.id or (_tests(finding) <= _tests(old) and _share_a_suite(finding, old))
    return finding.id == old.id or (same_place and bool(finding.code) and finding.title == old.title)


async def recheck(
    earlier: EarlierReview, change: Change, checks: ChecksRun, reviewer: Model | None, progress: ReportProgress
) -> Rechecked:
    """Find out which earlier findings are fixed. One stays open unless something shows that it is."""
    if not change.files:
        return Rechecked(fixed=[finding.id for finding in earlier.open])
    if earlier.open:
        progress("Checking the earlier findings again")
    result = Rechecked(dismissed=[on_head(finding, change) for finding in earlier.dismissed])
    doubtful = []
    for finding in earlier.open:
        is_fixed = await asyncio.to_thread(shown_fixed, finding, change, checks)
        if is_fixed:
            result.fixed.append(finding.id)
        elif is_fixed is False or not earlier.forgets_doubtful:
            result.open.append(finding)
            if is_fixed is None:
                doubtful.append(finding)
    if doubtful and reviewer and earlier.has_moved:
        try:
            for batch in in_batches(doubtful):
                result.fixed += await ask_which_are_fixed(reviewer, batch, change)
        except ModelError as error:
            result.is_unfinished = True
            result.notes.append(f"Some earlier findings could not be checked again, and stay open: {error.cause}.")
    result.open = [on_head(finding, change) for finding in result.open if finding.id not in result.fixed]
    return result


def shown_fixed(finding: Finding, change: Change, checks: ChecksRun) -> bool | None:
    """Return whether the checks show that a finding is fixed, or None where it takes a reviewer to say."""
    placed = on_head(finding, change)
    if any(_is_same(now, placed) for now in checks.findings):
        return False
    if finding.evidence == "tool":
        is_scanned = all(file.content in ("text", "utf16") for file in change.files if file.path == finding.path)
        return checks.all_linters_ran if finding.found_by == "linter" else is_scanned
    if finding.proof is None:
        return None
    if checks.testbed is None:
        return False
    try:
        replayed = replay_proof(finding.proof, checks.testbed).result
    except CannotRun:
        return False
    if replayed == "not_run":
        return None
    if replayed == "passes" and change.by_stranger:
        return None  # A stranger's code could rig a pass.
    return replayed == "passes"


def in_batches(findings: Sequence[Finding]) -> list[Sequence[Finding]]:
    """Split findings into batches that are small enough for one question to a model."""
    return [findings[start : start + _ASKED_AT_ONCE] for start in range(0, len(findings), _ASKED_AT_ONCE)]


async def ask_which_are_fixed(reviewer: Model, findings: Sequence[Finding], change: Change) -> list[str]:
    """Show a model each finding with its code as it now stands, and return the ids of those it calls fixed."""
    parts = []
    for number, finding in enumerate(findings, 1):
        now = on_head(finding, change)
        lines = change.head.shown_lines(now.path)
        span = range(max(1, now.line - _AROUND_LINES), min(len(lines), now.end_line + _AROUND_LINES) + 1)
        shown = (numbered(line, " ", cut_line(lines[line - 1], _LONGEST_LINE)) for line in span)
        code = "\n".join(shown) or "(The file is gone.)"
        was = f"It was about:\n{finding.code}\n" if finding.code else ""
        parts.append(f"### {number}. {finding.title}\n{finding.body}\n{was}{now.path} now reads:\n{code}")
    text = Fence()("\n\n".join(parts))
    task = Task(
        system=prompt("recheck"),
        prompts=[Prompt(text)],
        answer_name="recheck",
        answer=Recheck,
        allowance=Allowance(role=FINDING.role),
        share=0.05,
    )
    fixed = (await run_task(reviewer, task)).fixed
    return [finding.id for number, finding in enumerate(findings, 1) if number in fixed]


def _share_a_suite(finding: Finding, old: Finding) -> bool:
    """Whether two findings' tests may be in the same suite.

    This is false only where neither proof names a test file, and they name different suites.
    """
    proofs = [proof for proof in (finding.proof, old.proof) if proof and proof.suite and not proof.tests[0].file]
    return len({proof.suite for proof in proofs}) <= 1


def _tests(finding: Finding) -> set[object]:
    """Return the tests of a finding's proof. Without a proof, its id stands in for them."""
    return set(finding.proof.tests) if finding.proof else {finding.id}
