"""What the parts of the stand-in share."""

from dataclasses import dataclass, field

from support import github_specs

REPOSITORY = "octo/shop"
BOT = "github-actions[bot]"
APP_TOKEN, READ_ONLY_TOKEN, WRITER_TOKEN, ADMIN_TOKEN = (
    f"{kind}_{name:z<40}" for kind, name in (("ghs", "app"), ("ghs", "read"), ("ghp", "writer"), ("ghp", "owner"))
)
R = "/repos/{owner}/{repo}"
ROUTES = []


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        github_specs.check_error({"message": message})
        self.answer = status, {"message": message}, headers or {}


@dataclass
class Caller:
    login: str
    can_write: bool
    query: dict = field(default_factory=dict)
    body: dict | None = None
    undescribed: dict = field(default_factory=dict)
    only: list | None = None

    def reaches(self, repository):
        return self.only is None or repository.partition("/")[2] in self.only

    @property
    def is_app(self):
        return self.login.endswith("[bot]")


def route(method, template, status=200):
    def register(handler):
        ROUTES.append((method, template, github_specs.pattern(template), status, handler))
        return handler

    return register


def user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def public(record):
    """Keys that start with an underscore are the stand-in's own state."""
    return {key: value for key, value in record.items() if not key.startswith("_")}
