"""Runs the repository's linters on the base and the head, and reports the complaints that the change adds."""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any
from urllib.parse import unquote

from pullwright.domain.findings import Finding, Severity, finding_id
from pullwright.domain.secrets import redact
from pullwright.domain.text import count, encodable, one_line, split_lines
from pullwright.git.change import Change
from pullwright.git.objects import Tree
from pullwright.review.excerpts import shown_code
from pullwright.sandbox.session import SandboxSession
from pullwright.sandbox.snapshot import Version
from pullwright.testing.manifests import join
from pullwright.testing.messages import telling_lines

_LINE = re.compile(r"(.{1,400}?):(\d{1,9})(?::\d+)*:\s+(\S.*)")
_MINOR = re.compile(r"(?:warning|note|info|hint)\b", re.IGNORECASE)
_MOST_FINDINGS = 50


@dataclass(frozen=True, kw_only=True)
class Complaint:
    """One message of a linter. `code` is the text of the line that it is about."""

    path: str
    line: int
    message: str
    severity: Severity
    code: str = ""

    @property
    def kind(self) -> tuple[str, str]:
        """The path and the message without its numbers, as line numbers and lengths shift between versions."""
        return self.path, re.sub(r"(?<![A-Za-z\d])\d+", "", self.message)


@dataclass(frozen=True, kw_only=True)
class Linted:
    """A linter's new findings. `problem` says why it could not run on the head, if it could not."""

    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    problem: str | None = None


def lint(change: Change, sandbox_session: SandboxSession, command: str, *, timeout_s: float) -> Linted:
    """Run a linter on both sides, and keep the complaints that the change adds."""
    name = one_line(command, 60)
    after, problem = _run(sandbox_session, change.head, command, timeout_s)
    if problem:
        return Linted(problem=problem)
    before, problem = _run(sandbox_session, change.base, command, timeout_s) if after else ([], None)
    notes = []
    if problem:
        added = {(file.path, row.new) for file in change.files for row in file.rows("+")}
        after = [complaint for complaint in after if (complaint.path, complaint.line) in added]
        notes.append(f"The linter `{name}` could not run on the base, so only added lines count: {problem}")
    renamed = {file.old_path: file.path for file in change.files}
    new = only_new(
        [replace(complaint, path=renamed.get(complaint.path, complaint.path)) for complaint in before], after
    )
    if len(new) > _MOST_FINDINGS:
        notes.append(f"The linter `{name}` has {count(len(new) - _MOST_FINDINGS, 'more new complaint')}.")
    return Linted(findings=[_finding(complaint, name) for complaint in new[:_MOST_FINDINGS]], notes=notes)


def only_new(before: Sequence[Complaint], after: Sequence[Complaint]) -> list[Complaint]:
    """Return the complaints in `after` that have no counterpart in `before`.

    Complaints on lines with the same text are paired first, and then those whose line was edited.
    """
    keys: tuple[Callable[[Complaint], Hashable], ...] = (
        lambda complaint: (complaint.kind, complaint.code.strip()),
        lambda complaint: complaint.kind,
    )
    for key in keys:
        before, after = _unpaired(before, after, key), _unpaired(after, before, key)
    return list(after)


def parse_output(output: str, root: str) -> list[Complaint] | None:
    """Parse a linter's output into complaints. Return None if it is neither SARIF nor `path:line: message` lines."""
    for start in list(re.finditer(r"^\s?\{", output, re.MULTILINE))[:5]:
        try:
            document, _ = json.JSONDecoder().raw_decode(output, start.end() - 1)
        except (ValueError, RecursionError):
            continue
        if isinstance(document.get("runs"), list):
            return list(_sarif(document["runs"], root))
    matches = filter(None, map(_LINE.match, output.splitlines()))
    return [
        Complaint(
            path=_relative(match[1], root),
            line=int(match[2]),
            message=match[3],
            severity="low" if _MINOR.match(match[3]) else "medium",
        )
        for match in matches
    ] or None


def _sarif(runs: list[Any], root: str) -> Iterator[Complaint]:
    """Yield a complaint for each SARIF result that has a message and a file, and is not suppressed."""
    result_lists = (run.get("results") for run in runs if isinstance(run, dict))
    for result in (result for results in result_lists if isinstance(results, list) for result in results):
        match result:
            case {
                "message": {"text": str(text)},
                "locations": [{"physicalLocation": {"artifactLocation": {"uri": str(uri)}} as place}, *_],
            } if not result.get("suppressions"):
                region = place.get("region")
                line = region.get("startLine") if isinstance(region, dict) else None
                yield Complaint(
                    path=_relative(encodable(unquote(uri.removeprefix("file://"))), root),
                    line=line if type(line) is int and 0 < line < 10**9 else 1,
                    message=encodable(f"{result.get('ruleId') or ''} {text}").strip() or "The linter gives no message.",
                    severity="medium" if result.get("level") == "error" else "low",
                )


def _relative(path: str, root: str) -> str:
    return path.strip().removeprefix(f"{root}/").removeprefix("./")


def _working_folder(command: str) -> str:
    """Return the folder that a command such as `cd web && lint` moves to."""
    moves = re.findall(r"""(?:^|[;&(\n])\s*cd\s+["']?([^"'&;|\n]+)""", command)
    return reduce(join, map(str.strip, moves), "")


def _in_tree(path: str, folder: str, tree: Tree) -> str:
    """Name a file from the root, where a linter named it from its own folder. A path that fits no file stays."""
    if join(folder, path) in tree.entries:
        return join(folder, path)
    if path in tree.entries:
        return path
    ends_alike = [known for known in tree.entries if known.endswith(f"/{path}")]
    return ends_alike[0] if len(ends_alike) == 1 else path


def _run(
    sandbox_session: SandboxSession, tree: Tree, command: str, timeout_s: float
) -> tuple[list[Complaint], str | None]:
    """Run a linter on a tree. Return its complaints about that tree's files, and what went wrong if it failed."""
    run = sandbox_session.run(Version(tree), command, timeout_s=timeout_s)
    parsed = parse_output(run.output, str(sandbox_session.mount_at))
    if parsed:
        folder = _working_folder(command)
        paths = {path: _in_tree(path, folder, tree) for path in {complaint.path for complaint in parsed}}
        parsed = [replace(complaint, path=paths[complaint.path]) for complaint in parsed]
    lines = cache(lambda path: split_lines(redact(tree.text(path))))
    complaints = [
        replace(
            complaint,
            line=max(1, complaint.line),
            code="".join(lines(complaint.path)[complaint.line - 1 : complaint.line]).rstrip("\r"),
        )
        for complaint in parsed or ()
        if complaint.path in tree.entries
    ]
    # Linters exit with an error code when they have complaints, so that alone is no failure.
    is_empty_report = parsed == []
    if run.stopped or (run.exit_code and not complaints and not is_empty_report):
        return [], f"{run.ending}. {telling_lines(run.output)}".strip()
    return complaints, None


def _unpaired(
    these: Sequence[Complaint], those: Sequence[Complaint], key: Callable[[Complaint], Hashable]
) -> list[Complaint]:
    """Return those of `these` that are left when each is paired with one of `those` that has the same key."""
    partners = Counter(map(key, those))
    left = []
    for complaint in these:
        partners[key(complaint)] -= 1
        if partners[key(complaint)] < 0:
            left.append(complaint)
    return left


def _finding(complaint: Complaint, linter: str) -> Finding:
    return Finding(
        id=finding_id(*complaint.kind, complaint.code),
        path=complaint.path,
        line=complaint.line,
        end_line=complaint.line,
        severity=complaint.severity,
        title=one_line(complaint.message),
        body=f"`{linter}` reports this on the head and not on the base.",
        evidence="tool",
        found_by="linter",
        code=shown_code([complaint.code]),
    )
