"""The MCP server. It runs one tool at a time, reports its progress, and returns a handle if it takes long."""

import asyncio
import inspect
import json
import os
import signal
import time
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from pullwright import __version__
from pullwright.agent_tools.runs import ToolRun
from pullwright.agent_tools.tools import TOOLS, ToolArguments, ToolOutput
from pullwright.domain.errors import PullwrightError, UsageError, first_error
from pullwright.domain.text import one_line, printable

_KEPT_RUNS = 20
_POLL_S = 0.1
_HEARTBEAT_S = 10


class AgentTools:
    """The MCP server for one checkout. It keeps its latest runs, so that an agent can come back for a result."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self._folder, self._environ = folder, environ
        self._runs: list[ToolRun] = []

    async def serve(self) -> None:
        """Answer on standard input and output until the client leaves, and then stop all work."""
        server: Server[Any] = Server(
            "pullwright-review",
            version=__version__,
            instructions=files(__package__).joinpath("instructions.md").read_text(),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        try:
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())
        finally:
            await self._stop_all()

    def _on_signal(self) -> None:
        """Stop the sandbox and remove its files. The thread that reads stdin cannot be stopped, so then just exit."""
        self._stopping = asyncio.create_task(self._stop_all())
        self._stopping.add_done_callback(lambda _: os._exit(130))

    async def _stop_all(self) -> None:
        for run in self._runs:
            run.stop()
        await asyncio.gather(*(run.task for run in self._runs), return_exceptions=True)

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        tools = []
        for name, arguments in TOOLS.items():
            schema = arguments.model_json_schema()
            del schema["description"]
            description = " ".join((inspect.getdoc(arguments) or "").split())
            tools.append(types.Tool(name=name, description=description, input_schema=schema))
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        """Start a tool's work, or find it by its handle, and wait for it. Our own errors become the tool's result."""
        try:
            call = _parse_call(request)
            run = self._run_with(call.handle) if call.handle else await self._start(call)
            if call.cancel:
                run.stop()
            result = await _wait(run, call.wait_seconds, context)
        except (PullwrightError, ExceptionGroup) as raised:
            if not isinstance(error := first_error(raised), PullwrightError):
                raise
            return types.CallToolResult(content=[_text(printable(str(error)))], is_error=True)
        return types.CallToolResult(content=[_text(json.dumps(result))], structured_content=result)

    def _run_with(self, handle: str) -> ToolRun:
        if run := next((run for run in self._runs if run.handle == handle), None):
            return run
        raise UsageError(f'There is no work with the handle "{one_line(handle, 40)}".', "Call again without a handle.")

    async def _start(self, call: ToolArguments) -> ToolRun:
        """Start the work, once any that was stopped has ended. Raises UsageError while other work is running."""
        if call.cancel:
            raise UsageError('"cancel" needs the "handle" of the work to stop.')
        while self._runs and not (last := self._runs[-1]).task.done():
            if last.is_stopped:
                await asyncio.wait([last.task])
                continue
            raise UsageError(
                f'Earlier work is still running, with the handle "{last.handle}".',
                "Call again with that handle to wait for its result, or add `cancel` to stop it.",
            )
        self._runs = [*self._runs[1 - _KEPT_RUNS :], ToolRun(call, self._folder, self._environ)]
        return self._runs[-1]


async def _wait(run: ToolRun, wait_s: float, context: ServerRequestContext[Any]) -> ToolOutput:
    """Wait for a run and send its progress. If the client cancels the call, the run is stopped."""
    began = reported_at = time.monotonic()
    # A call that comes back with a handle starts at the latest step.
    next_step = max(0, len(run.steps) - 1)
    notices = 0
    try:
        while not run.task.done() and time.monotonic() - began < wait_s:
            await asyncio.wait([run.task], timeout=_POLL_S)
            to_report = run.steps[next_step:]
            if not to_report and time.monotonic() - reported_at > _HEARTBEAT_S:
                # Repeat the latest step, so that the client knows that the work goes on.
                to_report = run.steps[-1:]
            for step in to_report:
                notices += 1
                reported_at = time.monotonic()
                next_step = min(next_step + 1, len(run.steps))
                await context.session.report_progress(notices, message=one_line(step))
    except asyncio.CancelledError:
        run.stop()
        raise
    if not run.task.done():
        return {"status": "running", "handle": run.handle, "progress": one_line("".join(run.steps[-1:]))}
    if run.is_stopped:
        return {"status": "cancelled", "handle": run.handle}
    return {"status": "done", **run.task.result()}


def _parse_call(request: types.CallToolRequestParams) -> ToolArguments:
    """Validate a call's arguments. Raises UsageError, in words for the agent, if the tool or an argument is wrong."""
    if not (arguments := TOOLS.get(request.name)):
        raise UsageError(f'There is no tool "{one_line(request.name, 60)}".', f"The tools are {', '.join(TOOLS)}.")
    try:
        return arguments.model_validate(request.arguments or {})
    except ValidationError as error:
        problem = error.errors()[0]
        name = one_line(str(problem["loc"][0]), 60)
        if problem["type"] == "extra_forbidden":
            known = ", ".join(arguments.model_fields)
            remedy = f"Its arguments are {known}. Only your user can change the budget, the sandbox or the set-up."
            raise UsageError(f'{request.name} has no argument "{name}".', remedy) from None
        raise UsageError(f'The argument "{name}" is not valid: {problem["msg"]}.') from None


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)


async def serve(folder: Path, environ: Mapping[str, str]) -> None:
    """Serve the tools for the checkout at `folder`."""
    await AgentTools(folder.resolve(), environ).serve()
