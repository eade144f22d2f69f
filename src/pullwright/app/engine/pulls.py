"""Reviewing a pull request: gather, decide, publish."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pullwright.app import history
from pullwright.app.jobs import Job
from pullwright.app.models import choose_models, start_loading
from pullwright.app.repo_config import load_config
from pullwright.app.settings import Settings
from pullwright.domain.config import CONFIG_NAME
from pullwright.domain.diff import FileChange
from pullwright.domain.errors import Forbidden, ForgeError, GitError, LimitError, PullwrightError
from pullwright.domain.pulls import FIX_TRAILER, Pull, PullRef
from pullwright.domain.stopping import run_stoppable
from pullwright.domain.text import whole_paragraphs
from pullwright.git.change import Change, compare
from pullwright.git.checkout import Checkout
from pullwright.git.command import Git
from pullwright.git.objects import Objects, borrow
from pullwright.github.checks import Check
from pullwright.github.client import Client
from pullwright.github.hosts import find_host, find_token
from pullwright.github.pulls import PullApi
from pullwright.github.threads import ThreadApi
from pullwright.review.incremental import Earlier
from pullwright.review.posting import verdicts
from pullwright.review.posting.markers import read_marker
from pullwright.review.posting.plan import Plan, plan_posts
from pullwright.review.posting.publish import publish
from pullwright.review.posting.record import Record, our_reviews, read_record
from pullwright.review.result import NoModel, Review

_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d{1,9})\b", re.IGNORECASE)
_LONGEST_BODY, _LONGEST_ISSUE = 6000, 3000
_CHECKS_ONLY = NoModel(
    "No model read this push, as `on_push` is `recheck`", "Ask for a review, or set `on_push: review`.", is_recheck=True
)


@dataclass(frozen=True)
class Order:
    """`checkout` lends its installed dependencies; with `local_diff`, its commits too."""

    post: bool = False
    full: bool = False
    checks_only: bool = False
    config_name: str = CONFIG_NAME
    checkout: Checkout | None = None
    local_diff: bool = False


@dataclass(frozen=True)
class Reviewed:
    """`failure` kept the review from being published. `url` is the new review's, if one was needed."""

    review: Review
    plan: Plan
    plan_for: Callable[[Record], Plan]
    url: str | None = None
    failure: ForgeError | None = None
    check_refused: Forbidden | None = None


@contextmanager
def connect(ref: PullRef, environ: Mapping[str, str]) -> Iterator[ThreadApi]:
    host = find_host(environ)
    token = find_token(environ, host)
    client = Client(host, lambda: token)
    try:
        yield ThreadApi(client, ref)
    finally:
        client.close()


def believed_authors(settings: Settings, me: str) -> set[str]:
    return {name.lower() for name in (me, *settings.trusted_authors)}


def checkout_of(ref: PullRef, folder: Path) -> Checkout | None:
    """The checkout at `folder`, if it is a clone of the pull request's repository."""
    with suppress(PullwrightError):
        checkout = Checkout.find(folder)
        if re.search(rf"[:/]{re.escape(ref.repository)}(?:\.git)?/?\s", checkout.git.line("remote", "-v"), re.I):
            return checkout
    return None


def review_pull(job: Job, api: PullApi, pull: Pull, order: Order) -> Reviewed:
    """However this ends, a check that it started is completed."""
    if order.post:
        api.client.need_token("Posting")
    check = Check(api, pull.head_sha)
    if not order.post:
        return _decide(job, api, pull, order, record_of(job.settings, api, pull, check.author))
    with completed_on_error(check):
        record, reviewed = decide_review(job, api, pull, order, check)
        job.progress("Publishing")
        return _publish(job, api, pull, check, record, reviewed)


def decide_review(job: Job, api: PullApi, pull: Pull, order: Order, check: Check) -> tuple[Record, Reviewed]:
    """Starts the check, and writes nothing else."""
    # Starting a commit status overwrites the last one, which is our record.
    record = record_of(job.settings, api, pull, api.user) if api.user else None
    check.start()
    record = record or record_of(job.settings, api, pull, check.author)
    return record, _decide(job, api, pull, order, record)


def publish_once(settings: Settings, api: PullApi, pull: Pull, plan: Plan, check: Check, me: str) -> str | None:
    """For a plan of which a crashed run may have carried out any part."""
    record = record_of(settings, api, pull, me)
    marker = plan.review and read_marker(plan.review.body)
    url = next((review.url for review, posted in record.reviews if marker and posted.key == marker.key), None)
    answered = {finding.id for finding in record.that_are("fixed")}
    left = tuple(each for each in plan.fixed if each.finding.id not in answered)
    url = publish(replace(plan, review=None if url else plan.review, fixed=left), api, me=me) or url
    check.finish(plan.check, url)
    return url


@contextmanager
def completed_on_error(check: Check) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        with suppress(ForgeError):
            check.finish(verdicts.of_error(error))
        raise


def record_of(settings: Settings, api: PullApi, pull: Pull, me: str) -> Record:
    # GraphQL needs a token.
    return read_record(api, pull, believed_authors(settings, me)) if api.client.token() else Record()


def _publish(job: Job, api: PullApi, pull: Pull, check: Check, record: Record, reviewed: Reviewed) -> Reviewed:
    me, plan = check.author, reviewed.plan
    try:
        # Another run may have posted while we worked.
        if plan.review and len(our_reviews(api, believed_authors(job.settings, me))) > len(record.reviews):
            plan = reviewed.plan_for(record_of(job.settings, api, pull, me))
        url = publish(plan, api, me=me)
        check.finish(plan.check, url)
    except ForgeError as error:
        with suppress(ForgeError):
            check.finish(verdicts.of_error(error))
        return replace(reviewed, failure=error, check_refused=check.refused)
    return replace(reviewed, url=url, check_refused=check.refused)


def _decide(job: Job, api: PullApi, pull: Pull, order: Order, record: Record) -> Reviewed:
    if not order.checks_only:
        start_loading(job.settings, job.environ)
    job.progress("Fetching the change")
    git, tip = _repository(job, api, pull, order)
    with borrow(git, job.scratch / "git") as objects:
        change = _change(api, pull, git, objects, tip, is_offline=order.local_diff and not api.client.token())
        config = load_config(change.trusted, job.settings, order.config_name)
        roles = _CHECKS_ONLY if order.checks_only else choose_models(config, job.settings, job.environ)
        to_read = None if order.full else _left_to_read(change, git, tip, record)
        if to_read is not None:
            words = "This pull request was reviewed before. Only what is new since then is shown."
            change = replace(change, description=f"{words}\n\n{change.description}")
        has_moved = order.full or record.checkpoint is None or record.checkpoint.commit != pull.head_sha
        earlier = Earlier(record.that_are("open"), record.that_are("dismissed"), to_read, has_moved)
        review = run_stoppable(job.review(change, config, roles, order.checkout, earlier))
    # GitHub has no diff of a UTF-16 file, and so takes no comment or suggestion on its lines.
    commentable = [file for file in change.files if file.content != "utf16"]
    plan_for = partial(plan_posts, review, commentable, pull, config=config, checks_only=order.checks_only)
    return Reviewed(review, plan_for(record), plan_for)


def remember(reviewed: Reviewed, order: Order) -> Review:
    return history.keep(reviewed.review, order.checkout.root if order.checkout else Path())


def _repository(job: Job, api: PullApi, pull: Pull, order: Order) -> tuple[Git, str]:
    if order.local_diff and order.checkout:
        git = order.checkout.git
        for commit in (pull.base_sha, pull.head_sha):
            if git.ask("cat-file", "-t", commit) != "commit":
                raise GitError(f"The workspace lacks the commit {commit}.", f"Fetch it: git fetch origin {commit}")
        return git, pull.base_sha
    return job.mirror(api.client, pull.ref.repository).fetch(pull)


def is_a_writers(api: PullApi, pull: Pull) -> bool:
    """Others may be able to push to a fork that is not the author's own."""
    is_own = not pull.is_fork or (pull.head_repository or "").lower().startswith(f"{pull.author.lower()}/")
    return is_own and api.is_writer(pull.author)


def holds_our_commits(git: Git, base: str, head: str) -> bool:
    """What a model has edited never gets the network."""
    return bool(git.line("rev-list", "-1", f"--grep=^{FIX_TRAILER}", f"{base}..{head}"))


def _change(api: PullApi, pull: Pull, git: Git, objects: Objects, tip: str, *, is_offline: bool) -> Change:
    base = git.ask("merge-base", tip, pull.head_sha)
    if base is None:
        raise GitError("The pull request shares no history with its base.", "In a shallow clone: git fetch --unshallow")
    description = f"{pull.title}\n\n{whole_paragraphs(pull.body, _LONGEST_BODY)}".strip()
    linked = None if is_offline else _CLOSES.search(pull.body)
    if linked and (issue := api.issue_text(int(linked[1]))):
        description += f"\n\nThe issue that it says it closes: {whole_paragraphs(issue, _LONGEST_ISSUE)}"
    by_writer = is_a_writers(api, pull)
    before, after = objects.tree(base), objects.tree(pull.head_sha)
    return Change(
        before,
        after,
        base,
        pull.head_sha,
        compare(before, after),
        str(pull.ref),
        description,
        by_stranger=not by_writer,
        head_by_writer=by_writer and not holds_our_commits(git, base, pull.head_sha),
        # The merge base would let an author pick any config that the repository ever had.
        rules=objects.tree(tip),
    )


def _left_to_read(change: Change, git: Git, tip: str, record: Record) -> dict[str, FileChange] | None:
    """None after a force push, when nothing can be taken as read."""
    last = record.checkpoint
    if last is None or not re.fullmatch(r"[0-9a-f]{40,64}", last.commit):
        return None
    if git.ask("merge-base", last.commit, str(change.head_commit)) != last.commit:
        return None
    objects = change.head.objects
    old_base = git.ask("merge-base", tip, last.commit)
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
