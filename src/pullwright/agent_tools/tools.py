"""What each tool takes and does. Docstrings and descriptions of the arguments are sent to the agent."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from pullwright.app import saved_reviews
from pullwright.app.jobs import Job
from pullwright.app.local.replays import replay_finding
from pullwright.app.local.reviews import LocalTarget, review_local
from pullwright.domain.errors import UsageError
from pullwright.git.checkout import Checkout
from pullwright.review.report.json_v1 import dumps, to_json

ToolOutput = dict[str, Any]


class ToolArguments(BaseModel):
    """The arguments that both tools have. No argument reaches the budget, the sandbox or the set-up."""

    model_config = ConfigDict(extra="forbid")

    handle: str | None = Field(None, description="From an answer whose status was `running`. Goes on waiting for it.")
    cancel: bool = Field(False, description="With `handle`: stop that work.")
    # Most clients give up on a tool after 60 seconds.
    wait_seconds: float = Field(45, ge=0, le=3600, description="How long to wait before answering with a handle.")

    def run(self, job: Job, folder: Path) -> ToolOutput:
        """Do the tool's work on the checkout at `folder`, and return its result for the agent."""
        raise NotImplementedError


class ReviewChanges(ToolArguments):
    """Review the changes in this checkout: by default the working tree, against the default branch. Runs their tests
    in a sandbox, and returns `findings` with their proofs, the `gate`, and `shortfalls` for what was not done. A later
    review reads only what has changed since, and lists the findings that are `fixed`. If the answer's `status` is
    `running`, call again with its `handle`."""

    staged: bool = Field(False, description="Review only the staged files, against HEAD.")
    range: str | None = Field(None, max_length=500, pattern=r"^[^\x00]*$", description="A commit, or BASE..HEAD.")
    full: bool = Field(False, description="Read everything again. It costs as much as a first review.")

    def run(self, job: Job, folder: Path) -> ToolOutput:
        target = LocalTarget(revisions=self.range or None, staged=self.staged)
        reviewed = review_local(job, folder, target, full=self.full)
        fixed = [{"id": finding.id, "path": finding.path, "title": finding.title} for finding in reviewed.fixed]
        return _safe(to_json(reviewed.review) | {"fixed_findings": fixed})


class ReplayFinding(ToolArguments):
    """Run one finding's proof on the working tree as it is now. No model is called, so it costs nothing. `result` is
    `passes` if the finding is fixed, `fails` if it is not, or `not_run`."""

    id: str | None = Field(None, max_length=40, description="The finding's id. Needed unless you give `handle`.")

    def run(self, job: Job, folder: Path) -> ToolOutput:
        if not self.id:
            raise UsageError('The argument "id" is missing.', "Give the id of a finding from review_changes.")
        checkout = Checkout.find(folder)
        finding = saved_reviews.find_here(self.id, checkout.root)
        replayed = replay_finding(job, checkout, finding)
        about = {"id": finding.id, "title": finding.title}
        return _safe(
            about | {"result": replayed.result, "fixed": replayed.result == "passes", "output": replayed.output}
        )


TOOLS: dict[str, type[ToolArguments]] = {"review_changes": ReviewChanges, "replay_finding": ReplayFinding}


def _safe(result: ToolOutput) -> ToolOutput:
    """Take out secrets, and bytes that are not UTF-8."""
    return dict(json.loads(dumps(result)))
