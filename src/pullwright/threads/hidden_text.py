"""Keeping a model from overwriting text that it was not shown: the rest of a cut line, or a secret."""

from pullwright.domain.secrets import REDACTED, redact
from pullwright.domain.text import count_cut_marks, split_lines
from pullwright.llm.tool_use.tree_tools import LONGEST_FOUND_LINE, LONGEST_READ_LINE

_USE_EDIT = "Use edit_file on the parts that you mean to change."


def copied_placeholder(before: str, after: str) -> str | None:
    """Describe how a file's new text holds a mark in place of what the mark stood for, or return None."""
    if count_cut_marks(after) > count_cut_marks(before):
        return f"it holds the mark of a cut line in place of that line's rest. {_USE_EDIT}"
    if after.count(REDACTED) > before.count(REDACTED) or _redacts_a_line(before, after):
        return f"it holds {REDACTED}, which only stands for a secret that you cannot see. {_USE_EDIT}"
    return None


def lost_line_end(before: str, after: str) -> str | None:
    """Describe how replacing a whole file would lose the end of a line that is shown cut, or return None."""
    new_lines = set(_lines(after))
    added = new_lines.difference(_lines(before))
    for number, line in enumerate(_lines(before), 1):
        if line not in new_lines and (len(line) > LONGEST_READ_LINE or line[:LONGEST_FOUND_LINE] in added):
            return f"line {number} has {len(line):,} characters and is shown cut, so its rest may be lost. {_USE_EDIT}"
    return None


def _redacts_a_line(before: str, after: str) -> bool:
    """Whether the new text adds a line that is the redacted form of an old one."""
    added = set(_lines(after)).difference(_lines(before))
    return not added.isdisjoint(_lines(redact(before)))


def _lines(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in split_lines(text)]
