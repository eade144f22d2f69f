"""Setting a repository up: a workflow, and a config whose test commands have been tried."""

import json
import re
import tomllib
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from pullwright.app.jobs import Job
from pullwright.domain.config import CONFIG_NAME, Config, Tests
from pullwright.domain.errors import UsageError
from pullwright.domain.text import count, one_line
from pullwright.git.change import Change
from pullwright.git.checkout import Checkout
from pullwright.git.objects import Tree
from pullwright.review.checks.suites import find_runner
from pullwright.sandbox.lab import CannotRun
from pullwright.sandbox.snapshot import Version
from pullwright.testing.runners import python_test_files
from pullwright.testing.suite import Suite

WORKFLOW = ".github/workflows/pullwright.yml"
FIX_WORKFLOW = ".github/workflows/pullwright-fix.yml"
_TEMPLATES = {WORKFLOW: "workflow.yml", FIX_WORKFLOW: "workflow-fix.yml"}
_PYTEST = "python3 -m pytest {target}"
# A runner has none of these installers, so set-up brings its own into its home folder.
_BY_LOCK_FILE = {
    "uv.lock": ("python3 -m venv ~/uv && ~/uv/bin/pip install uv && ~/uv/bin/uv sync --frozen --all-extras", _PYTEST),
    "poetry.lock": (
        "python3 -m venv .venv && python3 -m venv ~/poetry && ~/poetry/bin/pip install poetry"
        " && ~/poetry/bin/poetry install --all-extras",
        _PYTEST,
    ),
    "pnpm-lock.yaml": ("npx --yes pnpm@10 install --frozen-lockfile", "npm test"),
    "yarn.lock": ("npx --yes yarn install --frozen-lockfile", "npm test"),
    "package-lock.json": ("npm ci", "npm test"),
    "go.mod": ("go mod download", "go test {target}"),
    "Cargo.toml": ("cargo fetch", "cargo test --workspace --no-fail-fast"),
}


def initialise(job: Job, folder: Path, action: str, *, fix: bool) -> list[str]:
    """What was done, and what is left to do. No file is overwritten."""
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action, re.ASCII):
        raise UsageError("--action must be OWNER/REPO@REF.")
    checkout = Checkout.find(folder)
    lines = []
    if not (checkout.root / CONFIG_NAME).exists():
        with checkout.objects(job.scratch / "git") as objects:
            change = checkout.uncommitted(objects)
            # Set-up has the network, so it runs on committed files only.
            text, outcome = _config(job, replace(change, head=change.base, files=()), checkout)
        lines += [outcome, _write(checkout.root, CONFIG_NAME, text)]
    else:
        lines.append(_write(checkout.root, CONFIG_NAME, ""))
    for path in (WORKFLOW, FIX_WORKFLOW) if fix else (WORKFLOW,):
        template = resources.files(__package__).joinpath("templates", _TEMPLATES[path]).read_text(encoding="utf-8")
        lines.append(_write(checkout.root, path, template.replace("ACTION", action)))
    if fix:
        lines.append("To let it open pull requests, allow that under Settings, Actions, General, Workflow permissions.")
    return [
        *lines,
        f"The workflow runs {action}. Make sure that this is a copy of Pullwright that you trust.",
        "Next: add the repository secret ANTHROPIC_API_KEY, and bring these files onto the default branch.",
    ]


def work_out_tests(tree: Tree) -> Tests | None:
    for name, (setup, command) in _BY_LOCK_FILE.items():
        if name in tree.entries:
            return Tests(setup=setup, command=command)
    if python_test_files(tree):
        lists = [path for path in tree.entries if re.fullmatch(r"[\w-]*requirements(?:[\w-]*|/[\w-]+)\.txt", path)]
        wanted = [f"-r {path}" for path in lists if "doc" not in path]
        project = _pyproject(tree).get("project")
        if isinstance(project, dict) or "setup.py" in tree.entries:
            extras = project.get("optional-dependencies", {}) if isinstance(project, dict) else {}
            extra = next((f"[{name}]" for name in ("test", "tests", "testing", "dev") if name in extras), "")
            wanted.append(f"-e '.{extra}'")
        return Tests(
            setup=" ".join(["python3 -m venv .venv && .venv/bin/pip install pytest", *wanted]), command=_PYTEST
        )
    return Tests(setup="npm install", command="npm test") if "package.json" in tree.entries else None


def _pyproject(tree: Tree) -> dict[str, Any]:
    try:
        return tomllib.loads(tree.text("pyproject.toml").lstrip("\ufeff"))
    except tomllib.TOMLDecodeError:
        return {}


def _config(job: Job, change: Change, checkout: Checkout) -> tuple[str, str]:
    heading = "# Pullwright's settings. Every key is optional; `pullwright schema` lists them.\n"
    tests = work_out_tests(change.head)
    if tests is None:
        return heading, "No committed tests or lock file were found. If there are tests, set `tests.command`."
    lines = ["tests:", f"  setup: {json.dumps(tests.setup)}", f"  command: {json.dumps(tests.command)}"]
    try:
        lab = job.open_lab(change, Config(tests=tests), checkout)
        runner = find_runner(change, tests, lab)
        assert runner
        job.progress("Running the tests")
        results = Suite(lab, runner, tests.timeout_s).run(Version(change.head))
        if not results.ran and results.failures:
            raise CannotRun(f"no test ran ({one_line(results.message(results.failures[0])[-200:])})")
    except CannotRun as error:
        outcome = f"The test commands did not work here: {error.cause}. They are written as comments, for you to mend."
        return heading + "".join(f"# {line}\n" for line in lines), outcome
    ran = f"{count(results.ran, 'test')} ran, and {len(results.failures)} failed" if results.ran else "they passed"
    return heading + "".join(f"{line}\n" for line in lines), f"Tried the test commands in the sandbox: {ran}."


def _write(root: Path, name: str, text: str) -> str:
    path = root / name
    if path.exists() or path.is_symlink():
        return f"Kept {name}, which is there already."
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return f"Wrote {name}."
