"""Jobs, and the workers that run them. `queue.py` says which job runs next."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from pullwright.domain.pulls import PullRef
from pullwright.store.database import Database
from pullwright.store.tables import jobs, threads, workers

JobStatus = Literal["queued", "running", "done", "failed", "stopped"]
UNFINISHED = jobs.c.state.in_(("queued", "running"))


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    """A job's row. `request` and `progress` are JSON, and `step` is the one to run next.

    `starts` counts how often its decide step has begun without ending, and `waits` how often the present step has been
    postponed. `is_shadow` is None until its first step has found that out.
    """

    seq: int
    id: str
    thread: str
    ref: PullRef
    account: str
    kind: str
    asker: str
    request: str
    state: JobStatus
    is_stopped: bool
    starts: int
    step: str
    progress: str
    waits: int
    worker: str | None
    is_shadow: bool | None
    trouble: str


class JobStore:
    """Adds, reads and stops jobs."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, **row: object) -> None:
        """Queue a job. Nothing happens if its id is there already."""
        self._db.insert_new(jobs, row | {"state": "queued", "is_stopped": False, "starts": 0, "step": "gather"})

    def get(self, id: str) -> JobRecord | None:
        query = sa.select(jobs, threads.c.repository, threads.c.number).join_from(jobs, threads).where(jobs.c.id == id)
        for row in self._db.rows(query):
            copied = ("seq", "id", "thread", "account", "asker", "request", "state", "is_stopped", "starts", "waits")
            return JobRecord(
                ref=PullRef(row.repository, row.number),
                kind=row.kind,
                worker=row.worker,
                is_shadow=row.is_shadow,
                trouble=row.trouble or "",
                step=row.step or "",
                progress=row.progress or "",
                **{name: getattr(row, name) for name in copied},
            )
        return None

    def unfinished(self, thread: str) -> list[JobRecord]:
        """Return the thread's queued and running jobs, in order."""
        query = sa.select(jobs.c.id).filter_by(thread=thread).where(UNFINISHED).order_by(jobs.c.seq)
        return [job for row in self._db.rows(query) if (job := self.get(row.id))]

    def set_shadow(self, id: str, is_shadow: bool) -> None:
        self._db.run(sa.update(jobs).filter_by(id=id).values(is_shadow=is_shadow))

    def count_start(self, id: str, starts: int) -> None:
        """Store how often the job's decide step has begun."""
        self._db.run(sa.update(jobs).filter_by(id=id).values(starts=starts))

    def stop(self, thread: str, asker: str | None = None) -> int:
        """Stop the thread's unfinished jobs, or only that person's, and return how many there were."""
        # What a push starts guards the required check, so it is not the pusher's to stop.
        whose = (jobs.c.asker == asker) & jobs.c.kind.not_in(("push", "outcomes")) if asker else sa.true()
        return self._stop(jobs.c.thread == thread, whose)

    def stop_waiting(self, thread: str) -> None:
        """If one of the thread's jobs has been put off, stop it and those behind it."""
        with self._db.transaction():
            if self._db.rows(sa.select(jobs.c.id).filter_by(thread=thread).where(UNFINISHED, jobs.c.waits > 0)):
                self._stop(jobs.c.thread == thread)

    def stopped(self, ids: Collection[str]) -> list[str]:
        """Return those of the ids whose jobs have been told to stop."""
        return [row.id for row in self._db.rows(sa.select(jobs.c.id).where(jobs.c.id.in_(ids), jobs.c.is_stopped))]

    def has_later(self, job: JobRecord, kind: str) -> bool:
        """Whether the same person has a job of this kind behind that one."""
        query = sa.select(jobs.c.id).filter_by(thread=job.thread, kind=kind, asker=job.asker, is_stopped=False)
        return bool(self._db.rows(query.where(jobs.c.seq > job.seq).limit(1)))

    def asked_since(self, account: str, stranger: str, time: float) -> int:
        """Count the account's jobs since that time that count against this stranger's limit."""
        query = sa.select(sa.func.count()).where(jobs.c.created_at >= time, jobs.c.counts_for_stranger)
        return int(self._db.rows(query.where(jobs.c.account == account, jobs.c.asker == stranger))[0][0])

    def by_state(self) -> dict[str, tuple[int, float]]:
        """Return how many jobs are in each state, and when the oldest of them was made."""
        query = sa.select(jobs.c.state, sa.func.count(), sa.func.min(jobs.c.created_at)).group_by(jobs.c.state)
        return {state: (number, oldest) for state, number, oldest in self._db.rows(query)}

    def _stop(self, *which: sa.ColumnElement[bool]) -> int:
        # One that has been put off is due at once, so that it can end.
        return self._db.run(sa.update(jobs).where(UNFINISHED, *which).values(is_stopped=True, due_at=0))


class WorkerStore:
    """The register of running workers, and their heartbeats."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def enter(self, id: str, slots: int) -> None:
        """Register a worker that can run `slots` jobs at once."""
        self._db.insert_new(workers, {"id": id, "beat_at": self._db.now(), "slots": slots})

    def beat(self, id: str) -> bool:
        """Record the worker's heartbeat. Return False if it has been taken for dead."""
        return bool(self._db.run(sa.update(workers).filter_by(id=id).values(beat_at=self._db.now())))

    def leave(self, id: str) -> None:
        self._db.run(sa.delete(workers).filter_by(id=id))

    def bury(self, silent_s: float, *, but: str) -> None:
        """Delete the workers that have had no heartbeat for `silent_s`, except the one named by `but`."""
        self._db.run(sa.delete(workers).where(workers.c.beat_at <= self._db.now() - silent_s, workers.c.id != but))

    def living(self) -> dict[str, int | None]:
        """Return each worker's number of slots, which is None for a worker of a release before revision 0005."""
        return {row.id: row.slots for row in self._db.rows(sa.select(workers))}
