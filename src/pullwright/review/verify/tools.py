"""The tools that a reviewer may call. Docstrings and descriptions of their arguments are sent to the model."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field

from pullwright.llm import reading
from pullwright.llm.tools import Tool
from pullwright.review.checks.run import Evidence
from pullwright.review.verify.claims import place
from pullwright.review.verify.proofs import Prover
from pullwright.workspace.change import Change
from pullwright.workspace.objects import Tree

Side = Literal["head", "base"]
_LONGEST_COMMAND_S = 60


class ReadFile(reading.ReadFile):
    """Read numbered lines of a file, 200 at most."""

    side: Side | None = Field(None, description="Default head.")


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
            Tool("list_files", reading.ListFiles, partial(reading.list_files, self.change.head)),
            Tool("search", reading.Search, partial(reading.search, self.change.head)),
        ]
        if self.evidence.lab:
            tools += [Tool("run_command", RunCommand, self._run), Tool("try_proof", TryProof, self._try_proof)]
        if self.evidence.suite:
            tools.append(Tool("run_tests", RunTests, self._run_tests))
        return tools

    def _tree(self, side: Side | None) -> Tree:
        return self.change.base if side == "base" else self.change.head

    def _read(self, ask: ReadFile) -> str:
        return reading.read_file(self._tree(ask.side), ask, f" in the {ask.side or 'head'}")

    def _run(self, ask: RunCommand) -> str:
        assert self.evidence.lab
        timeout_s = min(self.timeout_s, _LONGEST_COMMAND_S)
        return reading.run_command(self.evidence.lab, self._tree(ask.side), ask.command, timeout_s)

    def _run_tests(self, ask: RunTests) -> str:
        assert self.evidence.suite
        return reading.run_tests(self.evidence.suite, self._tree(ask.side), ask.paths)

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
