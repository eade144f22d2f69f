"""One repository's rules, kept and proposed."""

import time

import sqlalchemy as sa

from pullwright.domain.memories import Rule
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import rules


class RuleStore:
    """Reads and writes one repository's rules."""

    def __init__(self, database: Database, host: str, repository: str) -> None:
        self._db, self._own = database, {"host": host, "repository": repository.lower()}

    def all(self) -> list[Rule]:
        query = sa.select(rules.c.rule).filter_by(**self._own).order_by(rules.c.created_at, rules.c.id)
        return [values.load(Rule, row.rule) for row in self._db.rows(query)]

    def kept(self) -> tuple[Rule, ...]:
        """Return the rules that are in force, without those that are only proposed."""
        return tuple(rule for rule in self.all() if rule.proposed_in is None)

    def propose(self, rule: Rule) -> None:
        """Store a rule, unless it is there already. One text may be proposed in several threads."""
        id = rule.id if rule.proposed_in is None else f"{rule.id}:{rule.proposed_in}"
        self._db.insert_new(rules, self._own | {"id": id, "rule": values.dump(rule), "created_at": time.time()})

    def keep(self, rule: Rule) -> None:
        """Store a rule in place of all its proposals."""
        with self._db.transaction():
            self.remove(rule.id)
            self.propose(rule)

    def remove(self, id: str) -> bool:
        """Delete a rule and all its proposals, and return whether there were any."""
        return bool(self._db.run(sa.delete(rules).filter_by(**self._own).where(sa.func.substr(rules.c.id, 1, 8) == id)))


def repositories_with_rules(database: Database, host: str) -> list[str]:
    query = sa.select(rules.c.repository).filter_by(host=host).distinct().order_by(rules.c.repository)
    return [row.repository for row in database.rows(query)]
