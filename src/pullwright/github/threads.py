"""Reading an issue or a pull request as a conversation, answering in it, and opening pull requests."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

from pullwright.domain.activity import TALK, ActivityItem
from pullwright.domain.errors import Forbidden, Rejected
from pullwright.domain.pulls import Pull, PullRef
from pullwright.domain.turns import OwnPull, Reaction, RequestOrigin
from pullwright.github.auth.writers import is_writer
from pullwright.github.checks import WORKFLOW_BOT, GitHubCheck
from pullwright.github.client import Client, Json
from pullwright.github.events import timeline
from pullwright.github.events.activity import ActivityApi
from pullwright.github.events.conditional import Conditional
from pullwright.github.payloads import login, read_issue
from pullwright.github.pulls import PullApi, is_ours
from pullwright.github.shared_configs import SharedConfigs


class ThreadApi(PullApi):
    """GitHub's API for one issue or pull request: all of PullApi, and what is needed to answer requests there."""

    def __init__(self, client: Client, ref: PullRef, shared_configs: SharedConfigs) -> None:
        super().__init__(client, ref)
        self._shared_configs = shared_configs

    @property
    def server_url(self) -> str:
        return self.client.host.server_url

    @property
    def starts_no_ci(self) -> bool:
        """Whether our pushes start no workflow, which is so when we use a workflow's own token."""
        return self.me == WORKFLOW_BOT

    def token(self) -> str | None:
        return self.client.token()

    def need_token(self, purpose: str) -> None:
        self.client.need_token(purpose)

    def forbid_writes(self) -> None:
        """Make every later write raise Forbidden, for shadow mode."""
        self.client.is_read_only = True

    def with_token(self, token: str | None) -> Self:
        """Return the same thread with another token, or with this one's if that is None."""
        return type(self)(self.client.with_token(lambda: token or self.client.token()), self.ref, self._shared_configs)

    def read_shared(self, repository: str, path: str) -> bytes | None:
        """Read a config file that this repository's config extends."""
        return self._shared_configs.read(self.ref.repository, repository, path)

    def is_writer_in(self, repository: str, user: str) -> bool:
        return is_writer(self.client.get, repository, user)

    def activity(self) -> ActivityApi:
        return ActivityApi(Conditional(self.client), self.ref.repository)

    def check(self, commit: str, key: str | None = None, author: str | None = None) -> GitHubCheck:
        return GitHubCheck(self, commit, key, author)

    @cached_property
    def me(self) -> str:
        """The login under which we post. It is empty with no token."""
        if self.user or not self.client.token():
            return self.user or ""
        try:
            return login(self.client.graphql("query { viewer { login } }")["viewer"] | {"type": "Bot"})
        except Forbidden:
            return WORKFLOW_BOT

    @cached_property
    def default_branch(self) -> str:
        return str(self.client.get(self.repository)["default_branch"])

    def subject(self) -> Pull:
        """Fetch the issue or the pull request itself."""
        issue = read_issue(self.client.get(self._issue), self.ref.repository)
        return issue or self.pull()

    def conversation_items(self, subject: Pull) -> list[ActivityItem]:
        """Return the comments, reviews and review comments, oldest first."""
        entries = [timeline.read_entry(entry) for entry in self.client.pages(f"{self._issue}/timeline")]
        comments = () if subject.is_issue else self.client.pages(f"{self._pull}/comments")
        items = timeline.merge_with_comments(entries, [timeline.read_review_comment(comment) for comment in comments])
        return sorted((item for item in items if item.kind in TALK), key=lambda item: item.time)

    def answer(self, origin: RequestOrigin, body: str) -> str:
        """Post an answer where the request was made, and return its URL.

        The body's first line is a marker. If a comment of ours has it already, nothing new is posted.
        """
        path = f"{self._pull}/comments" if origin.thread else f"{self._issue}/comments"

        def copies() -> list[Json]:
            marker = body.partition("\n")[0]
            return [comment for comment in self.client.pages(path) if is_ours(comment, self.me, marker)]

        def look() -> Json:
            return next(iter(copies()), None)

        def tidy() -> None:
            self.remove_comments("pulls" if origin.thread else "issues", copies()[1:])

        target = f"{path}/{origin.thread}/replies" if origin.thread else path
        try:
            # An earlier try may have given up after sending it twice.
            earlier = copies()
            if len(earlier) > 1:
                tidy()
            posted = earlier[0] if earlier else self.client.write("POST", target, {"body": body}, look=look, tidy=tidy)
        except (Forbidden, Rejected):
            if not origin.thread:
                raise
            # Its review thread may have been deleted.
            return self.answer(
                RequestOrigin(key=origin.key, author=origin.author, is_writer=origin.is_writer, text=origin.text), body
            )
        return str(posted["html_url"])

    def react(self, origin: RequestOrigin, reaction: Reaction) -> None:
        """Add a reaction to the comment that made the request, or else to its issue or pull request."""
        comments = "pulls" if origin.thread else "issues"
        subject = f"{self.repository}/{comments}/comments/{origin.comment}" if origin.comment else self._issue
        self.client.write("POST", f"{subject}/reactions", {"content": reaction})

    def own_pull(self, branch_prefix: str) -> OwnPull | None:
        """Return our open pull request whose branch starts with the prefix, if there is one."""
        pull = self._find_pull(lambda branch: branch.startswith(branch_prefix))
        return _own_pull(pull) if pull else None

    def open_pull(self, branch: str, title: str, body: str, *, draft: bool) -> OwnPull:
        """Open a pull request against the default branch. If GitHub refuses a draft, open an ordinary one."""

        def create(draft: bool) -> Json:
            fields = {"head": branch, "base": self.default_branch, "title": title, "body": body, "draft": draft}
            look = partial(self._find_pull, branch.__eq__)
            return self.client.write("POST", f"{self.repository}/pulls", fields, look=look)

        try:
            return _own_pull(create(draft))
        except Rejected as error:
            if not draft or "draft" not in error.cause.lower():
                raise
            return _own_pull(create(False))

    def run_again(self, run: ActivityItem) -> bool:
        """Re-run a workflow run's failed jobs, unless that has been done. Return False if GitHub refuses."""
        path = f"{self.repository}/actions/runs/{run.facts.id}"

        def look() -> Json:
            return self.client.get(path)["run_attempt"] > run.facts.attempt or None

        try:
            if not look():
                self.client.write("POST", f"{path}/rerun-failed-jobs", {}, look=look)
        except (Forbidden, Rejected):
            return False
        return True

    def edit_pull(self, number: int, body: str) -> None:
        self.client.write("PATCH", f"{self.repository}/pulls/{number}", {"body": body})

    def _find_pull(self, fits: Callable[[str], bool]) -> Json:
        """Return our first open pull request from a branch of this repository whose name `fits`, or None."""
        for pull in self.client.pages(f"{self.repository}/pulls", state="open"):
            is_here = ((pull["head"].get("repo") or {}).get("full_name") or "").lower() == self.ref.repository.lower()
            if is_here and fits(pull["head"]["ref"]) and login(pull.get("user")).lower() == self.me.lower():
                return pull
        return None


def _own_pull(data: Json) -> OwnPull:
    return OwnPull(
        number=data["number"],
        url=data["html_url"],
        branch=data["head"]["ref"],
        head_sha=data["head"]["sha"],
        body=data.get("body") or "",
    )
