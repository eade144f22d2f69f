"""An event as plain text. Other people's words are fenced and shortened, and marked with whose they are."""

import re

from pullwright.domain.activity import PASSING, ActivityItem, FeedEvent
from pullwright.domain.markup.markdown import fenced, span
from pullwright.domain.pulls import PullRef
from pullwright.domain.text import first_few, keep_ends, one_line, printable, safe_link

_LONGEST_QUOTE = 2000
_LONGEST_LOG = 4000
_MOST_NAMES = 10
_HEADLINES = {
    "opened": "was opened by {who}",
    "merged": "was merged by {who}",
    "closed": "was closed without merging by {who}",
    "reopened": "was reopened by {who}",
    "ready": "was marked ready for review by {who}",
    "draft": "was turned into a draft by {who}",
    "comment": "has a comment by {who}",
    "review_comment": "has a review comment on {place} by {who}",
    "review": "{verdict} by {who}",
    "review_dismissed": "had the review of {reviewer} dismissed by {who}",
    "review_requested": "has a request for a review from {reviewer}, by {who}",
    "review_request_removed": "had the request for a review from {reviewer} withdrawn by {who}",
    "thread_resolved": "had the thread on {place} resolved by {who}",
    "thread_unresolved": "had the thread on {place} marked unresolved",
    "push": "has a push{by}: its head went from {before} to {commit}",
    "force_push": "was force-pushed{by}: its head went from {before} to {commit}",
    "base_changed": "had its base branch changed to {base}{by}",
    "labeled": "was given the label {label} by {who}",
    "unlabeled": "had the label {label} removed by {who}",
    "auto_merge_enabled": "had auto-merge ({method}) turned on by {who}",
    "auto_merge_disabled": "had auto-merge turned off{by}{why}",
    "queue_added": "was added to the merge queue{by}",
    "queue_removed": "was removed from the merge queue{by}{why}",
    "conflict": "has a merge conflict with {base}",
    "conflict_cleared": "no longer conflicts with {base}",
    "workflow_run": "workflow {name} {result} on {commit}{attempt}{jobs}",
    "check_suite": "checks of the app {name} {result} on {commit}{jobs}",
    "status": "status {name} {result} on {commit}",
}
KINDS = (*_HEADLINES, "notice")
_VERDICTS = {"approved": "was approved", "changes_requested": "has changes requested"}
_RESULTS = {
    "success": "passed",
    "failure": "failed",
    "error": "failed with an error",
    "timed_out": "timed out",
    "startup_failure": "failed to start",
    "action_required": "awaits a person's action",
}
# Claude Code wraps each event in such a tag.
_WRAPPER = re.compile(r"<(?=\s*/?\s*(?:channel|system-reminder)\b)", re.IGNORECASE)


def notice(ref: PullRef, url: str, name: str, now: float, text: str) -> FeedEvent:
    """Return an event in our own words about the watching itself, such as a failure to read the pull request."""
    return FeedEvent(
        ref=ref,
        url=url,
        item=ActivityItem(key=f"notice:{name}:{now * 1000:.0f}", kind="notice", time=now, body=text),
        by_writer=False,
    )


def render(event: FeedEvent, *, withhold_strangers: bool = False) -> str:
    """Return the event as plain text. `withhold_strangers` leaves out what people without write access wrote."""
    item = event.item
    if item.kind == "notice":
        return defused(f"{event.ref} {printable(item.body)}\n{event.url}")
    is_withheld = withhold_strangers and not event.by_writer
    lines = [f"{event.ref} {_headline(event)}." + (" (recovered)" if event.recovered else "")]
    if item.body.strip():
        is_log = item.kind == "workflow_run"
        whose = f"{'Log of code' if is_log else 'Text'} by {person(item.actor, event.by_writer)}"
        lines.append(quoted(whose, item.body, _LONGEST_LOG if is_log else _LONGEST_QUOTE, is_withheld=is_withheld))
    elif item.facts.lacks_log:
        lines.append("The log could not be read.")
    # Only a status brings a link of its author's choosing.
    if safe_link(item.link) and not (is_withheld and item.kind == "status"):
        lines.append(f"Link: {printable(item.link)}")
    return defused("\n".join([*lines, event.url]))


def quoted(whose: str, text: str, limit: int, *, is_withheld: bool) -> str:
    """Return someone's text, shortened and fenced under the label `whose`, or a sentence that it is withheld."""
    return f"{whose} is withheld." if is_withheld else f"{whose}:\n{fenced(keep_ends(printable(text).strip(), limit))}"


def person(login: str, is_writer: bool) -> str:
    """Return a login, with whether that person has write access."""
    return f"{one_line(login, 50) or 'a deleted account'} ({'a writer' if is_writer else 'not a writer'})"


def name(text: str) -> str:
    """Return a name that someone else chose, such as a label, path, branch or job, as a one-line code span."""
    return span(one_line(text, 120))


def names(texts: list[str]) -> str:
    """Return the first few of these names as a list of code spans."""
    return first_few(texts, _MOST_NAMES, name)


def defused(text: str) -> str:
    """Escape the tags with which a text could pose as the wrapper of an event or as a system reminder."""
    return _WRAPPER.sub("&lt;", text)


def _headline(event: FeedEvent) -> str:
    item, facts = event.item, event.item.facts
    who = person(item.actor, event.by_writer)
    jobs = list(facts.jobs) if facts.result not in PASSING else []
    line = f" line {facts.line}" if facts.line else ""
    parts = {
        "who": who,
        "by": f" by {who}" if item.actor else "",
        "place": name(facts.path) + line + (" (a reply)" if facts.reply_to else ""),
        "verdict": _VERDICTS.get(facts.verdict, "was reviewed"),
        "reviewer": f"the team {name(facts.team)}" if facts.team else one_line(facts.reviewer or "someone"),
        "why": f", because: {name(facts.reason)}" if facts.reason else "",
        "method": facts.method or "merge",
        "result": _RESULTS.get(facts.result) or f"ended as {one_line(facts.result)}",
        "attempt": f", attempt {facts.attempt}" if facts.attempt > 1 else "",
        "jobs": f". Failed {'job' if len(jobs) == 1 else 'jobs'}: {names(jobs)}" if jobs else "",
        "before": facts.before[:7],
        "commit": facts.commit[:7],
        "label": name(facts.label),
        "base": name(facts.base),
        "name": name(facts.name),
    }
    # A later release may have stored a kind that this one does not know.
    return _HEADLINES.get(item.kind, "has news").format_map(parts)
