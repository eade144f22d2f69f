"""A pull request, what has been said on it, and what we may post there."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from pullwright.domain.errors import UsageError
from pullwright.domain.text import one_line

CHECK_NAME = "Pullwright"
REVIEW_LABEL = "pullwright:review"
AUTOFIX_LABEL = "pullwright:autofix"
# Starts everything that we post.
MARKER_START = "<!-- pullwright:"
# Ends the message of each commit that we make.
FIX_TRAILER = "Pullwright-Fix:"
Conclusion = Literal["success", "failure", "neutral"]

_REPOSITORY = re.compile(r"[A-Za-z0-9][\w-]{0,38}/(?!\.\.?$)[\w.-]{1,100}", re.ASCII)
_SHORT_REFERENCE = re.compile(r"([^/\s]+/[^/\s]+)#([0-9]+)")
_PATH = re.compile(r"/([^/]+/[^/]+)/(?:pull|issues)/([0-9]+)(?:/.*|\.diff|\.patch)?")
_API_PATH = re.compile(r"(?:/api/v3)?/repos/([^/]+/[^/]+)/(?:pulls|issues)/([0-9]+)(?:/.*)?")
_WITHOUT_SCHEME = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::[0-9]+)?(?:/[^/\s]+){2,6}/(?:pulls?|issues)/[0-9]")


@dataclass(frozen=True)
class PullRef:
    """A reference to a pull request or an issue, such as `owner/repo#12`.

    It is validated when it is made, so its parts are safe in a URL and in a file path.
    """

    repository: str
    number: int

    def __post_init__(self) -> None:
        if not _REPOSITORY.fullmatch(self.repository) or not 0 < self.number < 2**31:
            raise _invalid_reference(str(self))

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"

    def url(self, server_url: str) -> str:
        """Return its address on the web, in the form for a pull request."""
        return f"{server_url}/{self.repository}/pull/{self.number}"


@dataclass(frozen=True)
class Skip:
    """Why an event starts no work."""

    reason: str


def is_repository(name: str) -> bool:
    """Whether `name` is a valid `owner/repo`."""
    return bool(_REPOSITORY.fullmatch(name))


def names_a_pull(target: str) -> bool:
    """Say whether `target` is meant as a pull request or an issue, rather than as a revision."""
    is_url = target.lower().startswith(("http://", "https://", "github.com/", "api.github.com/"))
    return is_url or bool(_SHORT_REFERENCE.fullmatch(target) or _WITHOUT_SCHEME.match(target))


def parse_pull(target: str, server_url: str) -> PullRef:
    """Read `owner/repo#N`, or the address of a pull request or an issue on the web or in the API.

    An address must be on `server_url` or its API's host, since our token is for no other.
    """
    match = _SHORT_REFERENCE.fullmatch(target)
    # urlsplit drops tabs and line ends, which would join two numbers into a third.
    if not match and not re.search(r"[\t\r\n]", target.strip()):
        try:
            url, server = urlsplit(target if "://" in target else f"https://{target}"), urlsplit(server_url)
        except ValueError:
            url = server = urlsplit("")
        path, host = url.path.removeprefix(server.path), server.netloc.lower().removeprefix("www.")
        match = _PATH.fullmatch(path) or _API_PATH.fullmatch(path)
        if match and url.netloc.lower() not in (host, f"www.{host}", f"api.{host}"):
            raise UsageError(
                f"That pull request is on {one_line(url.hostname or '')}, and GitHub is set to {server.netloc}.",
                "For an Enterprise host, set GITHUB_SERVER_URL and GITHUB_API_URL.",
            )
    if not match or len(match[2]) > 10:
        raise _invalid_reference(target)
    return PullRef(match[1], int(match[2]))


def _invalid_reference(text: str) -> UsageError:
    return UsageError(f'"{one_line(text, 120)}" is not a pull request or an issue.', "Write owner/repo#N, or its URL.")


@dataclass(frozen=True, kw_only=True)
class Pull:
    """A pull request as the forge describes it, or an issue, which is one with no commits.

    `head_repository` is None once a fork is deleted. `author` is empty for a deleted account. `conflicts` is None until
    GitHub has computed it. The feed stores this as JSON, so a new field needs a default.
    """

    ref: PullRef
    url: str
    title: str
    body: str
    author: str
    is_draft: bool
    is_open: bool
    base_branch: str
    base_sha: str
    head_sha: str
    head_repository: str | None
    head_branch: str = ""
    labels: tuple[str, ...] = ()
    conflicts: bool | None = None
    is_merged: bool = False
    created_at: float = 0
    updated_at: float = 0
    closed_at: float = 0
    head_default_branch: str = ""
    maintainer_can_modify: bool = False

    @property
    def is_issue(self) -> bool:
        return not self.head_sha

    @property
    def is_fork(self) -> bool:
        return (self.head_repository or "").lower() != self.ref.repository.lower()


@dataclass(frozen=True, kw_only=True)
class PostedReview:
    """A review that has been posted on a pull request."""

    id: int
    node_id: str
    author: str
    body: str
    commit: str
    url: str


@dataclass(frozen=True, kw_only=True)
class PostedComment:
    """An inline review comment that has been posted on a pull request."""

    id: int
    author: str
    body: str
    reply_to: int | None
    has_thumbs_down: bool


@dataclass(frozen=True, kw_only=True)
class ReviewThread:
    """A thread of inline review comments. `resolved_by` is None while it is open."""

    node_id: str
    first_comment: int
    resolved_by: str | None


@dataclass(frozen=True, kw_only=True)
class PostedCheck:
    """A finished check run or commit status. A status has only a `title`."""

    commit: str
    author: str
    conclusion: Conclusion
    title: str
    text: str = ""


@dataclass(frozen=True, kw_only=True)
class ReviewActivity:
    """A pull request's review threads, finished checks and hidden reviews.

    `checks` are oldest first. `folded` holds the node ids of the reviews that are hidden.
    """

    threads: tuple[ReviewThread, ...] = ()
    checks: tuple[PostedCheck, ...] = ()
    folded: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class NewComment:
    """An inline comment to post with a review, on the lines `start_line` to `line`."""

    path: str
    start_line: int
    line: int
    body: str


@dataclass(frozen=True, kw_only=True)
class Annotation:
    """A message that a check run attaches to some lines of a file."""

    path: str
    line: int
    end_line: int
    level: Literal["failure", "warning", "notice"]
    title: str
    message: str


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """The outcome of a review, to be posted as a check run or a commit status.

    `text` is our hidden record. A commit status has no room for that, and ends with `tag` instead.
    """

    conclusion: Conclusion
    title: str
    summary: str
    text: str = ""
    tag: str = ""
    annotations: tuple[Annotation, ...] = ()
    is_unfinished: bool = False


@dataclass(frozen=True, kw_only=True)
class WorkflowEvent:
    """The event that started a GitHub Actions workflow.

    `ref` is set whenever the event is about a pull request, and `pull` when the payload holds all of it. An edit that
    changes the base branch has the `action` "retargeted".
    """

    name: str
    action: str
    ref: PullRef | None = None
    pull: Pull | None = None
    label: str = ""
    comment: str = ""
    commenter: str = ""
    comment_id: int = 0
    comment_time: float = 0
    is_issue: bool = False
    queue_sha: str = ""
    base_branch: str = ""
