"""A later review: what is left to read, and what has become of the earlier findings."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.config import Config
from pullwright.domain.diff import FileChange, numbered
from pullwright.domain.findings import Finding, finding_id, reads_alike
from pullwright.domain.text import keep_ends
from pullwright.llm.chat import Prompt
from pullwright.llm.errors import ModelError
from pullwright.llm.loop import Task, run_task
from pullwright.llm.model import Model
from pullwright.review.answers import Recheck
from pullwright.review.checks.run import Evidence
from pullwright.review.find.briefing import Context, prompt
from pullwright.review.find.finder import REVIEWERS
from pullwright.review.verify.quotes import locate
from pullwright.review.verify.replay import replay_proof
from pullwright.workspace.change import Change
from pullwright.workspace.lab import CannotRun

_AROUND_LINES = 20
_ASKED_AT_ONCE = 10


@dataclass(frozen=True)
class Earlier:
    """`to_read` holds, by path, the part of each file that no model has read; None means the whole change.

    With `checks_only`, no model is to be called, and that part counts as unread. `has_moved` is false if the
    head is the one that was last read.
    """

    open: Sequence[Finding] = ()
    dismissed: Sequence[Finding] = ()
    to_read: Mapping[str, FileChange] | None = None
    checks_only: bool = False
    has_moved: bool = True


@dataclass
class Rechecked:
    open: list[Finding] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def on_head(finding: Finding, change: Change) -> Finding:
    """The finding at the lines where its code now stands, or as near as the file allows."""
    path = next((file.path for file in change.files if file.old_path == finding.path), finding.path)
    # A file that the change itself added and then renamed is known only by its text.
    for each in [path] if path in change.head.entries else [file.path for file in change.files if file.hunks]:
        if quote := locate(finding.code, change.head.shown_lines(each), near=finding.line, changed=()):
            return replace(finding, path=each, line=quote.line, end_line=quote.end_line)
    line = max(1, min(finding.line, len(change.head.shown_lines(path))))
    return replace(finding, path=path, line=line, end_line=line, code="")


def is_known(finding: Finding, known: Collection[Finding]) -> bool:
    return any(_is_same(finding, other) for other in known)


def with_own_id(finding: Finding, known: Collection[Finding]) -> Finding:
    """For a new finding that shares its line, and so its id, with an earlier one."""
    is_taken = any(finding.id == other.id for other in known)
    return replace(finding, id=finding_id(finding.id, finding.severity)) if is_taken else finding


def _is_same(finding: Finding, other: Finding) -> bool:
    same_place = (finding.path, finding.line, finding.code) == (other.path, other.line, other.code)
    if _by_a_model(finding) and _by_a_model(other):
        # A mild finding, open or dismissed, must not swallow a grave and different one on its line.
        is_graver = finding.severity in ("critical", "high") and other.severity in ("medium", "low")
        shares_id = other.id in (finding.id, finding_id(finding.id, finding.severity))
        return (shares_id or same_place) and (not is_graver or reads_alike(finding, other))
    if finding.found_by == other.found_by == "tests":
        return finding.id == other.id or _tests(finding) <= _tests(other)
    return finding.id == other.id or (same_place and bool(finding.code) and finding.title == other.title)


async def recheck(
    earlier: Earlier, change: Change, evidence: Evidence, config: Config, reviewer: Model | None
) -> Rechecked:
    """A finding stays open unless something shows that it is fixed."""
    if not change.files:
        return Rechecked(fixed=[finding.id for finding in earlier.open])
    result, doubtful = Rechecked(), []
    for finding in earlier.open:
        is_fixed = await asyncio.to_thread(_is_fixed, finding, change, evidence, config)
        if is_fixed:
            result.fixed.append(finding.id)
        else:
            result.open.append(finding)
            doubtful += [finding] if is_fixed is None else []
    if doubtful and reviewer:
        try:
            for start in range(0, len(doubtful), _ASKED_AT_ONCE):
                result.fixed += await _ask(reviewer, doubtful[start : start + _ASKED_AT_ONCE], change, evidence)
        except ModelError as error:
            result.notes.append(f"Some earlier findings could not be checked again, and stay open: {error.cause}.")
    result.open = [on_head(finding, change) for finding in result.open if finding.id not in result.fixed]
    return result


def _is_fixed(finding: Finding, change: Change, evidence: Evidence, config: Config) -> bool | None:
    """None where it takes a reviewer to say."""
    placed = on_head(finding, change)
    if any(_is_same(now, placed) for now in evidence.findings):
        return False
    if finding.evidence == "tool":
        is_scanned = all(file.content == "text" for file in change.files if file.path == finding.path)
        return evidence.linted if finding.found_by == "linter" else is_scanned
    if finding.proof is None:
        return None
    if evidence.lab is None:
        return False
    try:
        replayed = replay_proof(finding.proof, change, config.tests, evidence.lab).result
    except CannotRun:
        return False
    # A stranger's code could rig a pass.
    return None if replayed == "not_run" or (replayed == "passes" and change.by_stranger) else replayed == "passes"


async def _ask(reviewer: Model, findings: Sequence[Finding], change: Change, evidence: Evidence) -> list[str]:
    parts = []
    for number, finding in enumerate(findings, 1):
        now = on_head(finding, change)
        lines = change.head.shown_lines(now.path)
        span = range(max(1, now.line - _AROUND_LINES), min(len(lines), now.end_line + _AROUND_LINES) + 1)
        code = "\n".join(numbered(line, " ", lines[line - 1][:200]) for line in span) or "(The file is gone.)"
        was = f"It was about:\n{finding.code}\n" if finding.code else ""
        parts.append(
            f"### {number}. {finding.title}\n{finding.body}\n{was}{now.path} now reads:\n{keep_ends(code, 4000)}"
        )
    text = Context(change, evidence, ()).data("\n\n".join(parts))
    task = Task(prompt("recheck"), [Prompt(text)], "recheck", Recheck, REVIEWERS, share=0.05)
    fixed = (await run_task(reviewer, task)).fixed
    return [finding.id for number, finding in enumerate(findings, 1) if number in fixed]


def _tests(finding: Finding) -> set[object]:
    return set(finding.proof.tests) if finding.proof else {finding.id}


def _by_a_model(finding: Finding) -> bool:
    return finding.evidence != "tool" and finding.found_by != "tests"
