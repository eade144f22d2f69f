"""The few lines of a job's log that say why it failed."""

import re

from pullwright.domain.text import printable

_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
_TELLING = re.compile(r"(?i:error\b|\bfail(?:ed|ure|ing)?\b|assert|exception\b|\bpanic|\bfatal\b)|^E  |^not ok|[✕✗●]")
_HARMLESS = re.compile(r"\bPASS(?:ED)?\b|\.\.\. ok$|^\s*(?:ok|[✓✔])\s")
_MOST_MARKED, _LAST, _WIDEST = 14, 10, 200


def telling_lines(log: str) -> str:
    """Of the step that failed: the first lines that speak of an error, each with the next, and its end."""
    lines = [line for line in _TIMESTAMP.sub("", log).split("\n") if line.strip()]
    errors = [n for n, line in enumerate(lines) if line.startswith("##[error]")]
    if errors:
        headers = [n for n, line in enumerate(lines[: errors[0]]) if line.startswith("##[group]Run ")]
        start = headers[-1] if headers else 0
        # A step's header echoes its script and environment.
        start = next((n for n in range(start, errors[0]) if headers and lines[n].startswith("##[endgroup]")), start)
        lines = lines[start : errors[-1] + 1]
    shown = (line for line in lines if not line.startswith(("##[group]", "##[endgroup]", "##[debug]")))
    # Secrets are hidden before lines are picked, since a key is known by its first line.
    lines = printable("\n".join(line.rstrip().rpartition("\r")[2] for line in shown)).split("\n")
    marked = [n for n, line in enumerate(lines) if _TELLING.search(line[:1000]) and not _HARMLESS.search(line[:1000])]
    around = sorted({each for n in marked[:_MOST_MARKED] for each in (n, n + 1) if each < len(lines)})
    kept, previous = [], None
    for n in sorted({*around[:_MOST_MARKED], *range(max(0, len(lines) - _LAST), len(lines))}):
        if previous is not None and n > previous + 1:
            kept.append("…")
        kept.append(lines[n].removeprefix("##[error]")[:_WIDEST])
        previous = n
    return "\n".join(kept)
