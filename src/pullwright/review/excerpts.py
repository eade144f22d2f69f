"""The few lines of a diff that are shown with a finding."""

from collections.abc import Sequence

from pullwright.domain.diff import Hunk
from pullwright.domain.secrets import redact
from pullwright.domain.text import count, cut_line

SHOWN_LINES = 24
_LONGEST_LINE = 400


def shown_code(lines: Sequence[str]) -> str:
    """Join the first few lines of some code for display, shortening any that is too long."""
    return "\n".join(cut_line(line.removesuffix("\r"), _LONGEST_LINE) for line in lines[:SHOWN_LINES])


def excerpt(hunk: Hunk, first: int, last: int) -> str:
    """Return a hunk's rows for the head's lines `first` to `last`, with the removed lines in and around them."""
    rows = list(hunk.rows())
    texts = redact("\n".join(row.text for row in rows)).split("\n")
    lines = []
    for row, text in zip(rows, texts, strict=True):
        # A removed row is numbered as the line that follows it.
        last_shown = last + 1 if row.sign == "-" else last
        if first <= row.new <= last_shown:
            lines.append(row.sign + text)
    more = f"\n … {count(len(lines) - SHOWN_LINES, 'more line')}" if len(lines) > SHOWN_LINES else ""
    return shown_code(lines) + more
