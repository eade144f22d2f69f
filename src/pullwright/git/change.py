"""The difference between two trees."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pullwright.domain.diff import Blob, BlobPair, Content, FileChange, Hunk, parse_patch
from pullwright.domain.errors import GitError, LimitError
from pullwright.domain.limits import MAX_CHANGED_FILES, MAX_DIFF_BYTES, MAX_FILE_BYTES, MIB
from pullwright.domain.memories import Rule
from pullwright.domain.paths import is_source, may_run_as_bytes
from pullwright.domain.text import as_utf8, decode, is_garbled, is_utf16, without_bom
from pullwright.git.objects import EXECUTABLE, SUBMODULE, Objects, Tree, absent_error

_SNIFFED_BYTES = 8000
_UTF32_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
_REVIEW_IN_PARTS = "Review it in parts: one commit, or a shorter range, at a time."


@dataclass(frozen=True, kw_only=True)
class Change:
    """A change to review: its two trees, the files that differ, and how far its author is trusted.

    `base_commit` is None for a first commit, and `head_commit` is None for a working tree or a patch. `head_by_writer`
    means that the head is a commit that only someone with write access can have made.

    `rules` is the tree to read config and rule files from, if that is not the base. `learned` are the rules that the
    repository's writers have set outside its files. `default_branch` is given where the change's author could have made
    the base too, and is then trusted in its place.
    """

    base: Tree
    head: Tree
    base_commit: str | None
    head_commit: str | None
    files: tuple[FileChange, ...]
    label: str
    description: str = ""
    by_stranger: bool
    head_by_writer: bool
    rules: Tree | None = None
    learned: tuple[Rule, ...] = ()
    default_branch: Tree | None = None

    @property
    def trusted(self) -> Tree:
        """The tree from which config and rule files are read."""
        return self.rules or self.base

    @property
    def to_set_up(self) -> Tree:
        """The tree on which set-up runs. Set-up has the network, so this is the head only if a writer made it."""
        return self.head if self.head_by_writer else self.trusted_base

    @property
    def trusted_base(self) -> Tree:
        """The base, or the default branch if the base is not trusted. Its files say what counts as generated."""
        return self.default_branch or self.base


def compare(base: Tree, head: Tree) -> tuple[FileChange, ...]:
    """List the files that differ, with their hunks.

    Raises LimitError as soon as the change exceeds a limit, and GitError if a changed file's content is absent.
    """
    try:
        return _compare(base, head)
    except GitError:
        absent = sorted({*base.absent, *head.absent})
        if needed := [path for path in absent if base.entries.get(path) != head.entries.get(path)]:
            raise absent_error(needed) from None
        raise


def _compare(base: Tree, head: Tree) -> tuple[FileChange, ...]:
    objects = head.objects
    files = list(_changed(objects.git.fields("diff-tree", "-r", "-M", "-z", "--raw", base.id, head.id)))
    if len(files) > MAX_CHANGED_FILES:
        raise LimitError(f"The change has {len(files):,} files; the limit is {MAX_CHANGED_FILES:,}.", _REVIEW_IN_PARTS)
    hunks = parse_patch(_patch(objects, "diff-tree", "-r", "-M", base.id, head.id))
    return tuple(_with_content(file, hunks.get(_blob_ids(file)), base, head) for file in files)


def too_large() -> LimitError:
    """Build the error for a diff that exceeds the size limit."""
    return LimitError(f"The diff is larger than the limit of {MAX_DIFF_BYTES // MIB} MiB.", _REVIEW_IN_PARTS)


def _changed(fields: Sequence[str]) -> Iterator[FileChange]:
    """Yield the changed files, without hunks, from the fields of `git diff-tree --raw -z`."""
    records = iter(fields)
    for record in records:
        old_mode, new_mode, old_oid, new_oid, status = record[1:].split()
        old_path = next(records)
        yield FileChange(
            path=next(records) if status[0] == "R" else old_path,
            old_path=old_path,
            old=None if status == "A" else Blob(old_mode, old_oid),
            new=None if status == "D" else Blob(new_mode, new_oid),
        )


def _blob_ids(file: FileChange) -> BlobPair:
    """Return a file's old and new blob ids, with an empty string for a side that it lacks."""
    return file.old.oid if file.old else "", file.new.oid if file.new else ""


def _with_content(file: FileChange, hunks: tuple[Hunk, ...] | None, base: Tree, head: Tree) -> FileChange:
    """Return the file with its hunks, or with the kind of content that has none.

    `hunks` is None if git gave no text diff. If the file holds text all the same, it is compared again as text.
    """
    old_oid, new_oid = _blob_ids(file)
    if SUBMODULE in (file.old and file.old.mode, file.new and file.new.mode):
        if not file.new or file.new.mode == SUBMODULE:
            return replace(file, content="submodule")
        old_oid = ""
    elif hunks is not None or old_oid == new_oid:
        return replace(file, hunks=hunks or ())
    objects = head.objects
    old_start, new_start = (objects.peek(oid, _SNIFFED_BYTES) if oid else None for oid in (old_oid, new_oid))
    content = _content(file, old_start, new_start)
    if content in ("binary", "undecodable"):
        return replace(file, content=content)
    sides = (base.entries.get(file.old_path), head.entries.get(file.path))
    if any(entry and entry.size > MAX_FILE_BYTES for entry in sides):
        return replace(file, content="too_large")
    if old_start and _is_undecodable(old_start):
        old_oid = ""  # Its lines cannot be shown, so all of the new text counts as added.
    old, new = (objects.read(oid) if oid else b"" for oid in (old_oid, new_oid))
    if content == "utf16":
        old, new = _as_plain_utf8(old), _as_plain_utf8(new)
    forced = parse_patch(_patch(objects, "diff", "--text", objects.write(old), objects.write(new)))
    return replace(file, content=content, hunks=next(iter(forced.values()), ()))


def _content(file: FileChange, old: bytes | None, new: bytes | None) -> Content:
    """Say what a file holds that git calls binary, from the first bytes of each side that it has."""
    if new and is_utf16(new):
        # Decoding would turn any plain commands in it into harmless-looking characters.
        return "undecodable" if may_run_as_bytes(file.path) else "utf16"
    if not (old and is_utf16(old)) and _is_binary(file, old, new):
        return "undecodable" if new and new.startswith(_UTF32_MARKS) else "binary"
    if new and _is_undecodable(new):
        return "undecodable"
    return "utf16" if old and is_utf16(old) else "text"


def _is_binary(file: FileChange, old: bytes | None, new: bytes | None) -> bool:
    """Whether a file is really binary, given the first bytes of each side.

    Git calls any file with a NUL binary. If we did too, a NUL in a comment would hide code from the review.
    """
    if old is not None:
        return b"\0" in old and not (new is not None and is_source(file.path))
    start = new or b""
    is_script = start.startswith(b"#!") and file.new is not None and file.new.mode == EXECUTABLE
    return b"\0" in start and not is_source(file.path) and not is_script


def _as_plain_utf8(data: bytes) -> bytes:
    """Convert one side of a UTF-16 file's diff. The other side may be in UTF-8, with or without a mark."""
    return without_bom(data) if is_utf16(data[:_SNIFFED_BYTES]) else data.removeprefix(codecs.BOM_UTF8)


def _is_undecodable(start: bytes) -> bool:
    return is_garbled(as_utf8(start))


def _patch(objects: Objects, command: str, *arguments: str) -> Iterator[str]:
    """Yield the lines of a git diff command's patch. Raises LimitError as soon as it exceeds the size limit."""
    with objects.git.start(command, "--patch", "--full-index", *arguments) as process:
        size = 0
        for line in process.stdout or ():
            size += len(line)
            if size > MAX_DIFF_BYTES:
                process.kill()
                raise too_large()
            yield decode(line.removesuffix(b"\n"))
    if process.returncode:
        raise GitError("git could not compare the two sides.", "Run `git fsck` to check the repository.")
