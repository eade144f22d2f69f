"""Which agent works each account's threads, by the agent's id."""

from dataclasses import dataclass

import sqlalchemy as sa

from pullwright.store.database import Database
from pullwright.store.tables import bindings


@dataclass(frozen=True, kw_only=True)
class Binding:
    """The link between an account and the agent that works its threads.

    `setting` is the account's `agent` key as it was last read. `offered_agent` waits for its owner to agree. Once the
    binding `is_resolved`, the setting is not looked up again until it changes.
    """

    account: str
    setting: str
    is_resolved: bool = False
    agent: str | None = None
    offered_agent: str | None = None


class BindingStore:
    """Reads and writes each account's binding."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> dict[str, Binding]:
        return {row.account: Binding(**row._asdict()) for row in self._db.rows(sa.select(bindings))}

    def put(self, binding: Binding) -> None:
        self._db.put(bindings, {"account": binding.account}, vars(binding))
