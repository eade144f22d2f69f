"""What a release wrote must open in every later one. Add samples here, and never edit them."""

import json
import sqlite3
from contextlib import closing

import pytest

from pullwright.app import saved_reviews
from pullwright.app.engine.autofix import RoundResult
from pullwright.backtest.journal import Journal
from pullwright.backtest.report import report_of
from pullwright.domain import findings
from pullwright.domain.activity import ActivityItem
from pullwright.domain.item_facts import ItemFacts
from pullwright.review.posting.markers import read_marker
from pullwright.server.accounts.vault import Vault
from pullwright.server.jobs.old_jobs import read_trigger
from pullwright.server.jobs.switches import switch_of
from pullwright.store import values
from pullwright.store.agents import AgentStore
from pullwright.store.connections import ConnectionStore
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore, take_events
from pullwright.store.jobs import JobStore
from pullwright.store.memories import MemoryStore
from pullwright.store.options import OptionStore
from pullwright.store.rules import RuleStore
from pullwright.store.sessions import SessionStore
from pullwright.store.spend import SpendStore
from pullwright.store.threads import list_threads
from pullwright.threads.fixes import Fix
from support.servers import Deployment
from support.tools import SAMPLES

FINDING_MARKER = (
    "<!-- pullwright:1 eJw1jtsKgzAMhl9FcrWBjB3d5vXeQkS0jTNM2pJWmRPffekOV/nJ94X8MzzIaMihlUHmDuk/eciLGSiy7W"
    "5/OJ6y8+Uq2NWhk52qOWzcJIueDEKepeBxRKYwCe3o3gnCkTQaJRgYHVs9KNTxhR2MrppoKsuMKhj0XkCg0Ef7RvHSJ82UvJCtEG"
    "V1BM8ooQ+xXfFJlfvWgLKUcmxtW/3c2nvkkLSrNSzl8gYqR0uU -->"
)
CHECK_MARKER = (
    "<!-- pullwright:1 eJyrVsrOzEtRslJKzkhNzlbSUcpOrQTyEpOSDY2Mgdzk/NzczBKQCJEAqKc0ryg1EWhmtFKSXkGlUqyOUl"
    "pmRSpYwABoqompmbmFpVJsLQDO2idS -->"
)
PROOF = findings.Proof(tests=(findings.TestId("test_p.py", ""),), code="assert f()")


def test_stored_markers_are_still_read():
    finding = read_marker(FINDING_MARKER).findings[0].finding()
    check = read_marker(CHECK_MARKER)

    assert (finding.id, finding.path, finding.line, finding.proof) == ("0123456789", "cart.py", 6, PROOF)
    assert (check.key, check.commit, check.unread, check.fixed) == ("abc123", "a" * 40, ["b.py"], ["0123456789"])


def test_ids_are_made_as_before():
    """Posted findings are known again by their ids."""
    assert (
        findings.finding_id("test", "tests/test_format.py", "TestFormat::test_strip_comments_preserves_hint")
        == "e931cd721a"
    )


def test_a_kept_review_still_gives_its_proof(tmp_path):
    proof = {"tests": [{"file": "test_p.py", "name": ""}], "code": "assert f()", "needs_whole_suite": False}
    finding = {"id": "0123456789", "title": "Divides by zero", "evidence": "reproduced", "proof": proof}
    saved_reviews.folder().mkdir(parents=True)
    (saved_reviews.folder() / "1-1.json").write_text(
        json.dumps({"version": 1, "checkout": "/x", "findings": [finding]})
    )

    assert saved_reviews.find("0123", tmp_path).proof == PROOF


def test_an_old_channel_database_keeps_its_sessions_events_and_hooks(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(SAMPLES.joinpath("channel-0001.sql").read_text())

    with closing(Database(tmp_path / "old.db")) as database:
        sessions, feed = SessionStore(database), FeedStore(database, "https://github.com")
        (subscription,) = sessions.subscriptions()
        ((_, held),) = sessions.inbox("s", sessions.session("s").pushed, 10)
        ((_, untaken),) = take_events(database)
        state = feed.state(subscription.ref)[1]

        assert (held.id, held.item.body, untaken.item.kind) == ("octo/shop#1:comment:1001", "Nice 🎉 #1.1.", "conflict")
        assert "comment:1001" in state.seen and state.conflict == untaken.item
        assert feed.hooks() == {"octo/shop": (7, 1.0)}


def test_an_old_server_database_keeps_its_threads_jobs_and_held_fix(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(SAMPLES.joinpath("server-0003.sql").read_text())
        job_ids = [id for (id,) in old.execute("SELECT id FROM jobs ORDER BY created_at")]

    with closing(Database(tmp_path / "old.db")) as database:
        (thread,) = list_threads(database, "", archived=False, limit=9, offset=0)
        (held,) = (entry.facts for entry in Conversation(database, thread.id).entries() if entry.facts.proposal)
        triggers = [read_trigger(JobStore(database).get(id).request) for id in job_ids]
        switch = switch_of(database, thread.id)

        assert [trigger.kind for trigger in triggers] == ["autofix", "autofix", "round", "approve"]
        assert (switch.is_on, switch.turns) == (True, 1) and SpendStore(database).of_thread(thread.id) > 0
        assert Fix.unpacked(held.proposal).id == held.fix == triggers[-1].request.fix
        assert values.load(RoundResult, held.round).tried == triggers[2].request.round.items


def test_a_used_database_opens_whole_in_the_server(github, model, tmp_path):
    """The sample is what the demo left behind at revision 0004."""
    with (
        closing(Deployment(github, tmp_path / "home")) as site,
        closing(sqlite3.connect(site.home / "pullwright.db")) as db,
    ):
        db.executescript(SAMPLES.joinpath("server-0004-used.sql").read_text())
        kept = ("threads", "thread_entries", "jobs", "charges", "autofixes", "findings", "users", "agents")
        columns = {table: [row[1] for row in db.execute(f"PRAGMA table_info({table})")] for table in kept}
        # A held fix has a row of its own now.
        columns["threads"].remove("is_waiting")

        def rows():
            return {
                table: set(db.execute(f"SELECT {', '.join(names)} FROM {table}")) for table, names in columns.items()
            }

        before = rows()
        site.start()

        threads = {
            thread["title"]: site.api("GET", f"/threads/{thread['id']}").json()
            for thread in site.api("GET", "/threads").json()
        }
        assert rows() == before and all(before.values())
        assert (threads["Tidy the cart"]["state"], *threads["Tidy the cart"]["fixes"].values()) == ("waiting", "held")
        assert [site.get(f"/threads/{thread['id']}").status_code for thread in threads.values()] == [200] * 4
        found = site.api("GET", "/findings").json()["findings"]
        assert [(finding["severity"], finding["place"], finding["outcome"]) for finding in found] == [
            ("high", "cart.py:6", "open")
        ] * 2
        assert site.api("GET", "/me").json()["role"] == "admin"
        assert site.api("GET", "/accounts").json()[0]["agent"]["id"] == "default"


def test_an_old_database_keeps_its_agent_memories_token_and_rules(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(SAMPLES.joinpath("server-0004.sql").read_text())

    with closing(Database(tmp_path / "old.db")) as database:
        agent, (fact,) = AgentStore(database).get("default"), MemoryStore(database, "default").page(limit=9)
        vault = Vault(OptionStore(database), {"PULLWRIGHT_SECRET": "sample"}, tmp_path)
        rules = RuleStore(database, "https://github.com", "octo/shop").all()

        assert (agent.instructions, agent.selection.repos, fact.text) == (
            "Be terse.",
            ("sam/kite",),
            "The owner flies kites.",
        )
        assert vault.unseal("github admin", ConnectionStore(database).get("admin").sealed_token) == "a token"
        assert [(rule.text, rule.proposed_in) for rule in rules] == [("Prices are in cents.", None), ("Skip carts.", 7)]
        assert [entry.text for entry in AgentStore(database).chat("default", 9)] == ["Hello"]


def test_an_items_facts_are_stored_as_texts():
    facts = {"line": "12", "attempt": "2", "jobs": "lint\ntest", "lacks_log": "true", "commit": "abc"}
    stored = {"key": "k", "kind": "workflow_run", "time": 1.0, "actor": "", "body": "", "link": "", "facts": facts}

    item = values.load(ActivityItem, json.dumps(stored))

    assert item.facts == ItemFacts(line=12, attempt=2, jobs=("lint", "test"), lacks_log=True, commit="abc")
    assert json.loads(values.dump(item)) == stored


def test_a_stored_backtest_still_gives_its_report():
    report = report_of(Journal.read(SAMPLES / "backtest-1.jsonl"))

    assert (report.complete, report.scores.caught.count, report.scores.controls_flagged.count) == (True, 2, 0)
    assert report.spent_usd == pytest.approx(sum(case.review.cost_usd for case in report.cases), abs=1e-5)
