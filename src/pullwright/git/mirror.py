"""A cached bare copy of a repository. It is the only place where git runs with a credential."""

import base64
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pullwright.domain.errors import GitError, Unreachable
from pullwright.domain.pulls import Pull
from pullwright.domain.stopping import POLL_S, check_stop
from pullwright.domain.text import decode, encode
from pullwright.git.command import NO_USER_CONFIG, Git
from pullwright.git.locks import try_lock

_PERMANENT_ERROR = re.compile(
    r"not our ref|find remote ref|returned (?:error: )?(?:40[0-7]|30\d)|not found|Authentication|read Username"
)
_TEMPORARY_ERROR = re.compile(
    r"(?:returned|HTTP) (?:5\d\d|429)|Failed to connect|Could not resolve|timed out|Empty reply|Connection reset"
    r"|Internal Server Error|RPC failed; curl"
)
_REMEDY = "Check GITHUB_SERVER_URL, and that the token may read the repository's contents."


@dataclass(frozen=True)
class Remote:
    """A repository's address, with a function that returns the current token for it."""

    url: str
    token: Callable[[], str | None]


@dataclass(frozen=True)
class Mirror:
    """A bare repository in `folder` that caches the commits of `origin`. Processes share it under a lock."""

    folder: Path
    origin: Remote

    @property
    def git(self) -> Git:
        return Git(self.folder, {"GIT_DIR": str(self.folder)})

    def fetch(self, pull: Pull) -> tuple[Git, str]:
        """Fetch a pull request's head and its base branch. Return git for the mirror, and that branch's tip."""
        git = self.git
        ours = f"refs/pullwright/{pull.ref.number}"
        head = f"+refs/pull/{pull.ref.number}/head:{ours}/head"
        with self._locked():
            # A merged pull request is part of its base branch by now, and that branch may be gone.
            base = f"refs/heads/{pull.base_branch}" if pull.is_open else pull.base_sha
            self._fetch(self.origin, head, f"+{base}:{ours}/base")
            if not self.has(pull.head_sha):
                self._fetch(self.origin, f"+{pull.head_sha}:{ours}/head")
            return git, git.line("rev-parse", f"{ours}/base")

    def tip(self, branch: str, remote: Remote | None = None) -> str | None:
        """Fetch the commit at a remote branch's tip and return its id, or None if there is no such branch."""
        remote, ref = remote or self.origin, f"refs/heads/{branch}"
        self._create()
        listed = decode(self._run_on_remote(remote, "ls-remote", remote.url, ref, tries=2)).splitlines()
        commit = next((line.split("\t")[0] for line in listed if line.split("\t")[1:] == [ref]), None)
        if commit:
            self.fetch_commit(commit, remote)
        return commit

    def fetch_commit(self, commit: str, remote: Remote | None = None) -> None:
        """Fetch a commit, unless the mirror has it already."""
        if not self.has(commit):
            with self._locked():
                self._fetch(remote or self.origin, f"+{commit}:refs/pullwright/last")

    def has(self, commit: str) -> bool:
        """Whether the mirror has a commit with all its history, which an unfinished fetch may not have brought."""
        return (
            self.git.line_or_none("rev-list", "--quiet", "--objects", f"{commit}^{{commit}}", "--not", "--all")
            is not None
        )

    def commit(self, parent: str, patch: str, message: str, *, author: str, email: str, time: int) -> str:
        """Commit a patch on top of `parent`, and return the commit's id.

        The same arguments give the same commit. Raises GitError if the patch does not apply.
        """
        person = {"NAME": author, "EMAIL": email, "DATE": f"@{time} +0000"}
        env = {f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in person.items()}
        with tempfile.TemporaryDirectory() as folder:
            git = self.git.with_env(**NO_USER_CONFIG, **env, GIT_INDEX_FILE=f"{folder}/index")
            git.run("read-tree", parent)
            git.run("apply", "--cached", "--whitespace=nowarn", stdin=encode(patch))
            return decode(git.run("commit-tree", git.line("write-tree"), "-p", parent, stdin=encode(message))).strip()

    def push(self, commit: str, branch: str, remote: Remote | None = None) -> None:
        """Push a commit to a branch, never by force.

        Raises GitError if the push is refused, and Unreachable if the fault may be temporary.
        """
        remote = remote or self.origin
        options = ("--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        self._run_on_remote(remote, "push", *options, remote.url, f"{commit}:refs/heads/{branch}", tries=1)

    def _create(self) -> None:
        """Create the bare repository if it is missing, which taking the lock does."""
        if not (self.folder / "objects").exists():
            with self._locked():
                pass

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the mirror's lock, after removing git's stale lock files and creating the repository if need be."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (self.folder / "pullwright.lock").open("w") as lock:
            while not try_lock(lock.fileno()):
                check_stop()
                time.sleep(POLL_S)
            # Git leaves these behind when it is killed, and then refuses to work.
            for stale in (*self.folder.glob("refs/**/*.lock"), *self.folder.glob("*.lock")):
                if stale.name != "pullwright.lock":
                    stale.unlink(missing_ok=True)
            if not (self.folder / "objects/pack").exists():
                self.git.run("init", "--quiet", "--bare", "--template=")
            yield

    def _fetch(self, remote: Remote, *refspecs: str) -> None:
        # Tests are shown the nearest tag. A fork's tags are not the repository's.
        tags = () if remote is self.origin else ("--no-tags",)
        self._run_on_remote(
            remote, "fetch", "--quiet", *tags, "--no-recurse-submodules", remote.url, *refspecs, tries=2
        )

    def _run_on_remote(self, remote: Remote, *args: str, tries: int) -> bytes:
        """Run a git command that talks to a remote, up to `tries` times, and return its output.

        Raises Unreachable if the fault may be temporary, and GitError otherwise.
        """
        for _ in range(tries - 1):
            with suppress(GitError):
                return self._with_credential(remote).run(*args)
        try:
            return self._with_credential(remote).run(*args)
        except GitError as error:
            if args[0] == "push":
                raise Unreachable(error.cause) if _TEMPORARY_ERROR.search(error.cause) else error from None
            kind = GitError if _PERMANENT_ERROR.search(error.cause) else Unreachable
            raise kind(f"Could not fetch {remote.url}. {error.cause}", _REMEDY) from None

    def _with_credential(self, remote: Remote) -> Git:
        """Return git set up to send the remote's token to that address alone, with no hooks or credential helpers."""
        # Git would send the header to wherever a redirect points.
        config = {"credential.helper": "", "http.followRedirects": "false", "core.hooksPath": os.devnull}
        config |= {"gc.autoDetach": "false", "http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
        if token := remote.token():
            login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            config[f"http.{remote.url}.extraHeader"] = f"Authorization: Basic {login}"
        env = {"GIT_CONFIG_COUNT": str(len(config)), "GIT_ASKPASS": "", "GIT_TRACE_REDACT": "1"}
        for number, (key, value) in enumerate(config.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.git.with_env(**env)
