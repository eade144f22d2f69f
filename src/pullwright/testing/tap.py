"""Reading TAP, which node, mocha, ava, tap and tape print."""

import re
from collections import Counter

from pullwright.domain.findings import TestId
from pullwright.testing.results import Results, without_library_frames

_TAP = re.compile(r"( *)(not )?ok \d+(?: -)? ?(.*)")
_TAP_DIRECTIVE = re.compile(r" ?(?<!\\)# ?(?:(skip|todo)|time=)", re.IGNORECASE)
_SCRIPT_FILE = re.compile(r"(?:file://)?(\S+\.[cm]?[jt]sx?)")
# These bound what is copied into the name of every test below it.
_LONGEST_HEADING, _DEEPEST_INDENT = 500, 100


def read_tap(results: Results, lines: list[str]) -> None:
    """Record each test. A line that closes a group of subtests is no test itself."""
    groups: dict[int, str] = {}
    points = [(index, match) for index, line in enumerate(lines) if (match := _TAP.fullmatch(line))]
    seen: Counter[str] = Counter()
    done = last_depth = 0
    # Tape numbers assertions, under a comment that names their test.
    is_tape, heading = "TAP version 13" in lines and not any("# Subtest" in line for line in lines), ""
    for number, (index, match) in enumerate(points):
        for line in lines[done:index]:
            indent, marker, title = line.partition("# Subtest: ")
            if marker and not indent.strip() and len(indent) <= _DEEPEST_INDENT:
                groups[len(indent)] = title[:_LONGEST_HEADING]
            elif is_tape and line.startswith("# "):
                heading = line[2:][:_LONGEST_HEADING]
        done, depth = index, len(match[1])
        closes_group, last_depth = depth < last_depth, depth
        if closes_group:
            continue
        title, *directive = _TAP_DIRECTIVE.split(match[3], maxsplit=1)
        name = " > ".join(
            [*(groups[level] for level in sorted(groups) if level < depth), heading or title or "unnamed"]
        )
        end = points[number + 1][0] if number + 1 < len(points) else len(lines)
        detail = "\n".join(line for line in lines[index + 1 : end] if not line.lstrip().startswith("# "))
        word = "skipped" if directive and directive[0] else "failed" if match[2] else "passed"
        file = _SCRIPT_FILE.fullmatch(name)
        if file and word == "failed":
            results.record(TestId(file[1], ""), word)
        else:
            # Titles repeat across files, and an old failure must not hide its namesake's new one.
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 and not is_tape else ""
            results.record(TestId("", name), word, without_library_frames(detail))
