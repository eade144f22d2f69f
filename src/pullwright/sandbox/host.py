"""What the operator's machine offers to a job's commands."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pullwright.sandbox.backend import Backend
from pullwright.sandbox.watchdog import Limits


@dataclass(frozen=True, kw_only=True)
class SandboxHost:
    """The sandbox back end, limits and environment with which one job's commands run.

    `private` folders stay hidden, even where they lie in one that is shown. `setup_env` holds the operator's variables
    that set-up may see. `width` is how many commands may run at once.
    """

    backend: Backend
    environ: Mapping[str, str] = field(repr=False)
    cancelled: threading.Event
    limits: Limits = field(default_factory=Limits)
    private: tuple[Path, ...] = ()
    setup_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    width: int = 1
