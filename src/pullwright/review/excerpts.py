"""The few lines of a diff that are shown with a finding."""

from collections.abc import Sequence

from pullwright.domain.diff import Hunk
from pullwright.domain.secrets import redact
from pullwright.domain.text import count, cut_line

SHOWN_LINES = 24
_LONGEST_LINE = 400


def shown_code(lines: Sequence[str]) -> str:
    return "\n".join(cut_line(line.removesuffix("\r"), _LONGEST_LINE) for line in lines[:SHOWN_LINES])


def excerpt(hunk: Hunk, first: int, last: int) -> str:
    """The head's lines from `first` to `last`, with what was removed before, among and after them."""
    rows = list(hunk.rows())
    texts = redact("\n".join(row.text for row in rows)).split("\n")
    lines = [
        row.sign + text for row, text in zip(rows, texts, strict=True) if first <= row.new <= last + (row.sign == "-")
    ]
    more = f"\n … {count(len(lines) - SHOWN_LINES, 'more line')}" if len(lines) > SHOWN_LINES else ""
    return shown_code(lines) + more
