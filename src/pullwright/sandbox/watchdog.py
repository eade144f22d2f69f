"""Runs a process within limits on time, memory, processes, disk and output, and leaves none behind.

Rlimits cannot do this alone: they bind neither root's process count nor a sum over children, and an
address-space limit breaks Node.
"""

import os
import select
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from pullwright.domain.errors import Cancelled
from pullwright.domain.limits import MIB
from pullwright.domain.text import decode, without_escapes

Limit = Literal["time", "memory", "process", "disk", "output"]
_TICK_S = 0.05
_PAUSE_S = 0.002
_KILL_WAIT_S = 5
# The unit of `ulimit -f` and of `st_blocks`.
_BLOCK_BYTES = 512


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The most memory, processes, disk and output that commands may use."""

    memory_bytes: int = 4096 * MIB
    processes: int = 512
    disk_bytes: int = 4096 * MIB
    output_bytes: int = 32 * MIB


@dataclass(frozen=True, kw_only=True)
class CommandRun:
    """The result of running a command.

    `stopped` is the limit that ended it, and it then has no `exit_code`. `was_crowded` means that other commands held
    part of that limit. `report` is what it wrote to $PULLWRIGHT_REPORT.
    """

    exit_code: int | None
    stopped: Limit | None
    output: str
    seconds: float
    report: str = ""
    was_crowded: bool = False

    @property
    def ending(self) -> str:
        """A short phrase for how the command ended, such as `exit 1`."""
        if self.stopped == "time":
            return f"stopped after {self.seconds:.0f} s"
        return f"stopped at the {self.stopped} limit" if self.stopped else f"exit {self.exit_code}"


class SharedUsage:
    """The memory and processes of commands that run side by side, and so share one limit."""

    def __init__(self) -> None:
        self._used: dict[object, dict[Limit, int]] = {}
        self._lock = threading.Lock()

    def exchange(self, owner: object, kind: Limit, amount: int) -> int:
        """Record what one command uses, and return what all the others use."""
        with self._lock:
            self._used.setdefault(owner, {})[kind] = amount
            return sum(used.get(kind, 0) for command, used in self._used.items() if command is not owner)

    def forget(self, owner: object) -> None:
        with self._lock:
            self._used.pop(owner, None)


def supervise(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: Path,
    writable: Sequence[Path],
    limits: Limits,
    shared: SharedUsage,
    timeout_s: float,
    cancelled: threading.Event,
) -> CommandRun:
    """Run a process to its end or to a limit. The `writable` folders count as its disk use. Raises Cancelled."""
    started = time.monotonic()
    # Low priority keeps the watchdog ahead of a fork bomb.
    rlimits = f'ulimit -c 0; ulimit -f {limits.disk_bytes // _BLOCK_BYTES}; exec nice -n 10 "$@"'
    process = subprocess.Popen(
        ["/bin/sh", "-c", rlimits, "sh", *argv],
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    pipe = process.stdout.fileno()
    output = bytearray()
    processes = _ProcessTree(process.pid, writable, limits, shared)
    stopped: Limit | None = None
    try:
        while stopped is None and process.poll() is None:
            if cancelled.is_set():
                raise Cancelled("Stopped.")
            if not _read(pipe, output, _TICK_S):
                time.sleep(_PAUSE_S)
            if len(output) > limits.output_bytes:
                stopped = "output"
            elif time.monotonic() - started > timeout_s:
                stopped = "time"
            else:
                stopped = processes.exceeded_limit()
    finally:
        processes.kill()
        shared.forget(processes)
        process.wait()
        while len(output) <= limits.output_bytes and _read(pipe, output, 0):
            pass
        process.stdout.close()
    text = without_escapes(decode(bytes(output)))
    exit_code = None if stopped else process.returncode
    return CommandRun(
        exit_code=exit_code,
        stopped=stopped,
        output=text,
        seconds=time.monotonic() - started,
        was_crowded=processes.was_crowded,
    )


def _read(pipe: int, output: bytearray, wait_s: float) -> bool:
    """Append what a pipe has to `output`, waiting up to `patience_s`. Return whether anything was read."""
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    chunk = os.read(pipe, MIB) if waiting.poll(wait_s * 1000) else b""
    output += chunk
    return bool(chunk)


class _ProcessTree:
    """A process and its descendants, whose use of resources is measured together."""

    def __init__(self, pid: int, writable: Sequence[Path], limits: Limits, shared: SharedUsage) -> None:
        self.was_crowded = False
        self._shared = shared
        self._root = psutil.Process(pid)
        self._members = {self._root}
        self._writable = writable
        self._limits = limits
        self._checked_at = self._files_checked_at = time.monotonic()
        self._free = shutil.disk_usage(writable[0]).free
        self._growth = 0

    def exceeded_limit(self) -> Limit | None:
        """Return the limit that the processes have exceeded, if any. It measures at most once a tick."""
        now = time.monotonic()
        if now - self._checked_at < _TICK_S:
            return None
        self._checked_at = now
        self._refresh()
        if self._exceeds("process", len(self._members), self._limits.processes):
            return "process"
        memory = self._memory("rss")
        if memory + self._shared.exchange(self, "memory", 0) > self._limits.memory_bytes:
            # RSS is cheap to read but counts shared pages once for each process.
            memory = self._memory("pss")
        if self._exceeds("memory", memory, self._limits.memory_bytes):
            return "memory"
        return "disk" if self._exceeds_disk_limit(now) else None

    def _exceeds(self, kind: Limit, amount: int, limit: int) -> bool:
        """Whether `amount`, with what the other commands use, exceeds a limit. This also sets `was_crowded`."""
        together = amount + self._shared.exchange(self, kind, amount)
        self.was_crowded = amount <= limit < together
        return together > limit

    def kill(self) -> None:
        """Kill all the processes, and wait a few seconds at most for them to end."""
        self._refresh()
        with suppress(OSError):
            os.killpg(self._root.pid, signal.SIGKILL)
        for member in self._members:
            with suppress(psutil.Error):
                member.kill()
        deadline = time.monotonic() + _KILL_WAIT_S
        while any(map(_is_alive, self._members)) and time.monotonic() < deadline:
            time.sleep(_PAUSE_S)

    def _refresh(self) -> None:
        # Members stay known after their parent ends, when they are no longer descendants.
        self._members = {member for member in self._members if member.is_running()}
        with suppress(psutil.Error):
            self._members.update(_descendants(self._root))

    def _memory(self, kind: str) -> int:
        """Return the bytes of memory that the processes use, measured as `rss` or `pss`."""
        total = 0
        for member in self._members:
            with suppress(psutil.Error):
                size = member.memory_info().rss
                if kind == "pss":
                    with suppress(psutil.AccessDenied):
                        size = getattr(member.memory_full_info(), "pss", size)
                total += size
        return total

    def _exceeds_disk_limit(self, now: float) -> bool:
        """Whether the processes use more disk than the limit.

        Free space is cheap to watch, so their folders are measured only after it has shrunk.
        """
        limit = self._limits.disk_bytes
        free = shutil.disk_usage(self._writable[0]).free
        self._growth += max(0, self._free - free)
        self._free = free
        if self._growth > limit / 4:
            self._growth = 0
            du = subprocess.run(["du", "-skc", *self._writable], capture_output=True, env={"PATH": os.defpath})
            stored = int(du.stdout.split()[-2]) * 1024 if du.stdout else 0
            return stored + self._unlinked_bytes() > limit or b"denied" in du.stderr
        if now - self._files_checked_at > 1:
            self._files_checked_at = now
            return self._unlinked_bytes() > limit
        return False

    def _unlinked_bytes(self) -> int:
        """Return the size of the processes' open files that have no name, on disk or in memory."""
        sizes = {}
        for member in self._members:
            with suppress(OSError):
                for descriptor in Path(f"/proc/{member.pid}/fd").iterdir():
                    status = descriptor.stat()
                    if status.st_nlink == 0:
                        sizes[status.st_dev, status.st_ino] = status.st_blocks * _BLOCK_BYTES
        return sum(sizes.values())


def _descendants(root: psutil.Process) -> list[psutil.Process]:
    """List a process's descendants.

    Where the kernel lists each thread's children, we use that and need not read every process of the machine.
    """
    if not Path("/proc/thread-self/children").exists():
        return root.children(recursive=True)
    if not root.is_running():
        return []
    family = [root]
    for parent in family:  # The list grows as children are found.
        with suppress(OSError):
            for task in Path(f"/proc/{parent.pid}/task").iterdir():
                with suppress(OSError):
                    for pid in (task / "children").read_text().split():
                        with suppress(psutil.Error):
                            family.append(psutil.Process(int(pid)))
    return family[1:]


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
