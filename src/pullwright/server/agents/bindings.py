"""Which agent works each account's threads. An agent's memories can reach public replies, so its owner has a say."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pullwright.server.config import Account
from pullwright.store.agents import Agent, AgentStore
from pullwright.store.bindings import Binding, BindingStore
from pullwright.store.database import Database
from pullwright.store.users import UserStore


@dataclass(frozen=True)
class Bindings:
    """Reads and changes which agent is bound to each account, and which has been offered the account."""

    database: Database
    accounts: Mapping[str, Account]

    def all(self) -> dict[str, Binding]:
        stored = BindingStore(self.database).all()
        return {name: stored.get(name) or Binding(account=name, setting="") for name in self.accounts}

    def agent_of(self, account: str) -> Agent | None:
        binding = self.all().get(account)
        return AgentStore(self.database).get(binding.agent) if binding and binding.agent else None

    def worked_by(self, agent: Agent) -> list[str]:
        """Return the names of the accounts whose threads the agent works."""
        return [name for name, binding in self.all().items() if binding.agent == agent.id]

    def offered_to(self, agent: Agent) -> list[str]:
        """Return the names of the accounts that wait for this agent's owner to agree."""
        return [name for name, binding in self.all().items() if binding.offered_agent == agent.id]

    def resolve(self) -> None:
        """Look up each `agent` setting that is new, or that has named no agent so far."""
        with self.database.exclusively("bindings"):
            for name, binding in self.all().items():
                setting = self.accounts[name].agent
                if binding.setting != setting or not binding.is_resolved:
                    BindingStore(self.database).put(self._look_up(name, setting, is_new=binding.setting != setting))

    def pick(self, account: str, agent: Agent | None, admin: str) -> None:
        """Bind the admin's own agent, or none, at once. Another user's agent is only offered to its owner."""
        with self.database.exclusively("bindings"):
            binding = replace(self.all()[account], is_resolved=True, offered_agent=None)
            if agent is None or agent.owner == admin:
                binding = replace(binding, agent=agent.id if agent else None)
            elif agent.id != binding.agent:
                binding = replace(binding, offered_agent=agent.id)
            BindingStore(self.database).put(binding)

    def agree(self, account: str, agent: Agent) -> bool:
        """Take up an offer. Return False if there is none."""
        with self.database.exclusively("bindings"):
            if is_offered := account in self.offered_to(agent):
                BindingStore(self.database).put(replace(self.all()[account], agent=agent.id, offered_agent=None))
        return is_offered

    def withdraw(self, account: str, agent: Agent) -> bool:
        """Decline an offer, or end a binding. Return False if there is neither."""
        with self.database.exclusively("bindings"):
            if account in self.offered_to(agent):
                BindingStore(self.database).put(replace(self.all()[account], offered_agent=None))
            elif account in self.worked_by(agent):
                BindingStore(self.database).put(replace(self.all()[account], agent=None))
            else:
                return False
        return True

    def _look_up(self, account: str, setting: str, *, is_new: bool) -> Binding:
        """Bind an admin's agent, and offer anyone else's. Only an admin can claim a name that was left open."""
        agents, roles = AgentStore(self.database), UserStore(self.database).roles()
        candidates = [by_id] if (by_id := agents.get(setting)) else agents.named(setting)
        unbound = Binding(account=account, setting=setting)
        if of_an_admin := next((agent for agent in candidates if roles.get(agent.owner) == "admin"), None):
            return replace(unbound, is_resolved=True, agent=of_an_admin.id)
        return replace(unbound, is_resolved=True, offered_agent=candidates[0].id) if candidates and is_new else unbound
