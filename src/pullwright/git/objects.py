"""A scratch repository that borrows another's objects, and the trees that we read through it.

It has none of the other's config, hooks or attributes, and what we write stays in it.
"""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple
from weakref import WeakValueDictionary

from pullwright.domain.errors import GitError
from pullwright.domain.limits import MAX_FILE_BYTES
from pullwright.domain.secrets import redact
from pullwright.domain.text import (
    UTF16_MARKS,
    as_utf8,
    decode,
    encode,
    first_few,
    is_garbled,
    is_utf16,
    one_line,
    split_lines,
    valid,
)
from pullwright.git.command import NO_USER_CONFIG, Git

LINK = "120000"
SUBMODULE = "160000"
EXECUTABLE = "100755"
REGULAR = "100644"

_FEWEST_FOR_BULK_READ = 200
_MOST_NAMED = 5
_MOST_LINKS_FOLLOWED = 8
_SEARCH_S = 10
_NO_MATCH_EXIT = 1
_CONFIG = f"""
[core]
    attributesFile = {os.devnull}
    bigFileThreshold = {MAX_FILE_BYTES}
"""


class TreeEntry(NamedTuple):
    """A file of a tree. One that `is_absent` is listed, but the repository lacks its content."""

    mode: str
    oid: str
    size: int
    is_absent: bool = False


class Match(NamedTuple):
    """A line that a search found."""

    path: str
    line: int
    text: str


class GrepResult(NamedTuple):
    """The lines that a search found, and whether its time limit cut it short."""

    matches: list[Match]
    ran_out_of_time: bool


class Objects:
    """A scratch repository that reads another's objects. Entering it as a context manager creates it.

    `source` is the repository that lends its objects, and `borrowed` is the folder that holds them.
    """

    def __init__(self, folder: Path, *, source: Git, borrowed: Path, object_format: str) -> None:
        self.source = source
        self.git = Git(folder, {**NO_USER_CONFIG, "GIT_DIR": str(folder)})
        self.borrowed = borrowed
        self._format = object_format
        self._reader: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._trees = WeakValueDictionary[str, Tree]()

    def __enter__(self) -> "Objects":
        folder = self.git.folder
        folder.mkdir(parents=True)
        self.git.run("init", "--quiet", "--bare", "--template=", f"--object-format={self._format}")
        lenders = (self.borrowed, *self.submodule_stores)
        (folder / "objects/info/alternates").write_bytes(b"".join(os.fsencode(lender) + b"\n" for lender in lenders))
        with (folder / "config").open("a") as config:
            config.write(_CONFIG)
        return self

    def __exit__(self, *_: object) -> None:
        if self._reader:
            self._reader.kill()
            self._reader.communicate()

    @cached_property
    def submodule_stores(self) -> list[Path]:
        """The object folders of the submodules that the source has cloned."""
        stores = []
        for folder, children, files in os.walk(self.borrowed.parent / "modules"):
            if "HEAD" in files and "objects" in children:
                stores.append(Path(folder, "objects"))
                # Below a submodule's git folder, only its own submodules need to be walked.
                children[:] = ["modules"] if "modules" in children else []
        return stores

    def tree(self, revision: str | None) -> "Tree":
        """Return the tree of a commit or tree id, or the empty tree for None."""
        id = revision or self.git.line("mktree")
        # One that is in use has its listing already.
        return self._trees.setdefault(id, Tree(self, id))

    def read(self, oid: str) -> bytes:
        """Return an object's content. Raises GitError if the repository lacks it."""
        with self._lock:
            self._reader = self._reader or self.git.start("cat-file", "--batch")
            requests, answers = self._reader.stdin, self._reader.stdout
            assert requests and answers
            requests.write(f"{oid}\n".encode())
            requests.flush()
            return _next_object(answers, oid)

    def read_all(self, oids: Sequence[str]) -> Generator[bytes, None, None]:
        """Yield the content of each object, in order.

        Git unpacks the next ones while the caller works, which for thousands is much quicker than `read`.
        """
        if len(oids) < _FEWEST_FOR_BULK_READ:
            yield from map(self.read, oids)
            return
        with tempfile.TemporaryFile() as requests:
            requests.write("\n".join([*oids, ""]).encode())
            requests.seek(0)
            with self.git.start("cat-file", "--batch", "--buffer", stdin=requests) as process:
                assert process.stdout
                try:
                    yield from (_next_object(process.stdout, oid) for oid in oids)
                finally:
                    process.kill()

    def write(self, data: bytes) -> str:
        """Store a blob, and return its id."""
        return decode(self.git.run("hash-object", "-w", "--stdin", "--no-filters", stdin=data)).strip()

    def peek(self, oid: str, size: int) -> bytes:
        """Return the first `size` bytes of a blob that may be huge."""
        return self.git.head(size, "cat-file", "blob", oid)


def _next_object(answers: IO[bytes], oid: str) -> bytes:
    """Read one object's content from the output of `git cat-file --batch`."""
    header = answers.readline().split()
    if len(header) != 3:
        raise GitError(f"The repository lacks the object {oid}.", "Run `git fetch`, or `git fsck`.")
    data = answers.read(int(header[2]))
    answers.read(1)
    return data


def absent_error(paths: Sequence[str]) -> GitError:
    """Build the error for files that are needed, and whose content the repository lacks."""
    return GitError(
        f"The repository lacks the content of {first_few(paths, _MOST_NAMED, one_line)}.",
        "Get it with `git fetch --refetch` or a new clone. `git fsck` lists all that is missing.",
    )


def borrow(git: Git, scratch: Path) -> Objects:
    """Return a scratch repository in `scratch` that borrows the objects of `git`. Enter it before use."""
    object_format, folder = git.line("rev-parse", "--show-object-format", "--git-path", "objects").split("\n", 1)
    return Objects(scratch, source=git, borrowed=git.folder / folder, object_format=object_format)


@dataclass(frozen=True)
class Tree:
    """The files of one version, as git stores them.

    Nothing here reads the file system, so a symbolic link cannot lead outside the tree.
    """

    objects: Objects
    id: str

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        """Every file in the tree, by path."""
        entries = {}
        for record in self.objects.git.fields("ls-tree", "-r", "-l", "-z", self.id):
            facts, _, path = record.partition("\t")
            mode, _, oid, size = facts.split()
            has_size = size.isdigit()
            entries[path] = TreeEntry(
                mode, oid, int(size) if has_size else 0, is_absent=not has_size and mode != SUBMODULE
            )
        return entries

    @cached_property
    def absent(self) -> tuple[str, ...]:
        """The files whose content the repository lacks. Reads, searches and snapshots go on without them."""
        return tuple(path for path, entry in self.entries.items() if entry.is_absent)

    def read(self, path: str) -> bytes | None:
        """Return a file's content, or None if it is missing, absent, a submodule, or over the size limit.

        A link reads as its target's name.
        """
        entry = self.entries.get(path)
        if entry is None or entry.is_absent or entry.mode == SUBMODULE or entry.size > MAX_FILE_BYTES:
            return None
        return self.objects.read(entry.oid)

    def text(self, path: str) -> str:
        """Return a file's content as text, or an empty string if it cannot be read."""
        return decode(as_utf8(self.read(path) or b""))

    def shown_lines(self, path: str) -> list[str]:
        """Return a file's lines as models and people may see them: with secrets redacted, and line numbers kept."""
        data = as_utf8(self.read(path) or b"")
        return [] if is_garbled(data) else split_lines(redact(valid(decode(data))))

    def with_file(self, path: str, data: bytes | None, mode: str = REGULAR) -> "Tree":
        """Return a copy of this tree with one file written, or removed if `data` is None."""
        return self.with_records([f"{'0' if data is None else mode} {self.objects.write(data or b'')}\t{path}\0"])

    @cached_property
    def searchable(self) -> "Tree":
        """This tree with its UTF-16 files in UTF-8, since `grep` skips those as binary."""
        marks = [part for mark in UTF16_MARKS for part in ("-e", f"^{os.fsdecode(mark)}")]
        names = self.objects.git.line_or_none("grep", "-l", "-z", *marks, self.id) or ""
        paths = (name.removeprefix(f"{self.id}:") for name in names.split("\0"))
        records = [
            f"{REGULAR} {self.objects.write(as_utf8(data))}\t{path}\0"
            for path in paths
            if is_utf16(data := self.read(path) or b"")
        ]
        return self.with_records(records) if records else self

    def with_records(self, records: Sequence[str]) -> "Tree":
        """Build a tree that differs from this one by some records of `git update-index --index-info`."""
        with tempfile.TemporaryDirectory(dir=self.objects.git.folder) as folder:
            git = self.objects.git.with_env(GIT_INDEX_FILE=f"{folder}/index")
            git.run("read-tree", self.id)
            git.run("update-index", "-z", "--index-info", stdin=encode("".join(records)))
            return Tree(self.objects, git.line("write-tree", "--missing-ok"))

    def follow(self, path: str) -> str | None:
        """Return the path of the file that `path` names once links are followed, or None if it is not in this tree."""
        for _ in range(_MOST_LINKS_FOLLOWED):
            entry = self.entries.get(path)
            if entry is None or entry.mode != LINK:
                return path if entry else None
            path = os.path.normpath(Path(path).parent / self.text(path))
        return None

    def grep(
        self,
        patterns: Sequence[str],
        *,
        flags: Sequence[str] = (),
        within: str = "",
        outside: Sequence[str] = (),
        limit: int,
    ) -> GrepResult:
        """Search the text files with `git grep`, and return up to `limit` matches. Raises GitError for a bad pattern.

        `within` is a path or glob to stay in, and `outside` lists folders to skip.
        """
        arguments = [part for pattern in patterns for part in ("-e", pattern.replace("\0", ""))]
        scope = [*([within] if within else []), *(f":(exclude,literal){folder}" for folder in outside)]
        command = ("grep", "-I", "-n", "-z", *flags, *arguments, self.id, "--", *scope)
        # Git complains of every absent file, which could fill a pipe.
        with tempfile.TemporaryFile() as errors, self.objects.git.start(*command, stderr=errors) as process:
            deadline = time.monotonic() + _SEARCH_S
            timer = threading.Timer(_SEARCH_S, process.kill)
            timer.start()
            matches = [match for match, _ in zip(self._matches(process), range(limit), strict=False)]
            has_failed = not matches and process.wait() > _NO_MATCH_EXIT
            timer.cancel()
            process.kill()
            if has_failed:
                errors.seek(0)
                raise GitError(one_line(decode(errors.read())))
        return GrepResult(matches, len(matches) < limit and time.monotonic() >= deadline)

    def _matches(self, process: subprocess.Popen[bytes]) -> Iterator[Match]:
        for record in process.stdout or ():
            parts = decode(record.removeprefix(encode(f"{self.id}:"))).split("\0", 2)
            if len(parts) == 3 and parts[1].isdigit():
                yield Match(parts[0], int(parts[1]), parts[2].rstrip("\r\n"))
