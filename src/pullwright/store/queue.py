"""The queue: which job a worker takes next, and where a job stands between its steps."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from pullwright.store.database import Database
from pullwright.store.jobs import UNFINISHED, JobRecord, JobStatus, WorkerStore
from pullwright.store.spend import SpendStore
from pullwright.store.tables import feed_repositories, jobs, threads

# How long a job that failed for its repository's trouble keeps that trouble visible.
_TROUBLE_SHOWN_S = 3600


@dataclass(frozen=True, kw_only=True)
class Head:
    """The first unfinished job of a thread, which is the only one of them that may run."""

    seq: int
    id: str
    repository: str
    account: str
    worker: str | None = None


def next_to_run(
    due: Sequence[Head], running: Sequence[Head], slots: int, *, repositories: int, accounts: int
) -> Head | None:
    """Choose the oldest job of the repository that has the fewest running.

    Where there are several repositories or accounts, none of them gets the last of all the workers' `slots`.
    """
    by_repository, by_account = Counter(job.repository for job in running), Counter(job.account for job in running)
    most = max(1, slots - 1)
    allowed = (
        job
        for job in due
        if (repositories < 2 or by_repository[job.repository] < most)
        and (accounts < 2 or by_account[job.account] < most)
    )
    return min(allowed, key=lambda job: (by_repository[job.repository], job.seq), default=None)


class Queue:
    """Hands jobs to workers, and records their progress from step to step."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def claim(self, worker: str, in_hand: Collection[str], *, accounts: int) -> Head | None:
        """Assign the next job to the worker and return it, or return None if there is none to run.

        `in_hand` are the jobs that the worker is running. The result's `worker` is the job's previous one, and is set
        only if that was interrupted in the middle of the job.
        """
        firsts = sa.select(sa.func.min(jobs.c.seq)).where(UNFINISHED).group_by(jobs.c.thread)
        columns = jobs.c.seq, jobs.c.id, threads.c.repository, jobs.c.account, jobs.c.worker
        is_due = jobs.c.step.is_not(None) & (jobs.c.due_at <= self._db.now())
        query = sa.select(*columns, is_due).join_from(jobs, threads).where(jobs.c.seq.in_(firsts))
        with self._db.exclusively("queue"):
            if not (rows := self._db.rows(query)):
                return None
            living = WorkerStore(self._db).living()
            due, running = [], []
            for seq, id, repository, account, holder, may_start in rows:
                job = Head(seq=seq, id=id, repository=repository, account=account, worker=holder)
                if job.id in in_hand or (job.worker in living and job.worker != worker):
                    running.append(job)
                elif may_start:
                    due.append(job)
            repositories = self._db.rows(sa.select(sa.func.count()).select_from(feed_repositories))[0][0]
            slots = sum(filter(None, living.values()))
            chosen = next_to_run(due, running, slots, repositories=repositories, accounts=accounts)
            if not chosen or worker not in living:
                return None
            self._db.run(sa.update(jobs).filter_by(id=chosen.id).values(worker=worker, state="running"))
            SpendStore(self._db).close_reservations(chosen.id)
            return chosen

    def advance(self, job: JobRecord, step: str, progress: str) -> None:
        """Store what a step has decided, and which one comes next."""
        self._change(job, step=step, progress=progress, waits=0, trouble=None)

    def put_off(self, job: JobRecord, seconds: float, trouble: str) -> None:
        """Postpone the job and free its slot. It keeps its place in its thread."""
        due_at = self._db.now() + seconds
        self._change(job, worker=None, state="queued", starts=0, due_at=due_at, waits=job.waits + 1, trouble=trouble)

    def finish(self, job: JobRecord, state: JobStatus, trouble: str = "") -> None:
        """End the job, and drop what its steps handed on."""
        changes = {"state": state, "worker": None, "progress": None, "trouble": trouble or None}
        with self._db.transaction():
            if self._change(job, due_at=self._db.now(), **changes):
                SpendStore(self._db).close_reservations(job.id)

    def troubles(self) -> dict[str, str]:
        """Return why jobs wait or lately failed, by repository."""
        is_current = UNFINISHED | (jobs.c.due_at > self._db.now() - _TROUBLE_SHOWN_S)
        query = sa.select(threads.c.repository, jobs.c.trouble).join_from(jobs, threads).order_by(jobs.c.seq)
        return {row.repository: row.trouble for row in self._db.rows(query.where(jobs.c.trouble > "", is_current))}

    def forget_troubles(self, repository: str) -> None:
        """Clear the failure messages of the repository's finished jobs, so that they are no longer shown."""
        is_there = jobs.c.thread.in_(sa.select(threads.c.id).filter_by(repository=repository))
        self._db.run(sa.update(jobs).where(jobs.c.trouble > "", ~UNFINISHED, is_there).values(trouble=None))

    def waiting(self) -> int:
        """Count the jobs that have been put off."""
        return int(self._db.rows(sa.select(sa.func.count()).where(UNFINISHED, jobs.c.waits > 0))[0][0])

    def _change(self, job: JobRecord, **changes: object) -> bool:
        """Change the job's row, unless another worker has taken the job since it was read."""
        return bool(self._db.run(sa.update(jobs).filter_by(id=job.id, worker=job.worker).values(changes)))
