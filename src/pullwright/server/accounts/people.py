"""Who is using the web app, and what they may see and do."""

from dataclasses import dataclass

from pullwright.server.accounts.github_users import GitHubUsers
from pullwright.store.users import Role, UserStore
from pullwright.store.visibility import EVERYTHING, Visibility


@dataclass(frozen=True, kw_only=True)
class Person:
    """A signed-in user of the web app. `name` is the one that is stored, and `shown_name` the one that people know."""

    name: str
    shown_name: str
    role: Role
    visibility: Visibility

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"

    @property
    def is_from_github(self) -> bool:
        """Whether they sign in with GitHub, as opposed to having been added by an admin."""
        return self.visibility.whole is not None

    def why_not_in(self, repository: str) -> str:
        """Return why they may not act in a repository, or an empty string if they may."""
        if not self.visibility.sees_all_of(repository):
            return "Only someone who may write to this repository on GitHub can do that."
        return A_VIEWER if self.role == "viewer" else ""


A_VIEWER = "You can look at things here, but not change them."


def find_person(users: UserStore, github_users: GitHubUsers, name: str) -> Person | None:
    """Return the user of this name with their role and what they may see, or None if they have lost all access.

    It raises ForgeError if GitHub must be asked and cannot be.
    """
    if not users.github_users(name=name):
        role = users.role(name)
        return role and Person(name=name, shown_name=name, role=role, visibility=EVERYTHING)
    if not (user := github_users.current(name)):
        return None
    writable = frozenset(repository for repository, access in user.access.items() if access == "write")
    visibility = Visibility(whole=writable, posted=frozenset(user.access) - writable)
    return Person(
        name=name, shown_name=f"@{user.login}", role="member" if writable else "viewer", visibility=visibility
    )
