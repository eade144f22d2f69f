"""Scans the added lines for what is wrong on sight: conflict markers and credentials."""

import bisect
import hashlib
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pathspec import GitIgnoreSpec

from pullwright.domain.configuration.schema import CONFIG_NAME, Config
from pullwright.domain.diff import FileChange, Row
from pullwright.domain.findings import Finding, finding_id, rank
from pullwright.domain.firebase import CONTEXT_CHARACTERS, is_firebase_key
from pullwright.domain.markup.code_blocks import code_blocks
from pullwright.domain.secrets import GOOGLE_KEY, find_secrets, redact
from pullwright.domain.text import encode
from pullwright.git.change import Change
from pullwright.git.objects import Tree

_MARKER = re.compile(r"(<{7}|>{7})(?: .*|\r)?", re.DOTALL)
_MOST_IN_A_FILE = 20
_LINES_NEAR_A_LEAK = 10
_REVOKE = "Revoke it, since deleting the line leaves it in git's history. Read it from the environment instead."
_RESTRICT = "Such a key is public by design. Check that it is restricted to Firebase's APIs."


def scan(change: Change, config: Config) -> list[Finding]:
    """Find the credentials and conflict markers that a change adds, but for those that `config` excuses.

    Files under `ignore_paths` are still scanned for credentials: a leaked key is leaked wherever it is.
    """
    removed = "\n".join(row.text for file in change.files for row in file.rows("-"))
    moved = {removed[secret.start : secret.end] for secret in find_secrets(removed)}
    ignored = GitIgnoreSpec.from_lines(config.ignore_paths)
    excused = GitIgnoreSpec.from_lines(config.credentials.ignore_paths)
    findings: list[Finding] = []
    for file in change.files:
        if not excused.match_file(file.path):
            credentials = _credentials(file, change.head, moved)
            leaks = (leak for leak in credentials if leak.id not in config.credentials.allow)
            findings += sorted(leaks, key=rank)[:_MOST_IN_A_FILE]
        if not (ignored.match_file(file.path) and ignored.match_file(file.old_path)):
            findings += itertools.islice(_conflicts(file, change.head), _MOST_IN_A_FILE)
    return findings


def without_code_near_credentials(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings without any code that they show near a leaked credential.

    The other half of a credential often stands beside it, and has no pattern by which it could be redacted.
    """
    leaks = [finding for finding in findings if finding.found_by == "credential scan"]

    def is_near(finding: Finding) -> bool:
        first, last = finding.line - _LINES_NEAR_A_LEAK, finding.end_line + _LINES_NEAR_A_LEAK
        return any(leak.path == finding.path and first <= leak.line <= last for leak in leaks)

    def without_code(finding: Finding) -> Finding:
        if any(leak.path in (finding.patch or "") for leak in leaks):
            finding = replace(finding, patch=None)
        return replace(finding, code="", hunk="", suggestion=None) if is_near(finding) else finding

    return [without_code(finding) for finding in findings]


def _credentials(file: FileChange, head: Tree, moved: set[str]) -> Iterator[Finding]:
    """Yield a finding for each credential in a file's added lines, except those that the change only `moved`."""
    added = list(file.rows("+"))
    text = "\n".join(row.text for row in added)
    secrets = [secret for secret in find_secrets(text) if text[secret.start : secret.end] not in moved]
    if not secrets:
        return
    whole = head.text(file.path)
    added_starts, line_starts = _line_starts(text), _line_starts(whole)
    for secret in secrets:
        index = bisect.bisect_right(added_starts, secret.start) - 1
        value = text[secret.start : secret.end]
        line = added[index].new
        is_public = False
        if secret.kind == GOOGLE_KEY and line <= len(line_starts):
            # The rest of a Firebase config need not be among the added lines.
            start = line_starts[line - 1] + secret.start - added_starts[index]
            end = start + len(value)
            before, after = whole[max(0, start - CONTEXT_CHARACTERS) : start], whole[end : end + CONTEXT_CHARACTERS]
            is_public = is_firebase_key(file.path, before=before, after=after)
        yield _credential(file.path, line, secret.kind, value, is_public=is_public)


def _line_starts(text: str) -> list[int]:
    return [0, *(line_end.end() for line_end in re.finditer("\n", text))]


def _credential(path: str, line: int, kind: str, value: str, *, is_public: bool) -> Finding:
    """Build a credential's finding. A public key gets one too, since only the change's own text says it is public."""
    # The id depends on the value, so that dismissing a dummy does not hide a real one that takes its place.
    id = finding_id(path, kind, hashlib.sha256(encode(value)).hexdigest())
    excuse = f'If it is harmless, add `"{id}"` to `credentials.allow` in the base branch\'s `{CONFIG_NAME}`.'
    return Finding(
        id=id,
        path=path,
        line=line,
        end_line=line,
        severity="low" if is_public else "critical",
        title="A Firebase app's public API key" if is_public else f"Credential in the change: {kind}",
        body=f"{_RESTRICT if is_public else _REVOKE} {excuse}",
        evidence="tool",
        found_by="credential scan",
    )


def _conflicts(file: FileChange, head: Tree) -> Iterator[Finding]:
    """Yield a finding for each merge conflict whose markers the change adds to a file."""
    path = file.path
    markers = [row for row in file.rows("+") if _MARKER.fullmatch(row.text)]
    blocks = code_blocks(path, head.text(path)) if markers else []
    block_at = {line: block for block in blocks for line in block}
    for first, last in _paired(markers):
        if last.new in block_at.get(first.new, ()):
            continue  # A document is showing what a conflict looks like.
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


def _paired(markers: Sequence[Row]) -> Iterator[tuple[Row, Row]]:
    """Yield the first and last marker of each conflict. A marker without its partner is both."""
    waiting = deque(markers)
    while waiting:
        first = waiting.popleft()
        if first.text[0] == "<" and waiting and waiting[0].text[0] == ">":
            yield first, waiting.popleft()
        elif first.text[7:].strip():  # Seven bare angle brackets on their own may be an underline or a quotation.
            yield first, first
