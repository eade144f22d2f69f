"""Storing each thread's auto-fix switch in the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import sqlalchemy as sa

from pullwright.autofix.switch import Switch
from pullwright.domain.pulls import PullRef
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.tables import autofixes, threads


@dataclass
class Held:
    """Holds a switch while it is being changed. Assign to `switch` to have the new one stored."""

    switch: Switch


def switch_of(database: Database, thread: str) -> Switch | None:
    rows = database.rows(sa.select(autofixes.c.switch).filter_by(thread=thread))
    return values.load(Switch, rows[0].switch) if rows else None


@contextmanager
def changing_switch(database: Database, thread: str) -> Iterator[Held]:
    """Lock a thread's auto-fix state, its `Switch`, so that the block can change it.

    To change it, assign to `switch` of the holder that is yielded. It is stored when the block ends, in one
    transaction with whatever else the block stores.
    """
    with database.exclusively(f"autofix {thread}"):
        before = switch_of(database, thread)
        yield (held := Held(before or Switch()))
        if held.switch != before:
            row = {"is_on": held.switch.is_on, "switch": values.dump(held.switch)}
            database.put(autofixes, {"thread": thread}, row)


def release_round(database: Database, thread: str) -> None:
    """Turn the switch off after a round that could not run at all, so that a writer can start it again."""
    with changing_switch(database, thread) as held:
        held.switch = replace(held.switch, is_on=False, settled=held.switch.rounds)


def switched_on(database: Database, host: str) -> dict[PullRef, str]:
    """Return the open pull requests whose switch is on, each with its thread's id."""
    query = (
        sa.select(threads)
        .join_from(threads, autofixes)
        .where(autofixes.c.is_on, ~threads.c.is_closed, threads.c.host == host)
    )
    return {PullRef(row.repository, row.number): row.id for row in database.rows(query)}
