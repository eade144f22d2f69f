"""Altered copies of source files, which show whether a proof runs the code or only reads its text."""

import difflib
from collections.abc import Callable, Iterator, Sequence

# No language that we know gets past this line, and nothing that reads mere text minds it.
_POISON = b") ] } this line stops the file from running\n"
_HASH_COMMENTS = (".py", ".pyi", ".pyx", ".rb", ".sh", ".bash", ".zsh", ".ps1", ".pl", ".pm", ".r", ".jl", ".ex", ".tf")


def poisoned(source: bytes, other: bytes) -> bytes:
    """Return the same text, unable to run: neither as a file, nor any part of it that differs from `other`."""
    return _POISON + b"".join(_with_insertions(source, other, lambda _: [_POISON]))


def with_text_of(path: str, source: bytes, other: bytes) -> bytes:
    """Return code that behaves as `source` does, and holds in comments the lines that only `other` has."""
    mark = b"# " if path.lower().endswith(_HASH_COMMENTS) else b"// "
    return b"".join(_with_insertions(source, other, lambda lines: [mark + line.rstrip() + b"\n" for line in lines]))


def _with_insertions(
    source: bytes, other: bytes, insert: Callable[[Sequence[bytes]], Sequence[bytes]]
) -> Iterator[bytes]:
    """Yield the lines of `source`. Wherever `other` differs, first yield what `insert` makes of its lines there."""
    ours, theirs = ((text + b"\n" * (not text.endswith(b"\n"))).splitlines(keepends=True) for text in (source, other))
    for operation, start, end, their_start, their_end in difflib.SequenceMatcher(None, ours, theirs).get_opcodes():
        if operation != "equal":
            yield from insert(theirs[their_start:their_end])
        yield from ours[start:end]
