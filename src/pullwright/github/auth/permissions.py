"""Finding out what a token may do in a repository, without changing anything there.

GitHub does not list a token's permissions. But it checks them before it reads a request, so a write with an empty
body shows the answer: 403 or 404 without the permission, and 422 with it.
"""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from pullwright.domain.errors import Forbidden, NotFound, Rejected
from pullwright.github.client import Client

Level = Literal["none", "read", "write"]
_NO_COMMIT = "0" * 40


@dataclass(frozen=True, kw_only=True)
class Permissions:
    """What a token may do in a repository.

    `sees_writers` means that it may ask who has write access, without which everyone is a stranger.
    """

    contents: Level
    pull_requests: Level
    issues: Level
    checks: Level
    statuses: Level
    actions: Level
    sees_writers: bool


def permissions_in(client: Client, repository: str) -> Permissions:
    """Find out a token's permissions in a repository, by requests that change nothing.

    Raises a ForgeError if the token is refused, or cannot see the repository at all.
    """
    root = f"/repos/{repository}"
    facts = client.get(root)
    branch = quote(facts["default_branch"])

    def reads(path: str, **query: str) -> bool:
        try:
            client.get(root + path, **query)
        except Forbidden:
            return False
        return True

    def writes(path: str, body: dict[str, str] | None, *, allowed: type[Exception] = Rejected) -> bool:
        """Whether the token may write here. `allowed` is the error that an empty request gets if it may."""
        try:
            client.write("POST", root + path, body, paced=False)
        except (Rejected, Forbidden) as refusal:
            return isinstance(refusal, allowed)
        return True

    def level(can_read: bool, can_write: bool) -> Level:
        if can_write:
            return "write"
        return "read" if can_read else "none"

    # A re-run needs no fields, so ask for one of a run that does not exist. A user who may not push gets 404 too.
    may_rerun = writes("/actions/runs/0/rerun-failed-jobs", {}, allowed=NotFound)
    reads_runs = reads("/actions/runs", head_sha=_NO_COMMIT)
    has_no_issues = facts.get("has_issues") is False
    is_app_token = (client.token() or "").startswith("ghs_")
    is_reader_token = not is_app_token and not facts.get("permissions", {}).get("push")
    return Permissions(
        contents=level(reads(f"/git/ref/heads/{branch}"), writes("/git/refs", {})),
        pull_requests=level(reads("/pulls", per_page="1"), writes("/pulls", {})),
        issues=level(reads("/issues", per_page="1"), has_no_issues or writes("/issues", {})),
        checks=level(reads(f"/commits/{branch}/check-runs", per_page="1"), writes("/check-runs", {})),
        statuses=level(reads(f"/commits/{branch}/statuses", per_page="1"), writes(f"/statuses/{_NO_COMMIT}", {})),
        actions=level(reads_runs, reads_runs and may_rerun and not is_reader_token),
        sees_writers=reads("/collaborators/ghost/permission"),
    )
