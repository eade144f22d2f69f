"""A finding: one defect, where it is, and the evidence for it."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from pullwright.domain.secrets import redact
from pullwright.domain.text import encode

Severity = Literal["critical", "high", "medium", "low"]
Evidence = Literal["reproduced", "tool", "quoted"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)
MOST_MINOR_FINDINGS = 5

_DEFINITION = re.compile(
    r"\b(?:def|class|function\*?|fn|func(?: \([^)]{0,80}\))?|struct|enum|trait|interface|type)\s+(\w+)"
    r"|^\s{0,40}(?:export\s+)?(?:const|let|var)\s+(\w+)\s*=\s*(?:async\s*)?(?:function|\([^)]{0,200}\)\s*=>)"
)


class TestId(NamedTuple):
    """The identity of one test.

    With no `name` it stands for a whole file or package. `file` is empty where a runner does not report it.
    """

    file: str
    name: str

    def __str__(self) -> str:
        return "::".join(filter(None, self)) or "the test suite"


SUITE = TestId("", "")
# Stands for a hanging test where the runner does not say which one is running.
WHOLE_RUN = TestId("", "The test run")
# The name of an error that a test file caused, and that none of its tests caught.
UNHANDLED = "An unhandled error"


@dataclass(frozen=True, kw_only=True)
class Proof:
    """What to run to see the defect. With `code`, that is a new test, in the file that `tests` names.

    `suite` names the suite that the tests are in. It is empty in proofs that earlier releases stored.
    """

    tests: tuple[TestId, ...]
    code: str | None = None
    output: str = ""
    verdict: str = ""
    needs_whole_suite: bool = False
    suite: str = ""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One defect that a review reports, with its place and its evidence.

    `code` is the head's text at those lines. `hunk` is the part of the diff to blame, where that says more. `other_ids`
    are the ids of a model's findings of the same defect, which were joined into this one. `suggestion` replaces the
    finding's lines. A fix in several places has a `patch`, and also a suggestion if the places are near enough for one
    block.
    """

    id: str
    path: str
    line: int
    end_line: int
    severity: Severity
    title: str
    body: str
    evidence: Evidence
    found_by: str
    code: str = ""
    hunk: str = ""
    suggestion: str | None = None
    proof: Proof | None = None
    other_ids: tuple[str, ...] = ()
    patch: str | None = None

    @property
    def by_a_model(self) -> bool:
        """Whether a model found it, rather than a tool or the repository's tests."""
        return self.evidence != "tool" and self.found_by != "tests"


def finding_id(*parts: str) -> str:
    """Hash `parts` into a finding's id, ignoring whitespace.

    The parts should be those that stay the same when lines move and wording changes.
    """
    return hashlib.sha256(encode("\0".join("".join(redact(part).split()) for part in parts))).hexdigest()[:10]


def _defined_name(line: str) -> str | None:
    match = _DEFINITION.search(line[:400])
    return (match[1] or match[2]) if match else None


def enclosing_name(lines: Sequence[str], line: int) -> str:
    """Return the name of the function or class around a line, going by indentation. It is empty at the top level.

    Finding ids are made from this, so its results must never change. For anything else, use the `code` package.
    """
    depth = None
    for index in range(min(line, len(lines)) - 1, -1, -1):
        text = lines[index]
        indent = len(text) - len(text.lstrip())
        if not text.strip() or (depth is not None and (indent >= depth or text[indent] in ")]}#/")):
            continue
        if name := _defined_name(text):
            return name
        if indent == 0:
            break
        depth = indent
    return ""


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sort findings with the worst and best-proven first, and make their ids unique.

    Findings that share an id are told apart by their order in the file.
    """
    seen: Counter[str] = Counter()
    distinct = []
    for finding in sorted(findings, key=lambda f: (f.path, f.line, SEVERITIES.index(f.severity), f.found_by)):
        repeat = seen[finding.id]
        seen[finding.id] += 1
        distinct.append(replace(finding, id=finding_id(finding.id, str(repeat))) if repeat else finding)
    return tuple(sorted(distinct, key=rank))


def reads_alike(first: Finding, second: Finding) -> bool:
    """Whether the titles of two findings share at least half of their words."""
    first_words, second_words = (set(re.findall(r"\w+", finding.title.lower())) for finding in (first, second))
    return len(first_words & second_words) * 2 >= len(first_words | second_words)


def is_graver(finding: Finding, other: Finding) -> bool:
    """Whether `finding` is of a worse class than `other`. The classes are low, medium, and high or critical."""
    classes = {"low": 0, "medium": 1, "high": 2, "critical": 2}
    return classes[finding.severity] > classes[other.severity]


def rank(finding: Finding) -> tuple[int, int]:
    """Return the key that sorts findings by severity, worst first, and then by the strength of their evidence."""
    return SEVERITIES.index(finding.severity), EVIDENCE.index(finding.evidence)
