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
    """A repository and the account that serves it.

    `repository` is in lower case, as the store knows it. `name` is the account's name.
    """

    repository: str
    name: str
    account: Account


class Accounts:
    """Knows the served repositories and the server's GitHub credentials, and makes the API clients for them.

    Any method may have to ask GitHub, and may raise ForgeError.
    """

    def __init__(self, setup: ServerSetup, vault: Vault) -> None:
        self._setup, self._vault = setup, vault
        self._root = Client(setup.host, lambda: setup.user_token)
        self._app = App(self._new_limited_client(), *setup.app) if setup.app else None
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
        """The OAuth app with which people sign in through the GitHub App, if we have its client id and secret."""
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
        """Load the stored App if it has changed. An App in the environment takes precedence."""
        stored = "" if self._setup.app else self._vault.get("app")
        self.is_app_sealed = stored is None and not self._app
        if stored and stored != self._stored_app:
            made = json.loads(stored)
            self.webhook_secret, self.app_url = self._setup.webhook_secret or made["webhook_secret"], made["html_url"]
            self._app = App(self._new_limited_client(), made["id"], load_key(made["pem"], "The stored key"))
            self._readers = {}
            self._app_client = (
                (made["client_id"], made["client_secret"]) if made.get("client_secret") else self._setup.app_client
            )
            self._stored_app, self.is_app_refused = stored, False

    def discover(self) -> None:
        """Find out which repositories are served, and whether GitHub accepts the App and has it installed."""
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
        """Assign each repository to an account, in `served`.

        An account that names a repository outranks one that takes all. Among equals the first wins.
        """
        accounts = self._setup.accounts
        served: dict[str, ServedRepository] = {}
        for name, account in accounts.items():
            if self.has_credentials:
                for repository in map(str.lower, account.repositories or ()):
                    served.setdefault(repository, ServedRepository(repository=repository, name=name, account=account))
        # The named ones do not wait for the listing, which may fail.
        self.served = self.served | served
        catch_all = next((name for name, account in accounts.items() if account.repositories is None), None)
        installed, trouble = self._app.repositories() if self._app and catch_all else ([], None)
        self.is_app_uninstalled = bool(self._app and not installed and not trouble and not self._app.installations())
        self.is_app_refused = False
        if catch_all:
            for repository in map(str.lower, installed):
                served.setdefault(
                    repository, ServedRepository(repository=repository, name=catch_all, account=accounts[catch_all])
                )
        self.served, self.is_discovered = served, trouble is None
        if trouble:
            raise trouble

    def of_job(self, name: str, ref: PullRef) -> ServedRepository:
        """Return a job's repository with the account `name` or, if that is gone, with the one that serves it now."""
        accounts = self._setup.accounts
        naming = (
            key for key, account in accounts.items() if ref.repository in map(str.lower, account.repositories or ())
        )
        taking_all = (key for key, account in accounts.items() if account.repositories is None)
        for candidate in (name, *naming, *taking_all):
            if candidate in accounts:
                return ServedRepository(repository=ref.repository, name=candidate, account=accounts[candidate])
        raise ConfigError(f"No account here serves {ref.repository}.", "Give a worker the server's config.")

    @property
    def has_credentials(self) -> bool:
        return bool(self._app or self._setup.user_token)

    def rate_limit(self, repository: str) -> int | None:
        """Return how many calls are left of the rate limit under which the repository is polled, if that is known."""
        reader = self._readers.get(repository)
        return reader.client.quota.remaining if reader else None

    def activity(self, repository: str) -> ActivityApi:
        """Return the API that reads a repository's activity with conditional requests."""
        if repository not in self._readers:
            self._readers[repository] = Conditional(self._client(repository, as_app=bool(self._app), longest_wait_s=0))
        return ActivityApi(self._readers[repository], repository)

    def thread_api(self, served: ServedRepository, ref: PullRef) -> ThreadApi:
        """Return the API for one issue or pull request, which posts as the account's App or user."""
        client = self._client(served.repository, as_app=self.posts_as_app(served.account), longest_wait_s=_JOBS_WAIT_S)
        api = ThreadApi(client, ref, self._shared_configs)
        api.me = self.me(served.account)
        api.user = None if self.posts_as_app(served.account) else api.me
        return api

    def git_token(self, served: ServedRepository, repository: str) -> str | None:
        """Return the App's token for a repository, or None if it is not installed there or the account is a user."""
        with suppress(Forbidden):
            return self._app.token(repository) if self._app and self.posts_as_app(served.account) else None
        return None

    def _reading_token(self, repository: str) -> str | None:
        """Return a token with which to read a shared config from another repository."""
        if self._app:
            with suppress(Forbidden, Rejected):
                return self._app.reading_token(repository)
        return extends_token_in(self._setup.environ)

    def me(self, account: Account) -> str:
        """Return the login under which the account posts."""
        return f"{self._app.slug}[bot]" if self._app and self.posts_as_app(account) else self._user

    def rules(self, account: Account) -> TriggerRules:
        """Return the rules that decide which events start a job for this account."""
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
        """Return the server's settings with the account's own model, effort and limits applied."""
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
        """Return a client for the repository, which shares its limits with all others of its installation or user."""
        app = self._app if as_app else None
        owner = f"installation {app.installation(repository)}" if app else "user"
        with self._lock:
            shared = self.clients.get(owner) or self.clients.setdefault(owner, self._new_limited_client())
        if app:
            return shared.with_token(
                partial(app.token, repository), partial(app.forget_token, repository), longest_wait_s=longest_wait_s
            )
        return shared.with_token(shared.token, longest_wait_s=longest_wait_s)

    def _new_limited_client(self) -> Client:
        """Return a new client with a rate limit and a pace of writes of its own."""
        client = self._root.with_token(self._root.token)
        client.quota, client.writes = Quota(time.time), Throttle(time.time, self._setup.config.write_interval_seconds)
        return client
