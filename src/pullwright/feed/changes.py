"""The stored state and a reading of GitHub give the new state, and what happened in between. No I/O."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pullwright.domain.activity import PENDING, TALK, UNREADABLE, ActivityItem, ThreadState
from pullwright.domain.item_facts import ItemFacts
from pullwright.domain.pulls import Pull

NEW_HEAD_S = 300
_STUCK_S = 24 * 3600


@dataclass(frozen=True, kw_only=True)
class ForgeSnapshot:
    """Its lists were read one after another, from `began` to `ended` by GitHub's clock.

    `pushes` are the new ones. `resolved` is None if it could not be read.
    """

    pull: Pull
    story: Sequence[ActivityItem]
    pushes: Sequence[ActivityItem]
    checks: Mapping[str, Sequence[ActivityItem]]
    resolved: Mapping[str, str] | None
    began: float
    ended: float


@dataclass(frozen=True, kw_only=True)
class SyncResult:
    """`is_partial` asks for another sync, after `wait_s`."""

    state: ThreadState
    news: Sequence[ActivityItem]
    is_partial: bool = False
    wait_s: float = 0


def baseline(reading: ForgeSnapshot) -> ThreadState:
    """Everything so far counts as known."""
    pull = reading.pull
    blank = ThreadState(pull=pull, since=reading.began, heads={pull.head_sha: pull.updated_at})
    return compare(blank, replace(reading, began=reading.ended)).state


def compare(state: ThreadState, reading: ForgeSnapshot) -> SyncResult:
    now, pull = reading.ended, reading.pull
    traced = [*reading.pushes, *_story(state, reading), *_finished_checks(reading)]
    traced += _untraced_base_change(state, reading, traced)
    unseen = list({each.key: each for each in traced if each.key not in state.seen}.values())
    # What happened during the reading waits: something just before it may be missing from a list read earlier.
    ready = [each for each in unseen if each in reading.pushes or not reading.began < each.time <= now]
    is_partial = len(ready) < len(unseen)
    news = sorted((each for each in ready if each.kind), key=lambda each: each.time)
    pending = frozenset(commit for commit, items in reading.checks.items() if PENDING in latest(items).values())
    after = replace(
        state,
        pull=replace(pull, body=""),
        seen=state.seen | {each.key for each in ready},
        heads=_heads(state, reading, pending, is_partial),
        pending_heads=pending,
        talk=dict(Counter(each.kind for each in reading.story if each.kind in TALK)),
        unnamed_changes=state.unnamed_changes + len(reading.pushes),
    )
    if is_partial:
        # Nobody is to act on the checks' standing before all of their news is told.
        return SyncResult(state=replace(after, checks={"checks": PENDING}), news=news, is_partial=True)

    # These leave no trace, so they have no id or time but ours.
    untraced = [
        replace(each, key=f"{each.kind}:{state.since:.0f}-{after.unnamed_changes + n}")
        for n, each in enumerate([*_resolutions(state, reading), *_conflict(state, reading)])
    ]
    conflict = next((each for each in untraced if each.kind == "conflict"), state.conflict)
    after = replace(
        after,
        checks=latest(reading.checks.get(pull.head_sha, ())),
        resolved=state.resolved if reading.resolved is None else frozenset(reading.resolved),
        conflict=None if any(each.kind == "conflict_cleared" for each in untraced) else conflict,
        unnamed_changes=after.unnamed_changes + len(untraced),
    )
    return SyncResult(state=after, news=[*news, *untraced])


def busy_heads(state: ThreadState, now: float) -> list[str]:
    """Those that are new, or have a check pending."""
    return [each for each, since in state.heads.items() if each in state.pending_heads or now - since < NEW_HEAD_S]


def latest(checks: Sequence[ActivityItem]) -> dict[str, str]:
    """Each check's result, under a name that no other has."""
    results: dict[str, str] = {}
    for check in {each.facts.check: each for each in checks}.values():
        name = check.facts.name
        results[f"{name} ({len(results) + 1})" if name in results else name] = check.facts.result
    return results


def is_finished(check: ActivityItem) -> bool:
    return check.facts.result not in (PENDING, UNREADABLE)


def chain_pushes(state: ThreadState, pull: Pull, traces: Sequence[ActivityItem]) -> list[ActivityItem]:
    """From the head that we knew to the present one, through the pushes that left a trace.

    Where they leave a gap, one push with no actor fills it. Its kind is a guess.
    """
    head = state.pull.head_sha
    pushes: list[ActivityItem] = []
    befores, afters = [trace.facts.before for trace in traces], [trace.facts.commit for trace in traces]
    start = befores.index(head) if head in befores else _past_last(afters, head)
    # The branch can be ahead of the pull request.
    end = _past_last(afters, pull.head_sha) or (0 if head == pull.head_sha else len(traces))

    def gap(commit: str, time: float) -> ActivityItem:
        key = f"push:{state.since:.0f}-{state.unnamed_changes + len(pushes)}"
        return ActivityItem(key=key, kind="push", time=time, facts=ItemFacts(before=head, commit=commit, inferred=True))

    for trace in traces[start:end]:
        if trace.facts.before != head:
            pushes.append(gap(trace.facts.before, trace.time))
        pushes.append(trace)
        head = trace.facts.commit
    if head != pull.head_sha:
        pushes.append(gap(pull.head_sha, max([pull.updated_at, *(each.time for each in pushes)])))
    return pushes


def _past_last(commits: list[str], commit: str) -> int:
    return len(commits) - commits[::-1].index(commit) if commit in commits else 0


def _story(state: ThreadState, reading: ForgeSnapshot) -> Iterator[ActivityItem]:
    """A forced push is told from `pushes`. A merge also closes, which is no news."""
    kinds = [each.kind for each in reading.story]
    is_merged = reading.pull.is_merged or "merged" in kinds
    pushed = {each.key for each in reading.pushes}
    for n, item in enumerate(reading.story):
        is_untold = item.kind == "force_push" or (item.kind == "closed" and is_merged and "reopened" not in kinds[n:])
        if item.kind == "base_changed":
            # GitHub's entry names no branch. A state that an older release stored has not seen the earlier entries.
            is_untold, item = (
                item.time < int(state.since),
                replace(item, facts=ItemFacts(base=reading.pull.base_branch)),
            )
        if item.key not in pushed:
            yield replace(item, kind="") if is_untold else item


def _untraced_base_change(
    state: ThreadState, reading: ForgeSnapshot, traced: Sequence[ActivityItem]
) -> list[ActivityItem]:
    """Return a change of base that the timeline does not show yet. A required check depends on hearing of it."""
    pull = reading.pull
    if pull.base_branch == state.pull.base_branch or any(
        item.kind == "base_changed" and item.key not in state.seen for item in traced
    ):
        return []
    key = f"base_changed:{state.since:.0f}-{len(state.seen)}"
    return [
        ActivityItem(
            key=key,
            kind="base_changed",
            time=min(pull.updated_at, reading.began),
            facts=ItemFacts(base=pull.base_branch),
        )
    ]


def _finished_checks(reading: ForgeSnapshot) -> Iterator[ActivityItem]:
    """A commit may have been tested on another branch first. That is news only once it is pushed here."""
    pushed_at = {each.facts.commit: each.time for each in reversed(reading.pushes)}
    pushed_at.pop(reading.pushes[0].facts.before if reading.pushes else "", None)
    for commit, items in reading.checks.items():
        for item in filter(is_finished, items):
            yield replace(item, time=max(item.time, pushed_at.get(commit, 0)))


def _heads(state: ThreadState, reading: ForgeSnapshot, pending: frozenset[str], is_partial: bool) -> dict[str, float]:
    """A replaced head is followed until its checks have had time to start, and have finished."""
    now, heads = reading.ended, dict(state.heads)
    for commit in reading.checks.keys() - heads.keys():
        heads[commit] = now
    for push in reading.pushes:
        heads[push.facts.before] = heads[push.facts.commit] = now
    return {
        commit: since
        for commit, since in heads.items()
        if commit == reading.pull.head_sha
        or is_partial
        or now - since < (_STUCK_S if commit in pending else NEW_HEAD_S)
    }


def _resolutions(state: ThreadState, reading: ForgeSnapshot) -> Iterator[ActivityItem]:
    if state.resolved is None or reading.resolved is None:
        return
    for first in reading.story:
        id = first.facts.id
        if first.kind == "review_comment" and (id in state.resolved) != (id in reading.resolved):
            kind = "thread_resolved" if id in reading.resolved else "thread_unresolved"
            yield ActivityItem(
                key="",
                kind=kind,
                time=reading.ended,
                actor=reading.resolved.get(id, ""),
                link=first.link,
                facts=first.facts,
            )


def _conflict(state: ThreadState, reading: ForgeSnapshot) -> Iterator[ActivityItem]:
    pull = reading.pull
    if pull.is_open and pull.conflicts is not None and pull.conflicts != bool(state.conflict):
        kind = "conflict" if pull.conflicts else "conflict_cleared"
        yield ActivityItem(key="", kind=kind, time=reading.ended, facts=ItemFacts(base=pull.base_branch))
