"""A pull request's auto-fix switch, with what it has heard from the feed and not yet acted on. No I/O."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from pullwright.domain.activity import (
    ABANDONED,
    PASSING,
    PENDING,
    UNREADABLE,
    WAITING,
    ActivityItem,
    FeedEvent,
    ThreadState,
)
from pullwright.domain.pulls import CHECK_NAME
from pullwright.threads.transcript import is_listed

MOST_TURNS = 3
# How long comments wait for checks that do not end.
PATIENCE_S = 15 * 60
CHECKS = ("workflow_run", "check_suite", "status")
_MOST_KEPT, _MOST_AT_ONCE = 100, 25


@dataclass(frozen=True, kw_only=True)
class Switch:
    """Stored as JSON, so a new field needs a default.

    `items` are failures that still stand, and open comments. Those from before `since`, and those `handled`, act only
    once a writer `wants_now`. `rerun` names the checks that were run again. `settled` is the last round that ended.
    """

    is_on: bool = False
    by: str = ""
    since: float = 0
    turns: int = 0
    wants_now: bool = False
    items: tuple[ActivityItem, ...] = ()
    handled: frozenset[str] = frozenset()
    rerun: frozenset[str] = frozenset()
    rounds: int = 0
    settled: int = 0


@dataclass(frozen=True, kw_only=True)
class Round:
    """What one round is about. If it `gives_up`, it only says what is left.

    One that `is_asked_for` follows a writer's "now". It then `takes_findings`, if we have reviewed: our open ones.
    """

    number: int
    items: tuple[ActivityItem, ...]
    rerun: frozenset[str] = frozenset()
    gives_up: bool = False
    takes_findings: bool = False
    is_asked_for: bool = False


def turned(switch: Switch, how: str, by: str, now: float) -> Switch:
    """`how` is on, off or now. Turning it on again while it is on and has turns left changes nothing."""
    if how == "off":
        return replace(switch, is_on=False, wants_now=False)
    switch = switch if switch.is_on else replace(switch, is_on=True, by=by, since=int(now), turns=0)
    turns = switch.turns if switch.turns < MOST_TURNS else 0
    return replace(switch, turns=turns, wants_now=switch.wants_now or how == "now")


def heard(switch: Switch, event: FeedEvent, me: str, bots: Collection[str]) -> Switch:
    """Our own check and our own posts never count."""
    item, kept = event.item, switch.items
    if item.kind in CHECKS and not is_our_check(item.facts.name, me):
        kept = tuple(each for each in kept if each.kind not in CHECKS or check_id(each) != check_id(item))
        kept += (item,) if is_failure(item.facts.result) else ()
    elif item.kind == "review_comment" or (item.kind == "review" and item.facts.verdict != "approved"):
        is_new = item.body.strip() and item.key not in {each.key for each in kept} | switch.handled
        kept += (item,) if is_new and not item.is_ours(me) and (event.by_writer or is_listed(item.actor, bots)) else ()
    elif item.kind == "thread_resolved" and event.by_writer:
        first = item.facts.id
        kept = tuple(each for each in kept if each.kind != "review_comment" or each.thread != first)
    return replace(switch, items=kept[-_MOST_KEPT:])


def next_round(
    switch: Switch, state: ThreadState, me: str, now: float, *, has_findings: bool = False
) -> tuple[Switch, Round | None]:
    """Return the switch as it is after starting the round that is due in a free thread, and that round."""
    if not switch.is_on or not state.pull.is_open or switch.settled < switch.rounds:
        return switch, None
    due = [
        each
        for each in switch.items
        if (each.kind not in CHECKS or each.facts.commit == state.pull.head_sha)
        and (switch.wants_now or (each.time >= switch.since and each.key not in switch.handled))
    ][:_MOST_AT_ONCE]
    is_pending = any(result == PENDING and not is_our_check(name, me) for name, result in state.checks.items())
    if is_pending and not any(each.kind not in CHECKS and now - each.time >= PATIENCE_S for each in due):
        return switch, None
    takes_findings = switch.wants_now and (has_findings or any(is_our_check(name, me) for name in state.checks))
    if not due and not takes_findings:
        return replace(switch, wants_now=False), None
    keys, gives_up = {each.key for each in due}, switch.turns >= MOST_TURNS
    after = replace(
        switch,
        is_on=not gives_up,
        wants_now=False,
        turns=switch.turns + (not gives_up),
        rounds=switch.rounds + 1,
        handled=switch.handled | keys,
    )
    return after, Round(
        number=after.rounds,
        items=tuple(due),
        rerun=switch.rerun,
        gives_up=gives_up,
        takes_findings=takes_findings,
        is_asked_for=switch.wants_now,
    )


def settled(switch: Switch, round: Round, *, took_turn: bool, rerun: Collection[str], halts: bool) -> Switch:
    """A round that needed no model gives its turn back. A second call does nothing.

    One that halts leaves its comments open, and the switch off unless a writer has asked again meanwhile.
    """
    if switch.settled >= round.number:
        return switch
    turns = max(0, switch.turns - (not took_turn and not round.gives_up))
    answered = {each.key for each in round.items if each.kind not in CHECKS and took_turn and not halts}
    return replace(
        switch,
        settled=round.number,
        turns=turns,
        items=tuple(each for each in switch.items if each.key not in answered),
        rerun=switch.rerun | {*rerun},
        is_on=switch.is_on and (switch.wants_now or not halts),
    )


def put_back(switch: Switch, round: Round) -> Switch:
    """As if the round had not been queued."""
    unhandled = replace(switch, handled=switch.handled - {each.key for each in round.items})
    return settled(unhandled, round, took_turn=False, rerun=(), halts=False)


def open_comments(switch: Switch) -> int:
    return sum(each.kind not in CHECKS for each in switch.items)


def check_id(check: ActivityItem) -> str:
    return f"{check.facts.commit} {check.facts.check}"


def is_failure(result: str) -> bool:
    """One that a fix could mend."""
    return result not in (*PASSING, *WAITING, *ABANDONED, UNREADABLE)


def is_our_check(name: str, me: str) -> bool:
    return name == CHECK_NAME or f"{name}[bot]".lower() == me.lower()
