"""Comparing a thread's stored state with a snapshot from the forge, to get its new state and events. No I/O."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pullwright.domain.activity import PENDING, TALK, UNREADABLE, ActivityItem, ThreadState
from pullwright.domain.item_facts import ItemFacts
from pullwright.domain.pulls import Pull

# How long a new head's checks may take to appear, and how long a pending check of a replaced head is followed.
NEW_HEAD_S = 300
_STUCK_S = 24 * 3600


@dataclass(frozen=True, kw_only=True)
class ForgeSnapshot:
    """Everything that one sync has read from the forge about a thread.

    Its lists were read one after another, from `began` to `ended` by GitHub's clock. `story` is the timeline, and
    `pushes` are only the new ones. `resolved` is None if it could not be read.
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
    """A thread's new state, and the items that are new. `is_partial` asks for another sync after `wait_s`."""

    state: ThreadState
    news: Sequence[ActivityItem]
    is_partial: bool = False
    wait_s: float = 0


def baseline(snapshot: ForgeSnapshot) -> ThreadState:
    """Return a thread's first state, in which everything so far counts as seen."""
    pull = snapshot.pull
    blank = ThreadState(pull=pull, since=snapshot.began, heads={pull.head_sha: pull.updated_at})
    return compare(blank, replace(snapshot, began=snapshot.ended)).state


def compare(state: ThreadState, snapshot: ForgeSnapshot) -> SyncResult:
    """Return the thread's new state, and the items in the snapshot that the stored state has not seen."""
    now, pull = snapshot.ended, snapshot.pull
    traced = [*snapshot.pushes, *_timeline_items(state, snapshot), *_finished_checks(snapshot)]
    traced += _untraced_base_change(state, snapshot, traced)
    unseen = list({item.key: item for item in traced if item.key not in state.seen}.values())
    # An item from while the lists were read waits: one just before it may be missing from a list read earlier.
    ready = [item for item in unseen if item in snapshot.pushes or not snapshot.began < item.time <= now]
    is_partial = len(ready) < len(unseen)
    news = sorted((item for item in ready if item.kind), key=lambda item: item.time)
    pending = frozenset(commit for commit, items in snapshot.checks.items() if PENDING in latest(items).values())
    after = replace(
        state,
        pull=replace(pull, body=""),
        seen=state.seen | {item.key for item in ready},
        heads=_followed_heads(state, snapshot, pending, is_partial),
        pending_heads=pending,
        talk=dict(Counter(item.kind for item in snapshot.story if item.kind in TALK)),
        unnamed_changes=state.unnamed_changes + len(snapshot.pushes),
    )
    if is_partial:
        # Nobody is to act on the checks' overall result before all of their events are reported.
        return SyncResult(state=replace(after, checks={"checks": PENDING}), news=news, is_partial=True)

    # These leave no trace, so they have no id or time but ours.
    untraced = [
        replace(item, key=f"{item.kind}:{state.since:.0f}-{after.unnamed_changes + index}")
        for index, item in enumerate([*_resolutions(state, snapshot), *_conflict(state, snapshot)])
    ]
    conflict = next((item for item in untraced if item.kind == "conflict"), state.conflict)
    after = replace(
        after,
        checks=latest(snapshot.checks.get(pull.head_sha, ())),
        resolved=state.resolved if snapshot.resolved is None else frozenset(snapshot.resolved),
        conflict=None if any(item.kind == "conflict_cleared" for item in untraced) else conflict,
        unnamed_changes=after.unnamed_changes + len(untraced),
    )
    return SyncResult(state=after, news=[*news, *untraced])


def busy_heads(state: ThreadState, now: float) -> list[str]:
    """Return the followed head commits that are new or have a check pending."""
    return [
        commit for commit, since in state.heads.items() if commit in state.pending_heads or now - since < NEW_HEAD_S
    ]


def latest(checks: Sequence[ActivityItem]) -> dict[str, str]:
    """Return each check's latest result by its name. A name that is taken already gets a number."""
    results: dict[str, str] = {}
    for check in {check.facts.check: check for check in checks}.values():
        name = check.facts.name
        results[f"{name} ({len(results) + 1})" if name in results else name] = check.facts.result
    return results


def is_finished(check: ActivityItem) -> bool:
    return check.facts.result not in (PENDING, UNREADABLE)


def chain_pushes(state: ThreadState, pull: Pull, traces: Sequence[ActivityItem]) -> list[ActivityItem]:
    """Return the pushes that lead from the stored head to the present one, given those that left a trace.

    Where the traces leave a gap, one push with no actor fills it. Its kind is a guess.
    """
    head = state.pull.head_sha
    pushes: list[ActivityItem] = []
    befores = [trace.facts.before for trace in traces]
    afters = [trace.facts.commit for trace in traces]
    start = befores.index(head) if head in befores else _index_after_last(afters, head)
    # The branch can be ahead of the pull request.
    end = _index_after_last(afters, pull.head_sha) or (0 if head == pull.head_sha else len(traces))

    def gap(commit: str, time: float) -> ActivityItem:
        key = f"push:{state.since:.0f}-{state.unnamed_changes + len(pushes)}"
        return ActivityItem(key=key, kind="push", time=time, facts=ItemFacts(before=head, commit=commit, inferred=True))

    for trace in traces[start:end]:
        if trace.facts.before != head:
            pushes.append(gap(trace.facts.before, trace.time))
        pushes.append(trace)
        head = trace.facts.commit
    if head != pull.head_sha:
        pushes.append(gap(pull.head_sha, max([pull.updated_at, *(push.time for push in pushes)])))
    return pushes


def _index_after_last(commits: list[str], commit: str) -> int:
    """Return the index after the commit's last occurrence, or 0 if it does not occur."""
    return len(commits) - commits[::-1].index(commit) if commit in commits else 0


def _timeline_items(state: ThreadState, snapshot: ForgeSnapshot) -> Iterator[ActivityItem]:
    """Yield the timeline's items, with an empty `kind` on those that are not to become events.

    A forced push is reported from `pushes` instead. The closing that comes with a merge is not reported.
    """
    kinds = [item.kind for item in snapshot.story]
    is_merged = snapshot.pull.is_merged or "merged" in kinds
    pushed = {push.key for push in snapshot.pushes}
    for index, item in enumerate(snapshot.story):
        if item.kind == "base_changed":
            # GitHub's entry names no branch. A state that an older release stored has not seen the earlier entries.
            is_silent = item.time < int(state.since)
            item = replace(item, facts=ItemFacts(base=snapshot.pull.base_branch))
        else:
            is_closed_by_merge = item.kind == "closed" and is_merged and "reopened" not in kinds[index:]
            is_silent = item.kind == "force_push" or is_closed_by_merge
        if item.key not in pushed:
            yield replace(item, kind="") if is_silent else item


def _untraced_base_change(
    state: ThreadState, snapshot: ForgeSnapshot, traced: Sequence[ActivityItem]
) -> list[ActivityItem]:
    """Return a change of base that the timeline does not show yet. A required check depends on hearing of it."""
    pull = snapshot.pull
    if pull.base_branch == state.pull.base_branch or any(
        item.kind == "base_changed" and item.key not in state.seen for item in traced
    ):
        return []
    key = f"base_changed:{state.since:.0f}-{len(state.seen)}"
    return [
        ActivityItem(
            key=key,
            kind="base_changed",
            time=min(pull.updated_at, snapshot.began),
            facts=ItemFacts(base=pull.base_branch),
        )
    ]


def _finished_checks(snapshot: ForgeSnapshot) -> Iterator[ActivityItem]:
    """Yield the finished checks, dated no earlier than the push of their commit.

    A commit may have been tested on another branch first. That is an event only once it is pushed here.
    """
    pushed_at = {push.facts.commit: push.time for push in reversed(snapshot.pushes)}
    pushed_at.pop(snapshot.pushes[0].facts.before if snapshot.pushes else "", None)
    for commit, items in snapshot.checks.items():
        for item in filter(is_finished, items):
            yield replace(item, time=max(item.time, pushed_at.get(commit, 0)))


def _followed_heads(
    state: ThreadState, snapshot: ForgeSnapshot, pending: frozenset[str], is_partial: bool
) -> dict[str, float]:
    """Return the commits whose checks are followed, each with when it became or ceased to be the head.

    A replaced head is followed until its checks have had time to start, and have finished.
    """
    now, heads = snapshot.ended, dict(state.heads)
    for commit in snapshot.checks.keys() - heads.keys():
        heads[commit] = now
    for push in snapshot.pushes:
        heads[push.facts.before] = heads[push.facts.commit] = now
    return {
        commit: since
        for commit, since in heads.items()
        if commit == snapshot.pull.head_sha
        or is_partial
        or now - since < (_STUCK_S if commit in pending else NEW_HEAD_S)
    }


def _resolutions(state: ThreadState, snapshot: ForgeSnapshot) -> Iterator[ActivityItem]:
    """Yield an item for each review thread that was resolved or unresolved since the stored state."""
    if state.resolved is None or snapshot.resolved is None:
        return
    for comment in snapshot.story:
        id = comment.facts.id
        if comment.kind == "review_comment" and (id in state.resolved) != (id in snapshot.resolved):
            kind = "thread_resolved" if id in snapshot.resolved else "thread_unresolved"
            yield ActivityItem(
                key="",
                kind=kind,
                time=snapshot.ended,
                actor=snapshot.resolved.get(id, ""),
                link=comment.link,
                facts=comment.facts,
            )


def _conflict(state: ThreadState, snapshot: ForgeSnapshot) -> Iterator[ActivityItem]:
    """Yield an item if a merge conflict has appeared or gone since the stored state."""
    pull = snapshot.pull
    if pull.is_open and pull.conflicts is not None and pull.conflicts != bool(state.conflict):
        kind = "conflict" if pull.conflicts else "conflict_cleared"
        yield ActivityItem(key="", kind=kind, time=snapshot.ended, facts=ItemFacts(base=pull.base_branch))
