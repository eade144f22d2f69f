"""Which account serves which repository, as whom, and with what token."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from pullwright.app.engine.triggers import TriggerRules
from pullwright.app.settings import Settings
from pullwright.domain.errors import ConfigError, Forbidden, Rejected
from pullwright.domain.pulls import PullRef
from pullwright.github.auth.app import App, AppRefused, from_manifest, load_key
from pullwright.github.auth.oauth import OAuthApp
from pullwright.github.client import Client
from pullwright.github.events.activity import ActivityApi
from pullwright.github.events.conditional import Conditional
from pullwright.github.hosts import extends_token_in
from pullwright.github.payloads import login
from pullwright.github.quota import Quota, Throttle
from pullwright.github.shared_configs import SharedConfigs
from pullwright.github.threads import ThreadApi
from pullwright.server.accounts.vault import Vault
from pullwright.server.config import Account, ServerSetup

# A job that must wait longer than this gives up its slot.
_JOBS_WAIT_S = 3


@dataclass(frozen=True, kw_only=True)
class ServedRepository:
    """A repository, by the name in lower case that the store knows it by."""

    repository: str
    name: str
    account: Account


class Accounts:
    """Any method may have to ask GitHub, and may raise ForgeError."""

    def __init__(self, setup: ServerSetup, vault: Vault) -> None:
        self._setup, self._vault = setup, vault
        self._root = Client(setup.host, lambda: setup.user_token)
        self._app = App(self._limited(), *setup.app) if setup.app else None
        self._shared_configs = SharedConfigs(
            self._root.with_token(lambda: None, longest_wait_s=_JOBS_WAIT_S),
            listed=setup.settings.extends_repositories,
            token_for=self._reading_token,
        )
        self._lock = threading.Lock()
        self._readers: dict[str, Conditional] = {}
        # Each installation has its own limits, and so has the user.
        self.clients: dict[str, Client] = {}
        self.served: dict[str, ServedRepository] = {}
        self._discovering = threading.Lock()
        self.is_discovered, self.discovered_at = False, 0.0
        self.webhook_secret, self.app_url = setup.webhook_secret, ""
        self._stored_app, self._app_client = "", setup.app_client
        self.is_app_sealed = self.is_app_refused = self.is_app_uninstalled = False
        self.load_app()
        for name, account in setup.accounts.items():
            if account.post_as and not (self._app if account.post_as == "app" else setup.user_token):
                needed = "PULLWRIGHT_GITHUB_APP_ID and its key" if account.post_as == "app" else "GITHUB_TOKEN"
                raise ConfigError(f'The account "{name}" has `post_as: {account.post_as}`.', f"Set {needed}.")

    @property
    def has_app(self) -> bool:
        return self._app is not None

    @property
    def may_make_app(self) -> bool:
        """Whether the web app may make an App: there is none, or GitHub refuses the one that it made before."""
        return not self._app or (self.is_app_refused and not self._setup.app)

    @property
    def user_authorisation(self) -> OAuthApp | None:
        """The App's own way to sign people in, if we have its client id and secret."""
        if not (self._app and self._app_client):
            return None
        client_id, secret = self._app_client
        return OAuthApp(host=self._setup.host, id=client_id, secret=secret, scope="")

    def public_repositories(self) -> set[str]:
        return self._app.public_repositories() if self._app else set()

    def adopt_app(self, code: str) -> None:
        """Store the App that GitHub has just made from our manifest, in place of any earlier one."""
        made = from_manifest(self._root, code)
        with self._discovering:
            self._vault.put("app", json.dumps(made))
            self.load_app()

    def load_app(self) -> None:
        """Take up the stored App if it has changed. One in the environment outranks it."""
        stored = "" if self._setup.app else self._vault.get("app")
        self.is_app_sealed = stored is None and not self._app
        if stored and stored != self._stored_app:
            made = json.loads(stored)
            self.webhook_secret, self.app_url = self._setup.webhook_secret or made["webhook_secret"], made["html_url"]
            self._app, self._readers = App(self._limited(), made["id"], load_key(made["pem"], "The stored key")), {}
            self._app_client = (
                (made["client_id"], made["client_secret"]) if made.get("client_secret") else self._setup.app_client
            )
            self._stored_app, self.is_app_refused = stored, False

    def discover(self) -> None:
        """Find out which repositories are served, and how the App stands with GitHub."""
        with self._discovering:
            self.load_app()
            try:
                self._find_served()
            except AppRefused:
                self.is_app_refused = True
                raise
            finally:
                self.discovered_at = time.time()

    def _find_served(self) -> None:
        """An account that names a repository outranks one that takes all. Among equals the first wins."""
        accounts, found = self._setup.accounts, dict[str, ServedRepository]()
        for name, account in accounts.items():
            for repository in map(str.lower, account.repositories or ()) if self.has_credentials else ():
                found.setdefault(repository, ServedRepository(repository=repository, name=name, account=account))
        # The named ones do not wait for the listing, which may fail.
        self.served = self.served | found
        rest = next((name for name, account in accounts.items() if account.repositories is None), None)
        names, trouble = self._app.repositories() if self._app and rest else ([], None)
        self.is_app_uninstalled = bool(self._app and not names and not trouble and not self._app.installations())
        self.is_app_refused = False
        for repository in map(str.lower, names) if rest else ():
            found.setdefault(
                repository, ServedRepository(repository=repository, name=str(rest), account=accounts[str(rest)])
            )
        self.served, self.is_discovered = found, trouble is None
        if trouble:
            raise trouble

    def of_job(self, name: str, ref: PullRef) -> ServedRepository:
        """Its account may have been renamed since."""
        accounts = self._setup.accounts
        naming = (
            each for each, account in accounts.items() if ref.repository in map(str.lower, account.repositories or ())
        )
        taking_all = (each for each, account in accounts.items() if account.repositories is None)
        for each in (name, *naming, *taking_all):
            if each in accounts:
                return ServedRepository(repository=ref.repository, name=each, account=accounts[each])
        raise ConfigError(f"No account here serves {ref.repository}.", "Give a worker the server's config.")

    @property
    def has_credentials(self) -> bool:
        return bool(self._app or self._setup.user_token)

    def rate_limit(self, repository: str) -> int | None:
        reader = self._readers.get(repository)
        return reader.client.quota.remaining if reader else None

    def activity(self, repository: str) -> ActivityApi:
        if repository not in self._readers:
            self._readers[repository] = Conditional(self._client(repository, as_app=bool(self._app), longest_wait_s=0))
        return ActivityApi(self._readers[repository], repository)

    def thread_api(self, served: ServedRepository, ref: PullRef) -> ThreadApi:
        client = self._client(served.repository, as_app=self.posts_as_app(served.account), longest_wait_s=_JOBS_WAIT_S)
        api = ThreadApi(client, ref, self._shared_configs)
        api.me = self.me(served.account)
        api.user = None if self.posts_as_app(served.account) else api.me
        return api

    def git_token(self, served: ServedRepository, repository: str) -> str | None:
        """The App's, where it is installed on that repository too."""
        with suppress(Forbidden):
            return self._app.token(repository) if self._app and self.posts_as_app(served.account) else None
        return None

    def _reading_token(self, repository: str) -> str | None:
        if self._app:
            with suppress(Forbidden, Rejected):
                return self._app.reading_token(repository)
        return extends_token_in(self._setup.environ)

    def me(self, account: Account) -> str:
        return f"{self._app.slug}[bot]" if self._app and self.posts_as_app(account) else self._user

    def rules(self, account: Account) -> TriggerRules:
        me = self.me(account)
        mention = account.mention or (me.removesuffix("[bot]") if self.posts_as_app(account) else "pullwright")
        return TriggerRules(
            me=me,
            mention=mention,
            auto_review=account.auto_review,
            auto_respond=account.auto_respond,
            auto_issues=account.auto_issues,
            ignores_strangers=account.strangers == "ignore",
            allowed_bots=account.allowed_bots,
        )

    def settings(self, account: Account) -> Settings:
        base = self._setup.settings
        chosen = {"model": account.model or base.model, "effort": account.effort or base.effort}
        limits = {"turn_budget_usd": account.turn_budget_usd, "approve_fixes": account.approve_fixes}
        return base.model_copy(update=chosen | limits)

    @cached_property
    def _user(self) -> str:
        return login(self._root.get("/user"))

    def posts_as_app(self, account: Account) -> bool:
        return bool(self._app) and account.post_as != "user"

    def _client(self, repository: str, *, as_app: bool, longest_wait_s: float) -> Client:
        app = self._app if as_app else None
        owner = f"installation {app.installation(repository)}" if app else "user"
        with self._lock:
            shared = self.clients.get(owner) or self.clients.setdefault(owner, self._limited())
        if app:
            return shared.with_token(
                partial(app.token, repository), partial(app.forget_token, repository), longest_wait_s=longest_wait_s
            )
        return shared.with_token(shared.token, longest_wait_s=longest_wait_s)

    def _limited(self) -> Client:
        client = self._root.with_token(self._root.token)
        client.quota, client.writes = Quota(time.time), Throttle(time.time, self._setup.config.write_interval_seconds)
        return client
