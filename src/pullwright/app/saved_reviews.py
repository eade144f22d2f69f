"""The last reviews, kept so that their proofs can be replayed. Each is its JSON output, plus `checkout`."""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import platformdirs

from pullwright.domain.errors import UsageError
from pullwright.domain.findings import Finding
from pullwright.domain.text import one_line, valid
from pullwright.review.report.json_v1 import dumps, finding_from_json, to_json
from pullwright.review.result import Review

KEPT_REVIEWS = 50
_SHORTEST_PREFIX = 4


def folder() -> Path:
    """Return the cache folder that holds the saved reviews."""
    return platformdirs.user_cache_path("pullwright") / "reviews"


def keep(review: Review, checkout: Path) -> Review:
    """Save a review so that its proofs can be replayed. Return it, with a note added if it could not be saved."""
    try:
        _save(review, checkout)
    except OSError as error:
        return replace(
            review, notes=(*review.notes, f"This review cannot be replayed: {error.strerror} in {folder()}.")
        )
    return review


def _save(review: Review, checkout: Path) -> None:
    """Write a review that has findings, and remove the oldest saved ones."""
    if not review.findings:
        return
    folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    path = folder() / f"{time.time_ns():020}-{os.getpid()}.json"
    partial = path.with_suffix(".partial")
    partial.write_text(dumps(to_json(review) | {"checkout": str(checkout)}))
    partial.replace(path)
    for old in sorted(folder().glob("*.json"))[:-KEPT_REVIEWS]:
        old.unlink(missing_ok=True)


def find(prefix: str, checkout: Path) -> Finding:
    """Return the newest saved finding whose id starts with `prefix`. Raises UsageError if no id, or several, match.

    A finding from this checkout is preferred, and after that one with a proof.
    """
    matches = [
        (finding, where)
        for finding, where in _saved_findings()
        if len(prefix) >= _SHORTEST_PREFIX and finding.id.startswith(prefix.lower())
    ]
    if not matches:
        raise UsageError(
            f'No recent review has a finding "{one_line(prefix, 40)}".',
            f"The last {KEPT_REVIEWS} reviews with findings are kept. Run `pullwright review` again for its id.",
        )
    if len(ids := sorted({finding.id for finding, _ in matches})) > 1:
        raise UsageError(f'"{prefix}" could mean {" or ".join(ids)}.', "Give the whole id.")
    here = [finding for finding, where in matches if where == valid(str(checkout))]
    return min(here or [finding for finding, _ in matches], key=lambda finding: finding.proof is None)


def find_here(prefix: str, checkout: Path) -> Finding:
    """Return a finding as `find` does, but refuse one that was only ever made for another checkout."""
    finding = find(prefix, checkout)
    # A pull request that was reviewed outside any checkout is kept under ".".
    if not any(kept.id == finding.id and where in (valid(str(checkout)), ".") for kept, where in _saved_findings()):
        raise UsageError(f"Finding {finding.id} is from a review of another checkout.", "Review this one first.")
    return finding


def _saved_findings() -> Iterator[tuple[Finding, str]]:
    """Yield each kept finding with its checkout, the newest first."""
    for path in sorted(folder().glob("*.json"), reverse=True):
        try:
            review = json.loads(path.read_bytes())
            for finding in review["findings"]:
                yield finding_from_json(finding), review["checkout"]
        except (OSError, ValueError, KeyError, TypeError):
            continue  # A damaged cache file must not hide the others.
