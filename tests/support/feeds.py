"""The feed with no threads, on a clock that the test moves."""

from pullwright.domain.pulls import PullRef
from pullwright.feed.schedule import ChannelSchedule, Pace
from pullwright.feed.sync import sync
from pullwright.feed.wording import render
from pullwright.github.client import Client
from pullwright.github.events.activity import ActivityApi
from pullwright.github.events.conditional import Conditional
from pullwright.github.events.webhooks import read_hint
from pullwright.github.hosts import GitHubHost
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore, take_events
from support.github import WRITER_TOKEN


class SteppedFeed:
    def __init__(self, github, folder, token=WRITER_TOKEN):
        self.github, self.clock, self.events = github, github.clock, []
        self.database = Database(folder / "feed.db")
        self.store = FeedStore(self.database, github.url)
        host = GitHubHost(github.url, github.api_url)
        self.client = Client(host, lambda: token, lambda _: None, patient=False, clock=self.clock)
        self.restart()

    def close(self):
        self.client.close()
        self.database.close()

    def restart(self, *, live=False):
        """All that was in memory is lost."""
        self.forge = ActivityApi(Conditional(self.client), self.github.name)
        self.schedule = ChannelSchedule(
            lambda: self.forge, self.store, Pace(), self.clock, wake=lambda: None, on_events=lambda: None
        )
        self.schedule.is_live = live
        for ref in self.store.threads():
            self.schedule.add(ref, self.store.state(ref)[1], recovering=True)

    def follow(self, pull):
        ref = PullRef(self.github.name, pull.number)
        self.schedule.add(ref, sync(self.forge, self.store, ref, self.clock()).state, recovering=False)
        self.run()
        return pull

    def state(self, pull):
        return self.store.state(PullRef(self.github.name, pull.number))[1]

    def hear(self, name, body):
        if hint := read_hint(name, body):
            self.schedule.hear(hint)

    def go_live(self):
        self.schedule.is_live, self.github.on_webhook = True, self.hear

    def run(self, seconds=0):
        """The events that those seconds bring."""
        end = self.clock() + seconds
        for _ in range(20_000):
            wait_s = self.schedule.step()
            if wait_s > 0 and self.clock() >= end:
                new = [event for _, event in take_events(self.database)]
                self.events += new
                return new
            self.clock.advance(min(wait_s, max(0, end - self.clock())))
        raise AssertionError("The schedule spins.")

    def kinds(self, seconds=0):
        return [event.item.kind for event in self.run(seconds)]

    def texts(self, seconds=0, **options):
        return [render(event, **options) for event in self.run(seconds)]
