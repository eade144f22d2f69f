"""The protocol of a sandbox's back end, and the back end that confines nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pullwright.domain.errors import PullwrightError

SandboxMode = Literal["auto", "none"]


class CannotRun(PullwrightError):
    """The project's code cannot be run."""


class NoSandbox(CannotRun):
    """The machine has no working sandbox."""


@dataclass(frozen=True, kw_only=True)
class Mount:
    """A file or folder that a command sees at `target`.

    The kind `link` mounts nothing, and makes `target` a symbolic link to `source`.
    """

    source: Path
    target: Path
    kind: Literal["read", "write", "link"] = "read"


class Backend(Protocol):
    """Turns a shell command into the process that runs it."""

    @property
    def confines(self) -> bool:
        """Whether commands see only their mounts, and have a network of their own."""

    def argv(self, command: str, *, mounts: Sequence[Mount], cwd: Path, network: bool) -> list[str]:
        """Return the arguments of a process that runs `command` with `sh`. It inherits its variables."""


class Unconfined:
    """Runs commands as the operator, with all of the operator's files and network. It makes no mounts."""

    confines = False

    def argv(self, command: str, *, mounts: Sequence[Mount], cwd: Path, network: bool) -> list[str]:
        return ["/bin/sh", "-c", command]
