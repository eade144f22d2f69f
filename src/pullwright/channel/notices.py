"""The texts of the channel's own notices. Most of them continue a sentence that starts with the pull request's name."""

from collections.abc import Sequence

from pullwright.domain.activity import PASSING, UNREADABLE, WAITING, ThreadState
from pullwright.domain.text import count, timestamp
from pullwright.feed.relay import EventSource
from pullwright.feed.wording import defused, name, names, person, quoted
from pullwright.store.sessions import MOST_HELD, Subscription

GAP = "may have had events that were not sent, as the channel's database was lost. This is its state now:"
ENDED_AFTER_MERGE = "is no longer watched: the time for late comments after its merge is over."
ENDED_AFTER_CLOSE = "is no longer watched: it was closed and has not been reopened."


def present_state(state: ThreadState, source: str, ends_at: float | None, *, withhold_strangers: bool) -> str:
    """Describe a pull request as it is now, for someone who has just subscribed to it."""
    pull, talk = state.pull, state.talk
    comments = count(talk.get("comment", 0), "comment")
    review_comments = count(talk.get("review_comment", 0), "review comment")
    title = f"Title by {person(pull.author, state.author_is_writer)}"
    lines = [
        f"{pull.ref} is now watched. It is {phase(state)}.",
        quoted(title, pull.title, 300, is_withheld=withhold_strangers and not state.author_is_writer),
        f"Head {pull.head_sha[:7]}, into {name(pull.base_branch)}."
        + (_conflict_sentence(state) if pull.is_open else ""),
        f"Checks: {checks(state)}",
        f"So far: {count(talk.get('review', 0), 'review')}, {comments}, {review_comments}. These are not sent.",
        f"Labels: {names(list(pull.labels))}." if pull.labels else "",
        f"Watching ends at {timestamp(ends_at)}." if ends_at else "",
        source,
        pull.url,
    ]
    return defused("\n".join(filter(None, lines)))


def phase(state: ThreadState) -> str:
    """Say whether the pull request is merged, closed, a draft or open."""
    pull = state.pull
    if pull.is_merged:
        return "merged"
    if not pull.is_open:
        return "closed"
    return "a draft" if pull.is_draft else "open"


def checks(state: ThreadState) -> str:
    """Summarize the head's checks, grouped by result."""
    groups: dict[str, list[str]] = {"failed": [], "pending": [], "passed": [], "closed to this token": []}
    for check, result in state.checks.items():
        groups[_check_group(result)].append(check)
    parts = [f"{len(members)} {group} ({names(members)})" for group, members in groups.items() if members]
    return f"{', '.join(parts) or 'none yet'}."


def _check_group(result: str) -> str:
    if result in PASSING:
        return "passed"
    if result in WAITING:
        return "pending"
    return "closed to this token" if result == UNREADABLE else "failed"


def source(source: EventSource, poll_s: float) -> str:
    """Say whether events come live or are polled, and why."""
    if source.reason:
        return f"Events are polled every {poll_s:g} seconds. {source.reason}"
    return "Events come live." if source.is_live else "Events are polled until the live connection is up."


def window(is_merged: bool, ends_at: float) -> str:
    """Say how long a merged or closed pull request is still watched."""
    return f"is watched until {timestamp(ends_at)}, " + (
        "for late comments." if is_merged else "in case it is reopened."
    )


def paused(reserve: float, until: float) -> str:
    """Say that polling is paused to spare the rate limit."""
    return (
        f"is not polled until {timestamp(until)}, nor is any other pull request on this token: "
        f"GitHub's hourly limit is down to its last {reserve:g} calls. What happens meanwhile comes then."
    )


def resumed(subscriptions: Sequence[Subscription]) -> str:
    """Remind a returning session of what it watches."""
    others = ", ".join(str(subscription.ref) for subscription in subscriptions[1:])
    return "is still watched for this session" + (f", with {others}." if others else ".")


def forgotten(subscriptions: Sequence[Subscription], unread: int, hours: float) -> str:
    """Tell a session that was away for too long what it has lost."""
    refs = ", ".join(str(subscription.ref) for subscription in subscriptions)
    lost = [f"the watch on {refs}" if refs else "", count(unread, "unread event") if unread else ""]
    return (
        f"is no longer watched: this session was away for more than {hours:g} hours. "
        f"It lost {' and '.join(filter(None, lost))}. Subscribe again to what still matters."
    )


def overflowed(missed: int) -> str:
    """Say how many events were dropped from a full inbox."""
    return (
        f"and any other watched pull request had more than the {MOST_HELD:,} events that are held. "
        f"Dropped: the oldest {missed:,}. Read the pull requests for those."
    )


def _conflict_sentence(state: ThreadState) -> str:
    if state.conflict:
        return " It has a merge conflict."
    return " GitHub has not yet worked out whether it conflicts." if state.pull.conflicts is None else " No conflict."
