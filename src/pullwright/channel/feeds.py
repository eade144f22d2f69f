"""The daemon's feeds, one for each GitHub host, and the choice of the token that reads each repository."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pullwright.domain.errors import ForgeError
from pullwright.feed.running import Feed
from pullwright.feed.schedule import Pace, Watched
from pullwright.github.client import Client
from pullwright.github.events.activity import ActivityApi
from pullwright.github.events.conditional import Conditional
from pullwright.github.events.relay import RelayApi
from pullwright.github.hosts import GitHubHost
from pullwright.store.database import Database
from pullwright.store.feed import FeedStore
from pullwright.store.sessions import Subscription

# How long a token that GitHub has refused ranks below the others.
_REFUSED_S = 600


@dataclass(eq=False, kw_only=True)
class TokenReader:
    """API access with one client's token. `access` ranks it for each repository: 2 for an admin, 1 for a writer."""

    api: Conditional
    refused_at: float = -_REFUSED_S
    access: dict[str, int] = field(default_factory=dict)


class Feeds:
    """Holds a feed for each host, and the tokens that clients have offered.

    Tokens are kept only in memory, so a host's feed starts when its first client connects.
    """

    def __init__(
        self, database: Database, pace: Pace, clock: Callable[[], float], on_change: Callable[[], None]
    ) -> None:
        self._database, self._pace, self._clock, self._on_change = database, pace, clock, on_change
        self.by_host: dict[str, Feed] = {}
        self._readers: dict[tuple[GitHubHost, str], TokenReader] = {}
        self._newest: dict[str, TokenReader] = {}
        # By host and repository, then by session. Replaced, never changed, since other threads read it.
        self._offers: dict[tuple[str, str], dict[str, TokenReader]] = {}

    def reader(self, host: GitHubHost, token: str) -> TokenReader:
        """Return the reader for a token, and start the host's feed if there is none.

        For now the token also reads any repository whose own subscriber has not come back.
        """
        if (host, token) not in self._readers:

            def refused() -> None:
                self._readers[host, token].refused_at = self._clock()

            client = Client(host, lambda: token, patient=False, clock=self._clock).with_token(lambda: token, refused)
            self._readers[host, token] = TokenReader(api=Conditional(client))
        self._newest[host.server_url] = self._readers[host, token]
        if (name := host.server_url) not in self.by_host:
            self.by_host[name] = Feed(
                lambda repository: ActivityApi(self._best_reader(name, repository).api, repository),
                lambda repository: RelayApi(self._best_reader(name, repository).api.client, repository),
                FeedStore(self._database, name),
                self._pace,
                self._on_change,
                self._clock,
            )
        return self._readers[host, token]

    def offer(self, session: str, repository: str, reader: TokenReader) -> None:
        """Make a session's token a candidate for reading the repository."""
        key = reader.api.client.host.server_url, repository
        self._offers[key] = offers = {**self._offers.get(key, {}), session: reader}
        if len(set(offers.values())) > 1:
            threading.Thread(target=self._rank, args=(*key, set(offers.values())), daemon=True).start()

    def keep_offers(self, subscriptions: Sequence[Subscription]) -> None:
        """Withdraw the tokens of sessions that no longer subscribe to a repository.

        A repository's last tokens stay, as they are needed to delete its hook.
        """
        subscribed = {
            (subscription.host, subscription.ref.repository, subscription.session) for subscription in subscriptions
        }
        for key, offers in self._offers.items():
            kept = {session: reader for session, reader in offers.items() if (*key, session) in subscribed}
            self._offers[key] = kept or offers

    def watched(self, subscription: Subscription) -> Watched | None:
        """Return the scheduling state of the subscription's pull request, or None if no feed watches it."""
        feed = self.by_host.get(subscription.host)
        repository = feed.repositories.get(subscription.ref.repository) if feed else None
        return repository.schedule.watched.get(subscription.ref.number) if repository else None

    def close(self) -> None:
        for feed in self.by_host.values():
            feed.close()

    def _best_reader(self, host: str, repository: str) -> TokenReader:
        """Choose a repository's reader: one that works, then the one with the most access, then the newest."""
        offers = reversed(self._offers.get((host, repository), {}).values())
        return max(
            offers,
            key=lambda reader: (self._clock() - reader.refused_at >= _REFUSED_S, reader.access.get(repository, 0)),
            default=self._newest[host],
        )

    def _rank(self, host: str, name: str, readers: set[TokenReader]) -> None:
        """Look up each token's access to the repository, and then try its relay again."""
        for reader in readers:
            if name not in reader.access:
                with suppress(ForgeError):
                    reader.access[name] = RelayApi(reader.api.client, name).access()
        if repository := self.by_host[host].repositories.get(name):
            repository.retry_relay()
