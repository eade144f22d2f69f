"""The API for the web app's users, which is for admins."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pullwright.domain.errors import UsageError
from pullwright.server.accounts.users import remove_user, sign_in_link
from pullwright.server.web.dependencies import Admin, Server, Who
from pullwright.server.web.errors import Refusal
from pullwright.server.web.fields import Text
from pullwright.store.audit import AuditLog
from pullwright.store.users import Role, UserStore

router = APIRouter(tags=["settings"])


class UserState(BaseModel):
    name: str = Field(description="`@login` for someone who signs in with GitHub.")
    role: Role
    from_github: bool


class NewUser(BaseModel):
    name: Text = Field(max_length=100)
    role: Role


class UserChanges(BaseModel):
    role: Role


@router.get("/me")
def me(who: Who) -> UserState:
    return UserState(name=who.shown_name, role=who.role, from_github=who.is_from_github)


@router.get("/users")
def users(server: Server, _: Admin) -> list[UserState]:
    store = UserStore(server.database)
    return [
        *(UserState(name=name, role=role, from_github=False) for name, role in store.roles().items()),
        *(
            UserState(
                name=f"@{user.login}", role="member" if "write" in user.access.values() else "viewer", from_github=True
            )
            for user in store.github_users().values()
        ),
    ]


@router.post("/users", status_code=201)
def add_user(server: Server, admin: Admin, body: NewUser) -> dict[str, str]:
    """Adds a user, and answers their one-time sign-in `link`."""
    name = body.name.strip()
    with server.database.transaction():
        UserStore(server.database).add(name, body.role)
        AuditLog(server.database).add(admin.shown_name, "added", f"the user {name}, as {body.role}")
        return {"link": sign_in_link(server.database, name, server.setup.environ)}


@router.patch("/users/{name}")
def change_user(server: Server, admin: Admin, name: Text, body: UserChanges) -> UserState:
    store = UserStore(server.database)
    with server.database.exclusively("roles"):
        if _stored_name(store, name) != name:
            raise Refusal(409, "conflict", f"{name} signs in with GitHub, which decides what they may do.")
        if store.role(name) != body.role:
            _keep_an_admin(store, name)
            store.set_role(name, body.role)
            AuditLog(server.database).add(admin.shown_name, "changed", f"the role of {name} to {body.role}")
    return UserState(name=name, role=body.role, from_github=False)


@router.delete("/users/{name}", status_code=204)
def delete_user(server: Server, admin: Admin, name: Text) -> None:
    """Removes a user with their sessions, tokens, agents and memories."""
    store = UserStore(server.database)
    with server.database.exclusively("roles"):
        stored = _stored_name(store, name)
        _keep_an_admin(store, stored)
        store.set_role(stored, "viewer")
    remove_user(server.database, server.connections, stored)
    AuditLog(server.database).add(admin.shown_name, "removed", f"the user {name}")


def _stored_name(store: UserStore, name: str) -> str:
    """Return the name under which a user is stored, which for a GitHub user is not the one that is shown."""
    try:
        return store.find(name)
    except UsageError as error:
        raise Refusal(404, "not_found", error.cause) from None


def _keep_an_admin(store: UserStore, leaving: str) -> None:
    """Refuse to demote or remove the only admin."""
    if [name for name, role in store.roles().items() if role == "admin"] == [leaving]:
        raise Refusal(409, "conflict", f"{leaving} is the only admin. Make someone else an admin first.")
