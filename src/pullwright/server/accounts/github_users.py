"""Users who sign in with GitHub: admitting them, and checking regularly with GitHub what they may do."""

import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace

from pullwright.domain.errors import Forbidden, ForgeError, Unauthorized
from pullwright.github.account import AccountApi
from pullwright.github.auth.oauth import Grant, OAuthApp
from pullwright.github.client import Client
from pullwright.server.accounts.served_repositories import Accounts
from pullwright.server.accounts.vault import Vault
from pullwright.store import values
from pullwright.store.users import AccessLevel, GitHubUser, UserStore

# Access that was confirmed this long ago is checked again in the background.
_STALE_S = 120
# From this age on, nothing is shown until it has been checked.
_TOO_OLD_S = 300
_REFRESH_BEFORE_S = 300


class GitHubUsers:
    """Keeps each GitHub user's access to the served repositories in step with their permissions on GitHub."""

    def __init__(self, users: UserStore, accounts: Accounts, vault: Vault) -> None:
        self._users, self._accounts, self._vault = users, accounts, vault
        # A refresh token works once, so one user is never checked twice at the same time.
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def admit(self, app: OAuthApp, grant: Grant) -> str | None:
        """Store the user who has just authorised the App, and return their name. None means no access."""
        began = time.time()
        id, login, access = self._read(app, grant, {})
        if not access:
            return None
        name = f"github:{id}"
        with self._locks[name]:
            user = GitHubUser(login=login, sealed_grant=self._seal(name, grant), access=access, checked_at=began)
            self._users.add_github_user(name, user)
        return name

    def current(self, name: str) -> GitHubUser | None:
        """Return the user with access that GitHub has confirmed within minutes, or None if they have none."""
        user = self._users.github_users(name=name).get(name)
        age_s = time.time() - user.checked_at if user else 0
        if age_s > _TOO_OLD_S:
            user = self._check(name)
        elif age_s > _STALE_S and not self._locks[name].locked():
            threading.Thread(target=self._check_quietly, args=(name,), name="access", daemon=True).start()
        return user if user and user.access else None

    def is_writer(self, name: str, repository: str) -> bool:
        """Whether GitHub lets the user write to the repository at this moment. If not, read all their access again."""
        user = self._users.github_users(name=name).get(name)
        if user and self._accounts.activity(repository).is_writer(user.login):
            return True
        self._check(name, even_if_fresh=True)
        return False

    def _check_quietly(self, name: str) -> None:
        # If GitHub stays away, a later request reports that.
        with suppress(ForgeError):
            self._check(name)

    def _check(self, name: str, *, even_if_fresh: bool = False) -> GitHubUser | None:
        """Refresh and return the user's stored access, unless it is fresh. Sign them out if they have none left."""
        with self._locks[name]:
            user, began = self._users.github_users(name=name).get(name), time.time()
            if not user or (began - user.checked_at <= _STALE_S and not even_if_fresh):
                return user
            try:
                user = self._read_again(name, user, {} if even_if_fresh else user.access)
            except Unauthorized:
                user = replace(user, access={})
            user = replace(user, checked_at=began, sealed_grant=user.sealed_grant if user.access else "")
            self._users.update_github_user(name, user)
            if not user.access:
                self._users.sign_out_everywhere(name)
            return user

    def _read_again(self, name: str, user: GitHubUser, known: Mapping[str, AccessLevel]) -> GitHubUser:
        """Return the user with the access that GitHub gives them now, renewing their token if it is about to expire."""
        app, stored = self._accounts.user_authorisation, self._vault.unseal(f"grant {name}", user.sealed_grant)
        if not app or not stored:
            return replace(user, access={})
        grant = values.load(Grant, stored)
        if grant.expires_at and grant.expires_at < time.time() + _REFRESH_BEFORE_S:
            grant = app.refresh(grant)
            user = replace(user, sealed_grant=self._seal(name, grant))
            self._users.update_github_user(name, user)
        _, login, access = self._read(app, grant, known)
        return replace(user, login=login, access=access)

    def _read(
        self, app: OAuthApp, grant: Grant, known: Mapping[str, AccessLevel]
    ) -> tuple[int, str, dict[str, AccessLevel]]:
        """Return the GitHub account's id, its login, and its access to each served repository.

        Being able to read a public repository is not enough alone. Write access in `known` is not proved again.
        """
        served = self._accounts.served
        if not served and not self._accounts.is_discovered:
            raise ForgeError("The server does not know yet which repositories it serves.", "Try again shortly.")
        with closing(Client(app.host, lambda: grant.token, patient=False)) as client:
            github = AccountApi(client)
            (id, login), memberships = github.user(), github.memberships()
        access: dict[str, AccessLevel] = {}
        for membership in memberships:
            if (repository := membership.repository) not in served:
                continue
            if membership.may_push and (known.get(repository) == "write" or self._may_write(repository, login)):
                access[repository] = "write"
            elif membership.is_private:
                access[repository] = "read"
        if access and served.keys() - access.keys():
            for repository in self._accounts.public_repositories() & served.keys():
                access.setdefault(repository, "read")
        return id, login, access

    def _may_write(self, repository: str, login: str) -> bool:
        """Whether the permission API says that this login may write. That is our one proof that someone is a writer."""
        with suppress(Forbidden):
            return self._accounts.activity(repository).is_writer(login)
        return False

    def _seal(self, name: str, grant: Grant) -> str:
        return self._vault.seal(f"grant {name}", values.dump(grant))
