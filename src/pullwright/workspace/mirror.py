"""A cached bare copy of a repository. It is the only place where git runs with a credential."""

import base64
import fcntl
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pullwright.domain.errors import GitError
from pullwright.domain.pulls import Pull
from pullwright.workspace.git import Git

_REMEDY = "Check GITHUB_SERVER_URL, and that the token may read the repository's contents."


@dataclass(frozen=True)
class Mirror:
    folder: Path
    url: str
    token: Callable[[], str | None]

    def fetch(self, pull: Pull) -> tuple[Git, str]:
        """Bring the pull request's head and its base branch. Returns the mirror, and that branch's tip."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        git = Git(self.folder, {"GIT_DIR": str(self.folder)})
        ours = f"refs/pullwright/{pull.ref.number}"
        head = f"+refs/pull/{pull.ref.number}/head:{ours}/head"
        with (self.folder / "pullwright.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.folder / "HEAD").exists():
                git.run("init", "--quiet", "--bare", "--template=")
            # A merged pull request is part of its base branch by now, and that branch may be gone.
            base = f"refs/heads/{pull.base_branch}" if pull.is_open else pull.base_sha
            self._fetch(git, head, f"+{base}:{ours}/base")
            if git.ask("cat-file", "-t", pull.head_sha) != "commit":
                self._fetch(git, f"+{pull.head_sha}:{ours}/head")
            return git, git.line("rev-parse", f"{ours}/base")

    def _fetch(self, git: Git, *refspecs: str) -> None:
        # Git would send the header to wherever a redirect points.
        config = {"credential.helper": "", "http.followRedirects": "false", "core.hooksPath": os.devnull}
        config |= {"gc.autoDetach": "false", "http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
        for is_last_try in (False, True):
            if token := self.token():
                login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
                config[f"http.{self.url}.extraHeader"] = f"Authorization: Basic {login}"
            env = {"GIT_CONFIG_COUNT": str(len(config)), "GIT_ASKPASS": "", "GIT_TRACE_REDACT": "1"}
            for number, (key, value) in enumerate(config.items()):
                env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            try:
                git.with_env(**env).run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", self.url, *refspecs)
            except GitError as error:
                if is_last_try:
                    raise GitError(f"Could not fetch {self.url}. {error.cause}", _REMEDY) from None
            else:
                return
