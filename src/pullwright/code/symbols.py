"""Where the names in a git tree are defined and used."""

import re
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

from pullwright.code.languages import GRAMMARS, suffix_of
from pullwright.code.outline import Outline, SymbolDefinition
from pullwright.code.parser import Parser
from pullwright.code.search import search_words
from pullwright.domain.limits import MAX_FILE_BYTES, MIB
from pullwright.git.objects import EXECUTABLE, REGULAR, Tree

__all__ = ["Location", "Lookup", "SymbolDefinition", "Symbols"]

_MAX_CACHED_BYTES = 32 * MIB
_BYTES_PER_DEFINITION = 500
_MAX_FILES_A_LOOKUP = 300
_MAX_SECONDS_PER_LOOKUP = 5
_QUALIFIER = re.compile(r"::|->|[.\\]|(?<=\w)#")


@dataclass(frozen=True, kw_only=True)
class Location:
    """The lines of a definition, or the one line of a reference or a text match."""

    path: str
    line: int  # For a definition, the line that holds its name.
    last_line: int
    inside: str = ""  # The name of the innermost enclosing definition, if it is known.


@dataclass(frozen=True, kw_only=True)
class Lookup:
    """The locations that a search found. It is incomplete if a limit of time or files ended it early."""

    locations: tuple[Location, ...]
    is_complete: bool


class _Blob(NamedTuple):
    """The key of a cached outline: a file's content, and the suffix that chooses its grammar."""

    oid: str
    size: int
    suffix: str


@dataclass(frozen=True, kw_only=True)
class _Candidates:
    """The files that hold a name as text: the outlines of those that were parsed, and the matching lines."""

    outlines: dict[str, Outline]
    parsed_matches: list[Location]
    unparsed_matches: list[Location]
    is_complete: bool


class Symbols:
    """Looks up definitions and references in one tree, and parses files as it needs them.

    Several threads may use it at once. Names are matched by their spelling; types are not resolved.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._parser = Parser()
        self._lock = threading.Lock()
        self._cache = OrderedDict[_Blob, Outline | None]()
        self._cached_bytes = 0

    def close(self) -> None:
        """End the parser's process. A later lookup starts another."""
        with self._lock:
            self._parser.close()

    def is_parsed(self, path: str) -> bool:
        """Whether the file is in a language that we parse, is small enough, and could be parsed."""
        return self.outline(path) is not None

    def enclosing(self, path: str, line: int) -> list[SymbolDefinition]:
        """Return the definitions that span a line, outermost first. A file that is not parsed has none."""
        outline = self.outline(path)
        return [entry.definition for entry in outline.enclosing(line)] if outline else []

    def definitions(self, name: str) -> Lookup:
        """Find the definitions of a name, or its text matches if no parsed file defines it.

        `Cart.total` and `Cart::total` find the `total` of `Cart`, or every `total` if `Cart` has none.
        """
        owner, name = _split_qualified(name)
        candidates = self._candidates(name)
        defined = [
            Location(path=path, line=entry.definition.line, last_line=entry.definition.last_line, inside=entry.owner)
            for path, outline in candidates.outlines.items()
            for entry in outline.named(name)
        ]
        owned = [location for location in defined if owner and location.inside == owner]
        locations = owned or defined or candidates.unparsed_matches + candidates.parsed_matches
        return Lookup(locations=tuple(locations), is_complete=candidates.is_complete)

    def references(self, name: str) -> Lookup:
        """Find the lines that use a name: in source, then in tests, then as text in files that are not parsed."""
        _, name = _split_qualified(name)
        candidates = self._candidates(name)
        uses = [
            _line_location(path, line, outline)
            for path, outline in candidates.outlines.items()
            for line in outline.references.get(name, ())
        ]
        return Lookup(locations=(*uses, *candidates.unparsed_matches), is_complete=candidates.is_complete)

    def outline(self, path: str) -> Outline | None:
        """Return everything that a parse says about a file, or None if it is not parsed."""
        entry, suffix = self._tree.entries.get(path), suffix_of(path)
        if not entry or suffix not in GRAMMARS or entry.mode not in (REGULAR, EXECUTABLE):
            return None
        if entry.size > MAX_FILE_BYTES:
            return None
        blob = _Blob(entry.oid, entry.size, suffix)
        with self._lock:
            if blob not in self._cache:
                self._cache[blob] = self._parser.parse(suffix, self._tree.read(path) or b"")
                self._cached_bytes += _estimate_bytes(blob, self._cache[blob])
            self._cache.move_to_end(blob)
            while self._cached_bytes > _MAX_CACHED_BYTES and len(self._cache) > 1:
                self._cached_bytes -= _estimate_bytes(*self._cache.popitem(last=False))
            return self._cache[blob]

    def _candidates(self, name: str) -> _Candidates:
        """Find the files that hold a name, and parse as many of them as the limits allow."""
        matches = search_words(self._tree, [name])
        deadline = time.monotonic() + _MAX_SECONDS_PER_LOOKUP
        outlines: dict[str, Outline] = {}
        parsed: list[Location] = []
        unparsed: list[Location] = []
        is_complete = matches.is_complete
        for path, lines in matches.by_path.items():
            if suffix_of(path) in GRAMMARS and (len(outlines) >= _MAX_FILES_A_LOOKUP or time.monotonic() > deadline):
                is_complete = False
                continue
            if outline := self.outline(path):
                outlines[path] = outline
            (parsed if outline else unparsed).extend(_line_location(path, match.line, outline) for match in lines)
        return _Candidates(outlines=outlines, parsed_matches=parsed, unparsed_matches=unparsed, is_complete=is_complete)


def _estimate_bytes(blob: _Blob, outline: Outline | None) -> int:
    """Estimate the memory that a cached outline takes. Its references grow with the size of the source."""
    return blob.size + _BYTES_PER_DEFINITION * len(outline.entries) if outline else 0


def _split_qualified(name: str) -> tuple[str, str]:
    """Split `shop.Cart.total` into its owner `Cart` and its name `total`."""
    *owners, last = _QUALIFIER.split(name.strip().removesuffix("()"))
    return owners[-1] if owners else "", last


def _line_location(path: str, line: int, outline: Outline | None) -> Location:
    """Return the location of one line, with the name of the innermost definition around it."""
    around = outline.enclosing(line) if outline else []
    return Location(path=path, line=line, last_line=line, inside=around[-1].definition.name if around else "")
