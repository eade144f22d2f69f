"""Runs unittest files, and reports as the pytest plugin does. Hands over to pytest where that is installed."""

import importlib
import importlib.util
import inspect
import json
import os
import runpy
import sys
import traceback
import unittest
from typing import Any, Iterator, List, Tuple

_REPORT = os.open(os.environ["PULLWRIGHT_REPORT"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
_write, _dumps = os.write, json.dumps
_NO_TESTS_RAN = 5  # pytest's exit code for that.


def emit(event: str, test: Tuple[str, str], message: str = "") -> None:
    """Append an event to the report, as a line of JSON."""
    _write(_REPORT, (_dumps({"event": event, "test": test, "message": message[-20000:]}) + "\n").encode())


class Result(unittest.TestResult):
    """A test result that reports each test of the current `file` as it starts and ends."""

    file = ""

    def startTest(self, test: Any) -> None:
        super().startTest(test)
        emit("started", identify(self.file, test))

    def stopTest(self, test: Any) -> None:
        super().stopTest(test)
        self.report()
        emit("passed", identify(self.file, test))

    def report(self) -> None:
        """Report the failures and skips that have been collected, and forget them."""
        while self.failures or self.errors:
            test, message = (self.failures or self.errors).pop()
            emit("failed", identify(self.file, test), message)
        while self.skipped:
            emit("skipped", identify(self.file, self.skipped.pop()[0]))


def identify(file: str, test: Any) -> Tuple[str, str]:
    """Return a test's file and name.

    A subtest counts as its test, and a failed class or module fixture as the whole file.
    """
    test = getattr(test, "test_case", test)
    if not isinstance(test, unittest.TestCase):
        return file, ""
    return file, (type(test).__name__ + "::" + test._testMethodName).lstrip(":")


def flatten(suite: Any) -> Iterator[Any]:
    """Yield the single tests of a suite and of the suites nested in it."""
    for member in suite:
        yield from flatten(member) if isinstance(member, unittest.TestSuite) else [member]


def on_disk(file: str) -> str:
    return os.path.join(os.environ["PULLWRIGHT_ROOT"], file)


def load(file: str) -> List[Any]:
    """Import a test file and return its tests, including plain test functions that take no arguments."""
    folder, name = os.path.split(on_disk(file)[: -len(".py")])
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = package + "." + name
    sys.path.insert(0, folder)
    sys.modules.pop(name, None)
    module = importlib.import_module(name)
    # Proofs come as plain functions too.
    plain = {
        key: staticmethod(value)
        for key, value in vars(module).items()
        if key.startswith("test") and inspect.isfunction(value) and value.__module__ == name
        if not inspect.signature(value).parameters
    }
    loader = unittest.defaultTestLoader
    functions = loader.loadTestsFromTestCase(type("", (unittest.TestCase,), plain))
    return list(flatten([loader.loadTestsFromModule(module), functions]))


def main() -> int:
    """Run the requested tests and return the exit code."""
    with open(os.environ["PULLWRIGHT_REQUEST"], encoding="utf-8") as source:
        request = json.load(source)
    if importlib.util.find_spec("pytest"):
        # By itself pytest skips files with names such as tests.py.
        if any(file.endswith(("tests.py", "test.py")) for file in request["files"]):
            sys.argv += map(on_disk, request["files"])
        runpy.run_module("pytest", run_name="__main__", alter_sys=True)
    only = {tuple(test) for test in request["only"]}
    files = sorted({file for file, _ in only}) or request["first"] + request["files"]
    result = Result()
    for file in [file for file in dict.fromkeys(files) if os.path.exists(on_disk(file))]:
        try:
            tests = load(file)
        except unittest.SkipTest:
            continue
        except (Exception, SystemExit):  # noqa: BLE001
            emit("failed", (file, ""), traceback.format_exc())
            continue
        result.file = file
        chosen = [test for test in tests if not only or (file, "") in only or identify(file, test) in only]
        chosen = [test for test in chosen if list(identify(file, test)) not in request["skip"]]
        emit("total", (file, ""), str(len(chosen)))
        unittest.TestSuite(chosen).run(result)
        result._previousTestClass, result._testRunEntered = None, False  # type: ignore[attr-defined]
        result.report()
    return 0 if result.testsRun else _NO_TESTS_RAN


if __name__ == "__main__":
    sys.exit(main())
