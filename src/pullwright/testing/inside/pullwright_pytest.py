"""A pytest plugin that selects and orders tests as asked, and reports each one as it starts and ends."""

import json
import os
from typing import Any, List, Tuple

import pytest

_ROOT = os.environ["PULLWRIGHT_ROOT"]
# Held from the start, since tests patch `open`, the environment and the file system.
_REPORT = os.open(os.environ["PULLWRIGHT_REPORT"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
_write, _dumps = os.write, json.dumps
with open(os.environ["PULLWRIGHT_REQUEST"], encoding="utf-8") as _file:
    _REQUEST = json.load(_file)
_ONLY = {tuple(test) for test in _REQUEST["only"]}
_folder = [""]
# The workers of pytest-xdist only put the tests in order. Their controller reports.
_is_worker = [False]


def _test_id(nodeid: str) -> Tuple[str, str]:
    """Turn pytest's node id into the test's file, from the repository's root, and its name."""
    file, _, name = nodeid.partition("::")
    return os.path.normpath(os.path.join(_folder[0], file)), name


def _emit(event: str, nodeid: str, message: str = "") -> None:
    """Append an event to the report, as a line of JSON."""
    record = {"event": event, "test": _test_id(nodeid), "message": message[-20000:]}
    if not _is_worker[0]:
        _write(_REPORT, (_dumps(record) + "\n").encode())


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Any:
    """Override the project's options so that no failure ends the run, and collect only the requested files."""
    _is_worker[0] = hasattr(config, "workerinput")
    _folder[0] = os.path.relpath(str(config.rootdir), _ROOT)
    option = config.option
    option.continue_on_collection_errors, option.maxfail, option.tbstyle = True, 0, "short"
    if _ONLY:
        files = sorted({os.path.join(_ROOT, file) for file, _ in _ONLY})
        config.args = [file for file in files if os.path.exists(file)] or files
        option.numprocesses, option.dist, option.cov_fail_under = 0, "no", 0
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_collection() -> Any:
    # Any workers have started by now. A pytest that the tests themselves start must not report here.
    os.environ.pop("PYTEST_PLUGINS", None)
    yield


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: List[Any]) -> None:
    """Keep only the requested tests, move those of the `first` files to the front, and report how many there are."""
    ids = [_test_id(item.nodeid) for item in items]
    skipped = {tuple(test) for test in _REQUEST["skip"]}
    # A name that no test has stands for all the cases of its test, or all the tests of its class.
    families = {(file, name.partition("[")[0]) for file, name in _ONLY.difference(ids)}

    def is_wanted(file: str, name: str) -> bool:
        wider = {(file, name.partition("[")[0]), (file, name.partition("::")[0])}
        return not _ONLY or (file, name) in _ONLY or (file, "") in _ONLY or not wider.isdisjoint(families)

    items[:] = [item for item, test in zip(items, ids) if is_wanted(*test) and test not in skipped]
    first = {file: rank for rank, file in enumerate(_REQUEST["first"])}
    items.sort(key=lambda item: first.get(_test_id(item.nodeid)[0], len(first)))
    _emit("total", "", str(len(items)))


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _emit("failed", report.nodeid.partition("::")[0], str(report.longrepr))


def pytest_runtest_logstart(nodeid: str) -> None:
    _emit("started", nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _emit("failed", report.nodeid, str(report.longrepr))
    elif report.skipped:
        _emit("skipped", report.nodeid)


def pytest_runtest_logfinish(nodeid: str) -> None:
    """Report that a test has ended. It is sent as a pass, which a failure or a skip reported before outweighs."""
    _emit("passed", nodeid)
