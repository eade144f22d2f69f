"""The state of auto-fix on one pull request, and the pure functions that move it on."""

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
_MOST_KEPT = 100
_MOST_AT_ONCE = 25


@dataclass(frozen=True, kw_only=True)
class Switch:
    """Whether auto-fix is on for a pull request, and what it has yet to act on.

    It is stored as JSON, so a new field needs a default. `items` are the failures that still stand, and the open
    comments. Those from before `since`, and those already `handled`, start a round only once a writer `wants_now`.
    `rerun` names the checks that were run again. `settled` is the number of the last round that ended.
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
    """One attempt of auto-fix, with the failures and comments that it is to mend.

    A round that `gives_up` only says what is left. One that `is_asked_for` follows a writer's "now". If we have
    reviewed the pull request, such a round also `takes_findings`: it works on our own open findings.
    """

    number: int
    items: tuple[ActivityItem, ...]
    rerun: frozenset[str] = frozenset()
    gives_up: bool = False
    takes_findings: bool = False
    is_asked_for: bool = False


def after_command(switch: Switch, how: str, by: str, now: float) -> Switch:
    """Return the switch after a writer's command, where `how` is "on", "off" or "now".

    Turning it on again while it is on and has turns left changes nothing.
    """
    if how == "off":
        return replace(switch, is_on=False, wants_now=False)
    switch = switch if switch.is_on else replace(switch, is_on=True, by=by, since=int(now), turns=0)
    turns = switch.turns if switch.turns < MOST_TURNS else 0
    return replace(switch, turns=turns, wants_now=switch.wants_now or how == "now")


def after_event(switch: Switch, event: FeedEvent, me: str, bots: Collection[str]) -> Switch:
    """Return the switch with its `items` updated by an event of the feed. Our own check and posts never count."""
    item, kept = event.item, switch.items
    if item.kind in CHECKS and not is_our_check(item.facts.name, me):
        kept = tuple(old for old in kept if old.kind not in CHECKS or check_id(old) != check_id(item))
        if is_failure(item.facts.result):
            kept += (item,)
    elif item.kind == "review_comment" or (item.kind == "review" and item.facts.verdict != "approved"):
        is_new = item.key not in {old.key for old in kept} | switch.handled
        is_trusted = event.by_writer or is_listed(item.actor, bots)
        if item.body.strip() and is_new and is_trusted and not item.is_ours(me):
            kept += (item,)
    elif item.kind == "thread_resolved" and event.by_writer:
        resolved_thread = item.facts.id
        kept = tuple(old for old in kept if old.kind != "review_comment" or old.thread != resolved_thread)
    return replace(switch, items=kept[-_MOST_KEPT:])


def next_round(
    switch: Switch, state: ThreadState, me: str, now: float, *, has_findings: bool = False
) -> tuple[Switch, Round | None]:
    """Return the switch after starting the round that is due, and that round, or None if none is due.

    Call it only when no other job is running in the thread.
    """
    if not switch.is_on or not state.pull.is_open or switch.settled < switch.rounds:
        return switch, None
    due = [
        item
        for item in switch.items
        if (item.kind not in CHECKS or item.facts.commit == state.pull.head_sha)
        and (switch.wants_now or (item.time >= switch.since and item.key not in switch.handled))
    ][:_MOST_AT_ONCE]
    is_pending = any(result == PENDING and not is_our_check(name, me) for name, result in state.checks.items())
    has_overdue_comment = any(item.kind not in CHECKS and now - item.time >= PATIENCE_S for item in due)
    if is_pending and not has_overdue_comment:
        return switch, None
    takes_findings = switch.wants_now and (has_findings or any(is_our_check(name, me) for name in state.checks))
    if not due and not takes_findings:
        return replace(switch, wants_now=False), None
    gives_up = switch.turns >= MOST_TURNS
    after = replace(
        switch,
        is_on=not gives_up,
        wants_now=False,
        turns=switch.turns if gives_up else switch.turns + 1,
        rounds=switch.rounds + 1,
        handled=switch.handled | {item.key for item in due},
    )
    return after, Round(
        number=after.rounds,
        items=tuple(due),
        rerun=switch.rerun,
        gives_up=gives_up,
        takes_findings=takes_findings,
        is_asked_for=switch.wants_now,
    )


def after_round(switch: Switch, round: Round, *, took_turn: bool, rerun: Collection[str], halts: bool) -> Switch:
    """Return the switch after a round has ended. A second call for the same round changes nothing.

    A round that needed no model gives its turn back. One that `halts` leaves its comments open, and turns the switch
    off unless a writer has asked again meanwhile.
    """
    if switch.settled >= round.number:
        return switch
    gives_turn_back = not took_turn and not round.gives_up
    turns = max(0, switch.turns - 1 if gives_turn_back else switch.turns)
    answered = {item.key for item in round.items if item.kind not in CHECKS and took_turn and not halts}
    return replace(
        switch,
        settled=round.number,
        turns=turns,
        items=tuple(item for item in switch.items if item.key not in answered),
        rerun=switch.rerun | {*rerun},
        is_on=switch.is_on and (switch.wants_now or not halts),
    )


def put_back(switch: Switch, round: Round) -> Switch:
    """Return the switch as if the round had not been queued, so that its items are due again."""
    unhandled = replace(switch, handled=switch.handled - {item.key for item in round.items})
    return after_round(unhandled, round, took_turn=False, rerun=(), halts=False)


def open_comments(switch: Switch) -> int:
    return sum(item.kind not in CHECKS for item in switch.items)


def check_id(check: ActivityItem) -> str:
    """Return what identifies a check on one commit, across its reruns."""
    return f"{check.facts.commit} {check.facts.check}"


def is_failure(result: str) -> bool:
    """Whether a check's result is a failure that a fix could mend."""
    return result not in (*PASSING, *WAITING, *ABANDONED, UNREADABLE)


def is_our_check(name: str, me: str) -> bool:
    return name == CHECK_NAME or f"{name}[bot]".lower() == me.lower()
