"""Runs a review's steps concurrently, as tasks or in threads."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import copy_context
from typing import Any, TypeVar

from pullwright.domain.errors import first_error

S = TypeVar("S")
T = TypeVar("T")


@asynccontextmanager
async def side_by_side() -> AsyncIterator[asyncio.TaskGroup]:
    """Open a task group whose first error is raised as itself, so that callers can catch it by its type."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as errors:
        raise first_error(errors) from None


def in_threads(work: Callable[[S], T], items: Sequence[S], *, width: int) -> list[T]:
    """Do blocking work on each item, `width` at a time, and return the results in order."""
    if min(width, len(items)) <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(width) as pool:
        # The context holds the switch that stops a job.
        futures = [pool.submit(copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]


async def together(*steps: Coroutine[Any, Any, T]) -> list[T]:
    """Run steps at once and return their results in order. If one fails, the others are cancelled."""
    async with side_by_side() as group:
        tasks = [group.create_task(step) for step in steps]
    return [task.result() for task in tasks]
