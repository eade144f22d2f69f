"""The tools that a model works with in a turn. The docstrings and descriptions of their arguments are sent to it.

Edits make a new git tree, and commands run on a copy of it. So nothing that a command writes can reach a commit.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import BaseModel, Field

from pullwright.domain.configuration.schema import Config
from pullwright.domain.errors import PullwrightError
from pullwright.domain.findings import Finding
from pullwright.domain.limits import MAX_FILE_BYTES
from pullwright.domain.paths import folders_of, stays_inside
from pullwright.domain.secrets import REDACTED
from pullwright.domain.text import as_utf8, count, count_cut_marks, decode, encode, is_garbled, is_utf16, one_line
from pullwright.git.change import Change
from pullwright.git.objects import EXECUTABLE, REGULAR, SUBMODULE, Tree
from pullwright.llm.tool_use import tree_tools
from pullwright.llm.tool_use.tools import Tool
from pullwright.review.verify.replay import replay_proof
from pullwright.sandbox.backend import CannotRun
from pullwright.sandbox.session import SandboxSession
from pullwright.testing.testbed import Testbed
from pullwright.threads.fixes import LONGEST_SHOWN_PATCH, Fix, FixRefused, FixTrial, checked_change, is_guarded, try_out
from pullwright.threads.hidden_text import copied_placeholder, lost_line_end

_LONGEST_COMMAND_S = 120


class GitHistory(BaseModel):
    """See the history of the commit that you started from: the last commits, one commit's diff, or who last changed
    some lines."""

    what: Literal["log", "show", "blame"]
    path: str | None = Field(None, description="Needed for blame.")
    commit: str | None = Field(None, description="For show: a commit's id.")
    start_line: int | None = Field(None, description="For blame: the first of 40 lines.")


class EditFile(BaseModel):
    """Replace text in a file. `old` must occur exactly once. Leave out the line numbers that read_file shows."""

    path: str
    old: str = Field(min_length=1)
    new: str


class WriteFile(BaseModel):
    """Create a file, or replace all of it."""

    path: str
    content: str


class DeleteFile(BaseModel):
    """Delete a file."""

    path: str


class RunCommand(BaseModel):
    """Run a shell command at the root of a fresh copy that has your edits and the project's dependencies.

    There is no network and no git history. What it writes is not kept. It may take two minutes."""

    command: str


class RunTests(BaseModel):
    """Run tests, with your edits."""

    paths: list[str] = Field([], description="Test files, or ids such as file::Class::test. Empty for all.")


class DeliverFix(BaseModel):
    """Hand in all your edits as one commit. The whole test suite is run first, on the new code and on the old, and
    the fix comes back to you if it breaks a test. If you edit afterwards, call this again."""

    title: str = Field(min_length=1, max_length=100, description="The commit's subject, in the imperative.")
    body: str = Field(
        max_length=4000, description="The pull request's description: the cause and the change. No test results."
    )


class WithdrawFinding(BaseModel):
    """Withdraw the finding that this review thread is about, because you have checked that it is wrong or is meant."""


@dataclass(frozen=True, kw_only=True)
class TurnPowers:
    """What a turn may do. One that `is_tainted` has read a stranger's text, and its fix may then need approval."""

    may_deliver: bool
    may_withdraw: bool
    is_tainted: bool
    needs_approval: bool


@dataclass(kw_only=True)
class Workbench:
    """The tools of one turn, and the state that they change: the edited `tree` and the delivered `fix`.

    `testbed` is called at first need, since set-up is slow, and raises CannotRun. `rules` is the trusted tree from
    which config and rule files are read. An automatic turn has a `vet`, which says why a change needs a person's
    approval. `unfixed` are the `findings` whose proofs still fail with the fix.
    """

    start: Tree
    commit: str
    rules: Tree
    config: Config
    config_paths: Sequence[str]
    testbed: Callable[[], Testbed]
    now: int
    powers: TurnPowers
    vet: Callable[[Change], str] | None = None
    more_tools: Sequence[Tool[Any]] = ()
    findings: Sequence[Finding] = ()
    fix: Fix | None = None
    unfixed: Sequence[Finding] = ()
    withdraws: bool = False
    tree: Tree = field(init=False)
    _was_told_of_proofs: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.tree = self.start

    def tools(self) -> list[Tool[Any]]:
        """Return the tools that this turn's powers allow."""
        timeout_s = min(self.config.tests.timeout_s, _LONGEST_COMMAND_S)
        tools: list[Tool[Any]] = [
            Tool(
                name="read_file",
                arguments=tree_tools.ReadFile,
                run=lambda arguments: tree_tools.read_file(self.tree, arguments),
            ),
            Tool(
                name="list_files",
                arguments=tree_tools.ListFiles,
                run=lambda arguments: tree_tools.list_files(self.tree, arguments),
            ),
            Tool(
                name="search",
                arguments=tree_tools.Search,
                run=lambda arguments: tree_tools.search(self.tree, arguments),
            ),
            Tool(name="git_history", arguments=GitHistory, run=self._history),
            Tool(name="edit_file", arguments=EditFile, run=self._edit),
            Tool(name="write_file", arguments=WriteFile, run=self._replace),
            Tool(name="delete_file", arguments=DeleteFile, run=lambda arguments: self._write(arguments.path, None)),
            Tool(
                name="run_command",
                arguments=RunCommand,
                run=lambda arguments: tree_tools.run_command(
                    self._sandbox_session(), self.tree, arguments.command, timeout_s
                ),
                keeps_end=True,
            ),
            Tool(
                name="run_tests",
                arguments=RunTests,
                run=lambda arguments: tree_tools.run_tests(self._for_tests(), self.tree, arguments.paths),
            ),
        ]
        if self.powers.may_deliver:
            tools.append(Tool(name="deliver_fix", arguments=DeliverFix, run=self._deliver))
        if self.powers.may_withdraw:
            tools.append(Tool(name="withdraw_finding", arguments=WithdrawFinding, run=self._withdraw))
        return [*tools, *self.more_tools]

    def _sandbox_session(self) -> SandboxSession:
        """Return the sandbox session, with the dependencies of the suites that the work so far can affect."""
        testbed = self.testbed()
        for suite in testbed.affected_in(self.tree) if testbed.rules.enabled else ():
            testbed.suite(suite)
        return testbed.sandbox_session

    def _for_tests(self) -> Testbed:
        """Return the testbed. Raises CannotRun if the config turns tests off."""
        if not self.testbed().rules.enabled:
            raise CannotRun("`tests.enabled` is false")
        return self.testbed()

    def _history(self, arguments: GitHistory) -> str:
        git = self.start.objects.git.with_env(GIT_LITERAL_PATHSPECS="1")
        paths = ["--", *filter(None, [tree_tools.plain(arguments.path or "")])]
        if not self.commit:
            return "There is no commit yet."
        if arguments.what == "log":
            return git.line("log", "-30", "--format=%h %as %an: %s", self.commit, *paths)
        if arguments.what == "blame":
            data = self.start.read(tree_tools.plain(arguments.path or "")) or b""
            if is_utf16(data) or is_garbled(data):
                return "Git can blame only UTF-8 text. Use log."
            return git.line("blame", "--date=short", f"-L{max(1, arguments.start_line or 1)},+40", self.commit, *paths)
        # The mirror holds other threads' commits too.
        commit = arguments.commit or self.commit
        if (
            not re.fullmatch(r"[0-9a-f]{4,64}", commit)
            or git.line_or_none("merge-base", "--is-ancestor", commit, self.commit) is None
        ):
            return "That is not the id of a commit in this history."
        return decode(git.head(MAX_FILE_BYTES, "show", "--stat", "--patch", "--format=%h %as %an%n%B", commit, *paths))

    def _edit(self, arguments: EditFile) -> str:
        path = tree_tools.plain(arguments.path)
        if (data := self.tree.read(path)) is None:
            return f"There is no file {path} that can be edited."
        text, old, new = decode(as_utf8(data)), arguments.old, arguments.new
        has_only_windows_endings = text.count("\r\n") == text.count("\n") > 0
        if has_only_windows_endings:
            old, new = (re.sub(r"\r?\n", "\r\n", snippet) for snippet in (old, new))
        if (times := text.count(old)) != 1:
            advice = "Add lines around it." if times else "Copy it exactly, with its indentation."
            if not times and (REDACTED in old or count_cut_marks(old)):
                advice = f"Leave out {REDACTED} and the mark of a cut line, which are not in the file."
            return f"Not edited: `old` occurs {count(times, 'time')} in {path}. {advice}"
        return self._write(path, encode(text.replace(old, new)))

    def _replace(self, arguments: WriteFile) -> str:
        path = tree_tools.plain(arguments.path)
        if path in self.tree.entries and self.tree.read(path) is None and self.tree.entries[path].mode != SUBMODULE:
            raise FixRefused(f"{path} cannot be read here, so it cannot be replaced.")
        if loss := lost_line_end(self.tree.text(path), arguments.content):
            raise FixRefused(f"{path} was not written: {loss}")
        return self._write(arguments.path, encode(arguments.content))

    def _write(self, given: str, data: bytes | None) -> str:
        """Write `data` to the path that the model has `given`, or delete that file if `data` is None."""
        path, entries = tree_tools.plain(given), self.tree.entries
        entry = entries.get(path)
        if not stays_inside(path) or any(folder in entries for folder in folders_of(path)):
            raise FixRefused(f"{one_line(given)} is not a path for a file of this project.")
        is_folder = any(name.startswith(f"{path}/") for name in entries)
        if is_folder or (entry and entry.mode not in (REGULAR, EXECUTABLE)):
            raise FixRefused(f"{path} is a link, a submodule or a folder.")
        if data is None and not entry:
            raise FixRefused(f"There is no file {path}.")
        if data is not None and is_utf16(self.tree.read(path) or b""):
            raise FixRefused(f"{path} is UTF-16, which a fix cannot change. Say in your reply what to change in it.")
        if len(data or b"") > MAX_FILE_BYTES:
            raise FixRefused("That is too large for a file.")
        if data is not None and (loss := copied_placeholder(self.tree.text(path), decode(data))):
            raise FixRefused(f"{path} was not written: {loss}")
        tree = self.tree.with_file(path, data, entry.mode if entry else REGULAR)
        if (path in tree.entries) != (data is not None):
            raise FixRefused(f"Git does not allow the path {one_line(path)}.")
        self.tree = tree
        return f"{'Deleted' if data is None else 'Wrote'} {path}."

    def _deliver(self, arguments: DeliverFix) -> str:
        """Check and test the edits, keep them as the turn's fix, and tell the model what to do next."""
        self.fix = None
        change, patch = checked_change(self.start, self.tree, self.commit)
        guarded = is_guarded(change.files, self.rules, self.config_paths)
        held = self.vet(change) if self.vet else ""
        if (guarded or held or self.powers.needs_approval) and len(encode(patch)) > LONGEST_SHOWN_PATCH:
            raise FixRefused(
                f"This fix must be shown to a person, so it may have at most {LONGEST_SHOWN_PATCH:,} bytes."
            )
        try:
            testbed = self._for_tests()
            edited = testbed.edited_in(self.tree)
            trial = try_out(change, [testbed.suite(suite, edited) for suite in testbed.affected_in(self.tree)])
            trial = self._with_proofs(trial, testbed)
        except CannotRun as error:
            trial = FixTrial(untested=one_line(error.cause, 400))
        self.fix = Fix(
            title=one_line(arguments.title),
            body=arguments.body,
            base=self.commit,
            patch=patch,
            time=self.now,
            is_guarded=guarded,
            untested=trial.untested,
            tests_ran=trial.ran,
            mended=trial.mended,
            still_failing=trial.still_failing,
            is_tainted=self.powers.is_tainted,
            is_automatic=bool(self.vet),
            held=held,
        )
        if held:
            advice = "Deliver a fix without that if you can. Else reply, and say why it is right."
            return f"This will not be pushed unless a person allows it: {held}. {advice}"
        if trial.untested:
            return f"Accepted, but it could not be tested: {trial.untested}. Now reply, and claim no test result."
        if not trial.mended:
            return "Accepted, but no test fails without it. If one could, add it and deliver again. Else reply."
        return "\n".join(
            [f"Accepted: {trial.ran} ran, none broke. Failed before and pass now:", *trial.mended, "Now reply."]
        )

    def _with_proofs(self, trial: FixTrial, testbed: Testbed) -> FixTrial:
        """Run the findings' proofs on the fix. It goes back to the agent once if any still fails."""
        results = {
            finding: replay_proof(finding.proof, testbed, self.tree) for finding in self.findings if finding.proof
        }
        self.unfixed = [finding for finding, replayed in results.items() if replayed.result == "fails"]
        if self.unfixed and not self._was_told_of_proofs:
            self._was_told_of_proofs = True
            shown = [
                f"With this fix, {_proof_name(finding)} still fails:\n{results[finding].output}"
                for finding in self.unfixed[:5]
            ]
            raise FixRefused("\n".join([*shown, "Mend that. If the finding is wrong, deliver again and say why."]))
        mended = [
            _proof_name(finding)
            for finding, replayed in results.items()
            if replayed.result == "passes"
            and finding.proof
            and replay_proof(finding.proof, testbed, self.start).result == "fails"
        ]
        still_failing = (*trial.still_failing, *map(_proof_name, self.unfixed))
        return replace(trial, mended=(*trial.mended, *mended), still_failing=still_failing)

    def _withdraw(self, _: WithdrawFinding) -> str:
        self.withdraws = True
        return "It will be withdrawn. Say why in your reply."


def _proof_name(finding: Finding) -> str:
    return f"the proof of {one_line(finding.title, 80)}"


def once(open: Callable[[], Any]) -> Callable[[], Any]:
    """Wrap `open` so that it is called at most once.

    A CannotRun is remembered too, so that a broken set-up is not run again for each command.
    """
    outcome: list[Any] = []

    def opened() -> Any:
        if not outcome:
            try:
                outcome.append(open())
            except CannotRun as error:
                outcome.append(error)
        if isinstance(outcome[0], PullwrightError):
            raise outcome[0]
        return outcome[0]

    return opened
