"""`pullwright describe`: a title and a description for a change."""

import os
from pathlib import Path
from typing import Any

from pullwright.app.connecting import connect
from pullwright.app.engine.context import InlineContext, JobOptions
from pullwright.app.engine.describe_steps import describe_change
from pullwright.app.engine.progress import DescriptionProgress
from pullwright.app.engine.publishing import operators_origin
from pullwright.app.engine.pulls import checkout_of
from pullwright.app.engine.requests import DescribeRequest, Trigger
from pullwright.app.engine.steps import run_inline
from pullwright.app.jobs import Job
from pullwright.app.local.reviews import LocalTarget, with_config
from pullwright.cli import terminal
from pullwright.cli.commands import job_for
from pullwright.cli.turns import tell_cost
from pullwright.domain.errors import UsageError
from pullwright.domain.pulls import names_a_pull, parse_pull
from pullwright.domain.text import printable
from pullwright.git.checkout import Checkout
from pullwright.github.hosts import find_host


def describe(folder: Path, target: str | None, *, staged: bool, post: bool, **flags: Any) -> int:
    """Print a title and a description for a local change or a pull request."""
    local = LocalTarget(revisions=target, staged=staged)
    pull = target if target and names_a_pull(target) else None
    if post and not pull:
        raise UsageError("--post is for pull requests.", "Give its URL, or owner/repo#N.")
    with job_for(format="text", **flags) as job:
        described = _describe_pull(job, folder, pull, post=post) if pull else _describe_checkout(job, folder, local)
    description = described.description
    terminal.write(printable(f"{description.title}\n\n{description.body}\n\n{description.tests}\n"))
    if described.url:
        terminal.tell(f"The description of {described.url} is up to date.")
    tell_cost(described.cost)
    return 0


def _describe_checkout(job: Job, folder: Path, target: LocalTarget) -> DescriptionProgress:
    checkout = Checkout.find(folder)
    with checkout.objects(job.scratch / "git") as objects:
        change, config = with_config(job, checkout, target.change(job, checkout, objects))
        description, cost = describe_change(job, change, config, checkout)
    return DescriptionProgress(description=description, commit=change.head_commit or "", cost=cost)


def _describe_pull(job: Job, folder: Path, target: str, *, post: bool) -> DescriptionProgress:
    """Describe a pull request. With `post`, put the description into its body too."""
    ref = parse_pull(target, find_host(os.environ).server_url)
    with connect(ref, os.environ) as api:
        context = InlineContext(job, api, JobOptions(post=post, checkout=checkout_of(ref, folder)))
        trigger = Trigger(request=DescribeRequest(), origin=operators_origin())
        described = run_inline(trigger, context).progress.described
    assert described
    return described
