"""Reviewing a change in the user's checkout."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from pullwright.app import saved_reviews
from pullwright.app.connecting import shared_reader
from pullwright.app.files import read_at_most
from pullwright.app.jobs import Job
from pullwright.app.local import checkpoints
from pullwright.app.models import ModelRoles, choose_models
from pullwright.app.repo_config import load_config
from pullwright.domain.configuration.schema import Config
from pullwright.domain.errors import UsageError
from pullwright.domain.findings import Finding
from pullwright.domain.limits import MAX_DIFF_BYTES
from pullwright.domain.stopping import run_stoppable
from pullwright.domain.text import one_line
from pullwright.git.change import Change
from pullwright.git.checkout import Checkout
from pullwright.git.objects import Objects
from pullwright.llm.cost.prices import NOTIONAL_USD
from pullwright.llm.prompts import is_rule_file
from pullwright.review.result import NoModel, Review


@dataclass(frozen=True, kw_only=True)
class LocalTarget:
    """Which change of a checkout is meant. With none of its fields set, that is the working tree."""

    revisions: str | None = None
    patch: Path | None = None
    staged: bool = False

    def __post_init__(self) -> None:
        if self.revisions and self.patch:
            raise UsageError("A target and --patch cannot be combined.", "A patch is always applied to HEAD.")
        if self.staged and (self.revisions or self.patch):
            raise UsageError("The staged files cannot be combined with a range, a commit or a patch.", "Name one.")

    def change(self, job: Job, checkout: Checkout, objects: Objects) -> Change:
        """Read the change that this target names from the checkout."""
        if self.patch:
            return checkout.patched(objects, read_at_most(self.patch, MAX_DIFF_BYTES))
        if self.staged:
            return checkout.staged(objects, job.environ.get("GIT_INDEX_FILE"))
        return checkout.change(objects, self.revisions)


@dataclass(frozen=True, kw_only=True)
class LocalReview:
    """A review, and the findings of the one before it that are fixed now."""

    review: Review
    fixed: tuple[Finding, ...]


def with_config(job: Job, checkout: Checkout, change: Change) -> tuple[Change, Config]:
    """Return a checkout's change with the rules that the job may trust, and the config in force.

    A coding agent can edit the working tree. So for an agent, the rules and the config come from the default branch,
    and the operator's cap limits the budget.
    """
    if job.entrance != "mcp":
        return change, load_config(change.trusted, job.settings, shared_reader(job, checkout))
    trusted, most_usd = checkout.default_branch_tree(change.head.objects), job.settings.mcp_budget_usd
    config = load_config(trusted, job.settings, shared_reader(job, checkout))
    caps = {
        "budget_usd": min(config.budget_usd, most_usd),
        "budget_tokens": min(config.budget_tokens, int(most_usd / NOTIONAL_USD)),
    }
    return replace(change, rules=trusted, default_branch=trusted), config.model_copy(update=caps)


def review_local(job: Job, folder: Path, target: LocalTarget, *, full: bool) -> LocalReview:
    """Review a change. Unless `full` is set, models read only what has changed since the last review of it."""
    checkout = Checkout.find(folder)
    job.progress("Reading the change")
    with checkout.objects(job.scratch / "git") as objects:
        change, config = with_config(job, checkout, target.change(job, checkout, objects))
        roles = choose_models(config, job.settings, job.environ)
        # One patch has nothing to do with the next.
        path = None if target.patch else _checkpoint_path(job, checkout, target, change, config, roles)
        checkpoint = checkpoints.load(path) if path and not full else checkpoints.Checkpoint()
        if target.staged:
            checkpoint = checkpoints.without_unstaged(checkpoint, change)
        earlier = checkpoints.earlier_of(checkpoint, change, has_model=not isinstance(roles, NoModel))
        if earlier.to_read is not None:
            words = "This change was reviewed before. Only what is new since then is shown."
            change = replace(change, description=f"{words}\n\n{change.description}")
        review = run_stoppable(job.review(change, config, roles, checkout, earlier))
        if path:
            checkpoints.save(path, change, review)
    fixed = tuple(finding for finding in checkpoint.findings if finding.id in review.fixed)
    edited = checkpoints.edited_since(checkpoint, change)
    notes = [_fixed_note(finding, edited) for finding in fixed]
    if earlier.to_read:
        notes.append("Models read only what has changed since the last review. A full review reads everything again.")
    review = saved_reviews.keep(replace(review, notes=(*notes, *review.notes)), checkout.root)
    return LocalReview(review=review, fixed=fixed)


def edited_test_warning(finding: Finding, edited: Collection[str]) -> str:
    """Return a warning if a finding's proof is one of the project's tests, and the file of that test was edited."""
    proof = finding.proof
    if proof is None or proof.code is not None or not any(test.file in edited for test in proof.tests):
        return ""
    return "The file of its test has been edited too, so check that the test was not weakened."


def _fixed_note(finding: Finding, edited: Collection[str]) -> str:
    note = f"Fixed since the last review: {one_line(finding.title)} (id {finding.id})."
    return f"{note} {edited_test_warning(finding, edited)}".strip()


def _checkpoint_path(
    job: Job, checkout: Checkout, target: LocalTarget, change: Change, config: Config, roles: ModelRoles | NoModel
) -> Path:
    """Return where this review's checkpoint is kept.

    A review builds on the last one of the same work against the same base, with the same rules and models.
    """
    if target.staged:
        kind = "staged"
    elif target.revisions:
        kind = "commits"
    else:
        kind = "working tree"
    work = [checkout.root, checkout.branch_or_commit(change.head_commit), kind, change.base_commit]
    rule_files = {path: entry.oid for path, entry in change.trusted.entries.items() if is_rule_file(path)}
    models = [] if isinstance(roles, NoModel) else [str(roles.reviewer[0]), str(roles.judge[0])]
    # A larger budget goes on where a smaller one stopped.
    rules = config.model_dump(exclude={"budget_usd", "budget_tokens"})
    return checkpoints.path_for([work, rule_files, models, rules, job.settings.sandbox])
