"""People's own accounts: profiles, their repositories, pins, token scopes, and one OAuth app."""

import base64
import hashlib
import zlib
from urllib.parse import parse_qsl, urlencode

from support.github.apps import APP_CLIENT
from support.github.routing import R, Refusal, route, user

OAUTH = {"GITHUB_OAUTH_CLIENT_ID": "client-id", "GITHUB_OAUTH_CLIENT_SECRET": "client-secret"}


class Listed:
    """A repository, as its owner's profile shows it."""

    readme, language, topics, is_hidden = None, None, (), False

    @route("GET", f"{R}/readme")
    def _readme(self, _):
        if self.readme is None:
            raise Refusal(404, "Not Found")
        if isinstance(self.readme, Refusal):
            raise self.readme
        return {"encoding": "base64", "content": base64.encodebytes(self.readme.encode()).decode()}


class People:
    def new_token(self, login, scopes="read:user", kind="ghp"):
        """With `scopes` None, it is a fine-grained one."""
        token = f"{'github_pat' if scopes is None else kind}_{self.new_id():t<36}"
        self.tokens[token], self.scopes[token] = (login, False), scopes
        return token

    def publish(self, name, **facts):
        vars(self.add_repository(name)).update(facts)

    @route("GET", "/user")
    def _user(self, caller):
        if caller.is_app:
            raise Refusal(403, "Resource not accessible by integration")
        return {
            "id": zlib.crc32(caller.login.encode()),
            "login": caller.login,
            "user_view_type": "private",
            **self.profiles.get(caller.login, {}),
        }

    @route("GET", "/user/repos")
    def _memberships(self, caller):
        return [
            {
                "full_name": name,
                "private": repository.is_hidden,
                "permissions": {"pull": True, "push": level != "read", "admin": level == "admin"},
            }
            for name, repository in self.repositories.items()
            if (level := repository.permissions.get(caller.login))
        ]

    @route("GET", "/users/{username}/repos")
    def _repositories_of(self, _, login):
        """GitHub lists only the public ones. This lists all, to show that we do not lean on that."""
        return [
            {
                "full_name": name,
                "owner": user(login),
                "private": repository.is_hidden,
                "html_url": f"{self.url}/{name}",
                "language": repository.language,
                "topics": list(repository.topics),
                "stargazers_count": 3,
            }
            for name, repository in self.repositories.items()
            if name.startswith(f"{login}/")
        ]

    def user_node(self, _, login):
        pinned = (self.repositories[name] for name in self.pins.get(login, ()))
        nodes = [
            {
                "__typename": "Repository",
                "nameWithOwner": pin.name,
                "isPrivate": pin.is_hidden,
                "url": f"{self.url}/{pin.name}",
                "stargazerCount": 3,
                "primaryLanguage": pin.language and {"name": pin.language},
                "repositoryTopics": {"nodes": [{"topic": {"name": topic}} for topic in pin.topics]},
            }
            for pin in pinned
        ]
        return {"pinnedItems": {"nodes": nodes}}

    def serve_oauth(self, method, target, _headers, data):
        """`signed_in` agrees to everything."""
        if method == "GET":
            asked, code = dict(parse_qsl(target.partition("?")[2])), str(self.new_id())
            self.codes[code] = asked
            return (
                302,
                b"",
                {"Location": f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"},
            )
        form = dict(parse_qsl(data.decode()))
        client = form["client_id"], form["client_secret"]
        is_the_apps = client == tuple(APP_CLIENT.values())
        if form.get("grant_type") == "refresh_token":
            login = self.refresh_tokens.pop(form["refresh_token"], None)
            return 200, self._grant_to_the_app(login) if login and is_the_apps else {"error": "bad_refresh_token"}, {}
        asked = self.codes.pop(form["code"], None)
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        is_known = is_the_apps or client == tuple(OAUTH.values())
        if (
            not asked
            or not is_known
            or (form["redirect_uri"], proof) != (asked["redirect_uri"], asked["code_challenge"])
        ):
            return 200, {"error": "bad_verification_code"}, {}
        if is_the_apps:
            return 200, self._grant_to_the_app(self.signed_in), {}
        return 200, {"access_token": self.new_token(self.signed_in, asked["scope"], "gho")}, {}

    def _grant_to_the_app(self, login):
        refresh_token = f"ghr_{self.new_id()}"
        self.refresh_tokens[refresh_token] = login
        return {
            "access_token": self.new_token(login, "", "ghu"),
            "refresh_token": refresh_token,
            "expires_in": self.user_token_life_s,
        }

    @route("DELETE", "/applications/{client_id}/grant", 204)
    def _revoke_grant(self, caller, id):
        assert caller.login == f"{id}:{OAUTH['GITHUB_OAUTH_CLIENT_SECRET']}"
        del self.tokens[caller.body["access_token"]]
