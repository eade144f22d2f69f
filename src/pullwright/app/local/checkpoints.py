"""What the last review of a branch has read and found, so that the next one reads only what has changed since."""

import base64
import hashlib
import json
import keyword
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import platformdirs

from pullwright import __version__
from pullwright.domain.diff import FileChange
from pullwright.domain.errors import LimitError
from pullwright.domain.findings import Finding
from pullwright.domain.text import decode
from pullwright.git.change import Change, compare
from pullwright.review.incremental import EarlierReview
from pullwright.review.result import Review
from pullwright.store import values

_KEPT_CHECKPOINTS = 20
_SMALL_EDIT_LINES = 40
_NAME = re.compile(r"[^\W\d]\w*")
_KEYWORDS = {*keyword.kwlist, "const", "false", "fn", "func", "function", "let", "nil", "null", "self", "this", "true"}


@dataclass(frozen=True, kw_only=True)
class FileAsRead:
    """A changed file as a model has read it. Its content is kept in base64, since git may never have stored it."""

    blob: str
    content: str


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """What is remembered of one review.

    `blobs` has the id of each changed file's content, and `read` has the files that a model read.
    """

    blobs: Mapping[str, str] = field(default_factory=dict)
    read: Mapping[str, FileAsRead] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    is_recheck_unfinished: bool = False


def path_for(facts: Sequence[object]) -> Path:
    """Return the path of the checkpoint that is shared by all reviews with the same `facts`."""
    key = hashlib.sha256(json.dumps([__version__, *facts], default=repr).encode()).hexdigest()[:24]
    return platformdirs.user_cache_path("pullwright") / "checkpoints" / f"{key}.json"


def load(path: Path) -> Checkpoint:
    """Read a checkpoint. One that is missing or damaged is empty, which only makes the review read everything."""
    try:
        return values.load(Checkpoint, path.read_text())
    except (OSError, ValueError):
        return Checkpoint()


def save(path: Path, change: Change, review: Review) -> None:
    """Keep a review's checkpoint, and remove the oldest ones. A cache that cannot be written is no error."""
    blobs = _blobs_of(change)
    paths = [file.path for file in review.files if file.reviewed] if review.counts_as_read else []
    read = {
        path: FileAsRead(blob=blobs[path], content=base64.b64encode(change.head.read(path) or b"").decode())
        for path in paths
    }
    checkpoint = Checkpoint(
        blobs=blobs, read=read, findings=review.findings, is_recheck_unfinished=review.is_recheck_unfinished
    )
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_text(values.dump(checkpoint))
        partial.replace(path)
        for old in sorted(path.parent.glob("*.json"), key=os.path.getmtime)[:-_KEPT_CHECKPOINTS]:
            old.unlink()


def earlier_of(checkpoint: Checkpoint, change: Change, *, has_model: bool) -> EarlierReview:
    """Return the open findings, and what is left for a model to read."""
    blobs, edited = _blobs_of(change), edited_since(checkpoint, change)
    to_read = _left_to_read(checkpoint, change, blobs) if checkpoint.read else None
    return EarlierReview(
        open=[_without_stale_fix(finding, edited) for finding in checkpoint.findings],
        to_read=to_read,
        has_moved=bool(edited) or checkpoint.is_recheck_unfinished,
        forgets_doubtful=not has_model,
        is_small_follow_up=to_read is not None and sum(file.size for file in to_read.values()) <= _SMALL_EDIT_LINES,
    )


def edited_since(checkpoint: Checkpoint, change: Change) -> set[str]:
    """Return the paths whose content is no longer what it was at the checkpoint."""
    blobs = _blobs_of(change)
    return {path for path in {*blobs, *checkpoint.blobs} if blobs.get(path) != checkpoint.blobs.get(path)}


def without_unstaged(checkpoint: Checkpoint, change: Change) -> Checkpoint:
    """Forget the findings in files that have left the index. They are not fixed by that."""
    unstaged = set(checkpoint.blobs) - {file.path for file in change.files}
    findings = [finding for finding in checkpoint.findings if change.files and finding.path not in unstaged]
    return replace(checkpoint, findings=tuple(findings))


def _blobs_of(change: Change) -> dict[str, str]:
    """Return the mode and the content's id of each changed file, or "" for a deleted one."""
    return {file.path: f"{file.new.mode} {file.new.oid}" if file.new else "" for file in change.files}


def _without_stale_fix(finding: Finding, edited: set[str]) -> Finding:
    """Drop a finding's suggested fix after an edit. It was tested on the old files, and its lines may have moved."""
    if finding.path in edited:
        finding = replace(finding, suggestion=None, hunk="")
    return replace(finding, patch=None) if edited else finding


def _left_to_read(checkpoint: Checkpoint, change: Change, blobs: Mapping[str, str]) -> dict[str, FileChange] | None:
    """Return the edits of each file since it was read, or its whole change if it was not read.

    None means that the edits are too large to compare, so everything is read again.
    """
    read = checkpoint.read
    unread = [file for file in change.files if file.path not in read or read[file.path].blob != blobs[file.path]]
    as_read = change.head
    for file in unread:
        if file.path in read and read[file.path].blob and file.new and file.content == "text":
            as_read = as_read.with_file(file.path, base64.b64decode(read[file.path].content), file.new.mode)
    try:
        edits = {edit.path: edit for edit in compare(as_read, change.head) if edit.content == "text"}
    except LimitError:
        return None
    to_read = {file.path: edits.get(file.path, file) for file in unread}
    # A file that has left the change has no edit to show, but what relied on its edits may now be broken.
    withdrawn = _names_withdrawn(checkpoint, change, blobs)
    for file in change.files:
        if any(withdrawn.intersection(_NAME.findall(row.text)) for row in file.rows("+-")):
            to_read[file.path] = file
    return to_read


def _names_withdrawn(checkpoint: Checkpoint, change: Change, blobs: Mapping[str, str]) -> set[str]:
    """Return the identifiers in the edits of files that have left the change, and in those files' names."""
    names = set()
    for path in checkpoint.read.keys() - blobs.keys():
        before = decode(base64.b64decode(checkpoint.read[path].content))
        lines = set(before.splitlines()) ^ set(change.head.text(path).splitlines())
        names.update(_NAME.findall("\n".join([Path(path).stem, *lines])))
    return names - _KEYWORDS
