"""Added lines that are wrong on sight: conflict markers and credentials."""

import bisect
import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pullwright.domain.diff import FileChange, Row
from pullwright.domain.findings import Finding, finding_id
from pullwright.domain.secrets import find_secrets, redact
from pullwright.domain.text import encode

_MARKER = re.compile(r"(<{7}|>{7})(?: .*|\r)?", re.DOTALL)
_MOST_IN_A_FILE = 20


def scan(files: Sequence[FileChange]) -> list[Finding]:
    """Ignored files are scanned too: a leaked key is leaked wherever it is."""
    removed = "\n".join(row.text for file in files for row in file.rows("-"))
    moved = {removed[secret.start : secret.end] for secret in find_secrets(removed)}
    findings: list[Finding] = []
    for file in files:
        added = list(file.rows("+"))
        findings += itertools.islice(_credentials(file.path, added, moved), _MOST_IN_A_FILE)
        findings += itertools.islice(_conflicts(file.path, added), _MOST_IN_A_FILE)
    return findings


def without_code_near_credentials(findings: Sequence[Finding]) -> list[Finding]:
    """The other half of a credential often stands beside it, and has no shape to know it by."""
    leaks = [finding for finding in findings if finding.found_by == "credential scan"]

    def is_near(finding: Finding) -> bool:
        return any(
            leak.path == finding.path and finding.line - 10 <= leak.line <= finding.end_line + 10 for leak in leaks
        )

    return [replace(each, code="", hunk="", suggestion=None) if is_near(each) else each for each in findings]


def _credentials(path: str, added: Sequence[Row], moved: set[str]) -> Iterator[Finding]:
    text = "\n".join(row.text for row in added)
    secrets = [secret for secret in find_secrets(text) if text[secret.start : secret.end] not in moved]
    if not secrets:
        return
    ends = list(itertools.accumulate(len(row.text) + 1 for row in added))
    for secret in secrets:
        index, kind = bisect.bisect_right(ends, secret.start), secret.kind
        yield Finding(
            # By its value, so that dismissing a dummy does not hide a real one that takes its place.
            id=finding_id(path, kind, hashlib.sha256(encode(text[secret.start : secret.end])).hexdigest()),
            path=path,
            line=added[index].new,
            end_line=added[index].new,
            severity="critical",
            title=f"Credential in the change: {kind}",
            body="Revoke it, since deleting the line leaves it in git's history. Read it from the environment instead.",
            evidence="tool",
            found_by="credential scan",
        )


def _conflicts(path: str, added: Sequence[Row]) -> Iterator[Finding]:
    markers = [row for row in added if _MARKER.fullmatch(row.text)]
    while markers:
        first = last = markers.pop(0)
        if first.text[0] == "<" and markers and markers[0].text[0] == ">":
            last = markers.pop(0)
        elif not first.text[7:].strip():
            continue  # Seven bare angle brackets on their own may be an underline or a quotation.
        yield Finding(
            id=finding_id(path, "conflict", first.text),
            path=path,
            line=first.new,
            end_line=last.new,
            severity="high",
            title="Merge conflict markers were left in",
            body="Finish resolving the conflict, and remove the markers.",
            evidence="tool",
            found_by="conflict scan",
            code=redact(first.text.rstrip("\r")),
        )
