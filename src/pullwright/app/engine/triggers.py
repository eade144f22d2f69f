"""Deciding which of the feed's events start a job, and of what kind. Nothing here does I/O."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from pullwright.app.engine.requests import (
    CommandRequest,
    OutcomeRequest,
    ReviewRequest,
    Trigger,
    TurnRequest,
    request_for,
)
from pullwright.domain.activity import TALK, FeedEvent
from pullwright.domain.pulls import AUTOFIX_LABEL, REVIEW_LABEL, Skip
from pullwright.domain.turns import RequestOrigin
from pullwright.threads.mentions import SLASH, parse_mention, starts_with_slash
from pullwright.threads.transcript import is_listed

# The commands that each of the Action's two workflows acts on.
WORKFLOW_COMMANDS: dict[str, Literal["review", "fix"]] = {
    **dict.fromkeys(("review", "override", "describe"), "review"),
    **dict.fromkeys(("ask", "fix", "approve"), "fix"),
}
# The kinds of event after which a finding may have been fixed or dismissed.
_CHANGE_OUTCOMES = (
    "push",
    "force_push",
    "thread_resolved",
    "thread_unresolved",
    "withdrawn",
    "disliked",
    "merged",
    "closed",
)


@dataclass(frozen=True, kw_only=True)
class TriggerRules:
    """An account's settings for which events start a job.

    `me` is the login that we post as, and `mention` is the name that people call us by.
    """

    me: str
    mention: str
    auto_review: bool = True
    auto_respond: bool = True
    auto_issues: bool = True
    ignores_strangers: bool
    allowed_bots: Collection[str] = ()


def trigger_of(event: FeedEvent, rules: TriggerRules) -> Trigger | Skip:
    """Return the job that an event starts, or why it starts none."""
    item, actor = event.item, event.item.actor.lower()
    is_talk = item.kind in TALK
    if item.kind == "web":
        origin = replace(_origin_of(event), is_local=True, is_private=not item.facts.is_public)
        return Trigger(request=request_for(item.facts.verb, item.facts.argument), origin=origin)
    if item.kind in ("push", "force_push", "base_changed"):
        # Even a bot's: a required check is needed on every head.
        push = ReviewRequest(cause="push", commit=item.facts.commit, is_new_base=item.kind == "base_changed")
        return Trigger(request=push, origin=_origin_of(event))
    if item.is_ours(rules.me):
        return Skip("it is our own doing")
    if actor.endswith("[bot]"):
        if not is_talk or not is_listed(actor, rules.allowed_bots):
            return Skip("it is a bot's, and `allowed_bots` covers only the comments of those it lists")
    elif not event.by_writer and (rules.ignores_strangers or not actor):
        return Skip("it is a stranger's, and `strangers` is `ignore`" if actor else "it has no author")
    if is_talk:
        return _on_talk(event, rules)
    return _on_issue(event, rules) if event.is_issue else _on_pull(event, rules)


def outcome_trigger_of(event: FeedEvent, rules: TriggerRules) -> Trigger | None:
    """Return the job that follows an event which may have changed what has become of a finding."""
    item = event.item
    is_trusted = event.by_writer or item.actor.lower() == rules.me.lower() or item.kind in ("merged", "disliked")
    if event.is_issue or item.kind not in _CHANGE_OUTCOMES or (rules.ignores_strangers and not is_trusted):
        return None
    return Trigger(
        request=OutcomeRequest(),
        origin=RequestOrigin(
            key=f"{event.id}:outcomes", author=item.actor, is_writer=is_trusted, text="", is_local=True
        ),
    )


def _on_talk(event: FeedEvent, rules: TriggerRules) -> Trigger | Skip:
    """Decide about a comment or a review: a command, a turn, or nothing."""
    mention = parse_mention(event.item.body, rules.mention)
    verb, argument = (mention.verb, mention.argument) if mention else ("turn", "")
    if not mention and not event.item.is_in_thread_of(rules.me):
        return Skip("it does not mention us")
    # A command that does not apply here is taken as plain words, which a turn answers.
    if verb in ("review", "override", "autofix", "describe") and event.is_issue:
        verb = "turn"
    if verb == "describe" and not event.by_writer:
        verb = "turn"
    if verb == "forget" and not event.by_writer and " " in argument.removeprefix("rule "):
        verb = "turn"
    if verb in ("approve", "override", "autofix", "remember", "accept", "forget") and not event.by_writer:
        return Skip(f"only a writer may use `{verb}`")
    if verb in ("turn", "ask", "fix") and not rules.auto_respond:
        return Skip("`auto_respond` is off")
    is_in_the_actions_words = starts_with_slash(event.item.body) or f"/{rules.mention.lower()}" == SLASH
    reaches_the_action = event.item.kind == "comment" and event.by_writer and is_in_the_actions_words
    return Trigger(
        request=request_for(verb, argument),
        origin=_origin_of(event),
        workflow=WORKFLOW_COMMANDS.get(verb) if reaches_the_action else None,
    )


def _on_issue(event: FeedEvent, rules: TriggerRules) -> Trigger | Skip:
    """Decide about an issue's event that is not a comment. Only its opening starts a turn."""
    if event.item.kind != "opened":
        return Skip(f"{event.item.kind} starts nothing")
    if not (rules.auto_respond and rules.auto_issues):
        return Skip("`auto_issues` is off" if rules.auto_respond else "`auto_respond` is off")
    return Trigger(request=TurnRequest(may_fix=True), origin=_origin_of(event))


def _on_pull(event: FeedEvent, rules: TriggerRules) -> Trigger | Skip:
    """Decide about a pull request's event that is neither a comment nor a push."""
    kind, facts = event.item.kind, event.item.facts
    if kind in ("opened", "ready"):
        if facts.draft or not rules.auto_review:
            return Skip("it is a draft" if facts.draft else "`auto_review` is off")
        return Trigger(request=ReviewRequest(cause="opened"), origin=_origin_of(event))
    if kind == "labeled" and facts.label.lower() == REVIEW_LABEL:
        return Trigger(request=ReviewRequest(by_label=True), origin=_origin_of(event))
    if kind in ("labeled", "unlabeled") and facts.label.lower() == AUTOFIX_LABEL:
        if not event.by_writer:
            return Skip("only a writer may switch auto-fix")
        switch = CommandRequest(verb="autofix", argument="on" if kind == "labeled" else "off")
        return Trigger(request=switch, origin=_origin_of(event))
    if kind == "rerun" or (kind == "review_requested" and facts.reviewer.lower() == rules.me.lower()):
        return Trigger(request=ReviewRequest(), origin=_origin_of(event))
    if kind == "withdrawn" or (kind == "thread_resolved" and event.item.is_in_thread_of(rules.me) and event.by_writer):
        return Trigger(request=ReviewRequest(cause="rework"), origin=_origin_of(event))
    return Skip(f"{kind} starts nothing")


def _origin_of(event: FeedEvent) -> RequestOrigin:
    """Return who caused an event, and where a reply to it belongs."""
    item = event.item
    comment = int(item.facts.id) if item.kind in ("comment", "review_comment") else None
    thread = int(item.thread) if item.kind == "review_comment" else None
    return RequestOrigin(
        key=event.id,
        author=item.actor,
        is_writer=event.by_writer,
        text=item.body,
        time=item.time,
        source=item.key,
        comment=comment,
        thread=thread,
    )
