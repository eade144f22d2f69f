"""Reviewing a pull request: its change, its config, and what earlier reviews have left to read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.jobs import Job
from pullwright.app.models import choose_models, start_loading
from pullwright.app.repo_config import load_config
from pullwright.app.settings import Settings
from pullwright.domain.diff import FileChange
from pullwright.domain.errors import GitError, LimitError, PullwrightError
from pullwright.domain.pulls import FIX_TRAILER, Pull, PullRef
from pullwright.domain.stopping import run_stoppable
from pullwright.domain.text import whole_paragraphs
from pullwright.git.change import Change, compare
from pullwright.git.checkout import Checkout
from pullwright.git.command import Git
from pullwright.git.objects import Objects, borrow
from pullwright.review.incremental import EarlierReview
from pullwright.review.posting.plan import ReviewDraft, draft_of
from pullwright.review.posting.record import ReviewRecord, read_record
from pullwright.review.result import NoModel

_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d{1,9})\b", re.IGNORECASE)
_LONGEST_BODY = 6000
_LONGEST_ISSUE = 3000
_CHECKS_ONLY = NoModel(
    cause="No model read this push, as `on_push` is `recheck`",
    remedy="Ask for a review, or set `on_push: review`.",
    is_recheck=True,
)


@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    """The options for one review of a pull request.

    `full` reads again what earlier reviews have read, and `checks_only` calls no model. The dependencies installed in
    `checkout` are used, and with `local_diff` its commits are too.
    """

    full: bool
    checks_only: bool
    config_name: str
    checkout: Checkout | None
    local_diff: bool


def trusted_logins(settings: Settings, me: str) -> set[str]:
    """Return the logins, in lower case, whose posts count as Pullwright's own."""
    return {name.lower() for name in (me, *settings.trusted_authors)}


def checkout_of(ref: PullRef, folder: Path) -> Checkout | None:
    """Return the checkout at `folder` if it is a clone of the pull request's repository, or else None."""
    with suppress(PullwrightError):
        checkout = Checkout.find(folder)
        if re.search(rf"[:/]{re.escape(ref.repository)}(?:\.git)?/?\s", checkout.git.line("remote", "-v"), re.I):
            return checkout
    return None


def record_of(settings: Settings, api: ThreadForge, pull: Pull, me: str) -> ReviewRecord:
    """Read the record of our earlier reviews from the pull request. Without a token, it is empty."""
    # GraphQL needs a token.
    return read_record(api, pull, trusted_logins(settings, me)) if api.token() else ReviewRecord()


def review_pull(
    job: Job, api: ThreadForge, pull: Pull, review_options: ReviewOptions, record: ReviewRecord
) -> ReviewDraft:
    """Fetch a pull request and review what is new since the record. Nothing is written to the forge."""
    if not review_options.checks_only:
        start_loading(job.settings, job.environ)
    job.progress("Fetching the change")
    git, tip = _repository_and_tip(job, api, pull, review_options)
    with borrow(git, job.scratch / "git") as objects:
        change = _build_change(api, pull, git, objects, tip, is_offline=review_options.local_diff and not api.token())
        config = load_config(change.trusted, job.settings, api.read_shared, review_options.config_name)
        roles = _CHECKS_ONLY if review_options.checks_only else choose_models(config, job.settings, job.environ)
        to_read = None if review_options.full else _left_to_read(change, git, tip, record)
        if to_read is not None:
            words = "This pull request was reviewed before. Only what is new since then is shown."
            change = replace(change, description=f"{words}\n\n{change.description}")
        has_moved = review_options.full or record.checkpoint is None or record.checkpoint.commit != pull.head_sha
        earlier = EarlierReview(
            open=record.that_are("open"), dismissed=record.that_are("dismissed"), to_read=to_read, has_moved=has_moved
        )
        review = run_stoppable(job.review(change, config, roles, review_options.checkout, earlier))
    # GitHub has no diff of a UTF-16 file, and so takes no comment or suggestion on its lines.
    commentable = [file for file in change.files if file.content != "utf16"]
    return draft_of(review, commentable, config, record, checks_only=review_options.checks_only)


@contextmanager
def fetched_change(job: Job, api: ThreadForge, pull: Pull) -> Iterator[Change]:
    """Fetch a pull request into the mirror, and yield its change."""
    git, tip = job.mirror(api, pull.ref.repository).fetch(pull)
    with borrow(git, job.scratch / "git") as objects:
        yield _build_change(api, pull, git, objects, tip, is_offline=True)


def _repository_and_tip(job: Job, api: ThreadForge, pull: Pull, review_options: ReviewOptions) -> tuple[Git, str]:
    """Return a repository that holds the pull request's commits, and the tip of its base branch."""
    if review_options.local_diff and review_options.checkout:
        git = review_options.checkout.git
        for commit in (pull.base_sha, pull.head_sha):
            if git.line_or_none("cat-file", "-t", commit) != "commit":
                raise GitError(f"The workspace lacks the commit {commit}.", f"Fetch it: git fetch origin {commit}")
        return git, pull.base_sha
    return job.mirror(api, pull.ref.repository).fetch(pull)


def is_by_writer(api: ThreadForge, pull: Pull) -> bool:
    """Whether a pull request is a writer's work.

    A fork must be the author's own, since others may be able to push to someone else's.
    """
    is_own = not pull.is_fork or (pull.head_repository or "").lower().startswith(f"{pull.author.lower()}/")
    return is_own and api.is_writer(pull.author)


def holds_our_commits(git: Git, base: str, head: str) -> bool:
    """Whether any commit from `base` to `head` is one of our fixes. What a model has edited never gets the network."""
    return bool(git.line("rev-list", "-1", f"--grep=^{FIX_TRAILER}", f"{base}..{head}"))


def _build_change(api: ThreadForge, pull: Pull, git: Git, objects: Objects, tip: str, *, is_offline: bool) -> Change:
    """Build a pull request's change against its merge base. With `is_offline`, its linked issue is not fetched."""
    base = git.line_or_none("merge-base", tip, pull.head_sha)
    if base is None:
        raise GitError("The pull request shares no history with its base.", "In a shallow clone: git fetch --unshallow")
    description = f"{pull.title}\n\n{whole_paragraphs(pull.body, _LONGEST_BODY)}".strip()
    linked = None if is_offline else _CLOSES.search(pull.body)
    if linked and (issue := api.issue_text(int(linked[1]))):
        description += f"\n\nThe issue that it says it closes: {whole_paragraphs(issue, _LONGEST_ISSUE)}"
    by_writer = is_by_writer(api, pull)
    before, after = objects.tree(base), objects.tree(pull.head_sha)
    return Change(
        base=before,
        head=after,
        base_commit=base,
        head_commit=pull.head_sha,
        files=compare(before, after),
        label=str(pull.ref),
        description=description,
        by_stranger=not by_writer,
        head_by_writer=by_writer and not holds_our_commits(git, base, pull.head_sha),
        # The merge base would let an author pick any config that the repository ever had.
        rules=objects.tree(tip),
    )


def _left_to_read(change: Change, git: Git, tip: str, record: ReviewRecord) -> dict[str, FileChange] | None:
    """Return what is new in each file since the last review.

    Return None if everything must be read, as for a first review or after a force push.
    """
    last = record.checkpoint
    if last is None or not re.fullmatch(r"[0-9a-f]{40,64}", last.commit):
        return None
    if git.line_or_none("merge-base", last.commit, str(change.head_commit)) != last.commit:
        return None
    objects = change.head.objects
    old_base = git.line_or_none("merge-base", tip, last.commit)
    try:
        since = {file.path: file for file in compare(objects.tree(last.commit), change.head)}
        merged = {file.path for file in compare(objects.tree(old_base), change.base)}
    except LimitError:
        return None
    to_read = {}
    for file in change.files:
        # Where the base's work was merged in, the heads' difference shows too much, or hides that it was undone.
        if file.path in merged or file.path in last.unread:
            to_read[file.path] = file
        elif edit := since.get(file.path):
            # A file under a new name may never have been read under the old one.
            to_read[file.path] = edit if edit.status == "modified" and edit.content == "text" else file
    return to_read
