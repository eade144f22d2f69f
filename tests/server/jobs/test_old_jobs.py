"""Jobs that an earlier release began."""

import json
import sqlite3
from contextlib import closing

import pytest

from support.demo import statuses
from support.github.apps import APP_BOT
from support.model_server import reply
from support.repos import CART_WITHOUT_GUARD
from support.tools import SAMPLES
from support.web import answered

pytestmark = pytest.mark.usefixtures("without_auto_issues")


def test_jobs_that_an_earlier_release_began_finish_once(github, open_pull, model, site, monkeypatch):
    """The samples are of a server that was killed at five jobs. These dates give the commits that they name."""
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2026-01-01T00:00:00Z")
    pull = open_pull({"cart.py": CART_WITHOUT_GUARD})
    decided, begun, delivering = (github.open_issue(age_s=3600) for _ in range(3))
    asks = []
    for thread, id in ((pull, 1003), (decided, 1005), (begun, 1007), (begun, 1009), (delivering, 1011)):
        asks.append(github.say(thread, "writer", "@helper asked before the upgrade"))
        asks[-1] |= {"id": id, "created_at": github.stamp(-3600)}
    for _ in range(20):
        github.new_id()
    for name, sample in (("pullwright.db", "server-0004-in-flight.sql"), ("queue.db", "queue-1-in-flight.sql")):
        with closing(sqlite3.connect(site.home / name)) as database:
            database.executescript(SAMPLES.joinpath(sample).read_text())
    model.script("reply", reply("Decided after the upgrade."))

    site.start()

    assert all(map(answered, asks)), json.dumps(site.server.logs)
    assert len(model.heard) == 1 and (len(pull.reviews), len(pull.comments), len(github.checks)) == (1, 1, 1)
    assert ["Decided before" in said["body"] for said in github.said(decided, APP_BOT)] == [True]
    assert ["Decided after" in said["body"] for said in github.said(begun, APP_BOT)] == [True, False]
    assert statuses(github, delivering) == ["pull request opened"] and len(github.pulls) == 5
