"""Syncing one thread: reading it from the forge and storing what is new. Every webhook, poll and wake-up leads here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pullwright.domain.activity import PASSING, ActivityItem, FeedEvent, PullDetails, ThreadState
from pullwright.domain.item_facts import NO_FACTS, ItemFacts
from pullwright.domain.pulls import Pull, PullRef
from pullwright.domain.text import one_line
from pullwright.feed.changes import (
    ForgeSnapshot,
    SyncResult,
    baseline,
    busy_heads,
    chain_pushes,
    compare,
    is_finished,
    latest,
)
from pullwright.feed.logs import failure_lines
from pullwright.feed.ports import FeedForge, States

_KINDS_WITH_DETAILS = ("force_push", "auto_merge_disabled", "queue_removed")
_MOST_GUESSED_HEADS = 10
# How long a failure, and all after it, waits for a log that is not there yet.
_LOG_LAG_S = 15


def sync(
    forge: FeedForge,
    store: States,
    ref: PullRef,
    now: float,
    *,
    recovered: bool = False,
    floor: float | None = None,
    with_checks: bool = True,
) -> SyncResult:
    """Read the thread from the forge, and store its new state together with the events that led to it.

    Both are stored or neither is. A thread's first sync only takes a baseline, unless a `floor` is given: it then
    reports what has happened since that time.
    """
    is_writer = cache(forge.is_writer)
    while True:
        version, stored = store.state(ref)
        state = stored or (None if floor is None else _state_as_of(forge, ref, floor))
        snapshot = _read_snapshot(forge, ref, state, now, with_checks=with_checks)
        if state is None:
            outcome = SyncResult(
                state=replace(baseline(snapshot), author_is_writer=is_writer(snapshot.pull.author)), news=()
            )
        else:
            outcome = compare(state, snapshot)
        items = [_with_log(forge, item, snapshot.pull) for item in outcome.news]
        if state and any(item.facts.lacks_log and snapshot.ended - item.time < _LOG_LAG_S for item in items):
            return SyncResult(state=state, news=(), is_partial=True, wait_s=2)
        events = [
            FeedEvent(ref=ref, url=snapshot.pull.url, item=item, by_writer=is_writer(item.actor), recovered=recovered)
            for item in items
        ]
        if outcome.state == stored or store.advance(ref, version, outcome.state, events):
            return outcome


def checks_moved(forge: FeedForge, state: ThreadState, now: float) -> bool:
    """Whether a sync would find anything in the checks."""
    for commit in {state.pull.head_sha, *busy_heads(state, now)}:
        items = forge.checks(commit)
        if any(is_finished(check) and check.key not in state.seen for check in items):
            return True
        if commit == state.pull.head_sha and latest(items) != state.checks:
            return True
    return False


def _state_as_of(forge: FeedForge, ref: PullRef, floor: float) -> ThreadState:
    """Return the state that a baseline taken at the time `floor` would have given."""
    pull = forge.issue(ref.number) or forge.pull(ref.number)
    old = [item for item in _timeline(forge, pull) if item.time < floor]
    since = max(floor, pull.created_at + 1)
    if not pull.is_issue and (pushes := forge.pushes(pull, lambda push: push.time >= since)):
        pull = replace(pull, head_sha=pushes[0].facts.before)
    # Nothing tells when a thread was resolved. An old one's resolution counts as old.
    old_threads = {item.facts.id for item in old if item.kind == "review_comment"}
    details = forge.details(ref.number) if old_threads else None
    resolved = frozenset(old_threads & details.resolved.keys() if details else ())
    seen = frozenset(item.key for item in old)
    return ThreadState(
        pull=pull, since=since, author_is_writer=forge.is_writer(pull.author), seen=seen, resolved=resolved
    )


def _timeline(forge: FeedForge, pull: Pull) -> list[ActivityItem]:
    """Return the thread's timeline, starting with an item for its opening."""
    timeline = forge.timeline_items(pull)
    was_draft = next((item.kind == "ready" for item in timeline if item.kind in ("ready", "draft")), pull.is_draft)
    return [
        ActivityItem(
            key="opened",
            kind="opened",
            time=pull.created_at,
            actor=pull.author,
            body=pull.body,
            facts=ItemFacts(draft=was_draft),
        ),
        *timeline,
    ]


def _read_snapshot(
    forge: FeedForge, ref: PullRef, state: ThreadState | None, now: float, *, with_checks: bool
) -> ForgeSnapshot:
    """Read the thread, its timeline, its new pushes and its checks from the forge."""
    pull = (forge.issue(ref.number) if state and state.pull.is_issue else None) or forge.pull(ref.number)
    began = forge.server_time() or now
    timeline = _timeline(forge, pull)
    unseen = {item.key for item in timeline if state and item.key not in state.seen}
    needs_details = any(
        item.kind == "review_comment" or (item.kind in _KINDS_WITH_DETAILS and item.key in unseen) for item in timeline
    )
    details = forge.details(ref.number) if needs_details else PullDetails({}, {})
    extra_facts = details.facts_by_node if details else {}
    timeline = [
        replace(item, facts=item.facts.updated_by(extra_facts.get(item.facts.node, NO_FACTS))) for item in timeline
    ]
    new = [item for item in timeline if item.key in unseen]

    pushes = _new_pushes(forge, state, pull, new) if state else []
    if state and _is_stale(state, pull, pushes):
        pull, pushes = state.pull, []
    heads = [*(state.heads if state else ()), *(push.facts.commit for push in pushes)]
    if any(push.facts.inferred for push in pushes):
        # Any new commit may have been the head for a while.
        heads += [item.facts.commit for item in new if item.key.startswith("commit:")][-_MOST_GUESSED_HEADS:]
    checks = {commit: forge.checks(commit) for commit in dict.fromkeys([*heads, pull.head_sha]) if with_checks}
    return ForgeSnapshot(
        pull=pull,
        story=timeline,
        pushes=pushes,
        checks=checks,
        resolved=details.resolved if details else None,
        began=began,
        ended=forge.server_time() or now,
    )


def _is_stale(state: ThreadState, pull: Pull, pushes: Sequence[ActivityItem]) -> bool:
    """Whether the forge's answer is older than the stored state.

    One of GitHub's servers can lag behind another. A real return to an earlier head leaves a trace.
    """
    has_gone_back = pull.head_sha in state.heads and any(push.facts.inferred for push in pushes[-1:])
    return pull.updated_at < state.pull.updated_at or (has_gone_back and pull.updated_at == state.pull.updated_at)


def _new_pushes(forge: FeedForge, state: ThreadState, pull: Pull, new: Sequence[ActivityItem]) -> list[ActivityItem]:
    """Return the pushes that lead from the stored head to the present one."""
    forced = [item for item in new if item.kind == "force_push"]
    if pull.head_sha == state.pull.head_sha and not forced:
        return []
    traces = forge.pushes(pull, lambda push: push.key not in state.seen and push.time >= state.since)
    traces = traces or [item for item in forced if item.facts.before and item.facts.commit]
    pushes = []
    for push in chain_pushes(state, pull, traces):
        was_forced = push.facts.inferred and forge.was_forced(push.facts.before, push.facts.commit)
        pushes.append(replace(push, kind="force_push") if was_forced else push)
    return pushes


def _with_log(forge: FeedForge, item: ActivityItem, pull: Pull) -> ActivityItem:
    """Add excerpts of the failed jobs' logs to a failed workflow run, and return any other item as it is.

    A log is printed by the pull request's code, so it counts as its author's words.
    """
    if item.kind != "workflow_run" or item.facts.result in PASSING:
        return item
    jobs = forge.failed_jobs(item)
    logs = [(job.name, failure_lines(job.log)) for job in jobs if job.log]
    body = "\n\n".join(f"== {one_line(name, 100)} ==\n{lines}" if len(jobs) > 1 else lines for name, lines in logs)
    names = tuple(one_line(job.name, 100) for job in jobs)
    facts = replace(item.facts, jobs=names, lacks_log=bool(jobs) and not logs)
    return replace(item, actor=pull.author, body=body, facts=facts)
