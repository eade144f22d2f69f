"""Tools with which a model reads a tree, and runs commands and tests on it.

The docstrings and descriptions of the argument classes are sent to the model.
"""

from pydantic import BaseModel, Field

from pullwright.domain.diff import numbered
from pullwright.domain.findings import TestId
from pullwright.domain.secrets import redact
from pullwright.domain.text import as_utf8, count, cut_line, decode, is_garbled
from pullwright.git.objects import LINK, Tree
from pullwright.sandbox.session import SandboxSession
from pullwright.sandbox.snapshot import Version
from pullwright.testing.selection import owner
from pullwright.testing.testbed import Testbed

LONGEST_READ_LINE = 500
LONGEST_FOUND_LINE = 200
_LONGEST_REST = 2000
_PAGE_LINES = 200
_MOST_MATCHES = 60
_SNIFFED_BYTES = 8000
_MOST_NULS = 10


class ReadFile(BaseModel):
    """Read numbered lines of a file, 200 at most."""

    path: str
    start_line: int | None = None
    end_line: int | None = None
    start_column: int | None = None


class ListFiles(BaseModel):
    """List a folder."""

    path: str | None = Field(None, description="Default the root.")


class Search(BaseModel):
    """Search the files, as grep -E does."""

    pattern: str
    path: str | None = Field(None, description="A folder, file or glob to stay within.")
    skip: int | None = None


def read_file(tree: Tree, arguments: ReadFile, where: str = "") -> str:
    """Return a page of a file's numbered lines, or say why there is none. `where` ends the message for no file."""
    path = plain(arguments.path)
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
    first = max(1, arguments.start_line or 1)
    if arguments.start_column and arguments.start_column > 1 and first <= len(lines):
        return _rest_of_line(lines[first - 1].removesuffix("\r"), first, arguments.start_column)
    last = min(len(lines), first + _PAGE_LINES - 1, arguments.end_line or len(lines))
    page = [line.removesuffix("\r") for line in lines[first - 1 : max(0, last)]]
    shown = [numbered(number, " ", cut_line(line, LONGEST_READ_LINE)) for number, line in enumerate(page, first)]
    notes = [f"The file has {count(len(lines), 'line')}."]
    if page and last < len(lines):
        notes.append(f"For more, use start_line={last + 1}.")
    if any(len(line) > LONGEST_READ_LINE for line in page):
        notes.append(f"For the rest of a cut line, use its start_line and start_column={LONGEST_READ_LINE + 1}.")
    return "\n".join([*shown, f"[{' '.join(notes)}]"])


def _rest_of_line(line: str, number: int, column: int) -> str:
    """Return a long line from a column on, with a note on how to read further."""
    rest = line[column - 1 :]
    note = f"Line {number} has {count(len(line), 'character')}."
    if len(rest) > _LONGEST_REST:
        note += f" For more, use start_column={column + _LONGEST_REST}."
    return f"{numbered(number, ' ', cut_line(rest, _LONGEST_REST))}\n[{note}]"


def _is_binary(data: bytes) -> bool:
    return is_garbled(data) or data[:_SNIFFED_BYTES].count(b"\0") > _MOST_NULS


def list_files(tree: Tree, arguments: ListFiles) -> str:
    """List the names directly inside a folder. Those of folders end in a slash."""
    folder = plain(arguments.path or "")
    prefix = f"{folder}/" if folder else ""
    inside = (path.removeprefix(prefix) for path in tree.entries if path.startswith(prefix))
    names = dict.fromkeys("".join(path.partition("/")[:2]) for path in inside)
    return "\n".join(names) or f"There is no folder {folder}."


def search(tree: Tree, arguments: Search) -> str:
    """Return a page of the lines that match a pattern, with secrets redacted."""
    pattern = arguments.pattern.replace(r"\d", "[0-9]")
    skip = max(0, arguments.skip or 0)
    end = skip + _MOST_MATCHES
    result = tree.searchable.grep([pattern], flags=["-E"], within=plain(arguments.path or ""), limit=end + 1)
    matches = result.matches[skip:end]
    files = {path: tree.shown_lines(path) for path in {match.path for match in matches}}
    texts = []
    for path, line, text in matches:
        # Take it from the redacted file, as a line from inside a private key does not look like a secret on its own.
        redacted = files[path][line - 1 : line]
        texts.append((redacted[0] if redacted else redact(text)).removesuffix("\r"))
    lines = [
        f"{match.path}:{match.line}: {cut_line(text, LONGEST_FOUND_LINE)}"
        for match, text in zip(matches, texts, strict=True)
    ]
    if any(len(text) > LONGEST_FOUND_LINE for text in texts):
        lines.append(f"[For the rest of a cut line, use read_file with start_column={LONGEST_FOUND_LINE + 1}.]")
    if len(result.matches) > end:
        lines.append(f"[There are more matches: use skip={end}, or narrow the search.]")
    elif result.ran_out_of_time:
        lines.append("[The search ran out of time, so it may have missed matches; narrow it.]")
    return "\n".join(lines) or ("No more matches." if result.matches else "No match.")


def run_command(sandbox_session: SandboxSession, tree: Tree, command: str, timeout_s: float) -> str:
    """Run a shell command on a tree in the sandbox, and return its output and how it ended."""
    run = sandbox_session.run(Version(tree), command, timeout_s=timeout_s)
    return f"{run.output.rstrip()}\n[{run.ending}]".lstrip("\n")


def run_tests(testbed: Testbed, tree: Tree, paths: list[str]) -> str:
    """Run some tests, each in its own suite; or else every suite that the change and any edits can affect."""
    tests = []
    for path in paths:
        file, _, name = plain(path).partition("::")
        tests.append(TestId(file, name))
    if missing := [test.file for test in tests if test.file not in tree.entries]:
        return f"There is no file {missing[0]}."
    projects, edited = testbed.projects(tree), testbed.edited_in(tree)
    owners = [owner(projects, test.file) for test in tests]
    if None in owners:
        return f"No test suite runs {tests[owners.index(None)].file}."
    lines = []
    for definition in [project for project in projects if project in owners] or testbed.affected_in(tree):
        only = [test for test, suite in zip(tests, owners, strict=True) if suite is definition]
        results = testbed.suite(definition, edited).run(Version(tree), only)
        if only and results.total == 0 and not results.outcomes:
            return "No test has that name, so nothing ran."
        where = f"In {definition.path}: " if definition.path else ""
        lines.append(f"{where}{results.ran} ran, {len(results.failures)} failed [{results.run.ending}]")
        lines += map(results.describe_failure, results.failures[:5])
    return "\n".join(lines) or "No tests were found."


def plain(path: str) -> str:
    """Normalise a path that a model gave. The root becomes the empty string."""
    path = path.replace("\0", "").removeprefix("./").rstrip("/")
    return "" if path == "." else path
