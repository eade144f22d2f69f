"""Which account serves which repository, as whom, and with what token."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from pullwright.app.settings import Settings
from pullwright.domain.errors import ConfigError, Forbidden
from pullwright.domain.pulls import PullRef
from pullwright.github.activity import ActivityApi
from pullwright.github.app import App
from pullwright.github.client import Client
from pullwright.github.conditional import Conditional
from pullwright.github.payloads import login
from pullwright.github.quota import Quota, WritePace
from pullwright.github.threads import ThreadApi
from pullwright.server.config import Account, Setup
from pullwright.threads.triggers import Rules


@dataclass(frozen=True)
class Served:
    """A repository, by the name in lower case that the store knows it by."""

    repository: str
    name: str
    account: Account


class Accounts:
    """Any method may have to ask GitHub, and may raise ForgeError."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._root = Client(setup.host, lambda: setup.user_token)
        self._app = App(self._limited(), *setup.app) if setup.app else None
        self._lock = threading.Lock()
        self._readers: dict[str, Conditional] = {}
        # Each installation has its own limits, and so has the user.
        self.clients: dict[str, Client] = {}
        self.served: dict[str, Served] = {}
        self.is_discovered = False

    def discover(self) -> None:
        """An account that names a repository outranks one that takes all. Among equals the first wins."""
        accounts, found = self._setup.accounts, dict[str, Served]()
        for name, account in accounts.items():
            for repository in map(str.lower, account.repositories or ()) if self.has_credentials else ():
                found.setdefault(repository, Served(repository, name, account))
        # The named ones do not wait for the listing, which may fail.
        self.served = self.served | found
        rest = next((name for name, account in accounts.items() if account.repositories is None), None)
        names, trouble = self._app.repositories() if self._app and rest else ([], None)
        for repository in map(str.lower, names) if rest else ():
            found.setdefault(repository, Served(repository, str(rest), accounts[str(rest)]))
        self.served, self.is_discovered = found, trouble is None
        if trouble:
            raise trouble

    def of_job(self, name: str, ref: PullRef) -> Served:
        """Its account may have been renamed since."""
        accounts = self._setup.accounts
        naming = (
            each for each, account in accounts.items() if ref.repository in map(str.lower, account.repositories or ())
        )
        taking_all = (each for each, account in accounts.items() if account.repositories is None)
        for each in (name, *naming, *taking_all):
            if each in accounts:
                return Served(ref.repository, each, accounts[each])
        raise ConfigError(f"No account here serves {ref.repository}.", "Give a worker the server's config.")

    @property
    def has_credentials(self) -> bool:
        return bool(self._app or self._setup.user_token)

    def activity(self, repository: str) -> ActivityApi:
        if repository not in self._readers:
            self._readers[repository] = Conditional(self._client(repository, as_app=bool(self._app), patient=False))
        return ActivityApi(self._readers[repository], repository)

    def thread_api(self, served: Served, ref: PullRef) -> ThreadApi:
        api = ThreadApi(self._client(served.repository, as_app=self._is_app(served.account), patient=True), ref)
        api.me = self.me(served.account)
        api.user = None if self._is_app(served.account) else api.me
        return api

    def git_token(self, served: Served, repository: str) -> str | None:
        """The App's, where it is installed on that repository too."""
        with suppress(Forbidden):
            return self._app.token(repository) if self._app and self._is_app(served.account) else None
        return None

    def me(self, account: Account) -> str:
        return f"{self._app.slug}[bot]" if self._app and self._is_app(account) else self._user

    def rules(self, account: Account) -> Rules:
        me = self.me(account)
        mention = account.mention or (me.removesuffix("[bot]") if self._is_app(account) else "pullwright")
        switches = account.auto_review, account.auto_respond, account.auto_issues, account.strangers == "ignore"
        return Rules(me, mention, *switches, account.allowed_bots)

    def settings(self, account: Account) -> Settings:
        base = self._setup.settings
        chosen = {"model": account.model or base.model, "effort": account.effort or base.effort}
        limits = {"turn_budget_usd": account.turn_budget_usd, "approve_fixes": account.approve_fixes}
        return base.model_copy(update=chosen | limits)

    @cached_property
    def _user(self) -> str:
        return login(self._root.get("/user"))

    def _is_app(self, account: Account) -> bool:
        return bool(self._app) and account.post_as != "user"

    def _client(self, repository: str, *, as_app: bool, patient: bool) -> Client:
        app = self._app if as_app else None
        owner = f"installation {app.installation(repository)}" if app else "user"
        with self._lock:
            shared = self.clients.get(owner) or self.clients.setdefault(owner, self._limited())
        if app:
            return shared.with_token(
                partial(app.token, repository), partial(app.forget_token, repository), patient=patient
            )
        return shared.with_token(shared.token, patient=patient)

    def _limited(self) -> Client:
        client = self._root.with_token(self._root.token)
        client.quota, client.writes = Quota(time.time), WritePace(time.time, self._setup.config.write_interval_seconds)
        return client
