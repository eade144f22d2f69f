"""What a job gets from its entrance. This is all that differs between the CLI, the Action and the server."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Literal

from pullwright.app.engine.autofix import RoundResult
from pullwright.app.engine.forge import CommitCheck, ThreadForge
from pullwright.app.engine.progress import ReplyProgress
from pullwright.app.engine.pulls import record_of
from pullwright.app.engine.requests import ApprovalRequest, CommandRequest, Trigger
from pullwright.app.engine.turns import TurnOptions, comments_showing_fix, plain_answer
from pullwright.app.jobs import Job
from pullwright.app.settings import Settings
from pullwright.domain.configuration.schema import CONFIG_NAME
from pullwright.domain.outcomes import TrackedFinding
from pullwright.domain.pulls import Pull
from pullwright.git.checkout import Checkout
from pullwright.review.posting.record import ReviewRecord
from pullwright.threads import wording
from pullwright.threads.fixes import Fix
from pullwright.threads.mentions import SLASH
from pullwright.threads.transcript import InMemoryTranscript, Transcript

Purpose = Literal["review", "checks", "turn", "delivery"]


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """The choices that an entrance makes for a job.

    Without `post`, nothing is written to the forge. With `is_shadow` too, jobs whose only result is a post do not run.
    The dependencies installed in `checkout` are used, and with `local_diff` its commits are too.
    """

    post: bool = True
    is_shadow: bool = False
    config_name: str = CONFIG_NAME
    checkout: Checkout | None = None
    local_diff: bool = False


class JobContext:
    """What a job's steps need from their entrance: the forge's API, the settings, and what happened earlier.

    The defaults suit an entrance with no database. The server overrides them with what it remembers.
    """

    options = JobOptions()
    ignores_strangers = False

    @property
    def api(self) -> ThreadForge:
        raise NotImplementedError

    @property
    def settings(self) -> Settings:
        raise NotImplementedError

    @property
    def command_prefix(self) -> str:
        """Return the word that starts a command here, such as `/pullwright` or a mention."""
        return SLASH

    @property
    def autofix_command_prefix(self) -> str:
        """Return the word that starts the command to turn auto-fix on again, or "" where no comment can do that."""
        return ""

    def job(self, purpose: Purpose, *, for_writer: bool) -> AbstractContextManager[Job]:
        """Open a job for one step's work. `for_writer` says whether a writer asked for it."""
        raise NotImplementedError

    def check(self, commit: str) -> CommitCheck:
        """Return this job's check on a commit, which is the same one each time."""
        raise NotImplementedError

    def subject(self) -> Pull:
        """Fetch the issue or the pull request that the job is about."""
        return self.api.subject()

    def pull(self) -> Pull:
        """Return the job's subject, for a step that works only on pull requests."""
        return self.subject()

    def earlier_reviews(self, pull: Pull) -> ReviewRecord:
        """Return the record of our earlier reviews of a pull request."""
        return record_of(self.settings, self.api, pull, self.check(pull.head_sha).author)

    def tracked_findings(self) -> list[TrackedFinding]:
        """Return the findings whose outcomes are followed. Only the server has any."""
        return []

    def is_rejected(self, fix: str) -> bool:
        """Whether a person has rejected the held fix that has this id."""
        return False

    def transcript(self, *, for_writer: bool) -> Transcript:
        """Return the conversation that a turn adds to. For a stranger's turn, it holds only what is public."""
        return InMemoryTranscript()

    def turn_options(self, trigger: Trigger, subject: Pull, *, for_writer: bool) -> TurnOptions:
        follow_up = "" if trigger.kind == "round" else f"{SLASH} fix"
        return TurnOptions(
            command_prefix=self.command_prefix,
            follow_up=follow_up,
            config_name=self.options.config_name,
            checkout=self.options.checkout,
            may_fix=True,
        )

    def command(self, request: CommandRequest, subject: Pull) -> ReplyProgress | None:
        """Carry out a command. Return None if the words were no command after all, so that a turn answers them."""
        return ReplyProgress(answer=plain_answer(wording.help(self.command_prefix)))

    def is_for_another(self, trigger: Trigger) -> bool:
        """Whether another entrance acts on the same comment. Here that is a server, for a fix that its App holds."""
        if not isinstance(trigger.request, ApprovalRequest) or trigger.origin.is_local:
            return False
        authors = {author for author, _ in comments_showing_fix(self.api, self.subject(), trigger.request.fix)}
        return bool(authors) and all(author.endswith("[bot]") and author != self.api.me for author in authors)

    def explains_failure(self, trigger: Trigger) -> bool:
        """Whether a failure gets a reply. Otherwise the check, or the terminal, tells of it."""
        return trigger.origin.comment is not None

    def held_fix(self, id: str) -> Fix | None:
        """Return a fix that was shown for approval elsewhere than on the forge."""
        return None

    def held_round(self, fix: str) -> RoundResult | None:
        """Return the auto-fix round that made a held fix."""
        return None

    def is_round_called_off(self) -> bool:
        """Whether auto-fix was switched off, or the thread archived, after this round was queued."""
        return False

    def has_later_push(self) -> bool:
        """Whether a job for a later push waits behind this one."""
        return False

    def was_pushed_for_findings(self, commit: str) -> bool:
        """Whether auto-fix pushed this commit to mend our own findings."""
        return False


class InlineContext(JobContext):
    """The context of a job that runs wholly in this process. A `pinned` pull request is not fetched again."""

    def __init__(self, job: Job, api: ThreadForge, options: JobOptions, pinned: Pull | None = None) -> None:
        self._job = job
        self._api = api
        self.options = options
        self._pinned = pinned
        self._checks: dict[str, CommitCheck] = {}

    @property
    def api(self) -> ThreadForge:
        return self._api

    @property
    def settings(self) -> Settings:
        return self._job.settings

    @contextmanager
    def job(self, purpose: Purpose, *, for_writer: bool) -> Iterator[Job]:
        yield self._job

    def check(self, commit: str) -> CommitCheck:
        return self._checks.setdefault(commit, self._api.check(commit))

    def pull(self) -> Pull:
        return self._pinned or self._api.pull()
