"""Stopping a job from outside.

The stop signal is an event in a context variable, so it also reaches the threads that the job awaits.
"""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from pullwright.domain.errors import Cancelled

T = TypeVar("T")

POLL_S = 0.05
_SWITCH: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


@contextmanager
def stopped_by(switch: threading.Event) -> Iterator[None]:
    """Let setting `switch` stop the work that is done inside this block."""
    token = _SWITCH.set(switch)
    try:
        yield
    finally:
        _SWITCH.reset(token)


def check_stop() -> None:
    """Raise Cancelled if the current job has been told to stop."""
    if (switch := _SWITCH.get()) and switch.is_set():
        raise Cancelled()


def run_stoppable(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine as `asyncio.run` does. If the job is told to stop, cancel it and raise Cancelled."""

    async def watch() -> T:
        task = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([task], timeout=POLL_S))[0]:
                check_stop()
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    return asyncio.run(watch())
