"""Running a review's steps side by side."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from pullwright.domain.errors import first_error

T = TypeVar("T")


@asynccontextmanager
async def side_by_side() -> AsyncIterator[asyncio.TaskGroup]:
    """Open a task group whose first error is raised as itself, so that callers can catch it by its type."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as errors:
        raise first_error(errors) from None


async def together(*steps: Coroutine[Any, Any, T]) -> list[T]:
    """Run steps at once and return their results in order. If one fails, the others are cancelled."""
    async with side_by_side() as group:
        tasks = [group.create_task(step) for step in steps]
    return [task.result() for task in tasks]
