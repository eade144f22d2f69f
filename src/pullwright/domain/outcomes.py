"""What has become of a finding."""

from dataclasses import dataclass
from typing import Literal

FindingState = Literal["open", "fixed", "dismissed"]
# An open finding's outcome is `merged_open` or `closed` once its pull request is merged or closed.
# It is `unknown` if the pull request was merged before the server followed its findings.
FindingOutcome = Literal["open", "fixed", "dismissed", "merged_open", "closed", "unknown"]


@dataclass(frozen=True, kw_only=True)
class TrackedFinding:
    """A finding that the server follows. `checked_commit` is the last head on which it was found fixed or not.

    `noted` is the finding as a marker would hold it, and is kept only for one that was not posted.
    """

    id: str
    state: FindingState
    checked_commit: str = ""
    url: str = ""
    is_posted: bool = True
    noted: str = ""
