"""Who may write to a repository."""

from collections.abc import Callable
from urllib.parse import quote

from pullwright.domain.errors import Forbidden
from pullwright.github.client import Json


def is_writer(get: Callable[[str], Json], repository: str, user: str) -> bool:
    """Whether a user has write access to a repository, according to GitHub's permission API alone.

    A user whom we may not ask about counts as a stranger, and so does every bot.
    """
    if not user or user.endswith("[bot]"):
        return False
    try:
        answer = get(f"/repos/{repository}/collaborators/{quote(user, safe='')}/permission")
    except Forbidden:
        return False
    return answer["permission"] in ("admin", "write")
