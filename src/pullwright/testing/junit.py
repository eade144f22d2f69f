"""Reads JUnit XML, through which any runner can name its tests. It is untrusted: the code under test wrote it."""

import shlex
from collections.abc import Sequence
from xml.etree import ElementTree

from pullwright.domain.findings import TestId
from pullwright.domain.text import valid
from pullwright.testing.results import Results

_LONGEST_MESSAGE = 20_000


def with_reports(command: str, patterns: Sequence[str]) -> str:
    """Wrap a command so that the files that it writes by these patterns end up in its report, separated by NULs."""
    paths = " -o ".join(f"-path {shlex.quote('./' + pattern.replace('**/', '*'))}" for pattern in patterns)
    find = rf"find . -name node_modules -prune -o -type f \( {paths} \)"
    collect = """sh -c 'for file; do cat "$file"; printf "\\0"; done' sh"""
    lines = (
        f"{find} -exec rm {{}} +",
        f"(\n{command}\n)",
        "status=$?",
        f'{find} -print0 | LC_ALL=C sort -z | xargs -0 {collect} >>"$PULLWRIGHT_REPORT"',
        "exit $status",
    )
    return "\n".join(lines)


def read_junit(results: Results, _: list[str]) -> None:
    """Record the test cases of every JUnit document in a run's report."""
    for document in results.run.report.split("\0"):
        text = valid(document).lstrip("\ufeff \r\n")
        # Entities can expand without end.
        if text.startswith("<") and "<!ENTITY" not in text:
            try:
                root = ElementTree.fromstring(text)
            except (ElementTree.ParseError, ValueError):
                continue
            for element in root.iter("testcase"):
                _record(results, element)


def _record(results: Results, element: ElementTree.Element) -> None:
    """Record the outcome of one `testcase` element."""
    # Few reviews need it, and it takes a while to load.
    from junitparser import Skipped, TestCase

    case = TestCase.fromelem(element)  # type: ignore[no-untyped-call]
    name = case.name or "unnamed"
    group = case.classname or ""
    file = element.get("file", "")
    problems = [result for result in case.result if not isinstance(result, Skipped)]
    if problems:
        word = "failed"
    elif case.is_skipped or element.get("status") == "disabled":
        word = "skipped"
    else:
        word = "passed"
    details = [problem.text or problem.message or "" for problem in problems]
    message = "\n".join([*details, (case.system_out or "")[-_LONGEST_MESSAGE:]])[:_LONGEST_MESSAGE]
    if file:
        test = TestId(file, f"{group.rpartition('.')[2]} {name}".strip())
    else:
        test = TestId("" if group == name else group, name)
    results.record_next(test, word, message if problems else "")
