"""The hidden first line of everything that we post. Posts outlive releases, so this format only grows."""

import base64
import re
import zlib
from typing import Literal

from pydantic import BaseModel, ValidationError

from pullwright.domain.errors import LimitError
from pullwright.domain.findings import Evidence, Finding, Proof, Severity, TestId
from pullwright.domain.text import printable

_MARKER = re.compile(r"<!-- pullwright:1 ([A-Za-z0-9+/=]+) -->")
_LONGEST_MARKER = 30_000
_LONGEST_JSON = 2_000_000


class StoredFinding(BaseModel):
    """As much of a finding as it takes to know it again, check it again, and count it."""

    id: str
    path: str
    line: int
    severity: Severity
    evidence: Evidence
    found_by: str
    title: str
    body: str = ""
    code: str = ""
    tests: list[tuple[str, str]] = []
    proof_code: str | None = None
    needs_whole_suite: bool = False
    suite: str = ""
    other_ids: tuple[str, ...] = ()

    @classmethod
    def of(cls, finding: Finding) -> "StoredFinding":
        proof = finding.proof or Proof(tests=())
        return cls(
            id=finding.id,
            path=printable(finding.path),
            line=finding.line,
            severity=finding.severity,
            evidence=finding.evidence,
            found_by=finding.found_by,
            title=printable(finding.title),
            body=printable(finding.body),
            code=printable(finding.code),
            tests=[(printable(file), printable(name)) for file, name in proof.tests],
            proof_code=proof.code and printable(proof.code),
            needs_whole_suite=proof.needs_whole_suite,
            suite=printable(proof.suite),
            other_ids=finding.other_ids,
        )

    def finding(self) -> Finding:
        tests = tuple(TestId(*test) for test in self.tests)
        proof = (
            Proof(tests=tests, code=self.proof_code, needs_whole_suite=self.needs_whole_suite, suite=self.suite)
            if tests
            else None
        )
        fields = self.model_dump(exclude={"tests", "proof_code", "needs_whole_suite", "suite"})
        return Finding(**fields, end_line=self.line, proof=proof)


class Marker(BaseModel):
    """
    review: `findings` are those in its body. `key` tells it from every other review.
        `fixed` is filled in later, as they are.
    finding: an inline comment, with its one finding.
    fixed: our reply to that.
    check: models have read `commit` but for `unread`. `fixed` names findings without a thread that are.
        `is_unsure` voids what earlier checks say was read.
    turn: an answer, or a pull request that we opened. `key` tells it from every other. It `withdraws` the finding
        of its review thread. `proposal` holds a fix that waits for approval. If it `is_tainted`, the
        model that wrote it had read a stranger's text.
    """

    kind: Literal["review", "finding", "fixed", "check", "turn"]
    key: str = ""
    gate: str = ""
    findings: list[StoredFinding] = []
    commit: str = ""
    unread: list[str] = []
    fixed: list[str] = []
    is_unsure: bool = False
    withdraws: bool = False
    proposal: str = ""
    is_tainted: bool = False

    def line(self) -> str:
        """Gives up detail until it fits: first proofs and code, then the last findings and the record of reading.

        Raises LimitError if that is not enough.
        """
        marker = self
        bare: dict[str, object] = {"body": "", "code": "", "tests": [], "proof_code": None}
        while not (line := _line(marker)):
            if marker.proposal:
                raise LimitError("The fix is too large to be kept for approval.")
            findings = [each.model_copy(update=bare) for each in marker.findings]
            less: dict[str, object] = {"findings": findings}
            if findings == marker.findings:
                fewer = findings[: len(findings) * 3 // 4]
                less = {"findings": fewer, "commit": "", "unread": [], "fixed": marker.fixed[-500:]}
            if (smaller := marker.model_copy(update=less)) == marker:
                raise LimitError("The record of this post is too large to be kept.")
            marker = smaller
        return line


def read_marker(body: str) -> Marker | None:
    """Only at the very start: further down it may be someone's words that a post quotes."""
    match = _MARKER.match(body)
    try:
        packed = base64.b64decode(match[1]) if match else b""
        return Marker.model_validate_json(zlib.decompressobj().decompress(packed, _LONGEST_JSON))
    except (ValidationError, ValueError, zlib.error):
        return None


def _line(marker: Marker) -> str | None:
    """None if it is too long to be posted, or to be read again."""
    record = marker.model_dump_json(exclude_defaults=True).encode()
    line = f"<!-- pullwright:1 {base64.b64encode(zlib.compress(record)).decode()} -->"
    return line if len(line) <= _LONGEST_MARKER and len(record) <= _LONGEST_JSON else None
