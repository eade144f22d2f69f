"""The feed of a whole repository, on SQLite and on Postgres."""

from contextlib import closing, suppress

import pytest
import sqlalchemy as sa

from pullwright.domain.errors import ForgeError
from pullwright.feed.repository import KEPT_S, follow_hints, poll
from pullwright.github.client import Client
from pullwright.github.events.activity import ActivityApi
from pullwright.github.events.conditional import Conditional
from pullwright.github.hosts import GitHubHost
from pullwright.store.feed import FeedStore, take_events
from pullwright.store.repositories import RepositoryStore
from pullwright.store.tables import feed_threads
from support.github import WRITER_TOKEN, GitHub
from support.scenes import Clock, Scenes, commit


class WholeFeed:
    def __init__(self, github, database):
        self.github, self.database = github, database
        self.store, self.positions = FeedStore(database, github.url), RepositoryStore(database, github.url)
        self.client = Client(
            GitHubHost(github.url, github.api_url), lambda: WRITER_TOKEN, patient=False, clock=github.clock
        )
        self.forge = ActivityApi(Conditional(self.client), "octo/shop")

    def run(self, seconds=1):
        self.github.clock.advance(seconds)
        now = self.github.clock()
        poll(self.forge, self.positions, "octo/shop", now)
        for ref in self.positions.due(["octo/shop"], now, 1000):
            with suppress(ForgeError):
                follow_hints(self.forge, self.store, self.positions, ref, now)
        return [(event.ref.number, event.item.kind) for _, event in take_events(self.database)]

    def settle(self):
        assert [self.run(20) for _ in range(3)] == [[]] * 3


@pytest.fixture
def feed(database, tmp_path):
    with GitHub(tmp_path, clock=Clock()) as github:
        feed = WholeFeed(github, database)
        with closing(feed.client):
            yield feed


def test_a_first_start_tells_nothing_old_and_an_idle_poll_is_one_free_request(feed):
    github = feed.github
    issue, pull = github.open_issue("Old"), github.open_pull(commit(1), draft=True)
    scenes = Scenes(github, pull)
    for name in ("comment", "review_comment", "resolve", "push"):
        scenes.play(name)
    github.say(issue, "writer", "@bot old")
    assert feed.run() == []

    github.say(issue, "writer", "New")
    scenes.play("push")
    scenes.play("draft")
    github.open_issue("New")
    assert sorted(feed.run()) == [(1, "comment"), (2, "push"), (2, "ready"), (3, "opened")]
    feed.settle()
    requests, spent = len(github.requests), github.spent

    assert (feed.run(60), len(github.requests), github.spent) == ([], requests + 1, spent)


def test_a_failing_thread_holds_no_other_back_and_is_caught_up_later(feed, monkeypatch):
    monkeypatch.setattr("pullwright.github.events.conditional.PAGE_SIZE", 2)
    github = feed.github
    feed.run()
    for _ in range(5):
        github.clock.advance(1000)
        github.open_issue()
    github.before_request = lambda _, path: setattr(github, "outage", "500" if "/issues/2" in path else None)
    assert feed.run() == [(number, "opened") for number in (1, 3, 4, 5)]

    github.before_request, github.outage = lambda *_: None, None

    assert feed.run(5) == [(2, "opened")]


def test_a_second_event_in_the_same_second_is_found(feed):
    feed.run()
    pull = feed.github.open_pull(commit(1), age_s=0)
    assert feed.run(0) == [(1, "opened")]

    feed.github.add_review(pull, "writer", "In the same second")

    assert feed.run(2) == [(1, "review")]


def test_pruning_replays_nothing(feed):
    github = feed.github
    feed.run()
    scenes = Scenes(github, github.open_pull(commit(1), age_s=0))
    for name in ("comment", "review_comment", "resolve", "label", "push"):
        github.clock.advance(1)
        scenes.play(name)
    assert len(feed.run()) == 6
    feed.settle()
    feed.run(KEPT_S + 2 * 86_400)
    assert feed.database.rows(sa.select(feed_threads)) == []

    scenes.play("comment")

    assert feed.run() == [(1, "comment")]
