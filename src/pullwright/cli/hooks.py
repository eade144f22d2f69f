"""`pullwright hook`: a review before a commit or a push, which stops it only if the gate trips."""

import os
from pathlib import Path
from typing import Any, Literal

from pullwright.app.local.reviews import LocalTarget, review_local
from pullwright.cli import terminal
from pullwright.cli.commands import job_for
from pullwright.domain.errors import PullwrightError
from pullwright.git.checkout import Checkout
from pullwright.review.report.text import to_text
from pullwright.review.result import Review

Stage = Literal["pre-commit", "pre-push"]


def hook(folder: Path, stage: Stage, **flags: Any) -> int:
    """Review a commit or a push. Return 1 if the gate trips. An error or an incomplete review only warns."""
    git_command = stage.removeprefix("pre-")
    try:
        review = _review(folder, stage, **flags)
    except PullwrightError as error:
        terminal.tell(f"Warning: this {git_command} was not reviewed. {error}")
        return 0
    terminal.show(to_text(review))
    if review.gate == "incomplete":
        terminal.tell(f"Warning: the review is incomplete. The {git_command} goes ahead.")
    if review.gate == "tripped":
        terminal.tell(f"The {git_command} is stopped. To make it all the same: git {git_command} --no-verify")
    return int(review.gate == "tripped")


def _review(folder: Path, stage: Stage, **flags: Any) -> Review:
    """Review the staged files with no model before a commit, or the commits to be pushed before a push."""
    if stage == "pre-commit":
        target, flags = LocalTarget(staged=True), flags | {"no_model": True}
    else:
        old, new = (os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO"))
        target = LocalTarget(revisions=Checkout.find(folder).pushed_range(old, new))
    with job_for(format="text", **flags) as job:
        return review_local(job, folder, target, full=False).review
