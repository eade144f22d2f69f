"""A queue for a server that handles few requests at once, so that waiting there is not mistaken for silence."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

_POLL_S = 0.02
# One queue for each server in the whole process. Each job has its own event loop, so no asyncio lock would do.
_queues: dict[str, list[object]] = {}


@asynccontextmanager
async def turn_at(url: str, parallel_requests: int | None) -> AsyncIterator[None]:
    """Wait, in order of arrival, until fewer than `parallel_requests` are under way. None means no limit."""
    queue = _queues.setdefault(urlsplit(url).netloc or url, [])
    ticket = object()
    queue.append(ticket)
    try:
        while ticket not in queue[:parallel_requests]:
            await asyncio.sleep(_POLL_S)
        yield
    finally:
        queue.remove(ticket)
