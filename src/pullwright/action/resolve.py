"""Which events start work, and what kind."""

import re
from dataclasses import dataclass
from typing import Literal

from pullwright.app.engine.pushes import after_push, config_on
from pullwright.domain.pulls import REVIEW_LABEL, Event, Pull, Skip
from pullwright.github.pulls import PullApi

Forks = Literal["on-request", "skip"]
Commands = Literal["review", "fix"]

_TURNS: dict[str, Literal["ask", "fix", "approve"]] = {"ask": "ask", "fix": "fix", "approve": "approve"}
_COMMAND = re.compile(r"/pullwright[ \t]+(review|override|ask|fix|approve)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Work:
    """`pull` is there if the event or the decision brought it."""

    kind: Literal["review", "full", "recheck", "override", "queue", "ask", "fix", "approve"]
    head_sha: str
    pull: Pull | None = None
    reason: str = ""
    required: bool = False


def resolve(
    event: Event, api: PullApi | None, *, forks: Forks, config_name: str, commands: Commands = "review"
) -> Work | Skip:
    """`api` is None for an event that is about no pull request or issue."""
    if api and event.pull:
        return _on_pull(event, event.pull, api, forks, config_name)
    if api and (event.name, event.action) == ("issue_comment", "created"):
        return _on_comment(event, api, forks, commands)
    if api and (event.name, event.action) == ("merge_group", "checks_requested"):
        config = config_on(api, event.base_branch, config_name)
        if config is None or config.gate.required or config.on_push != "none":
            return Work("queue", event.queue_sha, required=config is None or config.gate.required)
        return Skip("neither `on_push` nor `gate.required` asks for a check in the merge queue")
    return Skip(f"{event.name} {event.action}".strip() + " starts no review")


def _on_pull(event: Event, pull: Pull, api: PullApi, forks: Forks, config_name: str) -> Work | Skip:
    if event.action not in ("opened", "ready_for_review", "labeled", "synchronize"):
        return Skip(f"pull_request {event.action} starts no review")
    if event.action == "labeled" and event.label.lower() != REVIEW_LABEL:
        return Skip(f"the label is not {REVIEW_LABEL}")
    if event.action == "opened" and pull.is_draft:
        return Skip("the pull request is a draft")
    if pull.is_fork:
        hint = "" if forks == "skip" else "; a writer can comment `/pullwright review`"
        return Skip(f"a fork's pull request gets no secrets{hint}")
    config = config_on(api, event.base_branch, config_name) if event.action == "synchronize" else None
    kind = after_push(config, pull) if config else "review"
    return kind if isinstance(kind, Skip) else Work(kind, pull.head_sha, pull)


def _on_comment(event: Event, api: PullApi, forks: Forks, commands: Commands) -> Work | Skip:
    command = _COMMAND.fullmatch(event.comment.strip())
    if command is None:
        return Skip("the comment does not start with `/pullwright review`")
    verb, rest = command[1].lower(), command[2] or ""
    if (verb in _TURNS) != (commands == "fix"):
        return Skip(f"`{verb}` is for a workflow whose `commands` is `{'fix' if verb in _TURNS else 'review'}`")
    if event.is_issue and verb not in _TURNS:
        return Skip(f"`{verb}` is for pull requests")
    if not api.is_writer(event.commenter):
        return Skip("the comment's author has no write access")
    if verb in _TURNS:
        if not event.is_issue and forks == "skip" and api.pull().is_fork:
            return Skip("the pull request is a fork's, and `forks` is `skip`")
        return Work(_TURNS[verb], "", reason=rest) if rest or verb == "fix" else Skip(f"`{verb}` needs more after it")
    pull = api.pull()
    if verb == "override":
        return Work("override", pull.head_sha, pull, rest) if rest else Skip("`/pullwright override` needs a reason")
    if pull.is_fork and forks == "skip":
        return Skip("the pull request is a fork's, and `forks` is `skip`")
    return Work("full" if rest.lower().split()[:1] == ["full"] else "review", pull.head_sha, pull)
