"""Writing to a terminal or a pipe."""

import asyncio
import os
import select
import signal
import sys
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.text import Text

from pullwright.domain.stopping import POLL_S
from pullwright.domain.text import one_line, printable

_WIDEST = 110
_NARROWEST = 20


class _Display(Protocol):
    """A spinner or a bar that can be paused while the user is asked a question."""

    def start(self) -> None: ...
    def stop(self) -> None: ...


# The spinners and bars on the terminal now.
_LIVE: list[_Display] = []


def _console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False, color_system=None if os.environ.get("NO_COLOR") else "auto")


def write(text: str, *, encoding: str | None = None) -> None:
    """Write text to standard output. A reader that has gone, such as `head`, does not alter the exit code."""
    try:
        sys.stdout.buffer.write(text.encode(encoding or sys.stdout.encoding or "utf-8", "replace"))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(message: str) -> None:
    """Print a one-line message on standard error."""
    print(one_line(message, 1000), file=sys.stderr)


def show(lines: Iterable[tuple[int, Text]]) -> None:
    """Print styled lines, each with its indentation. Prose is wrapped for a terminal, and never for a pipe."""
    console = _console()
    with console.capture() as captured:
        for indent, line in lines:
            wraps = console.is_terminal and not line.no_wrap
            parts = (
                line.wrap(console, max(_NARROWEST, min(console.width, _WIDEST) - indent))
                if wraps
                else line.split("\n", allow_blank=True)
            )
            for part in parts:
                part.rstrip()
                console.print(Text(" " * indent if part else "") + part, soft_wrap=True)
    write(captured.get())


@contextmanager
def progress(*, shown: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a progress message on standard error.

    A terminal gets a spinner. Anything else gets a line for each message, but only if `shown` is set.
    """
    console = _console(stderr=True)
    if console.is_terminal and not console.is_dumb_terminal:
        with console.status("") as status, _while_shown(status):
            yield lambda message: status.update(Text(one_line(message)))
    elif shown:
        yield lambda message: print(f"{one_line(message)}...\n", end="", file=sys.stderr, flush=True)
    else:
        yield lambda _: None


def confirm(question: str, text: str, cancelled: threading.Event) -> bool:
    """Show a text and ask about it, with any spinner paused. Without a terminal the answer is no."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    for display in _LIVE:
        display.stop()
    shown = textwrap.indent(printable(text), "    ")
    print(f"{one_line(question, 400)}\n\n{shown}\n\n[y/N] ", end="", file=sys.stderr, flush=True)
    # This may be a worker's thread, which Ctrl-C does not interrupt.
    while not select.select([sys.stdin], [], [], POLL_S)[0]:
        if cancelled.is_set():
            return False
    answer = sys.stdin.readline()
    for display in _LIVE:
        display.start()
    return answer.strip().lower() in ("y", "yes")


@contextmanager
def _while_shown(display: _Display) -> Iterator[None]:
    """Register a display, so that `confirm` can pause it."""
    _LIVE.append(display)
    try:
        yield
    finally:
        _LIVE.remove(display)


class Bar:
    """A progress display like that of `progress`, with a bar once there is something to count."""

    def __init__(self, *, shown: bool) -> None:
        from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        console = _console(stderr=True)
        self._is_live, self._shown = console.is_terminal and not console.is_dumb_terminal, shown
        columns = SpinnerColumn(), BarColumn(30), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self._progress = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._task = self._progress.add_task("", total=None)

    def __enter__(self) -> "Bar":
        if self._is_live:
            self._progress.start()
            _LIVE.append(self._progress)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            _LIVE.remove(self._progress)
            self._progress.stop()

    def say(self, message: str, done: int | None = None, total: int | None = None) -> None:
        """Show a message, and move the bar if `done` and `total` are given."""
        self._progress.update(self._task, description=one_line(message), completed=done, total=total)
        if self._shown and not self._is_live:
            tell(f"{message}...")


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """Make SIGTERM and SIGHUP act as Ctrl-C does, which stops the sandbox and removes the scratch folder."""

    def interrupt(*_: object) -> None:
        # While asyncio runs, its handler cancels the main task. In a background job there is none.
        handler = signal.getsignal(signal.SIGINT)
        if callable(handler):
            handler(signal.SIGINT, None)
            return
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            raise KeyboardInterrupt from None
        # Raised in the middle of a task's step, it could leave a library's state half changed.
        loop.call_soon_threadsafe(signal.default_int_handler, signal.SIGINT, None)

    numbers = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
