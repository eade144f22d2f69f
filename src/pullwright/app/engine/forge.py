"""What jobs need of a forge, for one issue or pull request. Every call may raise ForgeError."""

from typing import Protocol, Self

from pullwright.domain.activity import ActivityItem
from pullwright.domain.errors import Forbidden
from pullwright.domain.pulls import CheckResult, Pull, PullRef
from pullwright.domain.turns import Reaction, RequestOrigin
from pullwright.feed.ports import FeedForge
from pullwright.review.posting.forge import ReviewForge
from pullwright.threads.delivery import DeliveryForge


class CommitCheck(Protocol):
    """The check that shows our verdict on one commit. `refused` is set if the token may not write it."""

    refused: Forbidden | None

    @property
    def author(self) -> str: ...
    def start(self) -> None: ...
    def finish(self, result: CheckResult, url: str | None = None) -> None: ...


class ForgeAccess(Protocol):
    """Our identity and token on the forge. `user` is the login behind a personal token."""

    @property
    def server_url(self) -> str: ...
    @property
    def user(self) -> str | None: ...
    @property
    def starts_no_ci(self) -> bool:
        """Whether our pushes start no workflow, as is so with a workflow's own token."""

    def token(self) -> str | None: ...
    def need_token(self, purpose: str) -> None:
        """Raise UsageError, naming the purpose, if there is no token."""

    def with_token(self, token: str | None) -> Self: ...
    def is_writer_in(self, repository: str, user: str) -> bool: ...


class ThreadForge(ForgeAccess, ReviewForge, DeliveryForge, Protocol):
    """The forge's API for one thread, which is an issue or a pull request."""

    ref: PullRef

    def forbid_writes(self) -> None: ...
    def subject(self) -> Pull:
        """Fetch the issue or the pull request that the thread is about."""

    def pull(self) -> Pull: ...
    def conversation_items(self, subject: Pull) -> list[ActivityItem]:
        """Return the thread's comments, reviews and review comments, oldest first."""

    def issue_text(self, number: int) -> str | None: ...
    def file(self, path: str, branch: str) -> bytes | None: ...
    def read_shared(self, repository: str, path: str) -> bytes | None:
        """Read a config file from another repository's default branch, or return None if it is not there."""

    def activity(self) -> FeedForge: ...
    def check(self, commit: str, key: str | None = None, author: str | None = None) -> CommitCheck: ...
    def answer(self, origin: RequestOrigin, body: str) -> str:
        """Post a reply where the request was made, unless it is there already. Return its URL."""

    def react(self, origin: RequestOrigin, reaction: Reaction) -> None: ...
    def fold_copies(self, body: str, *, me: str) -> None:
        """Empty and fold all but the first copy of a review that was posted more than once."""

    def remove_label(self, name: str) -> None: ...
    def run_again(self, run: ActivityItem) -> bool:
        """Run a workflow's failed jobs again, unless that has been done. Return False if we may not."""
