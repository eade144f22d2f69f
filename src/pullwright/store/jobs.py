"""Jobs as we see them, and the workers that run them. The queue itself is DBOS's."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from pullwright.domain.pulls import PullRef
from pullwright.store.database import Database
from pullwright.store.tables import jobs, threads, workers

State = Literal["queued", "running", "done", "failed", "stopped"]
UNFINISHED = jobs.c.state.in_(("queued", "running"))


@dataclass(frozen=True)
class JobRecord:
    """`request` is its trigger, as JSON. `starts` counts how often its deciding has begun."""

    seq: int
    id: str
    thread: str
    ref: PullRef
    account: str
    request: str
    state: State
    is_stopped: bool
    starts: int


class JobStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, **row: object) -> None:
        """Nothing happens if its id is there already."""
        self._db.insert_new(jobs, row | {"state": "queued", "is_stopped": False, "starts": 0})

    def get(self, id: str) -> JobRecord | None:
        query = sa.select(jobs, threads.c.repository, threads.c.number).join_from(jobs, threads).where(jobs.c.id == id)
        for row in self._db.rows(query):
            ref = PullRef(row.repository, row.number)
            return JobRecord(
                row.seq, id, row.thread, ref, row.account, row.request, row.state, row.is_stopped, row.starts
            )
        return None

    def queued(self, kind: str) -> list[JobRecord]:
        ids = self._db.rows(sa.select(jobs.c.id).filter_by(state="queued", kind=kind))
        return [job for row in ids if (job := self.get(row.id))]

    def start(self, id: str) -> None:
        self._db.run(sa.update(jobs).filter_by(id=id).values(state="running", starts=jobs.c.starts + 1))

    def finish(self, id: str, state: State) -> None:
        self._db.run(sa.update(jobs).filter_by(id=id).values(state=state))

    def stop(self, thread: str, asker: str | None = None) -> int:
        """The thread's unfinished jobs, or only that person's."""
        whose = {"asker": asker} if asker else {}
        return self._db.run(sa.update(jobs).filter_by(thread=thread, **whose).where(UNFINISHED).values(is_stopped=True))

    def stopped(self, ids: Collection[str]) -> list[str]:
        return [row.id for row in self._db.rows(sa.select(jobs.c.id).where(jobs.c.id.in_(ids), jobs.c.is_stopped))]

    def asked_since(self, account: str, stranger: str, time: float) -> int:
        query = sa.select(sa.func.count()).where(jobs.c.created_at >= time, jobs.c.counts_for_stranger)
        return int(self._db.rows(query.where(jobs.c.account == account, jobs.c.asker == stranger))[0][0])

    def by_state(self) -> dict[str, tuple[int, float]]:
        """How many there are, and when the oldest was made."""
        query = sa.select(jobs.c.state, sa.func.count(), sa.func.min(jobs.c.created_at)).group_by(jobs.c.state)
        return {state: (number, oldest) for state, number, oldest in self._db.rows(query)}


class WorkerStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def enter(self, id: str) -> None:
        self._db.insert_new(workers, {"id": id, "beat_at": self._db.now()})

    def beat(self, id: str) -> bool:
        """False if it has been taken for dead."""
        return bool(self._db.run(sa.update(workers).filter_by(id=id).values(beat_at=self._db.now())))

    def leave(self, id: str) -> None:
        self._db.run(sa.delete(workers).filter_by(id=id))

    def bury(self, silent_s: float, *, but: str) -> None:
        self._db.run(sa.delete(workers).where(workers.c.beat_at <= self._db.now() - silent_s, workers.c.id != but))

    def living(self) -> set[str]:
        return {row.id for row in self._db.rows(sa.select(workers.c.id))}
