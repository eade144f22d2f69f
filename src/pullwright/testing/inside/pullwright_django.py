"""Runs `manage.py test` with the project's own test runner, and reports each test as the pytest plugin does."""

import os
import runpy
import sys
import unittest
from typing import Any, Tuple

from pullwright_unittest import emit, identify  # type: ignore[import-not-found]

_ROOT = os.environ["PULLWRIGHT_ROOT"]
_EVENTS = {
    "startTest": "started",
    "stopTest": "passed",
    "addSkip": "skipped",
    "addError": "failed",
    "addFailure": "failed",
}


def test_id(test: Any) -> Tuple[str, str]:
    """Return a test's file and name. A module that did not load, or whose fixture failed, counts as its whole file."""
    module, is_whole_file = type(test).__module__, True
    if type(test).__name__ == "_FailedTest":
        module = test._testMethodName
    elif not isinstance(test, unittest.TestCase):
        module = test.id().partition("(")[2].rstrip(")")
        module = module if module in sys.modules else module.rpartition(".")[0]
    else:
        is_whole_file = False
    path = getattr(sys.modules.get(module), "__file__", None) or module.replace(".", "/") + ".py"
    file = os.path.relpath(path, _ROOT)
    return (file, "") if is_whole_file else identify(file, test)


def report(method: str, event: str) -> None:
    """Patch a method of `unittest.TestResult` so that it also reports `event`."""
    original = getattr(unittest.TestResult, method)

    def reporting(result: Any, test: Any, *details: Any) -> None:
        original(result, test, *details)
        # The project's own tests may run other tests, with results that are not the run's.
        if hasattr(result, "stream"):
            failure = details[-1] if event == "failed" else None
            if event != "failed" or failure is not None:
                emit(event, test_id(test), result._exc_info_to_string(failure, test) if failure else "")

    setattr(unittest.TestResult, method, reporting)


if __name__ == "__main__":
    for method, event in {**_EVENTS, "addSubTest": "failed"}.items():
        report(method, event)
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
