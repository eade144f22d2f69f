"""Durable jobs, on DBOS: one queue, partitioned by thread, and a heartbeat that frees a dead worker's jobs."""

import logging
import os
import secrets
import socket
import sqlite3
import threading
import time
from contextlib import closing, suppress

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_error

from pullwright.domain.text import timestamp
from pullwright.memory.recall import Recall
from pullwright.server.accounts.serving import Accounts
from pullwright.server.config import Setup
from pullwright.server.heap import give_back
from pullwright.server.jobs.context import Context, Decision
from pullwright.server.jobs.steps import Work
from pullwright.server.jobs.workspaces import sweep
from pullwright.server.logs import facts
from pullwright.server.loops import Loop, note_trouble
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.jobs import JobRecord, JobStore, WorkerStore

log = logging.getLogger(__name__)

_QUEUE = "jobs"
# Queued work outlives releases. These steps, their order and this version must therefore stay as they are.
_STEPS, _VERSION = ("gather", "decide", "deliver", "publish", "finish"), "1"
_BEAT_S, _DEAD_S, _KEPT_S = 2, 20, 7 * 86400


class Engine:
    def __init__(self, setup: Setup, database: Database, accounts: Accounts, recall: Recall) -> None:
        self._setup, self._db, self._accounts, self._recall = setup, database, accounts, recall
        self._jobs, self._workers = JobStore(database), WorkerStore(database)
        self.id = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._beat_at = self._steady_since = time.monotonic()
        self._stops: dict[str, threading.Event] = {}
        self.loops = [
            Loop(self._beat, _BEAT_S),
            Loop(self._watch_stops, 0.25),
            Loop(self._prune, 600),
            Loop(give_back, 20),
            Loop(recall.embedder.rest, 20),
        ]

        @DBOS.step(name="step")
        def step(id: str, name: str, before: str) -> str:
            return self._sure_step(id, name, before)

        @DBOS.workflow(name="job", max_recovery_attempts=1000)
        def job(id: str) -> None:
            decision = ""
            for name in _STEPS:
                decision = step(id, name, decision)
            # The thread is free only once this has returned.
            threading.Timer(0.05, self._wake).start()

        self._workflow = job

    def start(self) -> None:
        url = self._setup.database_url
        if url is None:
            path = self._setup.home / "queue.db"
            with closing(sqlite3.connect(path)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
        config: DBOSConfig = {
            "name": "pullwright",
            "system_database_url": url or f"sqlite:///{path}",
            "application_version": _VERSION,
            "executor_id": self.id,
            "log_level": "WARNING",
            "sys_db_pool_size": 10,
        }
        self._workers.enter(self.id)
        DBOS(config=config)
        DBOS.launch()
        concurrency = self._setup.config.jobs_per_worker
        DBOS.register_queue(
            _QUEUE,
            worker_concurrency=concurrency,
            partition_concurrency=1,
            polling_interval_sec=0.5,
            on_conflict="always_update",
        )
        for loop in self.loops:
            loop.start()

    def enqueue(self, job: JobRecord) -> None:
        """A second time does nothing. The priority keeps the order where the database's clock is too coarse to."""
        with SetWorkflowID(job.id), SetEnqueueOptions(queue_partition_key=job.thread, priority=job.seq):
            DBOS.enqueue_workflow(_QUEUE, self._workflow, job.id)
        self._wake()

    def drain(self) -> None:
        """Take no more jobs, and wait for those that run. Any that is cut off starts again elsewhere."""
        DBOS.destroy(workflow_completion_timeout_sec=self._setup.config.drain_seconds)
        for loop in self.loops:
            loop.stop()
        self._workers.leave(self.id)

    def _wake(self) -> None:
        with suppress(dbos_error.DBOSException):  # While it drains.
            DBOS.wake_queue(_QUEUE)

    def _sure_step(self, id: str, name: str, before: str) -> str:
        """It does not fail: DBOS would record that, and never finish the job."""
        trouble = ""
        while True:
            try:
                return self._step(id, name, before)
            except sa.exc.OperationalError as error:
                trouble = note_trouble(name, error, trouble, job=id)
                time.sleep(_BEAT_S)
            except Exception as error:  # noqa: BLE001
                note_trouble(name, error, "", job=id)
                self._jobs.finish(id, "failed")
                return values.dump(Decision("failed", is_over=True))

    def _step(self, id: str, name: str, before: str) -> str:
        if name in ("deliver", "publish"):
            self._stay_alive()
        record = self._jobs.get(id)
        assert record
        self._stops[id] = stop = threading.Event()
        try:
            if record.is_stopped:
                stop.set()
            work = Work(Context(self._setup, self._db, self._accounts, self._recall, record), stop)
            return values.dump(getattr(work, name)(values.load(Decision, before) if before else Decision()))
        finally:
            del self._stops[id]

    def _watch_stops(self) -> None:
        for id in self._jobs.stopped(running) if (running := dict(self._stops)) else ():
            running[id].set()

    def _stay_alive(self) -> None:
        if not self._workers.beat(self.id):
            log.error(
                "This worker was taken for dead, and others have its jobs. It stops, so as to post nothing twice."
            )
            os._exit(1)

    def _beat(self) -> None:
        self._stay_alive()
        now = time.monotonic()
        if now - self._beat_at > 3 * _BEAT_S:
            self._steady_since = now
        self._beat_at = now
        # SQLite's folder is locked, so any other worker there is one from before. After an outage of Postgres,
        # the others get their time to come back.
        if self._db.is_sqlite or now - self._steady_since >= _DEAD_S:
            self._workers.bury(0 if self._db.is_sqlite else _DEAD_S, but=self.id)
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if dead := {each.executor_id for each in pending if each.executor_id} - self._workers.living():
            log.info("recovering", extra=facts(workers=", ".join(sorted(dead))))
            DBOS.recover_workflows(list(dead))
            self._wake()

    def _prune(self) -> None:
        before = timestamp(time.time() - _KEPT_S)
        while old := DBOS.list_workflows(
            status="SUCCESS", end_time=before, limit=500, load_input=False, load_output=False
        ):
            DBOS.delete_workflows([each.workflow_id for each in old])
        for account in self._setup.accounts.values():
            sweep(self._setup.workspaces(account), time.time() - account.workspace_ttl_hours * 3600)
