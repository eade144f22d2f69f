"""The queue's order and fairness, and what waits for what."""

import errno
import sqlite3
import threading
from collections import Counter
from contextlib import closing

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from pullwright.app.engine.progress import JobProgress
from pullwright.domain.errors import Forbidden, ForgeError, GitError, RateLimited, Unauthorized, Unreachable
from pullwright.domain.pulls import PullRef
from pullwright.server.jobs.old_jobs import adopt_earlier_jobs
from pullwright.server.jobs.retries import is_our_own_outage, pause_for
from pullwright.store import values
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database, waiting_out_outages
from pullwright.store.jobs import JobStore, WorkerStore
from pullwright.store.queue import Head, Queue, next_to_run
from pullwright.store.tables import jobs
from support.tools import SAMPLES


def add(database, id, number, kind="turn"):
    Conversation(database, f"thread-{number}").open("host", PullRef("octo/shop", number), "")
    row = {"account": "main", "kind": kind, "request": "{}", "asker": "writer", "counts_for_stranger": False}
    JobStore(database).add(id=id, thread=f"thread-{number}", created_at=0, **row)


def test_a_job_that_is_put_off_frees_its_slot_and_keeps_its_place(database):
    queue = Queue(database)
    WorkerStore(database).enter("worker", 1)
    for id, number in (("first", 1), ("behind it", 1), ("elsewhere", 2)):
        add(database, id, number)

    def claimed(*in_hand):
        job = queue.claim("worker", in_hand, accounts=1)
        return job and job.id

    assert claimed() == "first"
    queue.put_off(JobStore(database).get("first"), 600, "git is down")
    assert [claimed(), claimed("elsewhere")] == ["elsewhere", None]
    assert (queue.troubles(), queue.waiting()) == ({"octo/shop": "git is down"}, 1)

    JobStore(database).stop_waiting("thread-2")
    JobStore(database).stop_waiting("thread-1")

    assert sorted(JobStore(database).stopped(["first", "behind it", "elsewhere"])) == ["behind it", "first"]
    assert claimed("elsewhere") == "first"


def test_only_a_dead_workers_job_goes_to_another(database):
    queue, workers = Queue(database), WorkerStore(database)
    for id in "ab":
        workers.enter(id, 1)
    add(database, "job", 1)
    assert queue.claim("a", (), accounts=1).worker is None and queue.claim("b", (), accounts=1) is None

    as_a_had_it = JobStore(database).get("job")
    workers.leave("a")

    assert queue.claim("a", (), accounts=1) is None and queue.claim("b", (), accounts=1).worker == "a"
    queue.advance(as_a_had_it, "deliver", "{}")
    queue.finish(as_a_had_it, "failed")
    assert (JobStore(database).get("job").step, JobStore(database).get("job").state) == ("gather", "running")


def test_jobs_of_an_earlier_release_are_adopted_at_their_steps_once_its_workers_are_gone(database, tmp_path):
    sample = SAMPLES.joinpath("queue-1-in-flight.sql").read_text()
    with closing(sqlite3.connect(tmp_path / "queue.db")) as earlier:
        earlier.executescript(sample)
        outputs = earlier.execute("SELECT workflow_uuid, function_id, output FROM operation_outputs").fetchall()
    if not database.is_sqlite:
        database.run(sa.text("CREATE SCHEMA dbos"))
        database.run(sa.text("CREATE TABLE dbos.operation_outputs (workflow_uuid text, function_id int, output text)"))
        for id, number, output in outputs:
            insert = sa.text("INSERT INTO dbos.operation_outputs VALUES (:id, :number, :output)")
            database.run(insert.bindparams(id=id, number=number, output=output))
    ids = [f"octo/shop#{name}" for name in ("3:comment:1009", "3:comment:1007", "4:comment:1011", "1:comment:1003")]
    for id in ids:
        add(database, id, 1)
    database.run(sa.update(jobs).values(step=None))
    WorkerStore(database).enter("of the earlier release", None)

    def steps_after_adoption():
        adopt_earlier_jobs(database, tmp_path)
        return [JobStore(database).get(id).step for id in ids]

    assert steps_after_adoption() == [""] * 4
    WorkerStore(database).leave("of the earlier release")
    assert steps_after_adoption() == ["gather", "decide", "deliver", "publish"]
    assert values.load(JobProgress, JobStore(database).get(ids[-1]).progress).review.plan.review


def test_a_stranger_cannot_stop_what_their_push_started(database):
    add(database, "question", 1)
    add(database, "new base", 1, kind="push")

    JobStore(database).stop("thread-1", "writer")

    assert JobStore(database).stopped(["question", "new base"]) == ["question"]


def test_a_bad_query_or_a_remotes_full_disk_is_no_outage_of_ours(database, tmp_path):
    with waiting_out_outages(), pytest.raises(sa.exc.DBAPIError):
        database.rows(sa.text("SELECT * FROM no_such_table"))

    assert not is_our_own_outage(GitError("remote: No space left on device"), tmp_path)
    assert is_our_own_outage(OSError(errno.ENOSPC, ""), tmp_path)


@given(st.lists(st.sampled_from(["a/1", "a/2", "b/1"]), min_size=1, max_size=12), st.integers(2, 6))
def test_no_repository_or_account_takes_every_slot_and_none_idles_needlessly(repositories, slots):
    due, running = [Head(seq=n, id=str(n), repository=name, account=name[0]) for n, name in enumerate(repositories)], []
    while len(running) < slots and (job := next_to_run(due, running, slots, repositories=3, accounts=2)):
        assert job == next(waiting for waiting in due if waiting.repository == job.repository)
        due.remove(job)
        running.append(job)

    by_account = Counter(job.account for job in running)
    assert max(by_account.values()) < slots
    assert len(running) == slots or all(by_account[job.account] == slots - 1 for job in due)


@pytest.mark.parametrize(
    ("error", "waits", "is_personal", "pause_s"),
    [
        (ForgeError("502"), 0, True, 2),
        (Unreachable("503"), 1, False, 10),
        (Unreachable("503"), 99, False, None),
        (RateLimited("spent", wait_s=1800), 0, False, 1800),
        (Unauthorized("expired"), 0, False, 2),
        (Unauthorized("expired"), 0, True, None),
        (Forbidden("no"), 0, False, None),
        (KeyError("ours"), 0, False, None),
    ],
)
def test_a_failures_kind_and_earlier_waits_decide_the_pause(error, waits, is_personal, pause_s):
    assert pause_for(error, waits, has_personal_token=is_personal) == pause_s


def test_a_job_waits_for_sqlites_lock_past_its_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("pullwright.store.database._LOCK_WAIT_S", 0.05)
    with (
        closing(Database(tmp_path / "locked.db")) as database,
        closing(sqlite3.connect(tmp_path / "locked.db", check_same_thread=False)) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(sa.exc.OperationalError, match="locked"):
            add(database, "job", 1)
        threading.Timer(0.3, other.rollback).start()

        with waiting_out_outages():
            add(database, "job", 1)

        assert JobStore(database).get("job").step == "gather"
