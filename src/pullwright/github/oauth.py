"""An OAuth app's web flow. Its secret goes only to GitHub's own host: no redirect is followed."""

import base64
import hashlib
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

import httpx2

from pullwright.domain.errors import ForgeError, Unauthorized
from pullwright.domain.text import one_line
from pullwright.github.client import HEADERS
from pullwright.github.hosts import Host

SCOPE = "read:user"


@dataclass(frozen=True)
class OAuthApp:
    host: Host
    id: str
    secret: str = field(repr=False)

    def authorize_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = {"client_id": self.id, "redirect_uri": redirect_uri, "scope": SCOPE, "state": state}
        query |= {"code_challenge": challenge, "code_challenge_method": "S256"}
        return f"{self.host.server_url}/login/oauth/authorize?{urlencode(query)}"

    def exchange(self, code: str, redirect_uri: str, verifier: str) -> str:
        """The token. GitHub reports a refusal under a status of 200."""
        form = {"client_id": self.id, "client_secret": self.secret, "code": code}
        form |= {"redirect_uri": redirect_uri, "code_verifier": verifier}
        url, headers = f"{self.host.server_url}/login/oauth/access_token", HEADERS | {"Accept": "application/json"}
        try:
            answer = dict(httpx2.post(url, data=form, headers=headers, timeout=20).raise_for_status().json())
        except (httpx2.HTTPError, ValueError, TypeError) as error:
            raise ForgeError(f"GitHub did not finish the sign-in ({type(error).__name__}).", "Try again.") from None
        if not answer.get("access_token"):
            why = one_line(str(answer.get("error_description") or answer.get("error")))
            raise Unauthorized(f"GitHub refused the sign-in: {why}")
        return str(answer["access_token"])

    def revoke_grant(self, token: str) -> bool:
        url = f"{self.host.api_url}/applications/{quote(self.id, safe='')}/grant"
        try:
            return httpx2.request(
                "DELETE", url, json={"access_token": token}, auth=(self.id, self.secret), headers=HEADERS, timeout=10
            ).is_success
        except httpx2.HTTPError:
            return False
