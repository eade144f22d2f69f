"""Sharing a repository with the Action, which cannot know of us. We leave it the comments that it acts on."""

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.requests import Trigger
from pullwright.app.init import FIX_WORKFLOW, WORKFLOW
from pullwright.threads.mentions import SLASH, starts_with_slash


def reaches_the_action(api: ThreadForge, trigger: Trigger) -> bool:
    """Whether the default branch has a workflow of ours that this comment starts."""
    if not trigger.workflow:
        return False
    path = WORKFLOW if trigger.workflow == "review" else FIX_WORKFLOW
    workflow = api.file(path, api.default_branch).decode(errors="replace")
    # A workflow from an earlier `init` starts for `/pullwright` alone.
    return (f"'{SLASH} " if starts_with_slash(trigger.ask.text) else "'@pullwright ") in workflow
