"""The public JSON format. Keys may be added; none is removed or changes its meaning."""

import json
from typing import Any

from pullwright import __version__
from pullwright.domain.findings import Finding, Proof, TestId
from pullwright.domain.secrets import redact
from pullwright.domain.text import valid
from pullwright.review.report.wording import headline, reasons
from pullwright.review.result import Review, TestSummary

VERSION = 1


def dumps(document: object) -> str:
    """Serialise a document as ASCII JSON, so that no reader meets a control character, a secret or invalid UTF-8."""
    return json.dumps(_clean(document), indent=2) + "\n"


def to_json(review: Review) -> dict[str, Any]:
    opinion, tests = review.opinion, review.tests
    return {
        "version": VERSION,
        "pullwright_version": __version__,
        "base": review.base,
        "head": review.head,
        "gate": review.gate,
        "headline": headline(review),
        "reasons": reasons(review),
        "shortfalls": [
            {
                "work": shortfall.work.kind.value,
                "reason": shortfall.reason.value,
                "remedy": shortfall.remedy,
                "message": shortfall.message,
                "paths": list(shortfall.paths),
                "required": shortfall in review.required,
            }
            for shortfall in review.shortfalls
        ],
        "summary": (opinion.summary or None) if opinion else None,
        "score": opinion.score if opinion else None,
        "model": opinion.model if opinion else None,
        "judge_model": opinion.judge_model if opinion else None,
        "cost_usd": _rounded(opinion.cost_usd) if opinion else None,
        "max_cost_usd": _rounded(opinion.max_cost_usd) if opinion else None,
        "spend": [
            {
                "role": spend.role,
                "calls": spend.calls,
                "input_tokens": spend.input_tokens,
                "output_tokens": spend.output_tokens,
                "cost_usd": _rounded(spend.usd),
                "max_cost_usd": _rounded(spend.max_usd),
            }
            for spend in (opinion.spend if opinion else ())
        ],
        "tests": _tests(tests) | {"suites": [_suite(suite) for suite in tests.suites]},
        "files": [
            {"path": file.path, "status": file.status, "reviewed": file.reviewed, "reason": file.reason}
            for file in review.files
        ],
        "findings": [_finding(finding) for finding in review.findings],
        "fixed": list(review.fixed),
        "dropped": [
            {"path": dropped.path, "title": dropped.title, "stage": dropped.stage, "reason": dropped.reason}
            for dropped in (opinion.dropped if opinion else ())
        ],
        "notes": list(review.notes),
    }


def finding_from_json(document: Any) -> Finding:
    """Read as much of a finding as it takes to replay or fix it. Raises KeyError, TypeError or ValueError."""
    return Finding(
        id=str(document["id"]),
        path=str(document.get("path", "")),
        line=int(document.get("line", 1)),
        end_line=int(document.get("end_line", 1)),
        severity=document.get("severity", "medium"),
        title=str(document["title"]),
        body=str(document.get("body", "")),
        evidence=document["evidence"],
        found_by=str(document.get("found_by", "")),
        proof=_proof_from_json(document["proof"]) if document["proof"] else None,
    )


def _proof_from_json(document: Any) -> Proof:
    tests = tuple(TestId(str(test["file"]), str(test["name"])) for test in document["tests"])
    code = None if document["code"] is None else str(document["code"])
    return Proof(
        tests=tests,
        code=code,
        needs_whole_suite=bool(document["needs_whole_suite"]),
        suite=str(document.get("suite") or ""),
    )


def _tests(tests: TestSummary) -> dict[str, Any]:
    status = "ran"
    if tests.not_run:
        status = "not_run"
    elif tests.stopped:
        status = "cut_short"
    return {
        "status": status,
        "reason": tests.not_run or tests.stopped,
        "runner": tests.runner,
        "ran": tests.ran,
        "new_failures": tests.new_failures,
    }


def _suite(suite: TestSummary) -> dict[str, Any]:
    return {"name": suite.name, "path": suite.path or ".", **_tests(suite), "dependencies": suite.dependencies}


def _finding(finding: Finding) -> dict[str, Any]:
    proof = finding.proof
    return {
        "id": finding.id,
        "path": finding.path,
        "line": finding.line,
        "end_line": finding.end_line,
        "severity": finding.severity,
        "title": finding.title,
        "body": finding.body,
        "evidence": finding.evidence,
        "suggestion": finding.suggestion,
        "patch": finding.patch,
        "found_by": finding.found_by,
        "proof": proof
        and {
            "tests": [{"file": test.file, "name": test.name} for test in proof.tests],
            "code": proof.code,
            "needs_whole_suite": proof.needs_whole_suite,
            "suite": proof.suite or None,
            "verdict": proof.verdict,
            "output": proof.output,
        },
    }


def _rounded(usd: float | None) -> float | None:
    return None if usd is None else round(usd, 6)


def _clean(value: object) -> object:
    """Return a copy of a JSON value in which every string is valid Unicode and has its secrets redacted."""
    if isinstance(value, dict):
        return {key: _clean(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_clean(item) for item in value]
    return redact(valid(value)) if isinstance(value, str) else value
