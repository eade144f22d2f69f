"""Stopping a job from outside. The switch travels with the job's context, also onto the threads that it awaits."""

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
    token = _SWITCH.set(switch)
    try:
        yield
    finally:
        _SWITCH.reset(token)


def check_stop() -> None:
    if (switch := _SWITCH.get()) and switch.is_set():
        raise Cancelled()


def run_stoppable(work: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`. Raises Cancelled once the work has been cancelled."""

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
