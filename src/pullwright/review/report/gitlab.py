"""Formats a review as GitLab's Code Quality report, which a merge request shows beside its diff."""

from typing import Any

from pullwright.review.report.sarif import rule_of
from pullwright.review.result import Review

_SEVERITIES = {"critical": "blocker", "high": "critical", "medium": "major", "low": "minor"}


def to_gitlab(review: Review) -> list[dict[str, Any]]:
    """List the findings. The format has no place for shortfalls, which only the exit code tells of."""
    return [
        {
            "description": f"{finding.title.removesuffix('.')}. {' '.join(finding.body.split())}".strip(),
            "check_name": rule_of(finding),
            "fingerprint": finding.id,
            "severity": _SEVERITIES[finding.severity],
            "location": {"path": finding.path, "lines": {"begin": finding.line, "end": finding.end_line}},
        }
        for finding in review.findings
    ]
