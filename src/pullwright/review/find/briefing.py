"""Writes a briefing: what a model is told about a change, which is some of its files and their background."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from pullwright.domain.configuration.schema import Instruction
from pullwright.domain.memories import rules_in
from pullwright.domain.text import count, valid, whole_paragraphs
from pullwright.git.change import Change
from pullwright.llm.prompts import Fence, rule_texts, shown_rules, titled
from pullwright.review.find.listing import DiffSection
from pullwright.review.find.slices import paths_of


class BriefingWriter:
    """Writes the briefings of one review. `usages` holds, by changed file, the lines that use the names it changes.

    It remembers the writers' rules that it has shown, by id, and the rule files that it had to shorten for a slice.
    """

    def __init__(
        self, change: Change, instructions: Sequence[Instruction], usages: Mapping[str, Sequence[str]]
    ) -> None:
        self._instructions = instructions
        self._change = change
        self._usages = usages
        self.fence = Fence()
        self.rules_by_id: dict[str, str] = {}
        self.shortened_rule_files: dict[str, None] = {}

    def of_slice(self, sections: Sequence[DiffSection], *, room: int) -> str:
        """Show the sections in full, with about `room` bytes of background. What one part leaves, the next may use."""
        paths = paths_of(sections)
        description = self.description(room // 5)
        others = self._other_files(set(paths), room // 5)
        usages = "\n".join(dict.fromkeys(line for path in paths for line in self._usages.get(path, ())))
        usages = whole_paragraphs(usages, room // 7)
        rules, shortened = self._rules(paths, room - len(description) - len(others) - len(usages))
        self.shortened_rule_files |= dict.fromkeys(shortened)
        parts = {
            "Rules of this repository": rules,
            "What the author says of the change": description,
            "The change": self.code(sections),
            "The rest of the change, which is not shown here": others and self.fence(others),
            "Where changed names are used": usages and self.fence(usages),
        }
        return titled(parts.items())

    def of_excerpts(self, excerpts: Sequence[DiffSection], *, room: int) -> str:
        """Show only the code around some suspicions, for when a whole slice costs too much."""
        parts = {
            "Rules of this repository": self.rules(paths_of(excerpts), room * 2 // 3),
            "What the author says of the change": self.description(room // 3),
            "The change, near the suspicions only": self.code(excerpts),
        }
        return titled(parts.items())

    def code(self, sections: Iterable[DiffSection]) -> str:
        """Show the sections, fenced as untrusted text."""
        return self.fence("\n\n".join(map(str, sections)))

    def description(self, room: int) -> str:
        """Show the author's description of the change, fenced and cut to `room`."""
        text = self._change.description
        return self.fence(whole_paragraphs(text, room)) if text else "Nothing."

    def rules(self, paths: Iterable[str], room: int) -> str:
        """Show the repository's rules that apply to these paths, cut to `room`."""
        return self._rules(paths, room)[0]

    def rule_named(self, name: str | None) -> tuple[str, str] | None:
        """Return the id and the text of a writers' rule that a model names, if it was shown such a rule."""
        id = (name or "").strip("[] ").removeprefix("rule ")
        return (id, self.rules_by_id[id]) if id in self.rules_by_id else None

    def _rules(self, paths: Iterable[str], room: int) -> tuple[str, list[str]]:
        """Return the text of the rules for these paths, and the names of the rule files that were shortened."""
        texts = rule_texts(self._change.trusted, self._instructions, list(paths))
        text, shortened = shown_rules(texts, max(0, room), self._change.learned)
        self.rules_by_id |= rules_in(text)
        return text, shortened

    def _other_files(self, shown: Collection[str], room: int) -> str:
        """Name the changed files that are not shown: one by one if they fit, and else by folder."""
        others = [file for file in self._change.files if file.path not in shown]
        by_file = "\n".join(f"{file.path} ({file.status}, {count(file.size, 'line')})" for file in others)
        folders = Counter(file.path.rpartition("/")[0] or "." for file in others)
        by_folder = "\n".join(f"{folder}/ ({count(number, 'file')})" for folder, number in folders.items())
        return valid(by_file if len(by_file) <= room else whole_paragraphs(by_folder, room))
