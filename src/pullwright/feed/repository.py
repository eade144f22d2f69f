"""The server's feed for a whole repository. A poll or a webhook stores a hint, and each hint leads to a sync."""

from dataclasses import replace
from itertools import chain, islice, takewhile

from pullwright.domain.activity import UNNAMED, Position, StoredHint
from pullwright.domain.errors import Forbidden
from pullwright.domain.pulls import PullRef
from pullwright.feed.changes import SyncResult
from pullwright.feed.ports import FeedForge, Positions, Store
from pullwright.feed.sync import sync
from pullwright.feed.timing import SERVER_TIMING, backoff_s

_DAY_S = 86400
# How long the state of a thread that does not change is kept.
KEPT_S = 30 * _DAY_S
# Every sync sees this key, so a hint that expects it causes no resync.
ONE_LOOK = "opened"
# An entry can show up in the list some time after its date.
_OVERLAP_S = 300
_MOST_REFUSALS = 30
_LONGEST_WAIT_AFTER_REFUSAL_S = 3600


def poll(forge: FeedForge, positions: Positions, repository: str, now: float) -> bool:
    """Store a hint for each thread that has changed since the last poll, and return whether there was any.

    The first poll sets the baseline. A poll of an idle repository is one conditional request.
    """
    updates = forge.updates()
    newest = list(islice(updates, 1))
    stored = positions.position(repository)
    present = forge.server_time() or now
    position = stored or Position(floor=present, at=present)
    since = max(position.floor, position.at - _OVERLAP_S)
    listed = list(takewhile(lambda update: update.time >= since, chain(newest, updates)))
    changed = [update.number for update in reversed(listed) if update.mark not in position.recent]
    if changed or not stored:
        at = max([position.at, *(update.time for update in listed)])
        recent = frozenset(update.mark for update in listed if update.time >= at - _OVERLAP_S)
        positions.advance(repository, Position(floor=position.floor, at=at, recent=recent), changed, UNNAMED, now)
    elif position.floor < present - KEPT_S - _DAY_S:
        # A day's margin, for the database's clock.
        positions.prune(repository, replace(position, floor=present - KEPT_S), present - KEPT_S - _DAY_S)
    return bool(changed)


def follow_hints(
    forge: FeedForge, store: Store, positions: Positions, ref: PullRef, now: float, *, with_checks: bool = False
) -> None:
    """Sync a thread that has stored hints, and then remove or postpone each hint.

    If the sync fails, its hints stay for a later try, and its error is raised.
    """
    hints = positions.hints(ref)
    # Of those that expect the same, the newest stands for all.
    newest = list({hint.expects: hint for hint in hints}.values())
    try:
        if positions.position(ref.repository) is None:
            poll(forge, positions, ref.repository, now)
        position = positions.position(ref.repository)
        outcome = sync(forge, store, ref, now, floor=position.floor if position else now, with_checks=with_checks)
    except Exception as error:
        _settle(positions, hints, {hint.seq: _wait_after_failure(hint, error) for hint in newest}, now)
        raise
    _settle(positions, hints, {hint.seq: _wait_after_sync(hint, outcome) for hint in newest}, now)


def _wait_after_failure(hint: StoredHint, error: Exception) -> float | None:
    """Return the seconds until a hint whose sync failed is tried again, or None to give it up."""
    if not isinstance(error, Forbidden):
        return backoff_s(hint.tries)
    # A thread that was deleted or moved is refused for good.
    return backoff_s(hint.tries, longest_s=_LONGEST_WAIT_AFTER_REFUSAL_S) if hint.tries < _MOST_REFUSALS else None


def _wait_after_sync(hint: StoredHint, outcome: SyncResult) -> float | None:
    """Return the seconds until the thread is synced again for this hint, or None if the hint is done."""
    if outcome.is_partial:
        return outcome.wait_s
    # The API may not show the item yet, or the item may come in the same second as the last one.
    if SERVER_TIMING.needs_resync(hint.expects, outcome.state.seen, hint.tries):
        return SERVER_TIMING.resync_waits_s[hint.tries]
    return None


def _settle(positions: Positions, hints: list[StoredHint], waits_s: dict[int, float | None], now: float) -> None:
    """Postpone the hints that have a wait in `waits_s`, which is keyed by `seq`, and remove the others."""
    due_at = {seq: now + wait_s for seq, wait_s in waits_s.items() if wait_s is not None}
    positions.settle([hint.seq for hint in hints if hint.seq not in due_at], due_at.items())
