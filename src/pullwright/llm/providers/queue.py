"""Taking turns at a server that works on few requests at once, so that waiting there is not mistaken for silence."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

_LOOK_AGAIN_S = 0.02
# One line for each server in the whole process. Each job has its own event loop, so no asyncio lock would do.
_lines: dict[str, list[object]] = {}


@asynccontextmanager
async def turn_at(url: str, parallel_requests: int | None) -> AsyncIterator[None]:
    """Wait, in order of arrival, until fewer than `parallel_requests` are under way. None means no limit."""
    line, ticket = _lines.setdefault(urlsplit(url).netloc or url, []), object()
    line.append(ticket)
    try:
        while ticket not in line[:parallel_requests]:
            await asyncio.sleep(_LOOK_AGAIN_S)
        yield
    finally:
        line.remove(ticket)
