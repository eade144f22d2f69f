"""Learning a repository's rules: storing what a command has changed, and proposing a rule after a dismissal."""

import logging
from collections.abc import Sequence

from pullwright.app.engine import pulls
from pullwright.app.engine.progress import JobProgress
from pullwright.app.models import run_with_model
from pullwright.app.repo_config import config_without_repository
from pullwright.domain.activity import ActivityItem
from pullwright.domain.errors import PullwrightError, UsageError
from pullwright.domain.findings import Finding
from pullwright.domain.memories import Rule
from pullwright.domain.pulls import MARKER_START
from pullwright.domain.turns import RequestOrigin, TranscriptEntry
from pullwright.llm.errors import ModelError
from pullwright.memory.rules import Rulebook, Ruling, draft, plain_draft
from pullwright.server.jobs.context import ServerContext
from pullwright.server.logs import facts
from pullwright.threads import wording
from pullwright.threads.mentions import parse_mention

log = logging.getLogger(__name__)


def apply(context: ServerContext, ruling: Ruling) -> None:
    """Store the rule that a command has added, or remove the one that it has forgotten. It is safe to run again."""
    if ruling.keeps:
        context.rules.keep(ruling.keeps)
    if ruling.forgets:
        context.rules.remove(ruling.forgets)


def propose(context: ServerContext, decided: JobProgress) -> None:
    """Propose a rule, once, for each finding that a writer has dismissed and replied to.

    After a failure, the next review tries again.
    """
    dismissed = {id for id, state in (decided.review.closed_findings if decided.review else ()) if state == "dismissed"}
    # The reason may come after the dismissal. After a withdrawal, the check is worked out again anyway.
    is_reply = context.trigger.kind == "turn" and context.origin.thread and context.origin.is_writer
    if decided.state != "done":
        return
    if not is_reply and all(context.conversation.entry(_considered_key(id)) for id in dismissed):
        return
    try:
        api, talk = context.api, None
        pull = decided.review.pull if decided.review else api.subject()
        for id, posted in pulls.record_of(context.settings, api, pull, api.me).findings.items():
            if posted.state == "dismissed" and posted.comment and not context.conversation.entry(_considered_key(id)):
                talk = talk or api.conversation_items(pull)
                reasons = [item for item in talk if _is_reason(context, item, posted.comment)]
                if reasons and not context.conversation.entry(_considered_key(reasons[-1].key)):
                    _propose_for_finding(context, posted.finding, posted.comment, reasons)
    except PullwrightError as error:
        log.warning("no rule proposed", extra=facts(job=context.record.id, cause=error.cause))


def _is_reason(context: ServerContext, item: ActivityItem, thread: int) -> bool:
    """Whether an item is a writer's reply in this review thread that may explain the dismissal."""
    if item.facts.reply_to != str(thread) or item.body.startswith(MARKER_START):
        return False
    mention = parse_mention(item.body, context.command_prefix[1:])
    return (not mention or mention.verb in ("turn", "ask", "fix")) and context.api.is_writer(item.actor)


def _propose_for_finding(
    context: ServerContext, finding: Finding, thread: int, reasons: Sequence[ActivityItem]
) -> None:
    """Draft a rule from the reasons for one dismissal, and post it in the finding's review thread.

    The draft is stored before it is posted, so that a restart cannot show one text and accept another.
    """
    book, rules = Rulebook(context.rules.all(), context.command_prefix), context.rules
    rule = next((known for known in book.rules if known.proposed_in == thread), None)
    if not rule and (text := _draft_rule(context, finding, [reason.body for reason in reasons])):
        rule = Rule(text=text, author=reasons[-1].actor, url=reasons[-1].link or "", proposed_in=thread)
        rules.propose(rule)
    # A later reply may give a better reason.
    key = finding.id if rule else reasons[-1].key
    note, url = "A dismissal led to no new rule.", ""
    if rule and rule.id not in {kept.id for kept in book.kept}:
        origin = RequestOrigin(
            key=f"rule:{context.record.thread}:{finding.id}", author=rule.author, is_writer=True, text="", thread=thread
        )
        url = context.api.answer(
            origin, wording.comment(origin, [book.proposal(rule)], "rule proposed", is_tainted=False)
        )
        note = f"Proposed the rule {rule.id}."
    context.conversation.add(
        TranscriptEntry(key=_considered_key(key), role="note", text=note, detail=url, is_writer=True)
    )


def _draft_rule(context: ServerContext, finding: Finding, reasons: Sequence[str]) -> str:
    """Return a rule's text from the model, or from a template if no model answers. It is empty if no rule follows."""
    settings, ledger = context.settings, context.ledger(is_turn=True, is_strangers=False)
    try:
        config = config_without_repository(settings)
        return run_with_model(
            config, settings, context.setup.environ, ledger, lambda model: draft(model, finding, reasons)
        )[0]
    except (ModelError, UsageError):
        return plain_draft(finding, reasons[-1])


def _considered_key(finding_or_reply: str) -> str:
    """Return the key of the note which says that a finding or a reply has been considered for a rule."""
    return f"rule:{finding_or_reply}"
