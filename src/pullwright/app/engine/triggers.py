"""Which of the feed's events start work, and what kind. No I/O."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, cast

from pullwright.domain.activity import TALK, FeedEvent
from pullwright.domain.pulls import AUTOFIX_LABEL, REVIEW_LABEL, Skip
from pullwright.domain.turns import Ask
from pullwright.threads.mentions import Verb, find_summons
from pullwright.threads.transcript import is_listed

Kind = Verb | Literal["push", "rework", "refuse", "round"]


@dataclass(frozen=True)
class Rules:
    """`me` is the login that we post as."""

    me: str
    mention: str
    auto_review: bool = True
    auto_respond: bool = True
    auto_issues: bool = True
    ignores_strangers: bool = False
    allowed_bots: Collection[str] = ()


@dataclass(frozen=True)
class Trigger:
    """Stored as JSON. One that `is_asked_for` counts towards a stranger's turns."""

    kind: Kind
    ask: Ask
    argument: str = ""
    is_asked_for: bool = True

    @property
    def counts_for_stranger(self) -> bool:
        return self.is_asked_for and not self.ask.is_writer

    @property
    def is_by_label(self) -> bool:
        return (self.kind, self.argument) == ("review", "label")

    @property
    def gets_reactions(self) -> bool:
        """Not those that mostly come to nothing."""
        return self.kind not in ("push", "rework", "refuse") and not self.ask.is_local


def trigger_of(event: FeedEvent, rules: Rules) -> Trigger | Skip:
    item, actor = event.item, event.item.actor.lower()
    is_talk = item.kind in TALK
    if item.kind == "web":
        ask = replace(_ask(event), is_local=True, is_private="is_public" not in item.facts)
        return Trigger(cast(Kind, item.facts["verb"]), ask, item.facts.get("argument", ""))
    if item.kind in ("push", "force_push"):
        # Even a bot's: a required check is needed on every head.
        return Trigger("push", _ask(event), is_asked_for=False)
    if item.is_ours(rules.me):
        return Skip("it is our own doing")
    if actor.endswith("[bot]"):
        if not is_talk or not is_listed(actor, rules.allowed_bots):
            return Skip("it is a bot's, and `allowed_bots` covers only the comments of those it lists")
    elif not event.by_writer and (rules.ignores_strangers or not actor):
        return Skip("it is a stranger's, and `strangers` is `ignore`" if actor else "it has no author")
    return _on_talk(event, rules) if is_talk else _on_issue(event, rules) if event.is_issue else _on_pull(event, rules)


def _on_talk(event: FeedEvent, rules: Rules) -> Trigger | Skip:
    summons = find_summons(event.item.body, rules.mention)
    verb, argument = (summons.verb, summons.argument) if summons else ("turn", "")
    if not summons and not event.item.is_in_thread_of(rules.me):
        return Skip("it does not mention us")
    if verb in ("review", "override", "autofix") and event.is_issue:
        verb = "turn"
    if verb == "forget" and not event.by_writer and " " in argument.removeprefix("rule "):
        verb = "turn"
    if verb in ("approve", "override", "autofix", "remember", "accept", "forget") and not event.by_writer:
        return Skip(f"only a writer may use `{verb}`")
    if verb == "turn" and not rules.auto_respond:
        return Skip("`auto_respond` is off")
    return Trigger(verb, _ask(event), argument if verb in ("override", "remember") else argument.lower())


def _on_issue(event: FeedEvent, rules: Rules) -> Trigger | Skip:
    if event.item.kind != "opened":
        return Skip(f"{event.item.kind} starts nothing")
    if not (rules.auto_respond and rules.auto_issues):
        return Skip("`auto_issues` is off" if rules.auto_respond else "`auto_respond` is off")
    return Trigger("turn", _ask(event))


def _on_pull(event: FeedEvent, rules: Rules) -> Trigger | Skip:
    kind, facts = event.item.kind, event.item.facts
    if kind in ("opened", "ready"):
        if "draft" in facts or not rules.auto_review:
            return Skip("it is a draft" if "draft" in facts else "`auto_review` is off")
        return Trigger("review", _ask(event), is_asked_for=False)
    if kind == "labeled" and facts.get("label", "").lower() == REVIEW_LABEL:
        return Trigger("review", _ask(event), "label")
    if kind in ("labeled", "unlabeled") and facts.get("label", "").lower() == AUTOFIX_LABEL:
        how = "on" if kind == "labeled" else "off"
        return Trigger("autofix", _ask(event), how) if event.by_writer else Skip("only a writer may switch auto-fix")
    if kind == "rerun" or (kind == "review_requested" and facts.get("reviewer", "").lower() == rules.me.lower()):
        return Trigger("review", _ask(event))
    if kind == "withdrawn" or (kind == "thread_resolved" and event.item.is_in_thread_of(rules.me) and event.by_writer):
        return Trigger("rework", _ask(event), is_asked_for=False)
    return Skip(f"{kind} starts nothing")


def _ask(event: FeedEvent) -> Ask:
    item = event.item
    comment = int(item.facts["id"]) if item.kind in ("comment", "review_comment") else None
    thread = int(item.thread) if item.kind == "review_comment" else None
    return Ask(event.id, item.actor, event.by_writer, item.body, item.time, item.key, comment, thread)
