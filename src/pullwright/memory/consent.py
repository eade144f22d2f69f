"""An owner's consent to seeding an agent: the limit of one seed in six hours, storing a seed, and revoking it.

Whatever changes one user's agents holds that user's lock, so a seed is stored wholly before a revocation or not at all.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from pullwright.domain.accounts import AccountConnection, Selection
from pullwright.domain.errors import PullwrightError
from pullwright.domain.memories import Memory, tool_key_prefix
from pullwright.store import values
from pullwright.store.agents import Agent, AgentStore, stamp
from pullwright.store.connections import ConnectionStore
from pullwright.store.conversations import remove_entries
from pullwright.store.database import Database
from pullwright.store.memories import MemoryStore

SOURCE = "github_seed"
WINDOW_S = 6 * 3600


class AgentGone(PullwrightError):
    """The agent has been deleted, or is not this user's."""

    def __init__(self) -> None:
        super().__init__("You have no such agent.")


class Withdrawn(PullwrightError):
    """The owner withdrew their consent while a seed was running."""

    def __init__(self) -> None:
        super().__init__("The seed was revoked while it ran, so nothing was stored.")


class TooSoon(PullwrightError):
    """The agent may not be seeded again before `retry_at`."""

    def __init__(self, cause: str, retry_at: float) -> None:
        super().__init__(cause)
        self.retry_at = retry_at


@dataclass(frozen=True)
class Consent:
    """Makes the changes to agents' memories that depend on their owner's consent, each under the owner's lock.

    An agent's `consent` is a stamp that changes with each revocation, by which running work notices one.
    """

    database: Database

    @contextmanager
    def over(self, agent: Agent) -> Iterator[Agent]:
        """Take the owner's lock in a transaction, and yield the agent as it is now. Raises AgentGone."""
        with self.of(agent.owner):
            now = AgentStore(self.database).get(agent.id)
            if now is None or now.created_at != agent.created_at:
                raise AgentGone
            yield now

    def of(self, user: str) -> AbstractContextManager[object]:
        """Return a transaction that holds the lock on a user's agents."""
        return self.database.exclusively(f"memory {user}")

    @contextmanager
    def window(self, agent: Agent, now: float) -> Iterator[None]:
        """Mark the agent as being seeded for the length of the block. Raises TooSoon or Withdrawn.

        Only `store` starts the six hours, so a seed that fails can be tried again at once.
        """
        agents = AgentStore(self.database)
        with self.over(agent) as current:
            if (retry_at := (current.charged_at or 0) + WINDOW_S) > now:
                raise TooSoon("An agent is seeded once in six hours.", retry_at)
            if (current.seeding_since or 0) + WINDOW_S > now:
                raise TooSoon("This agent is being seeded now.", now + 60)
            if current.consent != agent.consent:
                raise Withdrawn
            agents.update(agent.id, seeding_since=now)
        try:
            yield
        finally:
            agents.end_seeding(id=agent.id, seeding_since=now)

    def check(self, agent: Agent) -> None:
        """Raise Withdrawn if the owner has revoked the seed or disconnected since `agent` was read."""
        with self.over(agent) as current:
            if current.consent != agent.consent:
                raise Withdrawn

    def store(
        self, agent: Agent, facts: Sequence[Memory], selection: Selection, readmes_read: Sequence[str], now: float
    ) -> None:
        """Replace the agent's seeded memories with these facts, unless its owner has withdrawn consent meanwhile."""
        memories = MemoryStore(self.database, agent.id)
        with self.of(agent.owner):
            self.check(agent)
            memories.remove(source=SOURCE)
            memories.add(facts)
            seed = {"charged_at": now, "seeded_at": now, "selection": values.dump(selection), "seeding_since": None}
            AgentStore(self.database).update(agent.id, readmes_read="\n".join(readmes_read), **seed)
        self.database.scrub()

    def revoke(self, agent: Agent) -> int:
        """Delete the agent's seeded memories, and return how many there were. The six-hour wait goes on."""
        with self.over(agent):
            deleted = self._revoke(agent)
        self.database.scrub()
        return deleted

    def disconnect(self, user: str) -> tuple[AccountConnection | None, int]:
        """Remove a user's connection and revoke all their seeds. Return it and the number of deleted memories."""
        connections = ConnectionStore(self.database)
        with self.of(user):
            connection = connections.get(user)
            connections.put(user, None)
            deleted = sum(map(self._revoke, AgentStore(self.database).of(user)))
        self.database.scrub()
        return connection, deleted

    def renew(self, user: str) -> None:
        """Give the user's agents a new consent stamp, so that seeds that are running store nothing."""
        for agent in AgentStore(self.database).of(user):
            AgentStore(self.database).update(agent.id, consent=stamp())

    def delete(self, agent: Agent) -> None:
        """Delete an agent with its memories."""
        with self.over(agent):
            self._revoke(agent)
            AgentStore(self.database).remove(agent.id)
        self.database.scrub()

    def clean_up_after(self, agent: Agent) -> None:
        """Remove the stored tool calls that may quote the agent's seed, if that was revoked since `agent` was read."""
        try:
            self.check(agent)
        except (Withdrawn, AgentGone):
            remove_entries(self.database, tool_key_prefix(agent.id))
            self.database.scrub()

    def _revoke(self, agent: Agent) -> int:
        remove_entries(self.database, tool_key_prefix(agent.id))
        AgentStore(self.database).update(agent.id, consent=stamp(), seeded_at=None, selection=None, readmes_read=None)
        return MemoryStore(self.database, agent.id).remove(source=SOURCE)
