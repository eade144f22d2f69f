"""An OAuth app's web flow. Its secret goes only to GitHub's own host: no redirect is followed."""

import base64
import hashlib
import time
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

import httpx2

from pullwright.domain.errors import ForgeError, Unauthorized
from pullwright.domain.text import one_line
from pullwright.github.client import HEADERS
from pullwright.github.hosts import GitHubHost

SCOPE = "read:user"


@dataclass(frozen=True, repr=False, kw_only=True)
class Grant:
    """A user's access token. One from a GitHub App expires, and `refresh_token` can be used once to get the next."""

    token: str
    refresh_token: str = ""
    expires_at: float | None = None


@dataclass(frozen=True, kw_only=True)
class OAuthApp:
    """An OAuth app; or, with no `scope`, a GitHub App's user authorisation."""

    host: GitHubHost
    id: str
    secret: str = field(repr=False)
    scope: str = SCOPE

    def authorize_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        """Return the address at which a user approves the sign-in. `verifier` is the PKCE code verifier."""
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = {"client_id": self.id, "redirect_uri": redirect_uri, "state": state}
        query |= {"scope": self.scope} if self.scope else {}
        query |= {"code_challenge": challenge, "code_challenge_method": "S256"}
        return f"{self.host.server_url}/login/oauth/authorize?{urlencode(query)}"

    def exchange(self, code: str, redirect_uri: str, verifier: str) -> Grant:
        """Exchange the code that GitHub sent back for the user's token."""
        return self._grant(code=code, redirect_uri=redirect_uri, code_verifier=verifier)

    def refresh(self, grant: Grant) -> Grant:
        return self._grant(grant_type="refresh_token", refresh_token=grant.refresh_token)

    def _grant(self, **fields: str) -> Grant:
        """Ask for a token. GitHub reports a refusal under a status of 200, and that is raised as Unauthorized."""
        form = {"client_id": self.id, "client_secret": self.secret, **fields}
        url = f"{self.host.server_url}/login/oauth/access_token"
        headers = HEADERS | {"Accept": "application/json"}
        try:
            answer = dict(httpx2.post(url, data=form, headers=headers, timeout=20).raise_for_status().json())
        except (httpx2.HTTPError, ValueError, TypeError) as error:
            raise ForgeError(f"GitHub did not finish the sign-in ({type(error).__name__}).", "Try again.") from None
        if not answer.get("access_token"):
            why = one_line(str(answer.get("error_description") or answer.get("error")))
            raise Unauthorized(f"GitHub refused the sign-in: {why}")
        expires_at = time.time() + float(answer["expires_in"]) if answer.get("expires_in") else None
        return Grant(
            token=str(answer["access_token"]),
            refresh_token=str(answer.get("refresh_token") or ""),
            expires_at=expires_at,
        )

    def revoke_grant(self, token: str) -> bool:
        """Revoke the user's authorisation of this app, and return whether that succeeded."""
        url = f"{self.host.api_url}/applications/{quote(self.id, safe='')}/grant"
        try:
            return httpx2.request(
                "DELETE", url, json={"access_token": token}, auth=(self.id, self.secret), headers=HEADERS, timeout=10
            ).is_success
        except httpx2.HTTPError:
            return False
