"""A person's own GitHub account: how it is connected, and what of it is public."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The public profile of a GitHub user."""

    login: str
    name: str | None
    bio: str | None
    company: str | None
    location: str | None
    site: str | None
    followers: int


@dataclass(frozen=True, kw_only=True)
class Repo:
    """One of a user's public repositories. `pinned` means that their profile shows it."""

    key: str
    pinned: bool
    language: str | None
    stars: int
    topics: tuple[str, ...]
    url: str


@dataclass(frozen=True)
class Catalog:
    """What of an account its owner may seed an agent with: the profile, and pinned and recent repositories."""

    profile: Profile
    repos: tuple[Repo, ...]


@dataclass(frozen=True, kw_only=True)
class Membership:
    """A repository that a person owns, or has been let into."""

    repository: str
    is_private: bool
    may_push: bool


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The parts of a `Catalog` that the owner has chosen to seed an agent with."""

    profile: bool
    repos: tuple[str, ...]
    readmes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class AccountConnection:
    """A person's connected GitHub account, with its encrypted token.

    `scopes` is None where GitHub names none, as for a fine-grained token. `is_expired` is set once GitHub refuses the
    token.
    """

    username: str
    method: Literal["token", "oauth"]
    scopes: tuple[str, ...] | None
    connected_at: float
    sealed_token: str
    is_expired: bool = False
