"""The few lines of a job's log that say why it failed."""

import re

from pullwright.domain.text import printable

_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
_ERROR_WORDS = re.compile(
    r"(?i:error\b|\bfail(?:ed|ure|ing)?\b|assert|exception\b|\bpanic|\bfatal\b)|^E  |^not ok|[✕✗●]"
)
_HARMLESS = re.compile(r"\bPASS(?:ED)?\b|\.\.\. ok$|^\s*(?:ok|[✓✔])\s")
_MOST_ERROR_LINES = 14
_LAST_LINES = 10
_LONGEST_LINE = 200
_SEARCHED_CHARACTERS = 1000


def failure_lines(log: str) -> str:
    """Return an excerpt of the failed step: its first lines about an error, each with the next, and its end."""
    lines = _failed_step([line for line in _TIMESTAMP.sub("", log).split("\n") if line.strip()])
    shown = (line for line in lines if not line.startswith(("##[group]", "##[endgroup]", "##[debug]")))
    # Secrets are hidden before lines are picked, since a key is known by its first line.
    lines = printable("\n".join(line.rstrip().rpartition("\r")[2] for line in shown)).split("\n")
    marked = [n for n, line in enumerate(lines) if _mentions_error(line[:_SEARCHED_CHARACTERS])]
    around = sorted({index for n in marked[:_MOST_ERROR_LINES] for index in (n, n + 1) if index < len(lines)})
    kept, previous = [], None
    for n in sorted({*around[:_MOST_ERROR_LINES], *range(max(0, len(lines) - _LAST_LINES), len(lines))}):
        if previous is not None and n > previous + 1:
            kept.append("…")
        kept.append(lines[n].removeprefix("##[error]")[:_LONGEST_LINE])
        previous = n
    return "\n".join(kept)


def _failed_step(lines: list[str]) -> list[str]:
    """Return the lines from the start of the first failed step to the last error, or all if none is an error."""
    errors = [n for n, line in enumerate(lines) if line.startswith("##[error]")]
    if not errors:
        return lines
    headers = [n for n, line in enumerate(lines[: errors[0]]) if line.startswith("##[group]Run ")]
    start = 0
    if headers:
        # A step's header echoes its script and environment.
        header_ends = (n for n in range(headers[-1], errors[0]) if lines[n].startswith("##[endgroup]"))
        start = next(header_ends, headers[-1])
    return lines[start : errors[-1] + 1]


def _mentions_error(line: str) -> bool:
    return bool(_ERROR_WORDS.search(line)) and not _HARMLESS.search(line)
