"""The verifier's tools. Docstrings and descriptions of their arguments are sent to the model."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field

from pullwright.code.symbols import Lookup, Symbols
from pullwright.domain.diff import numbered
from pullwright.domain.text import count, cut_line, valid
from pullwright.git.change import Change
from pullwright.git.objects import Tree
from pullwright.llm.chat import ToolSpec
from pullwright.llm.tool_use import tree_tools
from pullwright.llm.tool_use.tools import Tool, spec_of
from pullwright.review.answers import Edit
from pullwright.review.checks.run import ChecksRun
from pullwright.review.verify.claims import place
from pullwright.review.verify.proofs import Prover

Side = Literal["head", "base"]
_LONGEST_COMMAND_S = 60
_DEFINITIONS_IN_FULL = 3
_DEFINITION_LINES = 80
_INCOMPLETE = "[The search was stopped at its limit, so there may be more.]"


class ReadFile(tree_tools.ReadFile):
    """Read numbered lines of a file, 200 at most."""

    side: Side | None = Field(None, description="Default head.")


class Definition(BaseModel):
    """Show the code that defines a function, type or constant."""

    name: str = Field(description="Such as total or Cart.total.")


class References(BaseModel):
    """List the lines that use a name."""

    name: str


class RunCommand(BaseModel):
    """Run a shell command at the root of a fresh copy. There is no network and no .git, and nothing is kept."""

    command: str
    side: Side | None = None


class RunTests(BaseModel):
    """Run existing test files."""

    paths: list[str]
    side: Side | None = None


class TryProof(BaseModel):
    """Run a new test file on the head and the base, and learn whether it counts as proof.

    If it calls code that the base lacks, also give path, quote and replacement: it then counts if it passes
    with your fix."""

    proof_path: str
    proof_code: str
    path: str | None = None
    quote: str | None = None
    replacement: str | None = None
    more_edits: list[Edit] = []


_READING: dict[str, type[BaseModel]] = {
    "read_file": ReadFile,
    "list_files": tree_tools.ListFiles,
    "search": tree_tools.Search,
    "definition": Definition,
    "references": References,
}
_RUNNING: dict[str, type[BaseModel]] = {"run_command": RunCommand, "run_tests": RunTests, "try_proof": TryProof}


def tool_specs(*, may_run_code: bool) -> list[ToolSpec]:
    """List the tools as a request names them. The find stage sends this list too, before any check has ended."""
    return [spec_of(name, arguments) for name, arguments in (_READING | (_RUNNING if may_run_code else {})).items()]


@dataclass(kw_only=True)
class Toolbox:
    """The tools of one conversation with the verifier. `proofs` holds the proof that was last tried at each path."""

    change: Change
    checks: ChecksRun
    symbols: Symbols
    prover: Prover | None
    timeout_s: float
    proofs: dict[str, TryProof] = field(default_factory=dict)

    def tools(self) -> list[Tool[Any]]:
        """Return the tools that can run in this review."""
        head, testbed = self.change.head, self.checks.testbed
        tools: list[Tool[Any]] = [
            Tool(name="read_file", arguments=ReadFile, run=self._read),
            Tool(
                name="list_files",
                arguments=tree_tools.ListFiles,
                run=lambda arguments: tree_tools.list_files(head, arguments),
            ),
            Tool(name="search", arguments=tree_tools.Search, run=lambda arguments: tree_tools.search(head, arguments)),
            Tool(name="definition", arguments=Definition, run=self._definition),
            Tool(name="references", arguments=References, run=self._references),
        ]
        if testbed:
            tools.append(Tool(name="run_command", arguments=RunCommand, run=self._run, keeps_end=True))
            tools.append(Tool(name="try_proof", arguments=TryProof, run=self._try_proof))
        if testbed and self.checks.tests.runs:
            tools.append(
                Tool(
                    name="run_tests",
                    arguments=RunTests,
                    run=lambda arguments: tree_tools.run_tests(testbed, self._tree(arguments.side), arguments.paths),
                )
            )
        return tools

    def _tree(self, side: Side | None) -> Tree:
        return self.change.base if side == "base" else self.change.head

    def _read(self, arguments: ReadFile) -> str:
        return tree_tools.read_file(self._tree(arguments.side), arguments, f" in the {arguments.side or 'head'}")

    def _definition(self, arguments: Definition) -> str:
        lookup = self.symbols.definitions(arguments.name)
        in_full = lookup.locations[:_DEFINITIONS_IN_FULL]
        blocks = []
        for location in in_full:
            lines = self.change.head.shown_lines(location.path)
            last = min(location.last_line, location.line + _DEFINITION_LINES - 1, len(lines))
            blocks.append(f"### {valid(location.path)}")
            blocks += (numbered(number, " ", _shown(lines[number - 1])) for number in range(location.line, last + 1))
            if last < location.last_line:
                blocks.append(f"[{count(location.last_line - last, 'more line')}: use read_file from line {last + 1}.]")
        rest = self._lines_of(Lookup(locations=lookup.locations[len(in_full) :], is_complete=lookup.is_complete))
        return "\n".join([*blocks, *rest]) or "No file of the head defines or mentions that name."

    def _references(self, arguments: References) -> str:
        return (
            "\n".join(self._lines_of(self.symbols.references(arguments.name))) or "Nothing in the head uses that name."
        )

    def _lines_of(self, lookup: Lookup) -> list[str]:
        files = {path: self.change.head.shown_lines(path) for path in {location.path for location in lookup.locations}}
        lines = []
        for location in lookup.locations:
            text = "".join(files[location.path][location.line - 1 : location.line]).strip()
            inside = f" (in {location.inside})" if location.inside else ""
            lines.append(
                f"{valid(location.path)}:{location.line}{inside}: {cut_line(text, tree_tools.LONGEST_FOUND_LINE)}"
            )
        return lines if lookup.is_complete else [*lines, _INCOMPLETE]

    def _run(self, arguments: RunCommand) -> str:
        assert self.checks.testbed
        timeout_s = min(self.timeout_s, _LONGEST_COMMAND_S)
        return tree_tools.run_command(
            self.checks.testbed.sandbox_session, self._tree(arguments.side), arguments.command, timeout_s
        )

    def _try_proof(self, arguments: TryProof) -> str:
        assert self.prover
        fix = None
        if arguments.path and arguments.quote and arguments.replacement:
            placed = place(
                self.change,
                arguments.path,
                arguments.quote,
                near=0,
                replacement=arguments.replacement,
                more_edits=arguments.more_edits,
            )
            if placed is None:
                return f"Not run: that quote is not in {arguments.path}. Copy whole lines from the head."
            fix = placed.fix
        path = arguments.proof_path.removeprefix("./")
        self.proofs[path] = arguments
        trial = self.prover.trial(path, arguments.proof_code, fix, about=arguments.path)
        lead = {"reproduced": "Reproduced. ", "passes": "Refuted. ", "nothing": ""}[trial.result]
        return lead + trial.verdict + (f"\nOn the head:\n{trial.output}" if trial.output else "")


def _shown(line: str) -> str:
    return cut_line(line.removesuffix("\r"), tree_tools.LONGEST_READ_LINE)
