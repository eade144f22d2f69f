"""Running a tool's work on a thread of its own, so that it can outlast the call that started it."""

import asyncio
import secrets
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import platformdirs

from pullwright.agent_tools.ledger import AgentsLedger
from pullwright.agent_tools.tools import ToolArguments, ToolOutput
from pullwright.app.jobs import start_job
from pullwright.app.settings import load_settings
from pullwright.domain.stopping import stopped_by


class ToolRun:
    """One call's work, which starts at once. `steps` are its progress messages so far."""

    def __init__(self, call: ToolArguments, folder: Path, environ: Mapping[str, str]) -> None:
        self.call, self.handle = call, secrets.token_hex(6)
        self.steps: list[str] = []
        self._stop, self._stop_sandbox = threading.Event(), threading.Event()
        self.task = asyncio.create_task(asyncio.to_thread(self._work, folder, environ))
        # Nobody may ask for the result of a run that was stopped, and asyncio would log its error.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    @property
    def is_stopped(self) -> bool:
        return self._stop.is_set()

    def stop(self) -> None:
        self._stop.set()
        self._stop_sandbox.set()

    def _work(self, folder: Path, environ: Mapping[str, str]) -> ToolOutput:
        settings = load_settings(environ)
        path = platformdirs.user_state_path("pullwright") / "mcp-spend.db"
        ledger = AgentsLedger(path=path, daily_usd=settings.mcp_daily_budget_usd)
        with stopped_by(self._stop), start_job(settings, environ, self.steps.append, "mcp") as job:
            return self.call.run(replace(job, ledger=ledger, cancelled=self._stop_sandbox), folder)
