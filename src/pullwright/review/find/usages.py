"""Finds where the names that a change edits or removes are used, as lines for a prompt.

Names are matched by spelling, so most of the work is telling a use from a namesake.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from posixpath import dirname

from pullwright.code.languages import GRAMMARS, family_of, suffix_of
from pullwright.code.outline import Outline
from pullwright.code.search import search_words
from pullwright.code.symbols import Symbols
from pullwright.domain.diff import FileChange
from pullwright.domain.limits import MIB
from pullwright.domain.paths import may_be_a_test, stem
from pullwright.domain.text import count, cut_line, valid
from pullwright.git.change import Change
from pullwright.git.objects import Match, Tree
from pullwright.review.find.changed_names import ChangedName, changed_names, is_blank_or_comment

_MAX_NAMES = 40
_MAX_NAMES_A_FILE = 12
_MAX_USES_A_NAME = 4
_MAX_FILES_A_NAME = 200
_MAX_PARSED_FILES_A_NAME = 10
_MAX_LINE_LENGTH = 160
_MIN_RECEIVER_LENGTH = 4
# Work is limited in bytes rather than seconds, so that a change always gets the same prompt.
_MAX_PARSED_BYTES_A_STEP = 3 * MIB // 4
_MAX_READ_BYTES = 32 * MIB

_WORD_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IMPORT = re.compile(r"\s*(?:@?using|import|from|(?:pub )?use|#include)\s")
# Standard libraries define these for many types. Any name of one word counts as common too.
_COMMON_NAME = re.compile(
    r"(?:to|as|from|into)_?(?:string|str|json|dict|array|list|bytes|ref|s|h|a)"
    r"|(?:get|set)_?(?:id|name|value|type|key|class|message|hashcode)"
    r"|hashcode|compareto|valueof|is_?empty|for_?each|(?:dispose|execute|run|start|stop|send|get)async",
    re.IGNORECASE,
)
# In these languages a member is always reached through `.`, `->` or `::`, or is named as a key.
_EXPLICIT_MEMBERS = frozenset({"go", "javascript", "php", "python", "rust"})
# In these, a file must import a name before it can use it without a qualifier.
_EXPLICIT_IMPORTS = frozenset({"javascript", "python"})


@dataclass(frozen=True, kw_only=True)
class _File:
    """A file that contains a changed name. Without an outline, all we have is the matching lines."""

    path: str
    matches: Sequence[Match]
    outline: Outline | None
    mentions_origin: bool


class _Budget:
    """Admits files until their sizes add up to a limit. A file is charged once."""

    def __init__(self, limit_bytes: int) -> None:
        self._bytes_left = limit_bytes
        self._admitted: set[str] = set()

    def admits(self, tree: Tree, path: str) -> bool:
        entry = tree.entries.get(path)
        if entry and entry.oid not in self._admitted:
            if entry.size > self._bytes_left:
                return False
            self._bytes_left -= entry.size
            self._admitted.add(entry.oid)
        return True


def usages_of_changed_names(
    change: Change, files: Sequence[FileChange], *, head: Symbols, base: Symbols
) -> dict[str, list[str]]:
    """For each changed source file, list the lines of the head that use a definition that it edits or removes.

    Lines that the diff shows are left out, and so is a file that has no uses to list.
    """
    names = _most_urgent_names(change, files, head=head, base=base)
    finder = _UseFinder(change, head, [changed.name for changed in names])
    shown_lines = cache(change.head.shown_lines)
    usages: defaultdict[str, list[str]] = defaultdict(list)
    for changed in names:
        uses = finder.uses_of(changed)
        lines = [_quote(use, shown_lines(use.path)) for use in uses[:_MAX_USES_A_NAME]]
        if len(uses) > _MAX_USES_A_NAME:
            lines.append(f"… and {count(len(uses) - _MAX_USES_A_NAME, 'more use')} of {changed.name}")
        usages[changed.path] += lines
    return {path: list(dict.fromkeys(lines)) for path, lines in usages.items() if lines}


def _most_urgent_names(
    change: Change, files: Sequence[FileChange], *, head: Symbols, base: Symbols
) -> list[ChangedName]:
    """Choose the names to look for, and order them by impact."""
    budget = _Budget(_MAX_PARSED_BYTES_A_STEP)
    # The largest files come last, since they are often generated and would leave no budget for the others.
    files = sorted(filter(_edits_parsed_source, files), key=lambda file: change.base.entries[file.old_path].size)
    files = [file for file in files if budget.admits(change.base, file.old_path)]
    # Each side has a worker process of its own, so both can parse at once.
    with ThreadPoolExecutor(1) as pool:
        old_outlines = pool.map(base.outline, [file.old_path for file in files])
        new_outlines = [head.outline(file.path) for file in files]
    ranked: list[tuple[int, ChangedName]] = []
    for file, old, new in zip(files, old_outlines, new_outlines, strict=True):
        if old and (new or not file.new):
            names = changed_names(file, old=old, new=new, old_text=change.base.text(file.old_path))
            names.sort(key=lambda changed: changed.is_private)
            ranked += enumerate(names[:_MAX_NAMES_A_FILE])
    # Private names get what room is left. Files take turns, so that one large file cannot fill the list.
    ranked.sort(key=_urgency)
    return sorted((changed for _, changed in ranked[:_MAX_NAMES]), key=lambda changed: changed.impact)


def _urgency(ranked_name: tuple[int, ChangedName]) -> tuple[bool, int, int]:
    position_in_file, changed = ranked_name
    return changed.is_private, changed.impact, position_in_file


def _edits_parsed_source(file: FileChange) -> bool:
    return bool(file.old and file.hunks) and not may_be_a_test(file.path) and suffix_of(file.old_path) in GRAMMARS


def _quote(use: Match, lines: Sequence[str]) -> str:
    return f"{valid(use.path)}:{use.line}: {cut_line(lines[use.line - 1].strip(), _MAX_LINE_LENGTH)}"


class _UseFinder:
    """Finds uses by searching the head once for all names, then parsing the likeliest files for each."""

    def __init__(self, change: Change, symbols: Symbols, names: Sequence[str]) -> None:
        self._tree = change.head
        self._symbols = symbols
        self._matches = search_words(change.head, sorted(set(names))).by_path
        self._shown = {(file.path, row.new) for file in change.files for row in file.rows(" +")}
        self._read_budget = _Budget(_MAX_READ_BYTES)
        self._parse_budget = _Budget(_MAX_PARSED_BYTES_A_STEP)
        self._text = cache(self._read)

    def uses_of(self, changed: ChangedName) -> list[Match]:
        """Return the uses, best first: source before tests, and one from each file before a second from any."""
        files = list(self._files_that_spell(changed))
        others = [file.outline for file in files if file.outline and file.path != changed.path]
        has_namesake = any(outline.named(changed.name) for outline in others)
        ranked = []
        for file in files:
            if has_namesake and not file.mentions_origin:
                continue
            uses = [use for use in _uses_in(file, changed) if (use.path, use.line) not in self._shown]
            is_guess = file.outline is None and suffix_of(file.path) in GRAMMARS
            if is_guess:
                uses = [use for use in uses if _is_safe_guess(use, changed, has_namesake=has_namesake)]
            uses.sort(key=lambda use: _doubt(use, changed))
            for turn, use in enumerate(uses):
                ranked.append(((is_guess, _is_in_a_test(use, file), _doubt(use, changed), turn), use))
        return [use for _, use in sorted(ranked, key=lambda item: item[0])]

    def _files_that_spell(self, changed: ChangedName) -> Iterator[_File]:
        matches = _matches_of(changed, self._matches)
        paths = list(matches)[:_MAX_FILES_A_NAME]
        mentions = {path: _mentions_origin(path, self._text(path), changed) for path in paths}
        if _is_common(changed.name):
            paths = [path for path in paths if mentions[path]]
        paths.sort(key=lambda path: (path != changed.path, may_be_a_test(path)))
        for position, path in enumerate(paths):
            is_worth_parsing = position < _MAX_PARSED_FILES_A_NAME and self._parse_budget.admits(self._tree, path)
            outline = self._symbols.outline(path) if path == changed.path or is_worth_parsing else None
            yield _File(path=path, matches=matches[path], outline=outline, mentions_origin=mentions[path])

    def _read(self, path: str) -> str:
        return self._tree.text(path) if self._read_budget.admits(self._tree, path) else ""


def _matches_of(changed: ChangedName, matches: Mapping[str, Sequence[Match]]) -> dict[str, list[Match]]:
    """Pick one name's lines from those of all names, in the files that could use it."""
    word = re.compile(rf"(?<![\w$]){re.escape(changed.name)}(?!\w)")
    picked = {
        path: [match for match in lines if changed.name in match.text and word.search(match.text)]
        for path, lines in matches.items()
        if _can_reach(path, changed)
    }
    return {path: lines for path, lines in picked.items() if lines}


def _can_reach(path: str, changed: ChangedName) -> bool:
    """Whether code in this file could use the changed name, going by its language and the name's visibility."""
    family = family_of(changed.old_path)
    if changed.is_private:
        # A C# class may be spread over `Cart.cs`, `Cart.Totals.cs` and `Cart.razor`.
        return path == changed.path or (family == family_of(path) == "dotnet" and stem(path) == stem(changed.path))
    if family == "go" and not changed.name[0].isupper() and dirname(path) != dirname(changed.path):
        return False
    return family_of(path) == family


def _is_common(name: str) -> bool:
    """Whether a name is so ordinary that unrelated code is likely to have it too."""
    return len(_WORD_PART.findall(name)) < 2 or bool(_COMMON_NAME.fullmatch(name))


def _mentions_origin(path: str, text: str, changed: ChangedName) -> bool:
    """Whether a file names the type or the module that defines the changed name."""
    family = family_of(path)
    if path == changed.path or (changed.kind == "type" and family in ("c", "dotnet", "jvm", "php", "ruby")):
        return True
    if changed.owner:
        # `CartImpl` and `ICart` are both used as `Cart`, and `Cart` as `ICart` or `cart`.
        core = re.sub(r"^I(?=[A-Z][a-z])|(?<=.)Impl$", "", changed.owner)
        if re.search(rf"{re.escape(core)}(?![a-z])", text):
            return True
        if _is_common(changed.name):
            return False
    if family == "go":
        folder = dirname(changed.old_path)
        return dirname(path) == folder or f'{folder}"' in text
    module = re.escape(stem(changed.old_path))
    return bool(re.search(rf"""[/.:"'<]_*{module}(?:\.\w+)?["'>]|\b_*{module}(?:\.\w|::| import)""", text, re.I))


def _uses_in(file: _File, changed: ChangedName) -> list[Match]:
    """Keep the matching lines that are code, are not imports, and do not mean something else by the name."""
    matches = [match for match in file.matches if _is_spelled_like_a_use(match, changed)]
    outline = file.outline
    if outline is None:
        return [match for match in matches if not is_blank_or_comment(match.text) and not _IMPORT.match(match.text)]
    references = set(outline.references.get(changed.name, ()))
    matches = [match for match in matches if match.line in references and match.line not in outline.import_lines]
    if file.path == changed.path:
        return [match for match in matches if not _is_inside_a_definition(match, changed, outline)]
    # Rust's `impl Cart` adds to a type that may be defined elsewhere.
    is_extension = changed.kind == "type" and family_of(file.path) == "rust" and references & outline.import_lines
    if outline.named(changed.name) and not is_extension:
        return [match for match in matches if _receiver_fits(match, changed)]
    if family_of(file.path) in _EXPLICIT_IMPORTS and not changed.owner and not references & outline.import_lines:
        is_qualified_only = not file.mentions_origin or _is_common(changed.name)
        return [match for match in matches if not is_qualified_only or _receiver_fits(match, changed)]
    return matches


def _is_safe_guess(use: Match, changed: ChangedName, *, has_namesake: bool) -> bool:
    """Whether a line is likely to be a use, in a file that the limits left unparsed."""
    if changed.kind == "type" or _receiver_fits(use, changed):
        return True
    if has_namesake:
        return False
    return not _is_common(changed.name) or (not changed.owner and _is_call(use, changed))


def _is_in_a_test(use: Match, file: _File) -> bool:
    """Whether a use is in a test file, or in the `mod tests` that Rust keeps beside its source."""
    around = file.outline.enclosing(use.line) if file.outline else []
    return may_be_a_test(use.path) or any(entry.definition.name in ("test", "tests") for entry in around)


def _is_inside_a_definition(match: Match, changed: ChangedName, outline: Outline) -> bool:
    """Whether a line of the changed file is in the changed definition, or in a type with a namesake."""
    around = {entry.definition.name for entry in outline.enclosing(match.line)}
    other_owners = {entry.owner for entry in outline.named(changed.name)} - {changed.owner}
    return (changed.name in around or bool(around & other_owners)) and not _receiver_fits(match, changed)


def _is_spelled_like_a_use(match: Match, changed: ChangedName) -> bool:
    """Whether a line may use the name.

    Where the syntax shows the difference, a member with a common name must be written as a member, not as a variable.
    """
    if not changed.owner or changed.kind == "type" or family_of(match.path) not in _EXPLICIT_MEMBERS:
        return True
    if not _is_common(changed.name):
        return True
    return bool(re.search(rf"(?:\.|->|::\$?){re.escape(changed.name)}(?!\w)", match.text))


def _receiver_fits(match: Match, changed: ChangedName) -> bool:
    """Whether the name follows something that is called like its owner, as in `cart.total()`."""
    origin = _squeeze(changed.owner or stem(changed.old_path))
    receivers = re.findall(rf"\b(\w+)(?:\(\))?[?!]?(?:\.|->|::){re.escape(changed.name)}(?!\w)", match.text)
    return bool(origin) and any(
        receiver.endswith(origin) or (len(receiver) >= _MIN_RECEIVER_LENGTH and receiver in origin)
        for receiver in map(_squeeze, receivers)
    )


def _squeeze(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()


def _doubt(use: Match, changed: ChangedName) -> int:
    """Rank a use from 0, the surest, to 2.

    A call shows more than a mention, and a common name is surest after a fitting receiver.
    """
    may_be_a_namesake = bool(changed.owner) and _is_common(changed.name) and not _receiver_fits(use, changed)
    return may_be_a_namesake + (not _is_call(use, changed))


def _is_call(use: Match, changed: ChangedName) -> bool:
    return f"{changed.name}(" in use.text or f"<{changed.name} " in use.text
