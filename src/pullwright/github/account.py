"""A person's profile and public repositories, read with their own token."""

import base64
from contextlib import suppress

from pullwright.domain.accounts import Catalog, Membership, Profile, Repo
from pullwright.domain.errors import Forbidden, NotFound, Rejected
from pullwright.domain.text import decode, one_line, valid, without_bom
from pullwright.github.client import Client, Json

LATELY_PUSHED = 40
_PINS = """query($login: String!) { user(login: $login) { pinnedItems(first: 6, types: [REPOSITORY]) { nodes {
  ... on Repository { nameWithOwner isPrivate url stargazerCount primaryLanguage { name }
    repositoryTopics(first: 20) { nodes { topic { name } } } }
} } } }"""


class AccountApi:
    """GitHub's API for the account that owns the token."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def identity(self) -> tuple[str, tuple[str, ...] | None]:
        """Return the token's login, and its scopes if GitHub names them."""
        user, response = self._client.get_if_changed(f"{self._client.host.api_url}/user", {}, None)
        scopes = response.headers.get("x-oauth-scopes")
        return user["login"], None if scopes is None else tuple(scopes.replace(",", " ").split())

    def user(self) -> tuple[int, str]:
        """Return the account's id, which never changes, and its login."""
        user = self._client.get("/user")
        return int(user["id"]), str(user["login"])

    def memberships(self) -> list[Membership]:
        """List the repositories that the user has been let into, which leaves out others' public ones."""
        return [
            Membership(
                repository=repo["full_name"].lower(),
                is_private=repo["private"],
                may_push=bool((repo.get("permissions") or {}).get("push")),
            )
            for repo in self._client.pages("/user/repos")
        ]

    def catalog(self) -> Catalog:
        """Return the user's profile and their own public repositories: those pinned, then those pushed to lately."""
        user = self._client.get("/user")
        login = user["login"]
        words = (
            one_line(valid(user.get(key) or ""), 300) or None for key in ("name", "bio", "company", "location", "blog")
        )
        name, bio, company, location, site = words

        def is_own(key: str, is_private: bool) -> bool:
            return not is_private and key.partition("/")[0].lower() == login.lower()

        pins = [_pinned(node) for node in self._pins(login) if is_own(node["nameWithOwner"], node["isPrivate"])]
        pushed = [
            Repo(
                key=repo["full_name"],
                pinned=False,
                language=repo.get("language"),
                stars=repo.get("stargazers_count") or 0,
                topics=tuple(repo.get("topics") or ()),
                url=repo["html_url"],
            )
            for repo in self._client.get(f"/users/{login}/repos", type="owner", sort="pushed", per_page="100")
            if is_own(repo["full_name"], repo["private"]) and repo["full_name"] not in {pin.key for pin in pins}
        ]
        profile = Profile(
            login=login,
            name=name,
            bio=bio,
            company=company,
            location=location,
            site=site,
            followers=user.get("followers") or 0,
        )
        return Catalog(profile, (*pins, *pushed[:LATELY_PUSHED]))

    def readme(self, key: str) -> str:
        """Return the README of the repository `key` (owner/name), or an empty string if it has none."""
        try:
            file = self._client.get(f"/repos/{key}/readme")
        except NotFound:
            return ""
        return valid(decode(without_bom(base64.b64decode(file.get("content") or "")))).replace("\r\n", "\n")

    def _pins(self, login: str) -> list[Json]:
        # Some tokens may not use GraphQL. A pin that was pushed to lately is listed all the same.
        with suppress(Forbidden, Rejected):
            return [node for node in self._client.graphql(_PINS, login=login)["user"]["pinnedItems"]["nodes"] if node]
        return []


def _pinned(node: Json) -> Repo:
    topics = tuple(entry["topic"]["name"] for entry in node["repositoryTopics"]["nodes"] if entry)
    language = (node["primaryLanguage"] or {}).get("name")
    return Repo(
        key=node["nameWithOwner"],
        pinned=True,
        language=language,
        stars=node["stargazerCount"],
        topics=topics,
        url=node["url"],
    )
