"""A stateful GitHub over loopback HTTP, with real git and a webhook relay behind it.

It enforces tokens, permissions, paging, ETags, rate and body limits and the 422s of reviews, and can be told to fail.
"""

from support.github.routing import ADMIN_TOKEN, APP_TOKEN, BOT, READ_ONLY_TOKEN, REPOSITORY, WRITER_TOKEN
from support.github.site import FAULTS, GitHub

__all__ = ["ADMIN_TOKEN", "APP_TOKEN", "BOT", "FAULTS", "READ_ONLY_TOKEN", "REPOSITORY", "WRITER_TOKEN", "GitHub"]
