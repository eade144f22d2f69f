"""What the server keeps of a job that has published: its entry in the thread, its findings, and auto-fix's state."""

import time
from dataclasses import replace

from pullwright.app.engine.autofix import RoundResult
from pullwright.app.engine.progress import JobProgress
from pullwright.app.engine.reply_steps import halts
from pullwright.app.engine.requests import ApprovalRequest, OverrideRequest
from pullwright.app.engine.shadow import IN_SHADOW
from pullwright.app.engine.steps import LEFT_TO_ANOTHER
from pullwright.app.engine.turns import TurnResult
from pullwright.autofix.switch import Round, after_command, after_round, put_back
from pullwright.autofix.wording import FINDING
from pullwright.domain.activity import ActivityItem, FeedEvent
from pullwright.domain.turns import EntryFacts, TranscriptEntry
from pullwright.server.jobs.context import ServerContext, findings_fix_key
from pullwright.server.jobs.review_records import keep_review
from pullwright.server.jobs.switches import changing_switch
from pullwright.store import values
from pullwright.store.audit import Action, AuditLog
from pullwright.store.feed import FeedStore
from pullwright.threads import wording
from pullwright.threads.delivery import Delivery
from pullwright.threads.fixes import Fix


def keep(context: ServerContext, published: JobProgress) -> None:
    """Store what was published. It is safe to run again."""
    if published.review:
        keep_review(context, published, published.review)
    if published.outcomes:
        context.findings.update(published.outcomes)
    if described := published.described:
        note = f"The description was written for {described.commit[:10]}."
        context.conversation.add(
            TranscriptEntry(key=f"described:{context.record.id}", role="note", text=note, is_writer=True)
        )
    if isinstance(request := context.trigger.request, ApprovalRequest) and published.skipped == LEFT_TO_ANOTHER:
        context.held_fixes.settle(request.fix, "delivered")
    # What is asked for in the web app is noted there.
    if not context.origin.is_local and (audited := _to_audit(context, published)):
        job, actor = context.record, f"@{context.origin.author}"
        AuditLog(context.database).add(actor, *audited, repository=job.ref.repository, thread=job.thread, key=job.id)
    if answer := published.reply.answer:
        _keep_reply(context, published, answer)
        _note_a_fix_for_findings(context, published)
    if answer and answer.withdraws:
        # The check is worked out again, as after a dismissal.
        ref, host, origin = context.record.ref, context.setup.host.server_url, context.origin
        item = ActivityItem(key=f"withdrawn:{origin.source}", kind="withdrawn", time=time.time(), actor=origin.author)
        FeedStore(context.database, host).append(FeedEvent(ref=ref, url=ref.url(host), item=item, by_writer=True))


def settle_round(context: ServerContext, round: Round, progress: JobProgress) -> None:
    """Tell the auto-fix switch how its round ended.

    A round that was stopped or called off leaves its work for the next `autofix now`.
    """
    outcome = progress.reply.outcome
    was_called_off = progress.state == "stopped" or (progress.state == "done" and not outcome)
    outcome = outcome or RoundResult(tried=round.items)
    with changing_switch(context.database, context.record.thread) as held:
        if was_called_off:
            held.switch = put_back(held.switch, round)
            if progress.skipped == IN_SHADOW:
                held.switch = after_command(held.switch, "off", "", time.time())
        else:
            took_turn = bool(outcome.tried)
            held.switch = after_round(
                held.switch, round, took_turn=took_turn, rerun=outcome.rerun, halts=halts(progress)
            )


def _keep_reply(context: ServerContext, published: JobProgress, answer: TurnResult) -> None:
    """Add the reply to the thread: the model's own words for later prompts, and the rest for the web app."""
    reply, fix, origin = published.reply, answer.fix, context.origin
    delivery = reply.delivery
    status = wording.status(delivery) if delivery else answer.status
    shown = EntryFacts(markdown=answer.markdown, status=status, cost_usd=context.cost_usd, is_private=origin.is_private)
    if fix and delivery:
        command_prefix = "" if origin.is_private else context.command_prefix
        where, _, evidence = wording.delivered(fix, delivery, command_prefix=command_prefix, starts_no_ci=False)
        shown = replace(shown, markdown=f"{answer.markdown}\n\n{where}\n\n{evidence}", fix=fix.id, patch=fix.patch)
        if delivery.how == "proposed":
            shown = replace(shown, proposal=fix.packed(), round=values.dump(reply.outcome) if reply.outcome else "")
    text = f"{answer.words}\n\n[Pullwright added: {status}. {delivery.url if delivery else ''}]"
    key = f"reply:{wording.reply_key(origin)}"
    entry = TranscriptEntry(
        key=key, role="reply", text=text, author=context.api.me, detail=reply.url, facts=shown, is_writer=True
    )
    with context.database.transaction():
        if fix and delivery and not context.conversation.entry(key):
            _keep_fix(context, fix, delivery, answer.head_sha)
        context.conversation.add(entry)
    # A command or a failure does not answer what was asked before it.
    is_an_answer = context.trigger.kind in ("turn", "round", "approve", "autofix") and published.state == "done"
    if is_an_answer and origin.is_writer:
        context.conversation.update(is_waiting=answer.status == wording.WAITING)


def _keep_fix(context: ServerContext, fix: Fix, delivery: Delivery, head_sha: str) -> None:
    """Record whether a fix was delivered, is outdated, or is held for approval."""
    if delivery.how != "proposed":
        context.held_fixes.settle(fix.id, "outdated" if delivery.how == "shown" else "delivered")
    elif not isinstance(context.trigger.request, ApprovalRequest):
        # A job that an earlier release began has not noted the head.
        context.held_fixes.hold(fix.id, head_sha or fix.base)
    elif fix.id not in context.held_fixes.states():
        context.held_fixes.hold(fix.id, fix.base)


def _to_audit(context: ServerContext, published: JobProgress) -> tuple[Action, str] | None:
    """Return the audit log's action and text for what a comment has brought about, or None if it is not audited."""
    request, ruling = context.trigger.request, published.reply.ruling
    if published.state != "done" or published.skipped:
        return None
    if isinstance(request, OverrideRequest) and published.review:
        return "overrode", f"the check on {published.review.pull.head_sha[:10]}: {request.reason}"
    if isinstance(request, ApprovalRequest) and published.reply.delivery:
        return "approved", f"the fix {request.fix}"
    if ruling and ruling.keeps:
        return "added", f"the rule {ruling.keeps.id}: {ruling.keeps.text}"
    return ("removed", f"the rule {ruling.forgets}") if ruling and ruling.forgets else None


def _note_a_fix_for_findings(context: ServerContext, published: JobProgress) -> None:
    """Note a commit that was pushed to mend our own findings, so that its review checks them again."""
    request, delivery = context.trigger.request, published.reply.delivery
    outcome = context.held_round(request.fix) if isinstance(request, ApprovalRequest) else published.reply.outcome
    if delivery and delivery.how == "pushed" and outcome and any(item.kind == FINDING for item in outcome.tried):
        note = f"The findings will be checked again on {delivery.commit[:10]}."
        context.conversation.add(
            TranscriptEntry(key=findings_fix_key(delivery.commit), role="note", text=note, is_writer=True)
        )
