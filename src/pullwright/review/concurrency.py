"""Running a review's steps side by side."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pullwright.domain.errors import first_error

T = TypeVar("T")


@contextmanager
def errors_ungrouped() -> Iterator[None]:
    """Raise the first error of a task group as itself, so that callers can catch it by its type."""
    try:
        yield
    except BaseExceptionGroup as group:
        raise first_error(group) from None


async def together(*steps: Coroutine[Any, Any, T]) -> list[T]:
    """Run steps at once and return their results in order. If one fails, the others are cancelled."""
    with errors_ungrouped():
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(step) for step in steps]
    return [task.result() for task in tasks]
