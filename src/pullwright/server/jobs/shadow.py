"""Which repositories are in shadow mode. The answer that GitHub last gave is stored, for pages to show."""

from pullwright.app.engine.shadow import repository_wants_shadow
from pullwright.domain.errors import Forbidden
from pullwright.domain.pulls import PullRef
from pullwright.server.accounts.served_repositories import Accounts, ServedRepository
from pullwright.store.database import Database
from pullwright.store.options import OptionStore


def was_in_shadow(database: Database, served: ServedRepository) -> bool:
    """Whether the repository was in shadow mode when we last looked."""
    return served.account.shadow or bool(OptionStore(database).get(_option_name(served)))


def is_in_shadow(database: Database, accounts: Accounts, served: ServedRepository) -> bool:
    """Whether the repository is in shadow mode now, by its account's setting or else by its config on GitHub.

    The config's answer is stored. It may raise ForgeError.
    """
    if served.account.shadow:
        return True
    try:
        # The config is the repository's, so any thread's number will do.
        api = accounts.thread_api(served, PullRef(served.repository, 1))
        is_on = repository_wants_shadow(api, did_before=was_in_shadow(database, served))
    except Forbidden:
        return was_in_shadow(database, served)
    if is_on != was_in_shadow(database, served):
        OptionStore(database).set(_option_name(served), "on" if is_on else "")
    return is_on


def _option_name(served: ServedRepository) -> str:
    return f"shadow {served.repository}"
