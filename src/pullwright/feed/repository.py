"""The feed for a whole repository. A poll or a webhook leaves a stored hint, and each hint leads to a sync."""

from dataclasses import replace
from itertools import chain, islice, takewhile

from pullwright.domain.activity import UNNAMED, Position
from pullwright.domain.errors import Forbidden
from pullwright.domain.pulls import PullRef
from pullwright.feed.ports import FeedForge, Positions, Store
from pullwright.feed.sync import sync

KEPT_S = 30 * 86400
# Every sync sees this key, so a hint that expects it gets no second look.
ONE_LOOK = "opened"
# An entry can show up in the list some time after its date.
_OVERLAP_S = 300
# Second looks: for an item that the API does not show yet, or one in the same second as the last.
_ECHOES_S, _UNNAMED_ECHOES = (2, 15, 60, 300), 2
_MOST_REFUSALS = 30


def poll(forge: FeedForge, positions: Positions, repository: str, now: float) -> bool:
    """Whether anything has changed. The first poll is the baseline. An idle one is one conditional request."""
    updates = forge.updates()
    newest = list(islice(updates, 1))
    stored, present = positions.position(repository), forge.server_time() or now
    position = stored or Position(floor=present, at=present)
    since = max(position.floor, position.at - _OVERLAP_S)
    listed = list(takewhile(lambda each: each.time >= since, chain(newest, updates)))
    changed = [each.number for each in reversed(listed) if each.mark not in position.recent]
    if changed or not stored:
        at = max([position.at, *(each.time for each in listed)])
        recent = frozenset(each.mark for each in listed if each.time >= at - _OVERLAP_S)
        positions.advance(repository, Position(floor=position.floor, at=at, recent=recent), changed, UNNAMED, now)
    elif position.floor < present - KEPT_S - 86400:
        # A day's margin, for the database's clock.
        positions.prune(repository, replace(position, floor=present - KEPT_S), present - KEPT_S - 86400)
    return bool(changed)


def follow_hints(
    forge: FeedForge, store: Store, positions: Positions, ref: PullRef, now: float, *, with_checks: bool = False
) -> None:
    """If the sync fails, its hints stay for a later try, and its error is raised."""
    hints = positions.hints(ref)
    # Of those that expect the same, the newest stands for all.
    newest = list({each.expects: each for each in hints}.values())
    try:
        if positions.position(ref.repository) is None:
            poll(forge, positions, ref.repository, now)
        position = positions.position(ref.repository)
        outcome = sync(forge, store, ref, now, floor=position.floor if position else now, with_checks=with_checks)
    except Exception as error:
        # A thread that was deleted or moved is refused for good.
        left = [each for each in newest if not isinstance(error, Forbidden) or each.tries < _MOST_REFUSALS]
        longest_s = 3600 if isinstance(error, Forbidden) else 60
        again = {each.seq: now + min(2 ** min(each.tries, 12), longest_s) for each in left}
        positions.settle([each.seq for each in hints if each.seq not in again], again.items())
        raise
    again = {
        each.seq: now + (outcome.wait_s if outcome.is_partial else _ECHOES_S[each.tries])
        for each in newest
        if outcome.is_partial
        or (
            each.expects not in outcome.state.seen
            and each.tries < (_UNNAMED_ECHOES if each.expects == UNNAMED else len(_ECHOES_S))
        )
    }
    positions.settle([each.seq for each in hints if each.seq not in again], again.items())
