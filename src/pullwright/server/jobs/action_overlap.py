"""Sharing a repository with the Action, which cannot know of us. We leave it the comments that it acts on."""

import re

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.requests import Trigger
from pullwright.app.init import FIX_WORKFLOW, WORKFLOW
from pullwright.domain.errors import Forbidden, LimitError

_TEST_OF_A_COMMENT = re.compile(r"(startswith|contains)\(github\.event\.comment\.body, *'([^']+)'\)")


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
    """Apply the workflow's own tests of a comment's text, which are plainer than our grammar and ignore case."""
    text, tests = comment.lower(), _TEST_OF_A_COMMENT.findall(workflow.lower())
    return any(text.startswith(words) if how == "startswith" else words in text for how, words in tests)
