"""Checks a model's claim, which becomes a finding only as far as our own code can confirm it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pullwright.domain.findings import Finding, Proof, Severity, TestId, enclosing_name, finding_id, is_graver
from pullwright.domain.secrets import redact
from pullwright.domain.text import keep_ends, one_line, printable
from pullwright.git.change import Change
from pullwright.review.answers import Edit
from pullwright.review.excerpts import excerpt, shown_code
from pullwright.review.result import Dropped
from pullwright.review.verify.edits import Suggested, suggested_fix
from pullwright.review.verify.proofs import EditedFiles, Prover
from pullwright.review.verify.quotes import Quote, locate

_WITHHELD = "The replacement is not shown, since it breaks another test."


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What the verifier says is wrong, before our code has checked it.

    `relied_on` cites other code as `path:first-last`. `same_as` is a known finding with the same cause.
    """

    path: str
    line: int
    quote: str
    severity: Severity
    title: str
    trigger: str
    body: str
    found_by: str
    replacement: str | None = None
    more_edits: Sequence[Edit] = ()
    proof_path: str = ""
    proof_code: str = ""
    rule: str = ""
    relied_on: tuple[str, ...] = ()
    same_as: Finding | None = None


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A claim that has passed our checks, as a finding. `remark` tells the judge what its test showed."""

    finding: Finding
    fix: EditedFiles | None = None
    remark: str = ""
    relied_on: tuple[str, ...] = ()
    same_as: Finding | None = None

    def repeats_any_of(self, earlier: Collection[Finding]) -> bool:
        """Whether the verifier called it a repeat of one of these. A mild finding never stands for a grave one."""
        return self.same_as in earlier and not (self.same_as and is_graver(self.finding, self.same_as))


@dataclass(frozen=True, kw_only=True)
class Placed:
    """A quote that was found in a file, with that file's lines, its changed line numbers, and any suggested fix."""

    path: str
    quote: Quote
    lines: list[str]
    changed: set[int]
    suggested: Suggested | None

    @property
    def fix(self) -> EditedFiles | None:
        return self.suggested.files if self.suggested else None


def place(
    change: Change, path: str, quote: str, *, near: int, replacement: str | None, more_edits: Sequence[Edit] = ()
) -> Placed | None:
    """Find a quote in the head's file, or in a file that the change deletes. Return None if it is not there."""
    head = change.head
    spellings = (path, path.removeprefix("./"), path.removeprefix("b/"))
    path = next((spelling for spelling in spellings if spelling in head.entries), "")
    deleted = next((file.path for file in change.files if file.path in spellings and not file.new), None)
    if deleted and not path:
        lines = change.base.shown_lines(deleted)
        located = locate(quote, lines, near=near, changed=())
        return Placed(path=deleted, quote=located, lines=lines, changed=set(), suggested=None) if located else None
    if head.read(path) is None:
        return None
    # The model saw the file without its secrets.
    lines = head.shown_lines(path)
    changed = {row.new for file in change.files if file.path == path for row in file.rows("+-")}
    located = locate(quote, lines, near=near, changed=changed)
    if located is None:
        return None
    suggested = None if replacement is None else suggested_fix(head, path, located, replacement, more_edits)
    return Placed(path=path, quote=located, lines=lines, changed=changed, suggested=suggested)


def check(claim: Claim, change: Change, prover: Prover | None) -> Candidate | Dropped:
    """Look for the claim's quote in the head, and run its test if it has one."""
    placed = place(
        change, claim.path, claim.quote, near=claim.line, replacement=claim.replacement, more_edits=claim.more_edits
    )
    if placed is None:
        return Dropped(
            path=one_line(claim.path), title=claim.title, stage="quote", reason="its quote is not in the file"
        )
    finding = _finding(claim, placed, change)
    quoted = Candidate(finding=finding, fix=placed.fix, relied_on=claim.relied_on, same_as=claim.same_as)
    if not (prover and claim.proof_path and claim.proof_code):
        return quoted
    trial = prover.trial(claim.proof_path, claim.proof_code, placed.fix, about=placed.path)
    if trial.result == "passes" and not change.by_stranger:
        return Dropped(path=placed.path, title=claim.title, stage="proof", reason="its own test passes on the head")
    if trial.result != "reproduced":
        caveat = " The change is a stranger's, and could have rigged that." if trial.result == "passes" else ""
        return replace(quoted, remark=f"It came with a test. {trial.verdict}{caveat}")
    proof = Proof(
        tests=(TestId(claim.proof_path, ""),),
        code=redact(claim.proof_code),
        output=redact(trial.output),
        verdict=trial.verdict,
    )
    finding = replace(finding, evidence="reproduced", proof=proof)
    if trial.mended is False:
        return replace(quoted, finding=replace(finding, suggestion=None, patch=None), fix=None, remark=trial.verdict)
    return replace(quoted, finding=finding, remark=trial.verdict)


def with_safe_suggestion(candidate: Candidate, prover: Prover | None) -> tuple[Candidate, str | None]:
    """Withhold a replacement that breaks the test suite. Return the candidate, and a note if that happened."""
    finding = candidate.finding
    if prover and candidate.fix and (broken := prover.breaks(candidate.fix)):
        note = f"A fix for `{finding.path}:{finding.line}` was withheld: it breaks `{one_line(str(broken), 120)}`."
        proof = finding.proof and replace(finding.proof, verdict=f"{finding.proof.verdict} {_WITHHELD}")
        return replace(candidate, finding=replace(finding, suggestion=None, patch=None, proof=proof), fix=None), note
    return candidate, None


def _finding(claim: Claim, placed: Placed, change: Change) -> Finding:
    quote, lines = placed.quote, placed.lines
    span = range(quote.line, quote.end_line + 1)
    # Quotes of one defect differ in how much they take in, but seldom in the changed line.
    anchor = next((number for number in span if number in placed.changed and lines[number - 1].strip()), quote.line)
    body, trigger = (keep_ends(printable(text).strip(), 1500) for text in (claim.body, claim.trigger))
    block = placed.suggested.block if placed.suggested else None
    # A suggestion replaces exactly the finding's lines, so they grow to take in the places near them.
    first, last = (block.first, block.last) if block else (quote.line, quote.end_line)
    hunks = (hunk for file in change.files if file.path == placed.path for hunk in file.hunks)
    excerpts = (excerpt(hunk, first, last) for hunk in hunks)
    finding = Finding(
        id=finding_id(placed.path, enclosing_name(lines, anchor), lines[anchor - 1]),
        path=placed.path,
        line=first,
        end_line=last,
        severity=claim.severity,
        title=claim.title,
        body="\n\n".join(filter(None, (trigger and f"Trigger: {trigger}", body, one_line(claim.rule, 700)))),
        evidence="quoted",
        found_by=claim.found_by,
        code=shown_code(lines[first - 1 : last]),
        # Where lines were removed, those that remain can look innocent.
        hunk=next((text for text in excerpts if text.startswith("-") or "\n-" in text), ""),
        suggestion="\n".join(block.lines) if block else None,
        patch=placed.suggested.patch if placed.suggested else None,
    )
    if placed.path in change.head.entries:
        return finding
    removed = "\n".join(f"-{line}" for line in finding.code.split("\n"))
    return replace(finding, line=1, end_line=1, code="", hunk=removed)
