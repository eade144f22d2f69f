"""Altered copies of source files, which show whether a proof runs the code or only reads its text."""

import difflib
from collections.abc import Callable, Iterator, Sequence

# This line is a syntax error in every language that we know, and harmless to code that only reads the text.
_POISON = b") ] } this line stops the file from running\n"
_HASH_COMMENTS = (".py", ".pyi", ".pyx", ".rb", ".sh", ".bash", ".zsh", ".ps1", ".pl", ".pm", ".r", ".jl", ".ex", ".tf")


def poisoned(source: bytes, counterpart: bytes) -> bytes:
    """Return `source` with lines that keep it from running, at the top and wherever `counterpart` differs."""
    return _POISON + b"".join(_with_insertions(source, counterpart, lambda _: [_POISON]))


def with_text_of(path: str, source: bytes, counterpart: bytes) -> bytes:
    """Return code that behaves as `source` does, and holds in comments the lines that only `counterpart` has."""
    mark = b"# " if path.lower().endswith(_HASH_COMMENTS) else b"// "
    return b"".join(
        _with_insertions(source, counterpart, lambda lines: [mark + line.rstrip() + b"\n" for line in lines])
    )


def _with_insertions(
    source: bytes, counterpart: bytes, insert: Callable[[Sequence[bytes]], Sequence[bytes]]
) -> Iterator[bytes]:
    """Yield the lines of `source`. Wherever `counterpart` differs, first yield what `insert` makes of its lines."""
    ours, theirs = _ended_lines(source), _ended_lines(counterpart)
    for operation, start, end, their_start, their_end in difflib.SequenceMatcher(None, ours, theirs).get_opcodes():
        if operation != "equal":
            yield from insert(theirs[their_start:their_end])
        yield from ours[start:end]


def _ended_lines(text: bytes) -> list[bytes]:
    """Split text into lines that all have a line end, even the last."""
    ended = text if text.endswith(b"\n") else text + b"\n"
    return ended.splitlines(keepends=True)
