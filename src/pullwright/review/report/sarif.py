"""Formats a review as SARIF 2.1.0, which GitHub code scanning and editors read."""

from typing import Any
from urllib.parse import quote

from pullwright import __version__
from pullwright.domain.findings import Finding
from pullwright.domain.text import encode
from pullwright.review.report.wording import evidence_line, reasons
from pullwright.review.result import Review

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}


def to_sarif(review: Review) -> dict[str, Any]:
    rules = {rule_of(finding): finding.found_by for finding in review.findings}
    driver = {
        "name": "Pullwright",
        "version": __version__,
        "rules": [{"id": rule, "shortDescription": {"text": f"Found by: {name}"}} for rule, name in rules.items()],
    }
    invocation = {
        "executionSuccessful": review.gate != "incomplete",
        "toolExecutionNotifications": [{"level": "warning", "message": {"text": text}} for text in reasons(review)],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(finding) for finding in review.findings],
        "properties": {"gate": review.gate},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def rule_of(finding: Finding) -> str:
    """Return the id of the rule under which a finding is reported, made from what found it."""
    return f"pullwright/{finding.found_by.replace(' ', '-')}"


def _result(finding: Finding) -> dict[str, Any]:
    file = {"uri": quote(encode(finding.path))}
    region = {"startLine": finding.line, "endLine": finding.end_line}
    result: dict[str, Any] = {
        "ruleId": rule_of(finding),
        "level": _LEVELS[finding.severity],
        "message": {"text": _literal(f"{finding.title}\n\n{finding.body}\n\n{evidence_line(finding)}")},
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
        "partialFingerprints": {"pullwright/v1": finding.id},
        "properties": {"severity": finding.severity, "evidence": finding.evidence},
    }
    if finding.suggestion is not None:
        replacement = {"deletedRegion": region, "insertedContent": {"text": finding.suggestion}}
        result["fixes"] = [{"artifactChanges": [{"artifactLocation": file, "replacements": [replacement]}]}]
    return result


def _literal(text: str) -> str:
    """Escape a message, as SARIF would read `[text](target)` in it as a link."""
    return text.replace("](", "\\](")
