"""The one thing that a webhook, a poll and a wake from sleep all lead to: bringing one thread up to date."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pullwright.domain.activity import PASSING, Details, FeedEvent, Item, ThreadState
from pullwright.domain.pulls import Pull, PullRef
from pullwright.domain.text import one_line
from pullwright.feed.changes import Outcome, Reading, baseline, busy_heads, chain_pushes, compare, is_finished, latest
from pullwright.feed.logs import telling_lines
from pullwright.feed.ports import Forge, Store

_HAVE_DETAILS = ("force_push", "auto_merge_disabled", "queue_removed")
_MOST_GUESSED_HEADS = 10


def sync(forge: Forge, store: Store, ref: PullRef, now: float, *, recovered: bool = False) -> Outcome:
    """The first one takes a baseline. The events are stored with the state that has seen them, or not at all."""
    is_writer = cache(forge.is_writer)
    while True:
        version, state = store.state(ref)
        reading = _read(forge, ref, state, now)
        if state is None:
            outcome = Outcome(replace(baseline(reading), author_is_writer=is_writer(reading.pull.author)), ())
        else:
            outcome = compare(state, reading)
        items = [_with_log(forge, each, reading.pull) for each in outcome.news]
        events = [FeedEvent(ref, reading.pull.url, each, is_writer(each.actor), recovered) for each in items]
        if outcome.state == state or store.advance(ref, version, outcome.state, events):
            return outcome


def checks_moved(forge: Forge, state: ThreadState, now: float) -> bool:
    """Whether a sync would find anything in the checks."""
    for commit in {state.pull.head_sha, *busy_heads(state, now)}:
        items = forge.checks(commit)
        if any(is_finished(each) and each.key not in state.seen for each in items):
            return True
        if commit == state.pull.head_sha and latest(items) != state.checks:
            return True
    return False


def _read(forge: Forge, ref: PullRef, state: ThreadState | None, now: float) -> Reading:
    pull = forge.pull(ref.number)
    began = forge.server_time() or now
    story = forge.story(ref.number)
    unseen = {each.key for each in story if state and each.key not in state.seen}
    details: Details | None = Details({}, {})
    if any(each.kind == "review_comment" or (each.kind in _HAVE_DETAILS and each.key in unseen) for each in story):
        details = forge.details(ref.number)
    more = details.facts_by_node if details else {}
    story = [replace(each, facts={**each.facts, **more.get(each.facts.get("node", ""), {})}) for each in story]
    new = [each for each in story if each.key in unseen]

    pushes = _pushes(forge, state, pull, new) if state else []
    heads = [*(state.heads if state else ()), *(each.facts["commit"] for each in pushes)]
    if any("inferred" in each.facts for each in pushes):
        # Any new commit may have been the head for a while.
        heads += [each.facts["commit"] for each in new if each.key.startswith("commit:")][-_MOST_GUESSED_HEADS:]
    checks = {commit: forge.checks(commit) for commit in dict.fromkeys([*heads, pull.head_sha])}
    return Reading(
        pull, story, pushes, checks, details.resolved if details else None, began, forge.server_time() or now
    )


def _pushes(forge: Forge, state: ThreadState, pull: Pull, new: Sequence[Item]) -> list[Item]:
    forced = [each for each in new if each.kind == "force_push"]
    if pull.head_sha == state.pull.head_sha and not forced:
        return []
    traces = forge.pushes(pull, lambda each: each.key not in state.seen and each.time >= state.since)
    traces = traces or [each for each in forced if {"before", "commit"} <= each.facts.keys()]
    return [
        replace(each, kind="force_push")
        if "inferred" in each.facts and forge.was_forced(each.facts["before"], each.facts["commit"])
        else each
        for each in chain_pushes(state, pull, traces)
    ]


def _with_log(forge: Forge, item: Item, pull: Pull) -> Item:
    """A log is printed by the pull request's code, so it counts as its author's words."""
    if item.kind != "workflow_run" or item.facts["result"] in PASSING:
        return item
    jobs = forge.failed_jobs(item)
    logs = [(job.name, telling_lines(job.log)) for job in jobs if job.log]
    body = "\n\n".join(f"== {one_line(name, 100)} ==\n{lines}" if len(jobs) > 1 else lines for name, lines in logs)
    facts = {**item.facts, "jobs": "\n".join(one_line(job.name, 100) for job in jobs)}
    return replace(item, actor=pull.author, body=body, facts=facts)
