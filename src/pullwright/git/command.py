"""Running git."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Self

import psutil

from pullwright.domain.errors import GitError
from pullwright.domain.stopping import POLL_S, check_stop
from pullwright.domain.text import decode, one_line

# Git sets these for hooks, and they would point our commands at another repository or index.
_REDIRECTING = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    "GIT_ATTR_SOURCE",
)
NO_USER_CONFIG = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
}


@dataclass(frozen=True)
class Git:
    """Runs git commands in one folder, with `env` added to the environment."""

    folder: Path
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def with_env(self, **env: str) -> Self:
        return replace(self, env={**self.env, **env})

    def start(
        self, *args: str, stdin: int | IO[Any] = subprocess.PIPE, stderr: int | IO[Any] = subprocess.DEVNULL
    ) -> subprocess.Popen[bytes]:
        """Start a git command, and return its process with the output on a pipe."""
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
        quiet = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        try:
            return subprocess.Popen(
                ["git", "-C", self.folder, *args],
                env={**inherited, **quiet, **self.env},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        except FileNotFoundError:
            raise GitError("git is not installed.", "Install git 2.32 or later.") from None

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        """Run a git command, and return its output. If it fails, raise GitError with git's own message."""
        with self.start(*args, stderr=subprocess.PIPE) as process:
            try:
                output, errors = _finish(process, stdin)
            except BaseException:
                # Its helpers, which talk to the network, would live on.
                with suppress(psutil.Error):
                    for child in psutil.Process(process.pid).children(recursive=True):
                        child.kill()
                process.kill()
                raise
        if process.returncode:
            words = decode(errors).replace("fatal: ", "").replace("error: ", "")
            raise GitError(f"git: {one_line(words, 600) or f'exit {process.returncode}'}")
        return output

    def head(self, size: int, *args: str) -> bytes:
        """Return the first `size` bytes of a command's output, which may be huge, and stop the command."""
        with self.start(*args) as process:
            assert process.stdout
            data = process.stdout.read(size)
            process.kill()
        return data

    def line(self, *args: str) -> str:
        """Run a git command, and return its output as text, without the final line feed."""
        return decode(self.run(*args)).removesuffix("\n")

    def line_or_none(self, *args: str) -> str | None:
        """Return a command's output as text, or None if it fails, which is how some commands say "there is none"."""
        try:
            return self.line(*args)
        except GitError:
            return None

    def fields(self, *args: str) -> list[str]:
        """Run a command that was given `-z`, and return the NUL-terminated fields of its output."""
        return decode(self.run(*args)).split("\0")[:-1]


def _finish(process: subprocess.Popen[bytes], stdin: bytes) -> tuple[bytes, bytes]:
    """Wait for a process, and return its output and its errors. One with no input is interrupted if the job stops.

    Only a command with no input can take long, and `communicate` cannot go on writing input after a timeout.
    """
    while not stdin:
        check_stop()
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=POLL_S)
    return process.communicate(stdin)
