"""A repository's rules: storing a command's ruling, and proposing a rule after a dismissal."""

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
    """Safe to run again."""
    if ruling.keeps:
        context.rules.keep(ruling.keeps)
    if ruling.forgets:
        context.rules.remove(ruling.forgets)


def propose(context: ServerContext, decided: JobProgress) -> None:
    """Once for each finding that a writer has dismissed and replied to. A failure leaves it for the next review."""
    dismissed = {id for id, state in (decided.review.closed_findings if decided.review else ()) if state == "dismissed"}
    # The reason may come after the dismissal. After a withdrawal, the check is worked out again anyway.
    is_reply = context.trigger.kind == "turn" and context.origin.thread and context.origin.is_writer
    if decided.state != "done" or not (is_reply or any(not context.conversation.entry(_done(id)) for id in dismissed)):
        return
    try:
        api, talk = context.api, None
        pull = decided.review.pull if decided.review else api.subject()
        for id, posted in pulls.record_of(context.settings, api, pull, api.me).findings.items():
            if posted.state == "dismissed" and posted.comment and not context.conversation.entry(_done(id)):
                talk = talk or api.talk(pull)
                reasons = [each for each in talk if _is_reason(context, each, posted.comment)]
                if reasons and not context.conversation.entry(_done(reasons[-1].key)):
                    _propose(context, posted.finding, posted.comment, reasons)
    except PullwrightError as error:
        log.warning("no rule proposed", extra=facts(job=context.record.id, cause=error.cause))


def _is_reason(context: ServerContext, item: ActivityItem, thread: int) -> bool:
    if item.facts.reply_to != str(thread) or item.body.startswith(MARKER_START):
        return False
    command_prefix = parse_mention(item.body, context.command_prefix[1:])
    return (not command_prefix or command_prefix.verb in ("turn", "ask", "fix")) and context.api.is_writer(item.actor)


def _propose(context: ServerContext, finding: Finding, thread: int, reasons: Sequence[ActivityItem]) -> None:
    """The draft is stored before it is posted, so that a restart cannot show one text and accept another."""
    book, rules = Rulebook(context.rules.all(), context.command_prefix), context.rules
    rule = next((each for each in book.rules if each.proposed_in == thread), None)
    if not rule and (text := _drafted(context, finding, [each.body for each in reasons])):
        rule = Rule(text=text, author=reasons[-1].actor, url=reasons[-1].link or "", proposed_in=thread)
        rules.propose(rule)
    # A later reply may give a better reason.
    key, note, url = finding.id if rule else reasons[-1].key, "A dismissal led to no new rule.", ""
    if rule and rule.id not in {each.id for each in book.kept}:
        origin = RequestOrigin(
            key=f"rule:{context.record.thread}:{finding.id}", author=rule.author, is_writer=True, text="", thread=thread
        )
        url = context.api.answer(origin, wording.comment(origin, [book.proposal(rule)], "rule proposed"))
        note = f"Proposed the rule {rule.id}."
    context.conversation.add(TranscriptEntry(key=_done(key), role="note", text=note, detail=url, is_writer=True))


def _drafted(context: ServerContext, finding: Finding, reasons: Sequence[str]) -> str:
    settings, ledger = context.settings, context.ledger(is_turn=True, is_strangers=False)
    try:
        config = config_without_repository(settings)
        return run_with_model(
            config, settings, context.setup.environ, ledger, lambda model: draft(model, finding, reasons)
        )[0]
    except (ModelError, UsageError):
        return plain_draft(finding, reasons[-1])


def _done(finding_or_reply: str) -> str:
    return f"rule:{finding_or_reply}"
