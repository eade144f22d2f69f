"""Turning a model's edits into a fix: refusing unsafe edits, and running the tests on the rest."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import islice

from pydantic import TypeAdapter

from pullwright.domain.diff import FileChange
from pullwright.domain.errors import PullwrightError
from pullwright.domain.findings import SUITE
from pullwright.domain.paths import is_test, is_within
from pullwright.domain.secrets import REDACTED, find_secrets
from pullwright.domain.text import decode, has_hidden_characters, one_line
from pullwright.git.change import Change, compare
from pullwright.git.objects import Tree
from pullwright.review.checks.regressions import sort_failures
from pullwright.sandbox.snapshot import Version
from pullwright.testing.suite import Suite

LONGEST_SHOWN_PATCH = 24_000
_LONGEST_PATCH = 500_000
_CI = re.compile(r"\.github/(?:workflows|actions)/", re.IGNORECASE)
_MOST_NAMED = 20


class FixRefused(PullwrightError):
    """An edit or a fix is not acceptable. The model is told why, and may try again."""


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A patch that a model has made, with what the tests said of it.

    It is kept in posted comments as JSON, so a new field needs a default. `patch` applies to the commit `base`.
    `untested` is why no test ran, if none did. A fix that `is_guarded` changes what CI or Pullwright runs. One that
    `is_tainted` was made after reading a stranger's text. One that `is_automatic` goes to its pull request's head or
    nowhere, and `held` is why a person must allow it.
    """

    title: str
    body: str
    base: str
    patch: str
    time: int
    is_guarded: bool
    untested: str = ""
    tests_ran: int = 0
    mended: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    is_tainted: bool
    is_automatic: bool = False
    held: str = ""

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps([self.base, self.patch, self.title]).encode()).hexdigest()[:12]

    def packed(self) -> str:
        """Return the fix as JSON."""
        return json.dumps(asdict(self))

    @classmethod
    def unpacked(cls, text: str) -> "Fix":
        """Read a fix from JSON, ignoring the fields of later releases. Raises ValueError if it is no fix."""
        try:
            # Pydantic's own JSON reader refuses the lone surrogates that stand for a patch's odd bytes.
            return _FIX.validate_python(json.loads(text))
        except RecursionError as error:
            raise ValueError("The fix is nested too deeply.") from error


_FIX = TypeAdapter(Fix)


def checked_change(old: Tree, new: Tree, base: str) -> tuple[Change, str]:
    """Return the change between two trees and its patch. Raises FixRefused if it is empty, unsafe or too large."""
    files = compare(old, new)
    if not files:
        raise FixRefused("Nothing has changed. Edit files first, with edit_file or write_file.")
    for file in files:
        before, after = old.text(file.old_path), new.text(file.path)
        if any(after[secret.start : secret.end] not in before for secret in find_secrets(after)):
            raise FixRefused(f"{file.path} would hold something shaped like a secret. Take it out.")
        if after.count(REDACTED) > before.count(REDACTED):
            raise FixRefused(f"{file.path} would hold {REDACTED}, which only stands for text that you cannot see.")
        if file.content != "text" and file.new:
            raise FixRefused(f"{file.path} is not text, or is too large.")
        if has_hidden_characters(file.path) or any(has_hidden_characters(row.text) for row in file.rows("+")):
            raise FixRefused(
                f"{file.path} would gain control characters that a reader cannot see. Write them as escapes."
            )
    patch = decode(old.objects.git.run("diff-tree", "-r", "--patch", "--binary", "--no-renames", old.id, new.id))
    if len(patch) > _LONGEST_PATCH:
        raise FixRefused(f"The patch has more than {_LONGEST_PATCH:,} characters. Make a smaller one.")
    change = Change(
        base=old,
        head=new,
        base_commit=base,
        head_commit=None,
        files=files,
        label="the fix",
        by_stranger=False,
        head_by_writer=False,
    )
    return change, patch


def is_guarded(files: Sequence[FileChange], rules: Tree, config_paths: Sequence[str]) -> bool:
    """Whether the files include a workflow, the config, or a file that the config extends."""
    config = {name.lower() for path in config_paths for name in (path, rules.follow(path)) if name}
    return any(_CI.match(path) or path.lower() in config for file in files for path in (file.path, file.old_path))


@dataclass(frozen=True, kw_only=True)
class FixTrial:
    """What the tests said of a fix.

    `untested` is why they could not judge it. `mended` names the tests that fail only without it, and `still_failing`
    those that fail either way.
    """

    untested: str = ""
    ran: int = 0
    mended: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()


def try_out(change: Change, suites: Sequence[Suite]) -> FixTrial:
    """Run the suites on the fix, and the fix's tests on the old code. Raises FixRefused if it breaks a test."""
    trials = [_try_in(change, suite) for suite in suites]
    if not trials:
        return FixTrial(untested="no tests were found")
    for trial in trials:
        if trial.untested:
            return FixTrial(untested=trial.untested)
    mended = tuple(name for trial in trials for name in trial.mended)
    still_failing = tuple(name for trial in trials for name in trial.still_failing)
    return FixTrial(untested="", ran=sum(trial.ran for trial in trials), mended=mended, still_failing=still_failing)


def _try_in(change: Change, suite: Suite) -> FixTrial:
    """Try the fix in one suite."""
    new = Version(change.head)
    edited = {file.path: new.file(file.path) for file in change.files if is_test(file.path)}
    first = [path for path, file in edited.items() if file and is_within(path, suite.definition.path)]
    after = suite.run_all(new, first=first)
    failures = sort_failures(change, suite, after)
    if broken := [(test, failure.on_head) for failure in failures.new for test in failure.tests]:
        shown = [results.describe_failure(test) for test, results in broken[:5]]
        raise FixRefused("\n".join([f"{len(broken)} failed with the fix and not before it. Mend that.", *shown]))
    if failures.lacking_dependencies:
        return FixTrial(untested="it needs dependencies that are not installed")
    if failures.now_lacking:
        return FixTrial(untested=f"it needs {next(iter(failures.now_lacking))}, which the sandbox lacks")
    if after.run.stopped:
        return FixTrial(untested=f"the tests did not finish ({after.run.ending})")
    if SUITE in after.failures or (after.failures and not after.ran):
        return FixTrial(untested="the tests do not run here, with or without it")
    before = suite.run_all(Version(change.base).edited(edited), first=first)
    mended = [test for test in before.failures if after.outcome(test) == "passed" and test not in failures.flaky]
    return FixTrial(untested="", ran=after.ran, mended=_names(mended), still_failing=_names(failures.old))


def _names(tests: Sequence[object]) -> tuple[str, ...]:
    """Return the first few tests' names, with the cases of a parametrised test counted under one name."""
    cases = Counter(str(test).partition("[")[0] for test in tests)
    names = (one_line(name) + (f" ({number} cases)" if number > 1 else "") for name, number in cases.items())
    return tuple(islice(names, _MOST_NAMED))
