"""The `state` that ties a browser's return from GitHub to the user who sent it there."""

import hmac
import secrets
import time
from dataclasses import dataclass

from pullwright.store.database import Database
from pullwright.store.options import OptionStore


@dataclass(frozen=True)
class OneUseState:
    """A random OAuth `state` that can be used once. A new one replaces any earlier one of the same `name`."""

    database: Database
    name: str

    def begin(self, lasts_s: float, kept: str = "") -> str:
        """Store and return a new state. `kept` is stored with it, stays on the server, and must have no spaces."""
        state = secrets.token_urlsafe(24)
        OptionStore(self.database).set(self.name, f"{state} {kept} {time.time() + lasts_s}")
        return state

    def use(self, state: str) -> str | None:
        """Use up the state and return what was kept with it, or return None if it is wrong, used or expired."""
        options = OptionStore(self.database)
        with self.database.exclusively(f"state {self.name}"):
            expected, *kept, expires_at = (options.get(self.name) or " 0").split(" ")
            if float(expires_at) < time.time() or not hmac.compare_digest(expected.encode(), state.encode()):
                return None
            options.set(self.name, "")
        return "".join(kept)
