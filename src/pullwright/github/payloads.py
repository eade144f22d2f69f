"""Converting GitHub's JSON for pull requests, issues and workflow events to our own types."""

import re
from datetime import datetime

from pullwright.domain.errors import ForgeError, UsageError
from pullwright.domain.pulls import Pull, PullRef, WorkflowEvent
from pullwright.github.client import Json


def login(user: Json) -> str:
    """Return a user's login, or an empty string for a deleted account.

    A bot's always ends in `[bot]`, as it does in REST. GraphQL leaves that off.
    """
    name = str((user or {}).get("login") or "")
    is_bot = "Bot" in ((user or {}).get("type"), (user or {}).get("__typename"))
    return f"{name.removesuffix('[bot]')}[bot]" if is_bot else name


def parse_time(text: str | None) -> float:
    """Convert an ISO 8601 time to a Unix timestamp. A missing one becomes 0."""
    return datetime.fromisoformat(text).timestamp() if text else 0


def nodes(parent: Json, connection: str) -> list[Json]:
    """Return the nodes of a GraphQL connection, without the nulls that stand for what we may not see."""
    return [node for node in (parent.get(connection) or {}).get("nodes") or () if node]


def read_pull(data: Json) -> Pull:
    base, head = data["base"], data["head"]
    return Pull(
        ref=PullRef(base["repo"]["full_name"], data["number"]),
        url=data["html_url"],
        title=data.get("title") or "",
        body=data.get("body") or "",
        author=login(data.get("user")),
        is_draft=bool(data.get("draft")),
        is_open=data["state"] == "open",
        base_branch=base["ref"],
        base_sha=commit_id(base["sha"]),
        head_sha=commit_id(head["sha"]),
        head_repository=(head.get("repo") or {}).get("full_name"),
        head_branch=head.get("ref") or "",
        labels=tuple(label["name"] for label in data.get("labels") or ()),
        conflicts=None if data.get("mergeable") is None else not data["mergeable"],
        is_merged=bool(data.get("merged_at")),
        created_at=parse_time(data.get("created_at")),
        updated_at=parse_time(data.get("updated_at")),
        closed_at=parse_time(data.get("closed_at")),
        head_default_branch=(head.get("repo") or {}).get("default_branch") or "",
        maintainer_can_modify=bool(data.get("maintainer_can_modify")),
    )


def read_issue(data: Json, repository: str) -> Pull | None:
    """Convert an issue's JSON to a Pull with no branches. Return None if the issue is really a pull request."""
    if data.get("pull_request"):
        return None
    return Pull(
        ref=PullRef(repository, data["number"]),
        url=data["html_url"],
        title=data.get("title") or "",
        body=data.get("body") or "",
        author=login(data.get("user")),
        is_draft=False,
        is_open=data["state"] == "open",
        base_branch="",
        base_sha="",
        head_sha="",
        head_repository=None,
        created_at=parse_time(data.get("created_at")),
        updated_at=parse_time(data.get("updated_at")),
        closed_at=parse_time(data.get("closed_at")),
    )


def read_event(name: str, payload: Json, repository: str) -> WorkflowEvent:
    """Convert the payload of the event that started a workflow. Raises UsageError if it does not fit `name`."""
    try:
        return _event(name, payload, repository)
    except (KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"This is not the payload of a {name} event ({error!r}).", "Check --event-name.") from None


def _event(name: str, payload: Json, repository: str) -> WorkflowEvent:
    action = str(payload.get("action") or "")
    if name == "pull_request":
        pull = read_pull(payload["pull_request"])
        label = (payload.get("label") or {}).get("name") or ""
        if action == "edited" and "base" in (payload.get("changes") or {}):
            action = "retargeted"
        return WorkflowEvent(
            name=name,
            action=action,
            ref=PullRef(repository, pull.ref.number),
            pull=pull,
            label=label,
            base_branch=pull.base_branch,
        )
    if name == "issue_comment":
        comment = payload["comment"]
        return WorkflowEvent(
            name=name,
            action=action,
            ref=PullRef(repository, payload["issue"]["number"]),
            comment=comment.get("body") or "",
            commenter=login(comment.get("user")),
            comment_time=parse_time(comment.get("created_at")),
            is_issue="pull_request" not in payload["issue"],
            comment_id=int(comment.get("id") or 0),
        )
    if name == "merge_group":
        group = payload["merge_group"]
        number = re.search(r"/pr-(\d{1,9})-\w+$", group["head_ref"])
        queued = PullRef(repository, int(number[1])) if number else None
        branch = group["base_ref"].removeprefix("refs/heads/")
        return WorkflowEvent(
            name=name, action=action, ref=queued, queue_sha=commit_id(group["head_sha"]), base_branch=branch
        )
    return WorkflowEvent(name=name, action=action)


def commit_id(text: str) -> str:
    """Return the text if it is a full commit id, and so safe to give to git. Raises ForgeError otherwise."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", text):
        raise ForgeError("GitHub gave something that is not a commit id.")
    return text
