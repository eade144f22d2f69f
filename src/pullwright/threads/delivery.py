"""The result of delivering a fix, and what a delivery needs of the forge. `pushing.py` does the work."""

from dataclasses import dataclass
from typing import Literal, Protocol

from pullwright.domain.pulls import Pull
from pullwright.domain.turns import OwnPull

BRANCHES = "pullwright/fix/"


class DeliveryForge(Protocol):
    """What delivering a fix needs of the forge: finding, opening and editing our own pull requests."""

    @property
    def me(self) -> str: ...
    @property
    def default_branch(self) -> str: ...
    def own_pull(self, branch_prefix: str) -> OwnPull | None: ...
    def open_pull(self, branch: str, title: str, body: str, *, draft: bool) -> OwnPull: ...
    def edit_pull(self, number: int, body: str) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """What became of a fix: how it was delivered, and where it is now.

    `why` tells why it is only `shown`, only on a `branch`, or not on the pull request's own head. `was_refused` means
    that only the push itself failed, so that another may succeed.
    """

    how: Literal["pushed", "opened", "updated", "branch", "shown", "proposed"]
    commit: str = ""
    branch: str = ""
    url: str = ""
    why: str = ""
    was_refused: bool = False


def branch_prefix(subject: Pull) -> str:
    """Return how the names of our fix branches for this issue or pull request start."""
    return f"{BRANCHES}{subject.ref.number}-"
