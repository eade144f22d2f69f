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


@dataclass(frozen=True, kw_only=True)
class Limits:
    memory_bytes: int = 4096 * MIB
    processes: int = 512
    disk_bytes: int = 4096 * MIB
    output_bytes: int = 32 * MIB


@dataclass(frozen=True, kw_only=True)
class CommandRun:
    """How a command ended. `stopped` is the limit that ended it, and it then has no `exit_code`.

    `was_crowded` means that other commands held part of that limit.
    """

    exit_code: int | None
    stopped: Limit | None
    output: str
    seconds: float
    report: str = ""
    was_crowded: bool = False

    @property
    def ending(self) -> str:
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
            return sum(used.get(kind, 0) for other, used in self._used.items() if other is not owner)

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
    rlimits = f'ulimit -c 0; ulimit -f {limits.disk_bytes // 512}; exec nice -n 10 "$@"'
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
    pipe, output = process.stdout.fileno(), bytearray()
    family = _Family(process.pid, writable, limits, shared)
    stopped: Limit | None = None
    try:
        while stopped is None and process.poll() is None:
            if cancelled.is_set():
                raise Cancelled("Stopped.")
            if not _read(pipe, output, _TICK_S):
                time.sleep(0.002)
            if len(output) > limits.output_bytes:
                stopped = "output"
            elif time.monotonic() - started > timeout_s:
                stopped = "time"
            else:
                stopped = family.passed_limit()
    finally:
        family.kill()
        shared.forget(family)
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
        was_crowded=family.was_crowded,
    )


def _read(pipe: int, output: bytearray, patience_s: float) -> bool:
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    chunk = os.read(pipe, MIB) if waiting.poll(patience_s * 1000) else b""
    output += chunk
    return bool(chunk)


class _Family:
    """A process and its descendants."""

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

    def passed_limit(self) -> Limit | None:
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
        return "disk" if self._disk_is_passed(now) else None

    def _exceeds(self, kind: Limit, amount: int, limit: int) -> bool:
        together = amount + self._shared.exchange(self, kind, amount)
        self.was_crowded = amount <= limit < together
        return together > limit

    def kill(self) -> None:
        self._refresh()
        with suppress(OSError):
            os.killpg(self._root.pid, signal.SIGKILL)
        for member in self._members:
            with suppress(psutil.Error):
                member.kill()
        deadline = time.monotonic() + 5
        while any(map(_is_alive, self._members)) and time.monotonic() < deadline:
            time.sleep(0.002)

    def _refresh(self) -> None:
        # Members stay known after their parent ends, when they are no longer descendants.
        self._members = {member for member in self._members if member.is_running()}
        with suppress(psutil.Error):
            self._members.update(_descendants(self._root))

    def _memory(self, kind: str) -> int:
        total = 0
        for member in self._members:
            with suppress(psutil.Error):
                size = member.memory_info().rss
                if kind == "pss":
                    with suppress(psutil.AccessDenied):
                        size = getattr(member.memory_full_info(), "pss", size)
                total += size
        return total

    def _disk_is_passed(self, now: float) -> bool:
        """Free space is cheap to watch. Only when it shrinks do we find out whether that was us."""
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
        """Open files that have no name, on disk or in memory."""
        sizes = {}
        for member in self._members:
            with suppress(OSError):
                for descriptor in Path(f"/proc/{member.pid}/fd").iterdir():
                    facts = descriptor.stat()
                    if facts.st_nlink == 0:
                        sizes[facts.st_dev, facts.st_ino] = facts.st_blocks * 512
        return sum(sizes.values())


def _descendants(root: psutil.Process) -> list[psutil.Process]:
    """Where the kernel lists a thread's children, that spares reading every process of the machine."""
    if not Path("/proc/thread-self/children").exists():
        return root.children(recursive=True)
    family = [root]
    for parent in family if root.is_running() else ():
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
