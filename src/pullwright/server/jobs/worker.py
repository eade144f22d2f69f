"""A worker: it takes jobs from the queue into its slots, and its heartbeat keeps them from being given to another."""

import logging
import os
import secrets
import socket
import threading
import time

from pullwright.memory.recall import Recall
from pullwright.server.accounts.served_repositories import Accounts
from pullwright.server.config import ServerSetup
from pullwright.server.heap import give_back
from pullwright.server.jobs.context import ServerContext
from pullwright.server.jobs.old_jobs import adopt_earlier_jobs
from pullwright.server.jobs.retries import is_our_own_outage
from pullwright.server.jobs.steps import StepRunner
from pullwright.server.jobs.switches import release_round
from pullwright.server.jobs.workspaces import sweep
from pullwright.server.logs import facts
from pullwright.server.loops import Loop, note_trouble
from pullwright.store.database import Database, waiting_out_outages
from pullwright.store.jobs import JobStore, WorkerStore
from pullwright.store.queue import Queue

log = logging.getLogger(__name__)

_BEAT_S = 2
# A worker with no heartbeat for this long is taken for dead.
_DEAD_S = 20


class Worker:
    """Runs queued jobs, each in a thread of its own, and the background loops that every process needs."""

    def __init__(self, setup: ServerSetup, database: Database, accounts: Accounts, recall: Recall) -> None:
        self._setup, self._db, self._accounts, self._recall = setup, database, accounts, recall
        self._jobs, self._workers, self._queue = JobStore(database), WorkerStore(database), Queue(database)
        self.id = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._beat_at = self._steady_since = time.monotonic()
        # The jobs in our slots, each with the event that stops it.
        self._running: dict[str, threading.Event] = {}
        self._taking, self._is_draining = threading.Lock(), False
        self._taker = Loop(self._take_jobs, 0.5)
        self.loops = [
            self._taker,
            Loop(self._beat, _BEAT_S),
            Loop(self._watch_stops, 0.25),
            Loop(self._prune, 600),
            Loop(give_back, 20),
            Loop(accounts.load_app, 10),
            Loop(recall.embedder.rest, 20),
        ]

    def start(self) -> None:
        self._workers.enter(self.id, self._setup.config.jobs_per_worker)
        for loop in self.loops:
            loop.start()

    def wake(self) -> None:
        """Look at the queue at once."""
        self._taker.wake()

    def drain(self) -> None:
        """Take no more jobs, and wait for those that run. Any that is cut off starts again elsewhere."""
        with self._taking:
            self._is_draining = True
        deadline = time.monotonic() + self._setup.config.drain_seconds
        while self._running and time.monotonic() < deadline:
            time.sleep(0.05)
        for loop in self.loops:
            loop.stop()
        self._workers.leave(self.id)

    def _take_jobs(self) -> None:
        """Claim queued jobs and start them, until every slot is full or none is left."""
        with self._taking:
            while not self._is_draining and len(self._running) < self._setup.config.jobs_per_worker:
                job = self._queue.claim(self.id, set(self._running), accounts=len(self._setup.accounts))
                if not job:
                    return
                if job.worker:
                    log.info("recovering", extra=facts(job=job.id, worker=job.worker))
                self._running[job.id] = threading.Event()
                threading.Thread(target=self._run, args=(job.id,), name="job", daemon=True).start()

    def _run(self, id: str) -> None:
        try:
            with waiting_out_outages():
                self._run_steps(id)
        finally:
            del self._running[id]
            self.wake()

    def _run_steps(self, id: str) -> None:
        """Run the job until it is finished or put off. A step that our own outage has cut off is run again."""
        trouble, goes_on = "", True
        while goes_on:
            record = self._jobs.get(id)
            if not record or record.worker != self.id:
                return
            try:
                if record.step in ("deliver", "publish"):
                    self._stay_alive()
                if record.is_stopped:
                    self._running[id].set()
                context = ServerContext(self._setup, self._db, self._accounts, self._recall, record)
                goes_on = StepRunner(context, self._running[id]).run_step()
            except Exception as error:  # noqa: BLE001
                trouble = note_trouble("a job", error, trouble, job=id)
                if not is_our_own_outage(error, self._setup.home):
                    if record.kind == "round":
                        release_round(self._db, record.thread)
                    self._queue.finish(record, "failed")
                    return
                time.sleep(_BEAT_S)

    def _watch_stops(self) -> None:
        """Set the stop event of each running job that the database marks as stopped."""
        if running := dict(self._running):
            for id in self._jobs.stopped(running):
                running[id].set()

    def _stay_alive(self) -> None:
        """Send a heartbeat, and exit the process if the other workers have taken this one for dead."""
        is_alive = self._workers.beat(self.id)
        has_drained = self._is_draining and not self._running
        if not is_alive and not has_drained:
            log.error(
                "This worker was taken for dead, and others have its jobs. It stops, so as to post nothing twice."
            )
            os._exit(1)

    def _beat(self) -> None:
        """Send a heartbeat, release the jobs of dead workers, and queue those that an earlier release left."""
        self._stay_alive()
        now = time.monotonic()
        if now - self._beat_at > 3 * _BEAT_S:
            self._steady_since = now
        self._beat_at = now
        # SQLite's folder is locked, so any other worker there is one from before. After an outage of Postgres,
        # the others get their time to come back.
        if self._db.is_sqlite or now - self._steady_since >= _DEAD_S:
            self._workers.bury(0 if self._db.is_sqlite else _DEAD_S, but=self.id)
        adopt_earlier_jobs(self._db, self._setup.home)
        self.wake()

    def _prune(self) -> None:
        """Remove the workspaces that have been unused for longer than their account allows."""
        for account in self._setup.accounts.values():
            sweep(self._setup.workspaces(account), time.time() - account.workspace_ttl_hours * 3600)
