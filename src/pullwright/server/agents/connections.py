"""Connecting a user's own GitHub account, by OAuth or with a pasted token, and disconnecting it."""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from pullwright.domain.accounts import AccountConnection
from pullwright.domain.errors import Forbidden, ForgeError, PullwrightError, Unauthorized
from pullwright.domain.text import unquoted
from pullwright.github.account import AccountApi
from pullwright.github.auth.oauth import OAuthApp
from pullwright.github.client import Client
from pullwright.github.hosts import GitHubHost
from pullwright.memory.consent import Consent
from pullwright.server.accounts.oauth_states import OneUseState
from pullwright.server.accounts.vault import Vault
from pullwright.store.connections import ConnectionStore
from pullwright.store.database import Database

_READ_SCOPES = ("read:user", "user:email", "read:org")
_WRITE_SCOPES = {
    "user": "change your profile",
    "user:follow": "follow people as you",
    "public_repo": "push to your public repositories",
    "repo:status": "set commit statuses",
}
_STATE_LIFETIME_S = 600


class TokenRefused(ForgeError):
    """GitHub has refused a user's own token, as opposed to the server's."""


class TooPowerful(PullwrightError):
    """A user's token has scopes that Pullwright refuses to hold."""

    def __init__(self, scopes: list[str]) -> None:
        super().__init__(
            f"The token was not stored, as it has more power than is needed: {', '.join(scopes)}.",
            "Make one with only read:user.",
        )
        self.scopes = scopes


def warnings(connection: AccountConnection) -> list[str]:
    """Return a warning for each way in which a connection's token may be able to write."""
    if connection.scopes is None:
        return ["GitHub does not say what a fine-grained token may do. It needs no permission: see that it has none."]
    return [
        f"With {scope}, this token can {_WRITE_SCOPES[scope]}. Pullwright only reads."
        for scope in connection.scopes
        if scope in _WRITE_SCOPES
    ]


@dataclass(frozen=True, kw_only=True)
class Connections:
    """Stores, uses and revokes the tokens with which users connect their own GitHub accounts."""

    environ: Mapping[str, str]
    host: GitHubHost
    database: Database
    vault: Vault

    @property
    def oauth(self) -> OAuthApp | None:
        """The OAuth app through which users connect, if the operator has set one up."""
        id, secret = (unquoted(self.environ.get(f"GITHUB_OAUTH_CLIENT_{part}", "")) for part in ("ID", "SECRET"))
        return OAuthApp(host=self.host, id=id, secret=secret) if id and secret else None

    def stored(self, user: str) -> AccountConnection | None:
        return ConnectionStore(self.database).get(user)

    def token(self, user: str, connection: AccountConnection | None) -> str | None:
        """Return a connection's decrypted token, or None if there is none or it was sealed under another secret."""
        return self.vault.unseal(f"github {user}", connection.sealed_token) if connection else None

    @contextmanager
    def api(self, token: str) -> Iterator[AccountApi]:
        """Yield GitHub's account API for a token. Raise TokenRefused if GitHub refuses the token."""
        with closing(Client(self.host, lambda: token, patient=False)) as client:
            try:
                yield AccountApi(client)
            except Unauthorized:
                raise TokenRefused(
                    "GitHub refused the token: it is wrong, revoked or expired.", "Give a new one in Settings."
                ) from None

    @contextmanager
    def stored_api(self, user: str, token: str) -> Iterator[AccountApi]:
        """Yield the API for the user's stored token, and mark the connection as expired if GitHub refuses it."""
        try:
            with self.api(token) as github:
                yield github
        except TokenRefused:
            with Consent(self.database).of(user):
                if (connection := self.stored(user)) and self.token(user, connection) == token:
                    ConnectionStore(self.database).put(user, replace(connection, is_expired=True))
            raise

    def begin(self, user: str, app: OAuthApp, redirect_uri: str) -> str:
        """Start the OAuth flow, and return the URL on GitHub to which to send the browser."""
        verifier = secrets.token_urlsafe(48)
        state = OneUseState(self.database, f"oauth {user}").begin(_STATE_LIFETIME_S, verifier)
        return app.authorize_url(redirect_uri, state, verifier)

    def use_state(self, user: str, state: str) -> str | None:
        """Return the flow's code verifier if this user began it with this state. A state works once."""
        return OneUseState(self.database, f"oauth {user}").use(state)

    def finish(self, user: str, app: OAuthApp, code: str, redirect_uri: str, verifier: str) -> None:
        """End the OAuth flow: exchange its code for a token, and connect the account with that."""
        try:
            token = app.exchange(code, redirect_uri, verifier).token
        except Unauthorized as error:
            raise TokenRefused(error.cause) from None
        try:
            self.connect(user, token, "oauth")
        except TooPowerful:
            # GitHub adds the scopes of an earlier grant. Without it, the next try is clean.
            app.revoke_grant(token)
            raise

    def connect(self, user: str, token: str, method: Literal["token", "oauth"]) -> AccountConnection:
        """Check a token with GitHub and store it, in place of any earlier one. Raises TokenRefused or TooPowerful."""
        with self.api(token) as github:
            try:
                username, scopes = github.identity()
            except Forbidden:
                raise TokenRefused("GitHub does not let this token read your profile.") from None
        if refused := [scope for scope in scopes or () if scope not in (*_READ_SCOPES, *_WRITE_SCOPES)]:
            raise TooPowerful(refused)
        connection = AccountConnection(
            username=username,
            method=method,
            scopes=scopes,
            connected_at=time.time(),
            sealed_token=self.vault.seal(f"github {user}", token),
        )
        with Consent(self.database).of(user):
            before = self.stored(user)
            ConnectionStore(self.database).put(user, connection)
            if before and before.username != username:
                Consent(self.database).renew(user)
        self.database.scrub()
        # One account's tokens share a grant, so revoking the old one would end the new.
        if before and (before.method, before.username) != (method, username):
            self._revoke_grant(user, before)
        return connection

    def disconnect(self, user: str) -> tuple[int, bool, str | None]:
        """Remove a user's connection and their agents' seeded memories.

        Return how many memories were deleted, whether the grant was revoked on GitHub, and, if it was not, the URL at
        which the user can revoke it.
        """
        connection, deleted = Consent(self.database).disconnect(user)
        if not connection or self._revoke_grant(user, connection):
            return deleted, bool(connection), None
        page = "applications" if connection.method == "oauth" else "tokens"
        return deleted, False, f"{self.host.server_url}/settings/{page}"

    def _revoke_grant(self, user: str, connection: AccountConnection) -> bool:
        """Revoke an OAuth connection's grant on GitHub, and return whether that worked."""
        token, app = self.token(user, connection), self.oauth
        return bool(connection.method == "oauth" and token and app and app.revoke_grant(token))
