"""Finding a project's test runner, and the command that runs some or all of its tests."""

import json
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from pullwright.domain.findings import TestId
from pullwright.domain.paths import has_test_name, is_test
from pullwright.git.objects import Tree

TARGET = "{target}"
_PYTHON = "python3"
# With one thread, cargo prints a test's name before it runs, so a hang can be named.
_ONE_THREAD = {"RUST_TEST_THREADS": "1"}
# pnpm would first try to download the version that the project names, and to reinstall.
_PNPM_OFFLINE = {
    "npm_config_manage_package_manager_versions": "false",
    "pnpm_config_pm_on_fail": "ignore",
    "pnpm_config_verify_deps_before_run": "false",
}
_JS_REPORTERS = {
    "vitest": '--run --reporter=json --outputFile="$PULLWRIGHT_REPORT"',
    "jest": '--json --outputFile="$PULLWRIGHT_REPORT"',
    "react-scripts": '--json --outputFile="$PULLWRIGHT_REPORT"',
    "mocha": "--reporter tap --no-bail",
    "ava": "--tap",
}
# Node's own test runner, started with something that the project's code may need in order to load.
_NODE_LOADER = re.compile(
    r"(?:\btsx\b|--(?:import|require|loader|experimental-)|\s-r\s).*--test\b|--test\b.*--(?:import|require)"
)
_PACKAGE_SCRIPT = re.compile(r"(npm|pnpm|yarn)(?: run)?(?: -s| --silent)? ([\w:.-]+)( --)?(?: .*)?")
_SUFFIXES = {
    "python": (".py",),
    "node": (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
    "go": (".go",),
    "cargo": (".rs",),
}
_INSTALL = {
    "python": "Install the project and its test dependencies into .venv",
    "node": "Install Node and the project's packages",
    "go": "Install Go and run `go mod download`",
    "cargo": "Install Rust and run `cargo fetch`",
}


def _files(tests: Sequence[TestId]) -> list[str]:
    """Empty, which means everything, unless every test's file is known."""
    known = all(test.file for test in tests)
    return [f"./{file}" if file[0] == "-" else file for file in sorted({test.file for test in tests})] if known else []


@dataclass(frozen=True)
class Runner:
    """`command` holds TARGET where the arguments that select tests go. A detected runner knows its `language`."""

    name: str
    command: str
    remedy: str
    arguments: Callable[[Sequence[TestId]], Sequence[str]] = _files
    env: Mapping[str, str] = field(default_factory=dict)
    orders_itself: bool = False
    is_configured: bool = False
    language: str | None = None

    def command_for(self, tests: Sequence[TestId]) -> str:
        return self.command.replace(TARGET, shlex.join(self.arguments(tests)))


def programs_needed(trees: Collection[Tree], commands: Sequence[str]) -> set[str]:
    """The programs that the project's commands may call: bare names, to be looked up on the operator's PATH."""
    markers = {"package.json": ("node", "pnpm"), "go.mod": ("go",), "Cargo.toml": ("cargo",)}
    names = {name for file, each in markers.items() if any(file in tree.entries for tree in trees) for name in each}
    if any(path.endswith((".js", ".cjs", ".mjs")) for tree in trees for path in tree.entries):
        names.add("node")
    starts = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([A-Za-z][\w.+-]*)(?=\s|$)")
    return names | {name for command in commands for name in starts.findall(command)}


def configured_runner(command: str, tree: Tree) -> Runner:
    """The command as written, but for options that make a runner that we know name its tests."""
    return replace(_recognised(command, tree), is_configured=True)


def _recognised(command: str, tree: Tree) -> Runner:
    remedy = "Check `tests.command`, and install what it needs or set `tests.setup`"
    last = _last_command(command.replace(TARGET, "")).strip()
    if last.startswith("go test"):
        arguments = _go_packages if TARGET in command else _files
        return Runner(command, "go test -json".join(command.rsplit("go test", 1)), remedy, arguments)
    if last.startswith("cargo test"):
        return Runner(command, command, remedy, lambda _: (), _ONE_THREAD)
    if re.search(r"-m unittest\b", last):
        return Runner(command, f"{command} -v", remedy)
    options, env = _js_reporter(last, _scripts(tree))
    script = _PACKAGE_SCRIPT.fullmatch(last)
    dashes = " --" if options and script and script[1] == "npm" and not script[3] else ""
    return Runner(command, f"{command}{dashes} {options}".strip(), remedy, env=env, orders_itself="pytest" in command)


def detect_runner(tree: Tree, changed: Collection[str], *, has_pnpm: bool) -> Runner | None:
    """Of the runners that the project has, the one for the language that the change touches most."""
    found = {"python": _python(tree), "node": _node(tree, has_pnpm), "go": _go(tree), "cargo": _cargo(tree)}
    languages = [language for language, runner in found.items() if runner]
    best = max(languages, key=lambda each: sum(path.endswith(_SUFFIXES[each]) for path in changed), default=None)
    runner = found[best] if best else None
    return runner and replace(runner, language=best)


def language_of(path: str) -> str | None:
    """Name the language of a file, if it is one whose tests we can run without being told how."""
    return next((language for language, suffixes in _SUFFIXES.items() if path.endswith(suffixes)), None)


def proof_runner(path: str, code: str, tree: Tree, project: Runner | None) -> Runner | None:
    """Choose a runner for the one new test file at `path`, also in a project that has no tests."""
    is_node = path.endswith(_SUFFIXES["node"])
    if is_node and _needs_only_node(code, tree, project):
        return _PLAIN_NODE
    if (
        project
        and project.is_configured
        and (path.endswith(".py") if project.orders_itself else TARGET in project.command)
    ):
        return project
    if path.endswith(_SUFFIXES["python"]):
        return _UNITTEST
    if is_node:
        own = _node(tree, has_pnpm=project is not None and project.name == "pnpm test")
        return own if own and TARGET in own.command else _PLAIN_NODE
    if path.endswith(".sh"):
        return Runner("sh", f"sh {TARGET}", "")
    return _GO if path.endswith("_test.go") else _CARGO if path.endswith(".rs") else None


def _needs_only_node(code: str, tree: Tree, project: Runner | None) -> bool:
    """Whether a proof runs without the project's test script, which may be broken or start another framework."""
    script = project.command if project and project.is_configured else ""
    uses_framework = "node:test" not in code and re.search(r"(?<![\w.])(?:describe|it|test|suite)(?:\.\w+)?\(", code)
    return not uses_framework and not _NODE_LOADER.search(f"{script}\n{_scripts(tree).get('test', '')}"[:2000])


def python_test_files(tree: Tree) -> list[str]:
    return [
        path
        for path in tree.entries
        if path.endswith(".py") and has_test_name(path) and not re.search(r"conftest|site-packages/", path)
    ]


def _remedy(language: str) -> str:
    return f"{_INSTALL[language]}, or set `tests.setup` and `tests.command`"


def _python(tree: Tree) -> Runner | None:
    files = python_test_files(tree)
    if not files:
        return None
    if not any(path.endswith("conftest.py") for path in tree.entries):
        texts = [tree.text(path) for path in files[:50]]
        if any("TestCase" in text for text in texts) and not any(
            re.search(r"^def test|pytest", text, re.M) for text in texts
        ):
            return _UNITTEST
    return Runner("pytest", f"{_PYTHON} -m pytest", _remedy("python"), orders_itself=True)


def _node(tree: Tree, has_pnpm: bool) -> Runner | None:
    scripts = _scripts(tree)
    if "no test specified" in scripts.get("test", "no test specified"):
        return None
    manager = "pnpm" if has_pnpm and "pnpm-lock.yaml" in tree.entries else "npm"
    options, env = _js_reporter(f"{manager} test", scripts)
    env |= _PNPM_OFFLINE if manager == "pnpm" else {}
    target = TARGET if options or "--test" in _last_command(scripts["test"]).split() else ""
    command = f"{manager} test {'--' if manager == 'npm' else ''} {target} {options}"
    return Runner(
        f"{manager} test", command, _remedy("node"), _mocha_arguments if "--no-bail" in options else _files, env
    )


def _mocha_arguments(tests: Sequence[TestId]) -> list[str]:
    """Mocha's report names no files, so tests are chosen by title. A failed hook has none to choose it by."""
    if 0 < len(tests) <= 50 and all(test.name and '" hook' not in test.name for test in tests):
        # Its report drops the # from titles, so match on the words alone.
        return [
            "--grep",
            "|".join(r"\W*".join(re.findall(r"\w+", re.sub(r" \(\d+\)$", "", test.name), re.ASCII)) for test in tests),
        ]
    return _files(tests)


def _scripts(tree: Tree) -> dict[str, str]:
    try:
        scripts = json.loads(tree.read("package.json") or b"{}")["scripts"]
        return {name: script for name, script in scripts.items() if isinstance(script, str)}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {}


def _last_command(script: str) -> str:
    """The part of a shell line that arguments added to its end would reach."""
    last = re.split(r"&&|\|\||[;|\n]", script)[-1]
    return "" if re.search(r"[<>#)]", last) else last


def _js_reporter(command: str, scripts: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Options and variables that make a JavaScript runner report each test."""
    if call := _PACKAGE_SCRIPT.fullmatch(command):
        command = _last_command(scripts.get(call[2], command))
    words = [PurePosixPath(word).name.removesuffix(".js").lstrip("_") for word in command.split()]
    if "--test" in words and "--test-reporter" not in command:
        return "", {"NODE_OPTIONS": "--test-reporter=tap"}
    return next((_JS_REPORTERS[word] for word in words if word in _JS_REPORTERS), ""), {}


def _go(tree: Tree) -> Runner | None:
    if "go.mod" not in tree.entries or not any(path.endswith("_test.go") for path in tree.entries):
        return None
    return _GO


def _go_packages(tests: Sequence[TestId]) -> list[str]:
    files = _files(tests) or ["./..."]
    return sorted({f"./{PurePosixPath(file).parent}" if file.endswith(".go") else file for file in files})


def _go_arguments(tests: Sequence[TestId]) -> list[str]:
    names = sorted({re.escape(test.name.partition("/")[0]) for test in tests})
    return [*_go_packages(tests), *(["-run", f"^({'|'.join(names)})$"] if names and all(names) else [])]


def _cargo(tree: Tree) -> Runner | None:
    return _CARGO if "Cargo.toml" in tree.entries else None


def _cargo_arguments(tests: Sequence[TestId]) -> list[str]:
    if tests and all(test.name and " " not in test.name for test in tests):
        return ["--", "--exact", *(test.name for test in tests)]
    files = [PurePosixPath(file) for file in _files(tests)]
    if all(file.parent.name == "tests" and is_test(str(file)) and file.suffix == ".rs" for file in files):
        return [part for file in files for part in ("--test", file.stem)]
    return []


_UNITTEST = Runner("unittest", f"{_PYTHON} -m pullwright_unittest", _remedy("python"), orders_itself=True)
_PLAIN_NODE = Runner("node --test", f"node --test --test-reporter=tap {TARGET}", _remedy("node"))
_GO = Runner("go test", f"go test -json -count=1 -timeout=0 {TARGET}", _remedy("go"), _go_arguments)
_CARGO = Runner(
    "cargo test", f"cargo test --workspace --no-fail-fast {TARGET}", _remedy("cargo"), _cargo_arguments, _ONE_THREAD
)
