"""The one thing that a webhook, a poll and a wake from sleep all lead to: bringing one thread up to date."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pullwright.domain.activity import PASSING, ActivityItem, Details, FeedEvent, ThreadState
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
from pullwright.feed.logs import telling_lines
from pullwright.feed.ports import FeedForge, States

_HAVE_DETAILS = ("force_push", "auto_merge_disabled", "queue_removed")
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
    """The events are stored with the state that has seen them, or not at all.

    A thread's first sync takes a baseline; or, with a `floor`, tells what has happened since then.
    """
    is_writer = cache(forge.is_writer)
    while True:
        version, stored = store.state(ref)
        state = stored or (None if floor is None else _as_of(forge, ref, floor))
        reading = _read(forge, ref, state, now, with_checks=with_checks)
        if state is None:
            outcome = SyncResult(
                state=replace(baseline(reading), author_is_writer=is_writer(reading.pull.author)), news=()
            )
        else:
            outcome = compare(state, reading)
        items = [_with_log(forge, each, reading.pull) for each in outcome.news]
        if state and any(each.facts.lacks_log and reading.ended - each.time < _LOG_LAG_S for each in items):
            return SyncResult(state=state, news=(), is_partial=True, wait_s=2)
        events = [
            FeedEvent(ref=ref, url=reading.pull.url, item=each, by_writer=is_writer(each.actor), recovered=recovered)
            for each in items
        ]
        if outcome.state == stored or store.advance(ref, version, outcome.state, events):
            return outcome


def checks_moved(forge: FeedForge, state: ThreadState, now: float) -> bool:
    """Whether a sync would find anything in the checks."""
    for commit in {state.pull.head_sha, *busy_heads(state, now)}:
        items = forge.checks(commit)
        if any(is_finished(each) and each.key not in state.seen for each in items):
            return True
        if commit == state.pull.head_sha and latest(items) != state.checks:
            return True
    return False


def _as_of(forge: FeedForge, ref: PullRef, floor: float) -> ThreadState:
    """The state that a baseline at that time would have given."""
    pull = forge.issue(ref.number) or forge.pull(ref.number)
    old = [each for each in _story(forge, pull) if each.time < floor]
    since = max(floor, pull.created_at + 1)
    if not pull.is_issue and (pushes := forge.pushes(pull, lambda each: each.time >= since)):
        pull = replace(pull, head_sha=pushes[0].facts.before)
    # Nothing tells when a thread was resolved. An old one's resolution counts as old.
    old_threads = {each.facts.id for each in old if each.kind == "review_comment"}
    details = forge.details(ref.number) if old_threads else None
    resolved = frozenset(old_threads & details.resolved.keys() if details else ())
    seen = frozenset(each.key for each in old)
    return ThreadState(
        pull=pull, since=since, author_is_writer=forge.is_writer(pull.author), seen=seen, resolved=resolved
    )


def _story(forge: FeedForge, pull: Pull) -> list[ActivityItem]:
    story = forge.story(pull)
    was_draft = next((each.kind == "ready" for each in story if each.kind in ("ready", "draft")), pull.is_draft)
    return [
        ActivityItem(
            key="opened",
            kind="opened",
            time=pull.created_at,
            actor=pull.author,
            body=pull.body,
            facts=ItemFacts(draft=was_draft),
        ),
        *story,
    ]


def _read(forge: FeedForge, ref: PullRef, state: ThreadState | None, now: float, *, with_checks: bool) -> ForgeSnapshot:
    pull = (forge.issue(ref.number) if state and state.pull.is_issue else None) or forge.pull(ref.number)
    began = forge.server_time() or now
    story = _story(forge, pull)
    unseen = {each.key for each in story if state and each.key not in state.seen}
    details: Details | None = Details({}, {})
    if any(each.kind == "review_comment" or (each.kind in _HAVE_DETAILS and each.key in unseen) for each in story):
        details = forge.details(ref.number)
    more = details.facts_by_node if details else {}
    story = [replace(each, facts=each.facts.updated_by(more.get(each.facts.node, NO_FACTS))) for each in story]
    new = [each for each in story if each.key in unseen]

    pushes = _pushes(forge, state, pull, new) if state else []
    if state and _is_stale(state, pull, pushes):
        pull, pushes = state.pull, []
    heads = [*(state.heads if state else ()), *(each.facts.commit for each in pushes)]
    if any(each.facts.inferred for each in pushes):
        # Any new commit may have been the head for a while.
        heads += [each.facts.commit for each in new if each.key.startswith("commit:")][-_MOST_GUESSED_HEADS:]
    checks = {commit: forge.checks(commit) for commit in dict.fromkeys([*heads, pull.head_sha]) if with_checks}
    return ForgeSnapshot(
        pull=pull,
        story=story,
        pushes=pushes,
        checks=checks,
        resolved=details.resolved if details else None,
        began=began,
        ended=forge.server_time() or now,
    )


def _is_stale(state: ThreadState, pull: Pull, pushes: Sequence[ActivityItem]) -> bool:
    """One of GitHub's servers can be behind another. A real return to an earlier head leaves a trace."""
    has_gone_back = pull.head_sha in state.heads and any(each.facts.inferred for each in pushes[-1:])
    return pull.updated_at < state.pull.updated_at or (has_gone_back and pull.updated_at == state.pull.updated_at)


def _pushes(forge: FeedForge, state: ThreadState, pull: Pull, new: Sequence[ActivityItem]) -> list[ActivityItem]:
    forced = [each for each in new if each.kind == "force_push"]
    if pull.head_sha == state.pull.head_sha and not forced:
        return []
    traces = forge.pushes(pull, lambda each: each.key not in state.seen and each.time >= state.since)
    traces = traces or [each for each in forced if each.facts.before and each.facts.commit]
    return [
        replace(each, kind="force_push")
        if each.facts.inferred and forge.was_forced(each.facts.before, each.facts.commit)
        else each
        for each in chain_pushes(state, pull, traces)
    ]


def _with_log(forge: FeedForge, item: ActivityItem, pull: Pull) -> ActivityItem:
    """A log is printed by the pull request's code, so it counts as its author's words."""
    if item.kind != "workflow_run" or item.facts.result in PASSING:
        return item
    jobs = forge.failed_jobs(item)
    logs = [(job.name, telling_lines(job.log)) for job in jobs if job.log]
    body = "\n\n".join(f"== {one_line(name, 100)} ==\n{lines}" if len(jobs) > 1 else lines for name, lines in logs)
    names = tuple(one_line(job.name, 100) for job in jobs)
    facts = replace(item.facts, jobs=names, lacks_log=bool(jobs) and not logs)
    return replace(item, actor=pull.author, body=body, facts=facts)
