"""Reads the output of a failed command: the lines that say why, and whether something that it needs is missing."""

import re
from collections.abc import Iterable

from pullwright.domain.text import one_line
from pullwright.git.objects import Tree

_MISSING = re.compile(
    r"No module named '?(?P<python>\w+)|cannot import name '\w+' from '(?P<imported>\w+)"
    r"|(?:Cannot find (?:module|package)|Failed to (?:resolve import|load url)) ['\"]?(?P<node>[\w@][\w@/.-]*)"
    r"|PackageNotFoundError|pytest: error: unrecognized arguments|\bsh: .{0,200}: (?:command )?not found"
    r"|ERR_PACKAGE_PATH_NOT_EXPORTED|ENOTCACHED"
    r"|no required module provides|missing go\.sum entry|module lookup disabled|updates to go\.mod needed"
    r"|go\.mod requires go|no matching package|failed to (?:download|select a version)"
    r"|cannot load such file -- (?P<ruby>[\w-]+)|Could not find gem|in offline mode|available for offline mode"
)
_ERROR = re.compile(
    r"(?:error|exception|fatal|panic(?:ked)?)\b[:\[ ]|\bERR[_!]|^E {3}|\bfailed\b|\bcannot\b|could not|not found", re.I
)
# Stack frames, and what package managers add after any failure.
_NOISE = re.compile(
    r"\s*(?:at |File \"|from \S+:\d|[\^~\u276f]|raise |throw |note|hint|Traceback|=+ |_{3}|g?make(?:\[\d+\])?: )"
    r"|npm (?:error|ERR!) (?:code|path|command|work|loc|Life|A comp|404 (?:Note|tarball)|network (?:If|In|This|'pro))"
    r"|\s*(?:error: 'test failed'|code: '|failureType: )|. YN00(?:00|66):"
    r"|.{0,40}(?:ELIFECYCLE|Command failed|exit(?:ed with)? (?:code|status)|Re-run Maven|For more information)"
)
_MOST_LINES_SHOWN = 2
_SEARCHED_CHARACTERS = 200_000


def lacks_dependency(output: str, trees: Iterable[Tree]) -> bool:
    """Whether the output complains of a package or program that is not the project's own."""
    for match in _MISSING.finditer(output):
        name = re.escape(match["python"] or match["imported"] or match["ruby"] or "")
        own = re.compile(rf"(?:^|/){name}(?:\.py$|\.rb$|/__init__\.py$)|^(?:src/)?{name}/.*\.py$")
        if not name or not any(own.search(path) for tree in trees for path in tree.entries):
            return True
    return False


def missing_names(output: str) -> list[str]:
    """List the packages that the output says are missing, where it names them."""
    names = (match["python"] or match["node"] or match["ruby"] for match in _MISSING.finditer(output))
    return [name.lower().replace("_", "-") for name in names if name]


def telling_lines(output: str) -> str:
    """Pick the few lines of a failure's output that say why: one about a missing package, or else the last errors."""
    recent = output[-_SEARCHED_CHARACTERS:].splitlines()
    lines = [line[:500].removeprefix("# ") for line in recent if re.search(r"\w", line)]
    plain = [line for line in lines if not _NOISE.match(line)]
    missing = [line for line in plain if _MISSING.search(line)]
    causes = missing[:1] or [line for line in plain if _ERROR.search(line)]
    errors = list(dict.fromkeys(line.removeprefix("E ").strip() for line in causes))
    last_line = (plain or lines)[-1:]
    return " … ".join(one_line(line, 200) for line in errors[-_MOST_LINES_SHOWN:] or last_line)
