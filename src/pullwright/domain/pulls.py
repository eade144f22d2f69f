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
_SHORT = re.compile(r"([^/\s]+/[^/\s]+)#([0-9]+)")
_PATH = re.compile(r"/([^/]+/[^/]+)/(?:pull|issues)/([0-9]+)(?:/.*|\.diff|\.patch)?")
_API_PATH = re.compile(r"(?:/api/v3)?/repos/([^/]+/[^/]+)/(?:pulls|issues)/([0-9]+)(?:/.*)?")
_WITHOUT_SCHEME = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::[0-9]+)?(?:/[^/\s]+){2,6}/(?:pulls?|issues)/[0-9]")


@dataclass(frozen=True)
class PullRef:
    """Its names are safe in a URL and a file path."""

    repository: str
    number: int

    def __post_init__(self) -> None:
        if not _REPOSITORY.fullmatch(self.repository) or not 0 < self.number < 2**31:
            raise _no_reference(str(self))

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"

    def url(self, server_url: str) -> str:
        """As a pull request's."""
        return f"{server_url}/{self.repository}/pull/{self.number}"


@dataclass(frozen=True)
class Skip:
    """Why an event starts no work."""

    reason: str


def is_repository(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name))


def names_a_pull(target: str) -> bool:
    """Say whether `target` is meant as a pull request or an issue, rather than as a revision."""
    is_url = target.lower().startswith(("http://", "https://", "github.com/", "api.github.com/"))
    return is_url or bool(_SHORT.fullmatch(target) or _WITHOUT_SCHEME.match(target))


def parse_pull(target: str, server_url: str) -> PullRef:
    """Read `owner/repo#N`, or the address of a pull request or an issue on the web or in the API.

    An address must be on `server_url` or its API's host, since our token is for no other.
    """
    match = _SHORT.fullmatch(target)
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
        raise _no_reference(target)
    return PullRef(match[1], int(match[2]))


def _no_reference(text: str) -> UsageError:
    return UsageError(f'"{one_line(text, 120)}" is not a pull request or an issue.', "Write owner/repo#N, or its URL.")


@dataclass(frozen=True, kw_only=True)
class Pull:
    """`head_repository` is None once a fork is deleted. `author` is empty for a deleted account.

    An issue is one of these with no commits. `conflicts` is None until GitHub has computed it. The feed stores this
    as JSON, so a new field needs a default.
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
    id: int
    node_id: str
    author: str
    body: str
    commit: str
    url: str


@dataclass(frozen=True, kw_only=True)
class PostedComment:
    id: int
    author: str
    body: str
    reply_to: int | None
    has_thumbs_down: bool


@dataclass(frozen=True, kw_only=True)
class ReviewThread:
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
class Timeline:
    """`checks` are oldest first. `folded` holds the node ids of reviews that are hidden."""

    threads: tuple[ReviewThread, ...] = ()
    checks: tuple[PostedCheck, ...] = ()
    folded: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class NewComment:
    path: str
    start_line: int
    line: int
    body: str


@dataclass(frozen=True, kw_only=True)
class Annotation:
    path: str
    line: int
    end_line: int
    level: Literal["failure", "warning", "notice"]
    title: str
    message: str


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """`text` is our hidden record. A commit status has no room for that, and ends with `tag` instead."""

    conclusion: Conclusion
    title: str
    summary: str
    text: str = ""
    tag: str = ""
    annotations: tuple[Annotation, ...] = ()
    is_unfinished: bool = False


@dataclass(frozen=True, kw_only=True)
class WorkflowEvent:
    """A workflow's trigger. `pull` is there when the payload holds it, `ref` whenever it is about one.

    An edit that changes the base branch has the `action` "retargeted".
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
