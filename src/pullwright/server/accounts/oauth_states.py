"""The `state` that ties a browser's return from GitHub to the user who sent it there."""

import hmac
import secrets
import time
from dataclasses import dataclass

from pullwright.store.database import Database
from pullwright.store.options import OptionStore


@dataclass(frozen=True)
class OneUseState:
    """Only the newest of one `name` holds."""

    database: Database
    name: str

    def begin(self, lasts_s: float, kept: str = "") -> str:
        """`kept` has no spaces, and stays on the server."""
        state = secrets.token_urlsafe(24)
        OptionStore(self.database).set(self.name, f"{state} {kept} {time.time() + lasts_s}")
        return state

    def use(self, state: str) -> str | None:
        """What was kept, once. None for a state that is wrong, used or expired."""
        options = OptionStore(self.database)
        with self.database.exclusively(f"state {self.name}"):
            ours, *kept, expires_at = (options.get(self.name) or " 0").split(" ")
            if float(expires_at) < time.time() or not hmac.compare_digest(ours.encode(), state.encode()):
                return None
            options.set(self.name, "")
        return "".join(kept)
