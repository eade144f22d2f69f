"""The store and the daily ledger, on SQLite and on Postgres."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st

from pullwright.domain.pulls import PullRef
from pullwright.domain.turns import TranscriptEntry
from pullwright.llm.cost.budget import HeldByOthers
from pullwright.server.accounts.oauth_states import OneUseState
from pullwright.server.accounts.served_repositories import ServedRepository
from pullwright.server.config import Account
from pullwright.server.jobs.ledger import DailyLedger, DayIsSpent
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.store.jobs import WorkerStore
from pullwright.store.spend import SpendStore
from pullwright.store.tables import charges, metadata


def test_a_state_is_used_once_by_whoever_began_it_and_in_time(database):
    own, others = OneUseState(database, "own"), OneUseState(database, "other's")
    assert own.use("") is own.use(own.begin(-1)) is None
    replaced, state = own.begin(60), own.begin(60, "kept")
    assert own.use(replaced) is own.use("é") is others.use(state) is None

    with ThreadPoolExecutor(4) as pool:
        assert [value for value in pool.map(own.use, [state] * 4) if value is not None] == ["kept"]
    assert own.use(own.begin(60)) == ""


def test_migrations_make_the_tables_also_when_several_start_at_once(database_url, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        opened = list(pool.map(Database, [database_url] * 3 if database_url else [tmp_path / "test.db"]))

    with opened[0].transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "pullwright_version"})
        assert compare_metadata(context, metadata) == []
        assert database_url or connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    for database in opened:
        database.close()


def test_a_transcript_keeps_any_text_once_and_in_order(database):
    conversation = Conversation(database, "t")
    conversation.open("https://github.com", PullRef("octo/shop", 1), "")
    for key, text in (("b", "NUL \0 half \ud83d '; --"), ("a", "two"), ("b", "again")):
        conversation.add(TranscriptEntry(key=key, role="message", text=text, is_writer=True))

    assert [entry.text for entry in conversation.entries()] == ["NUL \0 half \ud83d '; --", "two"]


def test_a_silent_worker_is_buried_and_learns_of_it(database):
    workers = WorkerStore(database)
    for id in "ab":
        workers.enter(id, 4)
    workers.bury(30, but="a")
    assert workers.beat("b")

    workers.bury(0, but="a")

    assert (workers.living(), workers.beat("b")) == ({"a": 4}, False)


def ledger(database, job, is_turn=True, is_strangers=False, time=0):
    return DailyLedger(
        store=SpendStore(database),
        served=ServedRepository(repository="octo/shop", name="main", account=Account()),
        job=job,
        is_turn=is_turn,
        is_strangers=is_strangers,
        clock=lambda: time,
    )


@settings(max_examples=15)
@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.floats(0.1, 4)), min_size=8, max_size=25))
def test_no_mix_of_jobs_exceeds_a_daily_ceiling(database, calls):
    database.run(sa.delete(charges))

    def hold(call):
        with suppress(DayIsSpent, HeldByOthers):
            ledger(database, "job", *call[:2]).hold("usd", call[2])
            return call

    with ThreadPoolExecutor(4) as pool:
        held = list(filter(None, pool.map(hold, calls)))

    assert held
    for turns, strangers, ceiling in ((0, 0, 20), (1, 0, 10), (0, 1, 10), (1, 1, 5)):
        assert sum(usd for turn, stranger, usd in held if turn >= turns and stranger >= strangers) <= ceiling + 1e-9


def test_turns_cannot_starve_reviews_and_a_restart_resets_nothing(database):
    first = ledger(database, "first")
    first.settle(first.hold("usd", 1.5), "usd", 0.5)
    first.hold("tokens", 400_000)
    assert ledger(database, "first").cap("usd", 2) == pytest.approx(1)

    ledger(database, "second").hold("usd", 9)
    with pytest.raises(HeldByOthers):
        ledger(database, "third").hold("usd", 1)
    for job in ("first", "second"):
        SpendStore(database).close_reservations(job)

    with pytest.raises(DayIsSpent, match="for answers is spent"):
        ledger(database, "third").check()
    assert ledger(database, "review", is_turn=False).cap("usd", 50) == pytest.approx(10)
    assert ledger(database, "tomorrow", time=86_400).cap("usd", 2) == 2
