"""The tools that a reviewer may call. Docstrings and descriptions of their arguments are sent to the model."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field

from pullwright.domain.findings import TestId
from pullwright.domain.secrets import redact
from pullwright.domain.text import count, decode
from pullwright.llm.tools import Tool
from pullwright.review.claims import place
from pullwright.review.evidence import Evidence
from pullwright.review.listing import numbered
from pullwright.review.proof import Prover
from pullwright.workspace.change import Change
from pullwright.workspace.objects import LINK, Tree
from pullwright.workspace.snapshot import Version

Side = Literal["head", "base"]
_PAGE_LINES, _MOST_MATCHES, _LONGEST_COMMAND_S = 200, 60, 60


class ReadFile(BaseModel):
    """Read numbered lines of a file, 200 at most."""

    path: str
    start_line: int | None = None
    end_line: int | None = None
    side: Side | None = Field(None, description="Default head.")


class ListFiles(BaseModel):
    """List a folder of the head."""

    path: str | None = Field(None, description="Default the root.")


class Search(BaseModel):
    """Search the head's files, as grep -E does."""

    pattern: str
    path: str | None = Field(None, description="A folder, file or glob to stay within.")


class RunCommand(BaseModel):
    """Run a shell command at the root of a fresh copy, with the project's dependencies.

    There is no network and no .git, and nothing is kept between calls."""

    command: str
    side: Side | None = Field(None, description="Default head.")


class RunTests(BaseModel):
    """Run existing test files. The whole suite has run on the head already."""

    paths: list[str]
    side: Side | None = Field(None, description="Default head.")


class TryProof(BaseModel):
    """Run a new test file on the head and the base, and learn whether it counts as proof.

    If it calls code that the base lacks, also give path, quote and replacement: it then counts if it passes
    with your fix."""

    proof_path: str = Field(description="A new file beside the project's tests, named as they are.")
    proof_code: str
    path: str | None = None
    quote: str | None = None
    replacement: str | None = None


@dataclass
class Toolbox:
    """One reviewer's tools. `proofs` holds the code last tried at each path."""

    change: Change
    evidence: Evidence
    prover: Prover | None
    timeout_s: float
    proofs: dict[str, str] = field(default_factory=dict)

    def tools(self) -> list[Tool[Any]]:
        tools: list[Tool[Any]] = [
            Tool("read_file", ReadFile, self._read),
            Tool("list_files", ListFiles, self._list),
            Tool("search", Search, self._search),
        ]
        if self.evidence.lab:
            tools += [Tool("run_command", RunCommand, self._run), Tool("try_proof", TryProof, self._try_proof)]
        if self.evidence.suite:
            tools.append(Tool("run_tests", RunTests, self._run_tests))
        return tools

    def _tree(self, side: Side | None) -> Tree:
        return self.change.base if side == "base" else self.change.head

    def _read(self, ask: ReadFile) -> str:
        tree, path = self._tree(ask.side), _plain(ask.path)
        if path not in tree.entries:
            return f"There is no file {path} in the {ask.side or 'head'}."
        data = tree.read(path)
        if tree.entries[path].mode == LINK:
            return f"This is a link to {decode(data or b'')}."
        if data is None or data[:8000].count(b"\0") > 10:
            return "This is not text, or is too large to read. Use search."
        lines = tree.shown_lines(path)
        first = max(1, ask.start_line or 1)
        last = min(len(lines), first + _PAGE_LINES - 1, ask.end_line or len(lines))
        shown = [numbered(number, " ", lines[number - 1].removesuffix("\r")[:500]) for number in range(first, last + 1)]
        return "\n".join([*shown, f"[The file has {count(len(lines), 'line')}.]"])

    def _list(self, ask: ListFiles) -> str:
        folder = _plain(ask.path or "")
        prefix = f"{folder}/" if folder else ""
        inside = (path.removeprefix(prefix) for path in self.change.head.entries if path.startswith(prefix))
        names = dict.fromkeys("".join(path.partition("/")[:2]) for path in inside)
        return "\n".join(names) or f"There is no folder {folder}."

    def _search(self, ask: Search) -> str:
        pattern = ask.pattern.replace(r"\d", "[0-9]")
        matches = self.change.head.grep([pattern], flags=["-E"], within=_plain(ask.path or ""), limit=_MOST_MATCHES + 1)
        texts = {path: self.change.head.shown_lines(path) for path in {each.path for each in matches}}
        lines = [
            # A line from inside a private key does not look like a secret on its own.
            f"{each.path}:{each.line}: {(texts[each.path][each.line - 1 : each.line] or [redact(each.text)])[0][:200]}"
            for each in matches[:_MOST_MATCHES]
        ]
        more = ["[There are more matches; narrow the search.]"] if len(matches) > _MOST_MATCHES else []
        return "\n".join(lines + more) or "No match."

    def _run(self, ask: RunCommand) -> str:
        assert self.evidence.lab
        timeout_s = min(self.timeout_s, _LONGEST_COMMAND_S)
        run = self.evidence.lab.run(Version(self._tree(ask.side)), ask.command, timeout_s=timeout_s)
        return f"{run.output.rstrip()}\n[{run.ending}]".lstrip("\n")

    def _run_tests(self, ask: RunTests) -> str:
        assert self.evidence.suite
        tree = self._tree(ask.side)
        tests = [TestId(*_plain(path).partition("::")[::2]) for path in ask.paths]
        if missing := [test.file for test in tests if test.file not in tree.entries]:
            return f"There is no file {missing[0]}."
        results = self.evidence.suite.run(Version(tree), tests)
        failures = [f"FAILED {test}\n{results.message(test, 1200)}" for test in results.failures[:5]]
        return "\n".join([f"{results.ran} ran, {len(results.failures)} failed [{results.run.ending}]", *failures])

    def _try_proof(self, ask: TryProof) -> str:
        assert self.prover
        fix = None
        if ask.path and ask.quote and ask.replacement:
            placed = place(self.change, ask.path, ask.quote, near=0, replacement=ask.replacement)
            if placed is None:
                return f"Not run: that quote is not in {ask.path}. Copy whole lines from the head."
            fix = placed.fix
        path = ask.proof_path.removeprefix("./")
        self.proofs[path] = ask.proof_code
        trial = self.prover.trial(path, ask.proof_code, fix, about=ask.path)
        lead = {"reproduced": "Reproduced. ", "passes": "Refuted. ", "nothing": ""}[trial.result]
        return lead + trial.verdict + (f"\nOn the head:\n{trial.output}" if trial.output else "")


def _plain(path: str) -> str:
    path = path.replace("\0", "").removeprefix("./").rstrip("/")
    return "" if path == "." else path
