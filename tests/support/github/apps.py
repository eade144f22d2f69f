"""One GitHub App, installed on every repository of `octo`."""

import json
from functools import cache
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.github.routing import Caller, R, Refusal, route

APP_ID, APP_BOT = "4242", "helper[bot]"
APP_CLIENT = {"PULLWRIGHT_GITHUB_APP_CLIENT_ID": "Iv1.helper", "PULLWRIGHT_GITHUB_APP_CLIENT_SECRET": "app-secret"}
_ITSELF = "the App itself"


@cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


def app_pem():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return app_key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def _only_the_app(caller):
    if caller.login != _ITSELF:
        raise Refusal(401, "A JSON web token could not be decoded")


class Apps:
    def app_itself(self, token):
        try:
            claims = jwt.decode(
                token, app_key().public_key(), ["RS256"], options={"verify_exp": False, "verify_iat": False}
            )
        except jwt.InvalidTokenError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        if claims["iss"] != self.app_id or not claims["iat"] <= self.clock() < claims["exp"] <= self.clock() + 600:
            raise Refusal(401, "The token's claims are wrong")
        return Caller(_ITSELF, True)

    def serve_page(self, method, target, _headers, data):
        """The pages of the manifest flow."""
        if target.endswith("/installed"):
            self.is_app_installed = True
            return 302, b"", {"Location": self.manifest["setup_url"]}
        if method == "GET":
            return 200, b'<a href="/apps/helper/installed">Install</a>', {"Content-Type": "text/html"}
        self.manifest = json.loads(dict(parse_qsl(data.decode()))["manifest"])
        return 302, b"", {"Location": f"{self.manifest['redirect_url']}?code=made&{target.partition('?')[2]}"}

    @route("POST", "/app-manifests/{code}/conversions", 201)
    def _convert(self, caller, code):
        if code != "made":
            raise Refusal(404, "Not Found")
        self.app_id, self.is_app_installed = str(self.new_id()), False
        caller.undescribed = {
            "pem": app_pem(),
            "webhook_secret": None,
            **dict(zip(("client_id", "client_secret"), APP_CLIENT.values(), strict=True)),
        }
        return {"id": int(self.app_id), "html_url": f"{self.url}/apps/helper"}

    @route("GET", "/app")
    def _app(self, caller):
        _only_the_app(caller)
        return {"slug": APP_BOT.removesuffix("[bot]")}

    @route("GET", "/app/installations")
    def _installations(self, caller):
        _only_the_app(caller)
        return [{"id": 1}] if self.is_app_installed else []

    @route("GET", f"{R}/installation")
    def _installation(self, caller):
        _only_the_app(caller)
        if not self.name.startswith("octo/"):
            raise Refusal(404, "Not Found")
        return {"id": 1}

    @route("POST", "/app/installations/{installation_id}/access_tokens", 201)
    def _mint(self, caller, _):
        _only_the_app(caller)
        names = caller.body.get("repositories", [])
        assert len(names) == 1 or caller.body == {"permissions": {"metadata": "read"}}, "a token that is not narrowed"
        token = f"ghs_{APP_ID}_{self.new_id():x<60}.{'y' * 400}"
        self.tokens[token], self.minted[token] = (
            (APP_BOT, caller.body.get("permissions") != {"contents": "read"}),
            {"repositories": names, "expires_at": self.clock() + 3600},
        )
        return {"token": token, "expires_at": self.stamp(3600)}

    @route("GET", "/installation/repositories")
    def _repositories(self, _):
        return {
            "repositories": [
                {"full_name": name, "private": repository.is_hidden}
                for name, repository in self.repositories.items()
                if name.startswith("octo/")
            ]
        }
