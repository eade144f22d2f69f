"""Choosing how to run one new test file, also in a project that has no tests."""

import re
from dataclasses import replace

from pullwright.testing.definitions import TARGET, SuiteRunner
from pullwright.testing.ecosystems import cargo, go, node, python, ruby
from pullwright.testing.ecosystems.node_packages import Package
from pullwright.testing.manifests import Manifests
from pullwright.testing.selection import owner
from pullwright.testing.suite import Suite
from pullwright.testing.testbed import Testbed

# Node's own test runner, started with something that the project's code may need in order to load.
_NODE_LOADER = re.compile(
    r"(?:\btsx\b|--(?:import|require|loader|experimental-)|\s-r\s).*--test\b|--test\b.*--(?:import|require)"
)
_FRAMEWORK = re.compile(r"(?<![\w.])(?:describe|it|test|suite)(?:\.\w+)?\(")
_BY_SUFFIX: dict[tuple[str, ...], SuiteRunner] = {
    (".py",): python.UNITTEST,
    node.SUFFIXES: node.PLAIN_NODE,
    ("_test.go",): go.GO_TEST,
    (".rs",): cargo.CARGO_TEST,
    (".rb",): ruby.PLAIN_RUBY,
    (".sh",): SuiteRunner(name="sh", command=f"sh {TARGET}"),
}


def proof_suite(testbed: Testbed, path: str, code: str) -> Suite | None:
    """Return the suite that runs a new test at `path`, or None if no runner takes such a file. Raises CannotRun."""
    project = owner(testbed.projects(), path)
    suite = testbed.suite(project) if project else None
    if suite and _can_run(suite, path, code, testbed):
        return suite
    runner = next((runner for suffixes, runner in _BY_SUFFIX.items() if path.endswith(suffixes)), None)
    if runner is None:
        return None
    return replace(suite, runner=runner) if suite else testbed.bare_suite(runner)


def _can_run(suite: Suite, path: str, code: str, testbed: Testbed) -> bool:
    """Whether the suite's own runner should run the proof at `path`."""
    runner = suite.runner
    if path.endswith(node.SUFFIXES) and _needs_only_node(code, suite, testbed):
        return False
    if runner.orders_itself:
        return path.endswith((".py", ".rb"))
    # Django's runner would skip a plain function.
    return TARGET in runner.command and (runner.is_configured or not path.endswith(".py") or "TestCase" in code)


def _needs_only_node(code: str, suite: Suite, testbed: Testbed) -> bool:
    """Whether a proof runs without the project's test script, which may be broken or start another framework."""
    scripts = Package(Manifests(testbed.change.head), suite.definition.path).scripts
    commands = f"{suite.runner.command if suite.runner.is_configured else ''}\n{scripts.get('test', '')}"
    uses_framework = "node:test" not in code and _FRAMEWORK.search(code)
    return not uses_framework and not _NODE_LOADER.search(commands[:2000])
