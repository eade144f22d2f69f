"""MCP's stdio transport.

The SDK's own accepts a message before it is written, but a cursor must move only after the write.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCResponse, jsonrpc_message_adapter
from pydantic import ValidationError


def read_stdin() -> MemoryObjectReceiveStream[SessionMessage | Exception]:
    """Return a stream of the messages on stdin, which a thread reads. An invalid line arrives as its error."""
    sender, receiver = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    loop = asyncio.get_running_loop()

    def read() -> None:
        with suppress(OSError, RuntimeError, anyio.BrokenResourceError), os.fdopen(os.dup(0), "rb") as lines:
            for text in filter(bytes.strip, lines):
                message: SessionMessage | Exception
                try:
                    message = SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
                except ValidationError as error:
                    message = error
                asyncio.run_coroutine_threadsafe(sender.send(message), loop).result()
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(sender.close)

    threading.Thread(target=read, daemon=True).start()
    return receiver


class Stdout:
    """The stream that writes MCP messages to stdout.

    `send` returns once the message is written. `after[id]` is called once the result of that request is written.
    """

    def __init__(self) -> None:
        self.after: dict[object, Callable[[], None]] = {}
        self._write_lock = asyncio.Lock()

    async def send(self, item: SessionMessage, /) -> None:
        data = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        async with self._write_lock:
            try:
                await anyio.to_thread.run_sync(write_all, data)
            except OSError:
                raise anyio.BrokenResourceError from None
        if isinstance(item.message, JSONRPCResponse) and (written := self.after.pop(item.message.id, None)):
            written()

    async def aclose(self) -> None:
        self.after.clear()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def write_all(data: bytes) -> None:
    while data:
        data = data[os.write(sys.stdout.fileno(), data) :]
