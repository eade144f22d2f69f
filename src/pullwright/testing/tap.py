"""Reads TAP, the Test Anything Protocol, which node, mocha, ava, tap and tape print."""

import re
from collections import Counter

from pullwright.domain.findings import TestId
from pullwright.testing.results import Results, without_library_frames

_TAP = re.compile(r"( *)(not )?ok \d+(?: -)? ?(.*)")
_TAP_DIRECTIVE = re.compile(r" ?(?<!\\)# ?(?:(skip|todo)|time=)", re.IGNORECASE)
_SCRIPT_FILE = re.compile(r"(?:file://)?(\S+\.[cm]?[jt]sx?)")
# These bound what is copied into the name of every test below it.
_LONGEST_HEADING = 500
_DEEPEST_INDENT = 100


def read_tap(results: Results, lines: list[str]) -> None:
    """Record each test in TAP output. A line that closes a group of subtests is no test itself."""
    points = [(index, match) for index, line in enumerate(lines) if (match := _TAP.fullmatch(line))]
    # Tape numbers assertions, under a comment that names their test.
    is_tape = "TAP version 13" in lines and not any("# Subtest" in line for line in lines)
    heading = ""
    groups: dict[int, str] = {}  # The title of the latest subtest at each indent.
    seen: Counter[str] = Counter()
    last_index = last_depth = 0
    for number, (index, match) in enumerate(points):
        for line in lines[last_index:index]:
            indent, marker, title = line.partition("# Subtest: ")
            if marker and not indent.strip() and len(indent) <= _DEEPEST_INDENT:
                groups[len(indent)] = title[:_LONGEST_HEADING]
            elif is_tape and line.startswith("# "):
                heading = line[2:][:_LONGEST_HEADING]
        indent, negation, description = match.groups()
        depth = len(indent)
        closes_group = depth < last_depth
        last_index, last_depth = index, depth
        if closes_group:
            continue
        title, *directive = _TAP_DIRECTIVE.split(description, maxsplit=1)
        enclosing = [groups[level] for level in sorted(groups) if level < depth]
        name = " > ".join([*enclosing, heading or title or "unnamed"])
        end = points[number + 1][0] if number + 1 < len(points) else len(lines)
        detail = "\n".join(line for line in lines[index + 1 : end] if not line.lstrip().startswith("# "))
        if directive and directive[0]:
            word = "skipped"
        elif negation:
            word = "failed"
        else:
            word = "passed"
        file = _SCRIPT_FILE.fullmatch(name)
        if file and word == "failed":
            results.record(TestId(file[1], ""), word)
        else:
            # Titles repeat across files, and an old failure must not hide its namesake's new one.
            seen[name] += 1
            if seen[name] > 1 and not is_tape:
                name += f" ({seen[name]})"
            results.record(TestId("", name), word, without_library_frames(detail))
