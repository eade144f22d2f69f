"""Pushing a fix. Every write is looked for first, so a delivery can be run again after a crash."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from pullwright.domain.errors import Forbidden, GitError, Rejected, Unreachable
from pullwright.domain.pulls import FIX_TRAILER, Pull
from pullwright.domain.text import one_line, without_paths
from pullwright.git.mirror import Mirror, Remote
from pullwright.review.posting.markers import read_marker
from pullwright.threads import wording
from pullwright.threads.delivery import Delivery, DeliveryForge, branch_prefix
from pullwright.threads.fixes import Fix

# The pauses before a push is tried again, when the remote cannot be reached.
_PUSH_PAUSES_S = (1, 2)


@dataclass(frozen=True, kw_only=True)
class FixPusher:
    """Pushes a fix to the pull request's branch, or else to a branch and pull request of our own.

    `subject` is the issue or pull request that the fix is for. One that `is_foreign` has commits that are not in the
    base repository, and are not a writer's. `remote_of` gives None for a repository that whoever asked may not push to.
    """

    forge: DeliveryForge
    mirror: Mirror
    remote_of: Callable[[str], Remote | None]
    subject: Pull
    is_foreign: bool
    email: str
    before_push: Callable[[], None]

    def deliver(self, fix: Fix) -> Delivery:
        """Push the fix to the best place that is allowed, and return what became of it."""
        if fix.is_guarded:
            return Delivery(how="shown", why="it changes workflows or Pullwright's config, which I never push")
        if not self.subject.is_issue and not self.subject.is_open:
            return Delivery(how="shown", why="the pull request is closed")
        self.mirror.fetch_commit(fix.base)
        why = ""
        if not self.subject.is_issue:
            outcome = self._to_head(fix)
            outcome = Delivery(how="shown", why=outcome) if isinstance(outcome, str) else outcome
            if outcome.how == "pushed" or fix.is_automatic:
                return outcome
            why = outcome.why
            if self.is_foreign:
                return replace(outcome, why=f"{why}, and I do not carry a fork's commits into this repository")
        return self._to_own_branch(fix, why)

    def _to_head(self, fix: Fix) -> Delivery | str:
        """Push the fix to the pull request's branch. Return the reason if it may not go there."""
        pull, branch = self.subject, self.subject.head_branch
        if not pull.head_repository:
            return "the pull request's fork is gone"
        if branch in (pull.head_default_branch, self.forge.default_branch):
            return "the pull request's head is a default branch"
        if not (remote := self.remote_of(pull.head_repository)):
            return "its fork does not allow edits by maintainers"
        try:
            tip = self.mirror.tip(branch, remote)
            if not (commit := self._commit_with(fix, tip)):
                if tip != fix.base:
                    return "the pull request's head has moved"
                commit = self._push(fix, tip, branch, remote)
        except Unreachable:
            raise
        except GitError as error:
            why = f"the push to its branch was refused ({one_line(without_paths(error.cause))})"
            return Delivery(how="shown", why=why, was_refused=True)
        return Delivery(how="pushed", commit=commit, branch=branch, url=pull.url)

    def _to_own_branch(self, fix: Fix, why: str) -> Delivery:
        """Push the fix to our own branch, and open or update its pull request.

        `why` is the reason that the fix did not go to the subject's own branch, if there is one.
        """
        own = self.forge.own_pull(branch_prefix(self.subject))
        branch, tip = (own.branch, self.mirror.tip(own.branch)) if own else self._free_branch(fix)
        if branch == self.forge.default_branch:
            return Delivery(how="shown", why="its branch has become the default branch")
        if not own and not self._commit_with(fix, tip) and self._builds_on_abandoned_work(fix):
            return Delivery(how="shown", why="the pull request that it builds on has been closed")
        if not (commit := self._commit_with(fix, tip)):
            try:
                commit = self._push(fix, tip or fix.base, branch, None)
            except Unreachable:
                raise
            except GitError as error:
                why = f"it could not be pushed to {branch} ({one_line(without_paths(error.cause))})"
                return Delivery(how="shown", why=why, was_refused=True)
            if tip and tip != fix.base:
                why = "that branch has moved, so the tests ran on an earlier commit of it"
        if own:
            if wording.heading(fix) not in own.body:
                self.forge.edit_pull(own.number, wording.updated_pull_body(own.body, fix))
            marker = read_marker(own.body)
            was_opened_for_this_fix = marker and marker.key == fix.id
            return Delivery(
                how="opened" if was_opened_for_this_fix else "updated",
                commit=commit,
                branch=branch,
                url=own.url,
                why=why,
            )
        try:
            opened = self.forge.open_pull(
                branch, wording.title(fix), wording.pull_body(fix, self.subject), draft=bool(fix.untested)
            )
        except (Forbidden, Rejected) as error:
            return Delivery(how="branch", commit=commit, branch=branch, why=one_line(error.cause, 400))
        return Delivery(how="opened", commit=commit, branch=branch, url=opened.url, why=why)

    def _builds_on_abandoned_work(self, fix: Fix) -> bool:
        """Whether the fix's base has a commit of ours that is in neither the subject nor the default branch."""
        kept = filter(None, (self.mirror.tip(self.forge.default_branch), self.subject.head_sha))
        not_in = [f"^{commit}" for commit in kept if self.mirror.has(commit)]
        return bool(self.mirror.git.line("rev-list", "-1", f"--grep=^{FIX_TRAILER}", fix.base, *not_in))

    def _free_branch(self, fix: Fix) -> tuple[str, str | None]:
        """Return the name and the tip of a branch that does not exist yet, or that holds this fix already.

        The branch of a closed pull request is left alone.
        """
        slug = "-".join(re.findall(r"[a-z0-9]+", fix.title.lower()))[:40].strip("-") or "fix"
        name = f"{branch_prefix(self.subject)}{slug}"
        tip = self.mirror.tip(name)
        if tip is None or self._commit_with(fix, tip):
            return name, tip
        return f"{name}-{fix.id}", self.mirror.tip(f"{name}-{fix.id}")

    def _commit_with(self, fix: Fix, tip: str | None) -> str:
        """Return the commit up to `tip` that holds the fix, or an empty string if there is none."""
        grep = f"--grep=^{FIX_TRAILER} {fix.id}$"
        return self.mirror.git.line("rev-list", "-1", grep, f"{fix.base}..{tip}") if tip else ""

    def _push(self, fix: Fix, parent: str, branch: str, remote: Remote | None) -> str:
        """Commit the fix on `parent`, push it, and return the commit. Try again if the remote cannot be reached."""
        message = f"{wording.title(fix)}\n\n{FIX_TRAILER} {fix.id}\n"
        commit = self.mirror.commit(parent, fix.patch, message, author=self.forge.me, email=self.email, time=fix.time)
        for pause_s in (*_PUSH_PAUSES_S, None):
            self.before_push()
            try:
                self.mirror.push(commit, branch, remote)
                break
            except GitError as error:
                # The push may have succeeded, and only its answer been lost.
                if self._commit_with(fix, self.mirror.tip(branch, remote)):
                    break
                if pause_s is None or not isinstance(error, Unreachable):
                    raise
                time.sleep(pause_s)
        return commit
