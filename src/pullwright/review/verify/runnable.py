"""Tells the verifier what can really be run in this review."""

import re

from pullwright.domain.paths import has_test_name, is_source, is_within
from pullwright.git.change import Change
from pullwright.review.checks.run import ChecksRun
from pullwright.review.prompting import prompt
from pullwright.sandbox.backend import CannotRun
from pullwright.sandbox.session import SandboxSession
from pullwright.sandbox.snapshot import Version

_PROBE_S = 20
# Only a plain name may stand in the instructions, since a path is the change's own text.
_PLAIN_PATH = re.compile(r"[\w./-]{1,80}", re.ASCII)
# By language: its files, a command that shows whether it works here, and how a proof is written without a suite.
_LANGUAGES = {
    "Python": (".py", "python3 -V", "a .py file with `test_` functions"),
    "JavaScript": (".js .cjs .mjs .jsx", "node -v", "a .js, .cjs or .mjs file that uses `node:test`"),
    "TypeScript": (
        ".ts .mts .cts .tsx",
        "node -e 'process.exit(process.features.typescript ? 0 : 1)'",
        "a .ts file that uses `node:test`",
    ),
    "Go": (".go", "go version", "a _test.go file"),
    "Rust": (".rs", "cargo -V", "a .rs file in tests/"),
    "Bash": (".sh .bash", "bash -c true", "a .sh script"),
    "Java": (".java", "javac -version", "a .sh script that calls javac and java"),
    "C and C++": (".c .h .cc .cpp .hpp", "cc --version", "a .sh script that calls cc or c++"),
    "Ruby": (".rb", "ruby -v", "a .rb file that uses Minitest"),
    "PHP": (".php", "php -v", "a .sh script that calls php"),
}


def proving_instructions(change: Change, checks: ChecksRun) -> str:
    """Write the part of the verifier's instructions that is about running code. This may run a command."""
    if checks.testbed is None:
        return prompt("verify/not-proving")
    if runs := checks.tests.runs:
        own = (path for path in change.head.entries if any(is_within(path, run.summary.path) for run in runs))
        tests = [path for run in runs for path in run.related] or filter(is_source, filter(has_test_name, own))
        example = next((f", such as `{path}`" for path in tests if _PLAIN_PATH.fullmatch(path)), "")
        what = f"the project's tests, with its dependencies. Write and place a proof as they are{example}."
        return prompt("verify/proving", what=what)
    ways = [f"{name} ({_LANGUAGES[name][2]})" for name in _working_languages(change, checks.testbed.sandbox_session)]
    tools = (
        f"Of the change's languages, these work: {'; '.join(ways)}."
        if ways
        else "None of the change's languages works."
    )
    what = (
        "shell commands. No test suite ran, so expect the project's dependencies to be missing. "
        f"{tools} A .sh proof is run by `sh`, and fails by its exit code."
    )
    return prompt("verify/proving", what=what)


def _working_languages(change: Change, sandbox_session: SandboxSession) -> list[str]:
    """Return those of the change's languages whose tools work in the sandbox, by trying each."""
    paths = [file.path for file in change.files]
    probes = {
        name: probe
        for name, (suffixes, probe, _) in _LANGUAGES.items()
        if any(path.endswith(tuple(suffixes.split())) for path in paths)
    }
    # It runs outside the project's folder, where no file of the change can be taken for a tool's config.
    script = "; ".join(["cd /", *(f"{probe} >/dev/null 2>&1 && echo '{name}'" for name, probe in probes.items())])
    try:
        answered = (
            sandbox_session.run(Version(change.head), script, timeout_s=_PROBE_S).output.splitlines() if probes else []
        )
    except CannotRun:
        return []
    return [name for name in probes if name in answered]
