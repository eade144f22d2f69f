"""Deciding which workflow events start a job, and of what kind."""

from dataclasses import dataclass
from typing import Literal

from pullwright.app.engine.automatic_reviews import after_push, config_on, skipped_by_config
from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.requests import JobRequest, ReviewRequest, request_for
from pullwright.app.engine.triggers import WORKFLOW_COMMANDS
from pullwright.app.engine.turns import fix_request
from pullwright.domain.pulls import MARKER_START, REVIEW_LABEL, Pull, Skip, WorkflowEvent
from pullwright.threads.mentions import SLASH, parse_mention

Forks = Literal["on-request", "skip"]
Commands = Literal["review", "fix"]

_PUSHES = ("synchronize", "retargeted")
_MENTION = SLASH.removeprefix("/")


@dataclass(frozen=True, kw_only=True)
class ResolvedEvent:
    """The job that a workflow event starts.

    A `request` of None means to copy the pull request's verdict to the merge queue's commit, and `required` then says
    whether the gate is. `pull` is set if the pull request has been read already. `text` is what a turn is asked.
    """

    request: JobRequest | None
    head_sha: str
    pull: Pull | None = None
    text: str = ""
    required: bool = False


def resolve(
    event: WorkflowEvent,
    api: ThreadForge | None,
    *,
    forks: Forks,
    config_name: str,
    commands: Commands = "review",
    is_offline: bool = False,
) -> ResolvedEvent | Skip:
    """Return the job that a workflow event starts, or why it starts none.

    `api` is None for an event that is about no pull request or issue. With `is_offline`, a new pull request is
    reviewed without asking GitHub for the config's `skip` rules.
    """
    if api and event.pull:
        return _on_pull(event, event.pull, api, forks, config_name, is_offline=is_offline)
    if api and (event.name, event.action) == ("issue_comment", "created"):
        return _on_comment(event, api, forks, commands)
    if api and (event.name, event.action) == ("merge_group", "checks_requested"):
        config = config_on(api, event.base_branch, config_name)
        is_required = config is None or config.gate.required
        if is_required or (config and config.on_push != "none"):
            return ResolvedEvent(request=None, head_sha=event.queue_sha, required=is_required)
        return Skip("neither `on_push` nor `gate.required` asks for a check in the merge queue")
    return Skip(f"{event.name} {event.action}".strip() + " starts no review")


def _on_pull(
    event: WorkflowEvent, pull: Pull, api: ThreadForge, forks: Forks, config_name: str, *, is_offline: bool
) -> ResolvedEvent | Skip:
    """Decide whether a `pull_request` event starts a review."""
    if event.action not in ("opened", "ready_for_review", "labeled", *_PUSHES):
        return Skip(f"pull_request {event.action} starts no review")
    if event.action == "labeled" and event.label.lower() != REVIEW_LABEL:
        return Skip(f"the label is not {REVIEW_LABEL}")
    if event.action == "opened" and pull.is_draft:
        return Skip("the pull request is a draft")
    if pull.is_fork:
        hint = "" if forks == "skip" else "; a writer can comment `/pullwright review`"
        return Skip(f"a fork's pull request gets no secrets{hint}")
    needs_config = event.action in _PUSHES or (event.action != "labeled" and not is_offline)
    config = config_on(api, event.base_branch, config_name) if needs_config else None
    if skip := skipped_by_config(api, config, pull):
        return skip
    kind = after_push(config, pull) if config and event.action in _PUSHES else "review"
    if isinstance(kind, Skip):
        return kind
    return ResolvedEvent(request=ReviewRequest(checks_only=kind == "recheck"), head_sha=pull.head_sha, pull=pull)


def _on_comment(event: WorkflowEvent, api: ThreadForge, forks: Forks, commands: Commands) -> ResolvedEvent | Skip:
    """Decide whether a new comment holds a writer's command that this workflow acts on."""
    mention = parse_mention(event.comment, _MENTION)
    # Our own posts start nothing, even when a writer's token made them.
    if mention is None or mention.verb not in WORKFLOW_COMMANDS or event.comment.startswith(MARKER_START):
        return Skip("the comment holds no command such as `/pullwright review`")
    verb, rest = mention.verb, mention.argument
    if WORKFLOW_COMMANDS[verb] != commands:
        return Skip(f"`{verb}` is for a workflow whose `commands` is `{WORKFLOW_COMMANDS[verb]}`")
    if event.is_issue and commands == "review":
        return Skip(f"`{verb}` is for pull requests")
    if not api.is_writer(event.commenter):
        return Skip("the comment's author has no write access")
    request = request_for(verb, rest)
    if commands == "fix":
        if not event.is_issue and forks == "skip" and api.pull().is_fork:
            return Skip("the pull request is a fork's, and `forks` is `skip`")
        text = fix_request(rest) if verb == "fix" else rest
        return ResolvedEvent(request=request, head_sha="", text=text) if text else Skip(f"`{verb}` needs more after it")
    pull = api.pull()
    if verb == "review" and pull.is_fork and forks == "skip":
        return Skip("the pull request is a fork's, and `forks` is `skip`")
    return ResolvedEvent(request=request, head_sha=pull.head_sha, pull=pull)
