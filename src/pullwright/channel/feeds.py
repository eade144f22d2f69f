"""A feed for each GitHub host that a client has named, and whose token reads which repository."""

from collections.abc import Callable

from pullwright.feed.running import Feed
from pullwright.feed.schedule import Pace, Watched
from pullwright.github.activity import ActivityApi
from pullwright.github.client import Client
from pullwright.github.conditional import Conditional
from pullwright.github.hosts import Host
from pullwright.github.relay import RelayApi
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore
from pullwright.store.sessions import Subscription


class Feeds:
    """Tokens live in memory alone, so a host's feed starts when its first client connects."""

    def __init__(
        self, database: Database, pace: Pace, clock: Callable[[], float], on_change: Callable[[], None]
    ) -> None:
        self._database, self._pace, self._clock, self._on_change = database, pace, clock, on_change
        self.by_host: dict[str, Feed] = {}
        self._apis: dict[tuple[Host, str], Conditional] = {}
        self._readers: dict[tuple[str, str], Conditional] = {}

    def api(self, host: Host, token: str) -> Conditional:
        """The token also reads, for now, any repository whose own subscriber has not come back."""
        if (host, token) not in self._apis:
            self._apis[host, token] = Conditional(Client(host, lambda: token, patient=False, clock=self._clock))
        self._readers[host.server_url, ""] = self._apis[host, token]
        if (name := host.server_url) not in self.by_host:
            self.by_host[name] = Feed(
                lambda repository: ActivityApi(self._reader(name, repository), repository),
                lambda repository: RelayApi(self._reader(name, repository).client, repository),
                FeedStore(self._database, name),
                self._pace,
                self._on_change,
                self._clock,
            )
        return self._apis[host, token]

    def assign(self, repository: str, api: Conditional) -> None:
        self._readers[api.client.host.server_url, repository] = api

    def watched(self, subscription: Subscription) -> Watched | None:
        feed = self.by_host.get(subscription.host)
        repository = feed.repositories.get(subscription.ref.repository) if feed else None
        return repository.schedule.watched.get(subscription.ref.number) if repository else None

    def close(self) -> None:
        for feed in self.by_host.values():
            feed.close()

    def _reader(self, host: str, repository: str) -> Conditional:
        return self._readers.get((host, repository)) or self._readers[host, ""]
