"""Finds the comments that a repository's Action acts on. It cannot know of the server, which leaves those to it."""

import re

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.requests import Trigger
from pullwright.app.init import FIX_WORKFLOW, WORKFLOW
from pullwright.domain.errors import Forbidden, LimitError

_COMMENT_CONDITION = re.compile(r"(startswith|contains)\(github\.event\.comment\.body, *'([^']+)'\)")


def reaches_the_action(api: ThreadForge, trigger: Trigger) -> bool:
    """Whether the default branch has a workflow of ours that this comment starts."""
    if not trigger.workflow:
        return False
    path = WORKFLOW if trigger.workflow == "review" else FIX_WORKFLOW
    try:
        workflow = (api.file(path, api.default_branch) or b"").decode(errors="replace")
    except (Forbidden, LimitError):
        return False
    return is_started_by(workflow, trigger.origin.text)


def is_started_by(workflow: str, comment: str) -> bool:
    """Whether a comment meets one of the workflow's own conditions on a comment's text.

    Those conditions are simpler than our grammar of commands, and ignore case.
    """
    text, conditions = comment.lower(), _COMMENT_CONDITION.findall(workflow.lower())
    return any(text.startswith(words) if how == "startswith" else words in text for how, words in conditions)
