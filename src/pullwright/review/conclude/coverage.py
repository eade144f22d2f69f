"""Works out which changed files were read, from how the planned reading ended."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pullwright.domain.configuration.schema import Config
from pullwright.review.result import FileCoverage
from pullwright.review.work import Reason, Shortfall, WorkKind

_WHY_UNREAD = {
    Reason.BUDGET: "the budget does not reach it",
    Reason.TOKEN_BUDGET: "the budget does not reach it",
    Reason.WINDOW: "too long for the model's window",
    Reason.RECHECK_ONLY: "changed since the last review",
}


def covered(
    files: Mapping[str, FileCoverage], shortfalls: Sequence[Shortfall], config: Config
) -> tuple[FileCoverage, ...]:
    """Return the files' coverage, with a file marked as not reviewed if any part of it went unread.

    Where no model is set up at all, a file that the checks saw counts as reviewed.
    """
    reasons = _WHY_UNREAD | {Reason.MAX_FILES: f"past max_files ({config.max_files})"}
    unread = {
        path: reasons.get(shortfall.reason, "the model did not finish")
        for shortfall in shortfalls
        if shortfall.work.kind is WorkKind.READ and shortfall.reason is not Reason.NO_MODEL
        for path in shortfall.paths
    }
    return tuple(
        replace(file, reviewed=False, reason=unread[path]) if file.reviewed and path in unread else file
        for path, file in files.items()
    )
