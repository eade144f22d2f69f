"""Stage 2: what a model is told about a change."""

import re
from collections.abc import Iterable, Sequence

from pullwright.domain.diff import FileChange
from pullwright.domain.findings import Finding, defined_name
from pullwright.domain.paths import is_source, is_test
from pullwright.domain.text import count, keep_ends, one_line
from pullwright.llm.prompts import Fence, rule_files, template, titled
from pullwright.review.checks.run import Evidence
from pullwright.review.find.slices import Section
from pullwright.review.report.wording import tests_line
from pullwright.workspace.change import Change

_CONSTANT = re.compile(r"(?:export )?(?:const |static )?(_?[A-Z][A-Z0-9_]{2,})\b[^=]{0,80}=")
# A comment, a docstring's first line, or five bare words in a row.
_PROSE = re.compile(r"""^\s*(?:#|//|/?\* |\"\"\"|>>> )|(?:\b[A-Za-z]{1,20},? ){5}""")
_MOST_NAMES, _USERS_A_NAME = 40, 5


def prompt(name: str, /, **values: object) -> str:
    """Any prompt may use `$trust` and `$severity`. Raises KeyError for a missing value."""
    shared = {part: template("pullwright.review", part).template.strip() for part in ("trust", "severity")}
    return template("pullwright.review", name).substitute(shared | values).strip()


class Context:
    def __init__(self, change: Change, evidence: Evidence, files: Sequence[FileChange]) -> None:
        self._change = change
        self._evidence = evidence
        self._users = _users_of_changed_names(change, files)
        self.data = Fence()

    def briefing(self, sections: Sequence[Section], *, room: int) -> str:
        """The sections in full, and about `room` bytes of what surrounds them."""
        paths = list(dict.fromkeys(section.path for section in sections))
        users = "\n".join(dict.fromkeys(line for path in paths for line in self._users.get(path, ())))
        others = [f"{file.path} ({file.status})" for file in self._change.files if file.path not in paths]
        parts = {
            "Rules of this repository": self.rules(paths, room * 4 // 10),
            "What the author says of the change": self.description(room // 10),
            "Checks that already ran": self.checks(room * 2 // 10),
            "The change": self.data("\n\n".join(map(str, sections))),
            "Other changed files, not shown here": others and self.data(keep_ends("\n".join(others), room // 10)),
            "Where changed names are used": users and self.data(keep_ends(users, room * 2 // 10)),
        }
        return titled(parts.items())

    def description(self, room: int) -> str:
        return self.data(keep_ends(self._change.description, room)) if self._change.description else "Nothing."

    def rules(self, paths: Iterable[str], room: int) -> str:
        return rule_files(self._change.trusted, paths, room, self._change.learned)

    def checks(self, room: int) -> str:
        evidence = self._evidence
        tests = evidence.tests
        lines = [f"{tests_line(tests)}.", *evidence.notes]
        if evidence.findings:
            lines.append("These findings are in the review already:")
            lines += map(_known_finding, evidence.findings)
        return self.data(keep_ends("\n".join(lines), room))


def _known_finding(finding: Finding) -> str:
    line = f"- {finding.path}:{finding.line} ({finding.severity}) {finding.title}. {finding.body}"
    return f"{line}\n{keep_ends(finding.proof.output, 600)}" if finding.proof else line


def _changed_names(change: Change, file: FileChange) -> list[str]:
    """What the changed lines define, and the functions that they lie in."""
    names = []
    for hunk in change.with_functions(file):
        around: list[tuple[int, str]] = []
        for row in hunk.rows():
            if not row.text.strip():
                continue
            indent = len(row.text) - len(row.text.lstrip())
            if row.text[indent] not in ")]":
                around = [(depth, name) for depth, name in around if depth < indent]
            constant = _CONSTANT.match(row.text)
            if name := defined_name(row.text) or (constant and constant[1]):
                around.append((indent, name))
            if row.sign != " ":
                names += [name for _, name in around[-2:]]
    return [name for name in dict.fromkeys(names) if len(name) > 2 and not name.startswith("__")]


def _users_of_changed_names(change: Change, files: Sequence[FileChange]) -> dict[str, list[str]]:
    """For each file, the lines elsewhere that use a name that it changes."""
    owners: dict[str, str] = {}
    for file in files:
        if is_source(file.path) and not is_test(file.path) and file.old and len(owners) < _MOST_NAMES:
            owners = dict.fromkeys(_changed_names(change, file)[:15], file.path) | owners
    if not owners:
        return {}
    shown = {(file.path, row.new) for file in files for hunk in change.with_functions(file) for row in hunk.rows()}
    matches = change.head.grep(list(owners), flags=("-F", "-w"), limit=5000).matches
    matches = [each for each in matches if is_source(each.path) and (each.path, each.line) not in shown]
    matches.sort(key=lambda each: (bool(_PROSE.search(each.text[:300])), is_test(each.path)))
    users: dict[str, list[str]] = {}
    for name, path in owners.items():
        word = re.compile(rf"\b{name}\b")
        found = [each for each in matches if word.search(each.text)]
        # A file that defines the name for itself is not using ours.
        namesakes = {each.path for each in found if defined_name(each.text) == name} - {path}
        uses = [each for each in found if each.path not in namesakes and defined_name(each.text) != name]
        lines = [f"{each.path}:{each.line}: {one_line(each.text, 160)}" for each in uses[:_USERS_A_NAME]]
        if len(uses) > _USERS_A_NAME:
            lines.append(f"… and {count(len(uses) - _USERS_A_NAME, 'more use')} of {name}")
        users.setdefault(path, []).extend(lines)
    return users
