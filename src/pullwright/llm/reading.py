"""Tools that read a tree. Docstrings and descriptions of their arguments are sent to the model."""

from pydantic import BaseModel, Field

from pullwright.domain.diff import numbered
from pullwright.domain.findings import TestId
from pullwright.domain.secrets import redact
from pullwright.domain.text import as_utf8, count, decode, is_garbled
from pullwright.workspace.lab import Lab
from pullwright.workspace.objects import LINK, Tree
from pullwright.workspace.snapshot import Version
from pullwright.workspace.suite import Suite

_PAGE_LINES, _MOST_MATCHES = 200, 60
_SNIFFED_BYTES, _MOST_NULS = 8000, 10


class ReadFile(BaseModel):
    """Read numbered lines of a file, 200 at most."""

    path: str
    start_line: int | None = None
    end_line: int | None = None


class ListFiles(BaseModel):
    """List a folder."""

    path: str | None = Field(None, description="Default the root.")


class Search(BaseModel):
    """Search the files, as grep -E does."""

    pattern: str
    path: str | None = Field(None, description="A folder, file or glob to stay within.")


def read_file(tree: Tree, ask: ReadFile, where: str = "") -> str:
    path = plain(ask.path)
    if path not in tree.entries:
        return f"There is no file {path}{where}."
    if tree.entries[path].is_absent:
        return f"This clone lacks the content of {path}."
    data = tree.read(path)
    if tree.entries[path].mode == LINK:
        return f"This is a link to {decode(data or b'')}."
    if data is None or _is_binary(as_utf8(data)):
        return "This is not text, or is too large to read. Use search."
    lines = tree.shown_lines(path)
    first = max(1, ask.start_line or 1)
    last = min(len(lines), first + _PAGE_LINES - 1, ask.end_line or len(lines))
    shown = [numbered(number, " ", lines[number - 1].removesuffix("\r")[:500]) for number in range(first, last + 1)]
    return "\n".join([*shown, f"[The file has {count(len(lines), 'line')}.]"])


def _is_binary(data: bytes) -> bool:
    return is_garbled(data) or data[:_SNIFFED_BYTES].count(b"\0") > _MOST_NULS


def list_files(tree: Tree, ask: ListFiles) -> str:
    folder = plain(ask.path or "")
    prefix = f"{folder}/" if folder else ""
    inside = (path.removeprefix(prefix) for path in tree.entries if path.startswith(prefix))
    names = dict.fromkeys("".join(path.partition("/")[:2]) for path in inside)
    return "\n".join(names) or f"There is no folder {folder}."


def search(tree: Tree, ask: Search) -> str:
    pattern = ask.pattern.replace(r"\d", "[0-9]")
    matches, ran_out_of_time = tree.searchable.grep(
        [pattern], flags=["-E"], within=plain(ask.path or ""), limit=_MOST_MATCHES + 1
    )
    texts = {path: tree.shown_lines(path) for path in {each.path for each in matches}}
    lines = [
        # A line from inside a private key does not look like a secret on its own.
        f"{each.path}:{each.line}: {(texts[each.path][each.line - 1 : each.line] or [redact(each.text)])[0][:200]}"
        for each in matches[:_MOST_MATCHES]
    ]
    if len(matches) > _MOST_MATCHES:
        lines.append("[There are more matches; narrow the search.]")
    elif ran_out_of_time:
        lines.append("[The search ran out of time, so it may have missed matches; narrow it.]")
    return "\n".join(lines) or "No match."


def run_command(lab: Lab, tree: Tree, command: str, timeout_s: float) -> str:
    run = lab.run(Version(tree), command, timeout_s=timeout_s)
    return f"{run.output.rstrip()}\n[{run.ending}]".lstrip("\n")


def run_tests(suite: Suite, tree: Tree, paths: list[str]) -> str:
    tests = [TestId(*plain(path).partition("::")[::2]) for path in paths]
    if missing := [test.file for test in tests if test.file not in tree.entries]:
        return f"There is no file {missing[0]}."
    results = suite.run(Version(tree), tests)
    if tests and results.total == 0 and not results.outcomes:
        return "No test has that name, so nothing ran."
    failures = map(results.told, results.failures[:5])
    return "\n".join([f"{results.ran} ran, {len(results.failures)} failed [{results.run.ending}]", *failures])


def plain(path: str) -> str:
    path = path.replace("\0", "").removeprefix("./").rstrip("/")
    return "" if path == "." else path
