"""The marker: a hidden first line in everything that we post, which stores data for later runs to read.

Posts outlive releases, so this format only grows.
"""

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
_MOST_FIXED_WHEN_SHRUNK = 500


class StoredFinding(BaseModel):
    """The part of a finding that a marker stores: enough to recognise it, check it again, and count it."""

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
        """Rebuild the finding, as far as it was stored."""
        tests = tuple(TestId(*test) for test in self.tests)
        proof = (
            Proof(tests=tests, code=self.proof_code, needs_whole_suite=self.needs_whole_suite, suite=self.suite)
            if tests
            else None
        )
        fields = self.model_dump(exclude={"tests", "proof_code", "needs_whole_suite", "suite"})
        return Finding(**fields, end_line=self.line, proof=proof)


class Marker(BaseModel):
    """The data that is hidden in one of our posts. Which fields are used depends on its `kind`.

    review: a review. `findings` are those in its body, and `key` tells it from every other review. The ids of
        those findings are added to `fixed` later, as they get fixed.
    finding: an inline comment, with its one finding.
    fixed: our reply to such a comment, which says that the finding is fixed.
    check: a check. Models have read `commit`, except for the paths in `unread`. `fixed` holds the ids of fixed
        findings, for those that have no thread to say so. `is_unsure` voids what earlier checks say was read.
    turn: an answer, or a pull request that we opened. `key` tells it from every other. With `withdraws`, it withdraws
        the finding of its review thread. `proposal` holds a fix that waits for approval. If it `is_tainted`, the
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
        """Encode the marker as the hidden first line of a post, leaving out detail until it fits.

        Raises LimitError if it cannot be made to fit.
        """
        marker = self
        while not (line := _line(marker)):
            if marker.proposal:
                raise LimitError("The fix is too large to be kept for approval.")
            smaller = _with_less_detail(marker)
            if smaller == marker:
                raise LimitError("The record of this post is too large to be kept.")
            marker = smaller
        return line


def read_marker(body: str) -> Marker | None:
    """Return the marker at the very start of a post, or None if there is no valid one.

    A marker further down does not count, as it may be someone's words that the post quotes.
    """
    match = _MARKER.match(body)
    try:
        packed = base64.b64decode(match[1]) if match else b""
        return Marker.model_validate_json(zlib.decompressobj().decompress(packed, _LONGEST_JSON))
    except (ValidationError, ValueError, zlib.error):
        return None


def _with_less_detail(marker: Marker) -> Marker:
    """Shrink a marker by one step.

    The findings' bodies, code and proofs go first. Each later step drops the last quarter of the findings, the record
    of what was read, and any fixed ids over a limit.
    """
    no_details: dict[str, object] = {"body": "", "code": "", "tests": [], "proof_code": None}
    findings = [finding.model_copy(update=no_details) for finding in marker.findings]
    if findings != marker.findings:
        return marker.model_copy(update={"findings": findings})
    fewer = findings[: len(findings) * 3 // 4]
    fixed = marker.fixed[-_MOST_FIXED_WHEN_SHRUNK:]
    return marker.model_copy(update={"findings": fewer, "commit": "", "unread": [], "fixed": fixed})


def _line(marker: Marker) -> str | None:
    """Encode a marker as an HTML comment. Return None if it is too long to be posted, or to be read again."""
    record = marker.model_dump_json(exclude_defaults=True).encode()
    line = f"<!-- pullwright:1 {base64.b64encode(zlib.compress(record)).decode()} -->"
    return line if len(line) <= _LONGEST_MARKER and len(record) <= _LONGEST_JSON else None
