"""What the commands do once their flags are parsed. Each returns its exit code. Larger ones have their own modules."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pullwright.app.connecting import shared_reader
from pullwright.app.doctor.diagnosis import diagnose
from pullwright.app.init import initialise
from pullwright.app.jobs import Job, start_job
from pullwright.app.local.reviews import LocalTarget, review_local
from pullwright.app.repo_config import load_layers
from pullwright.app.settings import load_settings
from pullwright.cli import styled_lines, terminal
from pullwright.cli.config_listing import config_lines
from pullwright.domain.configuration.schema import json_schema
from pullwright.domain.errors import ForgeError, UsageError
from pullwright.domain.pulls import names_a_pull, parse_pull
from pullwright.domain.text import printable
from pullwright.git.checkout import Checkout
from pullwright.github.hosts import find_host
from pullwright.review.report.gitlab import to_gitlab
from pullwright.review.report.json_v1 import dumps, to_json
from pullwright.review.report.markdown import to_markdown
from pullwright.review.report.sarif import to_sarif
from pullwright.review.report.text import to_text
from pullwright.review.report.wording import caveats
from pullwright.review.result import Review

_GATE_CODES = {"pass": 0, "tripped": 1, "incomplete": 3}
_REPLAY_CODES = {"passes": 0, "fails": 1, "not_run": 3}


def review(
    folder: Path, target: str | None, *, patch: Path | None, staged: bool, post: bool, full: bool, **flags: Any
) -> int:
    """Review a local change or a pull request, and print the result."""
    local = LocalTarget(revisions=target, patch=patch, staged=staged)
    if target and names_a_pull(target):
        return _review_pull(folder, target, post=post, full=full, **flags)
    if post:
        raise UsageError("--post is for pull requests.", "Give its URL, or owner/repo#N.")
    with job_for(**flags) as job:
        result = review_local(job, folder, local, full=full).review
    return _show(result, job)


def _review_pull(folder: Path, target: str, *, post: bool, full: bool, **flags: Any) -> int:
    """Review a pull request and print the result. With `post`, publish it there too."""
    from pullwright.app import saved_reviews
    from pullwright.app.connecting import connect
    from pullwright.app.engine.context import InlineContext, JobOptions
    from pullwright.app.engine.publishing import operators_origin
    from pullwright.app.engine.pulls import checkout_of
    from pullwright.app.engine.requests import ReviewRequest, Trigger
    from pullwright.app.engine.steps import run_inline

    ref = parse_pull(target, find_host(os.environ).server_url)
    options = JobOptions(post=post, checkout=checkout_of(ref, folder))
    with job_for(**flags) as job, connect(ref, os.environ) as api:
        context = InlineContext(job, api, options)
        finished = run_inline(Trigger(request=ReviewRequest(full=full), origin=operators_origin()), context)
    reviewed = finished.progress.review
    assert reviewed and reviewed.draft
    code = _show(saved_reviews.keep(reviewed.draft.review, options.checkout.root if options.checkout else Path()), job)
    if failure := finished.failure:
        raise ForgeError(f"The review above was not published in full. {failure.cause}", failure.remedy)
    if post:
        is_refused = context.check(reviewed.pull.head_sha).refused
        check = "The token may not set a check." if is_refused else "The check is set."
        terminal.tell(f"Posted {reviewed.url}. {check}" if reviewed.url else f"No new review was needed. {check}")
    return code


def _show(result: Review, job: Job) -> int:
    """Print a review in the chosen format, and return the exit code for its gate."""
    match job.settings.format:
        case "text":
            terminal.show(to_text(result))
        case "json":
            terminal.write(dumps(to_json(result)))
        case "sarif":
            terminal.write(dumps(to_sarif(result)))
        case "gitlab":
            terminal.write(dumps(to_gitlab(result)))
            for caveat in caveats(result):
                terminal.tell(caveat)
        case "markdown":
            terminal.write(to_markdown(result))
    return _GATE_CODES[result.gate]


def replay(folder: Path, name: str, *, save: bool, **flags: Any) -> int:
    """Run a finding's proof again and print the result. With `save`, write the proof into the project too."""
    from pullwright.app.local.replays import find_finding, replay_finding, save_proof

    with job_for(format="text", **flags) as job:
        checkout = Checkout.find(folder)
        finding = find_finding(job, checkout, name)
        replayed = replay_finding(job, checkout, finding)
    terminal.show(styled_lines.replay(finding.title, replayed))
    if save and replayed.result == "not_run":
        terminal.tell("The proof was not saved, since it could not run here.")
    elif save:
        terminal.write(f"{printable(save_proof(checkout, finding))}\n")
    return _REPLAY_CODES[replayed.result]


def show_config(folder: Path, **flags: Any) -> int:
    """Print the config in force for the working tree, with the source of each value."""
    checkout = Checkout.find(folder)
    with job_for(format="text", **flags) as job, checkout.objects(job.scratch / "git") as objects:
        layers = load_layers(checkout.working_tree(objects), job.settings, shared_reader(job, checkout))
    listing = "".join(f"{line}\n" for line in config_lines(layers))
    # A config file is UTF-8, whatever the locale.
    terminal.write(listing, encoding="utf-8")
    return 0


def doctor(folder: Path, **flags: Any) -> int:
    """Print each of the doctor's checks as it ends. Return 1 if any shows a problem."""
    states = set()
    for check in diagnose(folder, os.environ, **flags):
        terminal.show(styled_lines.check(check))
        states.add(check.state)
    return 1 if "problem" in states else 0


def init(folder: Path, action: str, *, fix: bool, **flags: Any) -> int:
    """Set a repository up, and print what was done."""
    with job_for(format="text", **flags) as job:
        lines = initialise(job, folder, action, fix=fix)
    terminal.write("".join(f"{printable(line)}\n" for line in lines))
    return 0


def schema() -> int:
    """Print the JSON Schema of the config file."""
    terminal.write(json.dumps(json_schema(), indent=2) + "\n")
    return 0


@contextmanager
def job_for(**flags: Any) -> Iterator[Job]:
    """Start a job for a command, with its flags as settings, and with progress and questions on the terminal."""
    settings = load_settings(os.environ, **flags)
    with (
        terminal.signals_as_interrupts(),
        terminal.progress(shown=settings.format == "text") as progress,
        start_job(settings, os.environ, progress) as job,
    ):
        yield replace(job, confirm=terminal.confirm)
