"""Finding the files that hold a name, by text, so that only those need parsing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pullwright.domain.paths import is_source, may_be_a_test
from pullwright.git.objects import Match, Tree

_MAX_MATCHES = 20_000
_MAX_NAME_LENGTH = 200
_MINIFIED_LINE_LENGTH = 1000
_GENERATED = re.compile(
    r"(?:[.-]min\.\w+|\.(?:js|css)\.map|\.lock|\.lockfile|[.-]lock\.(?:json|ya?ml)|\bgo\.sum|shrinkwrap\.json)$"
)


@dataclass(frozen=True, kw_only=True)
class TextMatches:
    """The lines that hold any of the searched names as a whole word, by path."""

    by_path: Mapping[str, Sequence[Match]]
    is_complete: bool


def search_words(tree: Tree, names: Sequence[str]) -> TextMatches:
    """Find the lines that hold any of the names as a whole word.

    Source comes first, then tests. Lock files and minified files are left out.
    """
    words = [name for name in names if 0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()]
    if not words:
        return TextMatches(by_path={}, is_complete=True)
    search = tree.grep(words, flags=("-F", "-w"), limit=_MAX_MATCHES)
    by_path: dict[str, list[Match]] = {}
    for match in search.matches:
        if len(match.text) < _MINIFIED_LINE_LENGTH:
            by_path.setdefault(match.path, []).append(match)
    paths = [path for path in by_path if not _GENERATED.search(path)]
    paths.sort(key=lambda path: (may_be_a_test(path), not is_source(path)))
    was_cut_short = len(search.matches) >= _MAX_MATCHES or search.ran_out_of_time
    return TextMatches(
        by_path={path: by_path[path] for path in paths},
        is_complete=not was_cut_short and not any(map(is_source, tree.absent)),
    )
