"""What the server keeps of a job that has published: its entry in the thread, its findings, and auto-fix's state."""

import time
from dataclasses import replace

from pullwright.app.engine.autofix import Outcome
from pullwright.app.engine.progress import Progress, ReviewProgress
from pullwright.app.engine.reply_steps import halts
from pullwright.app.engine.requests import ApprovalRequest
from pullwright.app.engine.turns import Answer
from pullwright.autofix.switch import Round, put_back, settled
from pullwright.autofix.wording import FINDING
from pullwright.domain.activity import FeedEvent, Item
from pullwright.domain.findings import Finding
from pullwright.domain.text import keep_ends, printable
from pullwright.domain.turns import Entry, EntryFacts, ShownFinding
from pullwright.server.jobs.context import Context, findings_fix_key
from pullwright.server.jobs.switches import changing_switch
from pullwright.store import values
from pullwright.store.feed import FeedStore
from pullwright.store.overview import note_findings
from pullwright.threads import wording


def keep(context: Context, published: Progress) -> None:
    """Store what was published. It is safe to run again."""
    if published.review:
        _keep_review(context, published.review)
    if answer := published.reply.answer:
        _keep_reply(context, published, answer)
        _note_a_fix_for_findings(context, published)
    if answer and answer.withdraws:
        # The check is worked out again, as after a dismissal.
        ref, host, ask = context.record.ref, context.setup.host.server_url, context.ask
        item = Item(f"withdrawn:{ask.source}", "withdrawn", time.time(), ask.author)
        FeedStore(context.database, host).append(FeedEvent(ref, ref.url(host), item, True))


def settle_round(context: Context, round: Round, progress: Progress) -> None:
    """Tell the switch how its round ended. One that was stopped or called off leaves its work for the next "now"."""
    outcome = progress.reply.outcome
    was_called_off = progress.state == "stopped" or (progress.state == "done" and not outcome)
    outcome = outcome or Outcome(round.items)
    with changing_switch(context.database, context.record.thread) as held:
        if was_called_off:
            held.switch = put_back(held.switch, round)
        else:
            took_turn = bool(outcome.tried)
            held.switch = settled(held.switch, round, took_turn=took_turn, rerun=outcome.rerun, halts=halts(progress))


def _keep_review(context: Context, review: ReviewProgress) -> None:
    key = f"review:{context.record.id}"
    if review.plan:
        findings = [_shown(finding) for finding in review.draft.review.findings] if review.draft else []
        states = dict(review.closed_findings) | {finding.id: "open" for finding in findings}
        note_findings(context.database, context.record.thread, states)
        text = f"Reviewed {review.pull.head_sha[:10]}: {review.plan.check.title}"
        shown = EntryFacts(findings=tuple(findings), cost_usd=context.cost_usd)
        context.conversation.add(Entry(key, "note", text, detail=review.url or "", facts=shown))
    elif review.verdict:
        context.conversation.add(Entry(key, "note", review.verdict.title))


def _shown(finding: Finding) -> ShownFinding:
    proof = finding.proof
    texts = {
        **{name: getattr(finding, name) for name in ("id", "severity", "title", "body", "evidence", "code")},
        "state": "open",
        "place": f"{finding.path}:{finding.line}",
        "proof": "\n\n".join(filter(None, (proof.code, proof.output))) if proof else "",
    }
    return ShownFinding(**{name: keep_ends(printable(text), 4000) for name, text in texts.items()})


def _keep_reply(context: Context, published: Progress, answer: Answer) -> None:
    """Store the model's own words for later prompts, and the rest for the web app."""
    reply, fix, ask = published.reply, answer.fix, context.ask
    delivery = reply.delivery
    status = wording.status(delivery) if delivery else answer.status
    shown = EntryFacts(markdown=answer.markdown, status=status, cost_usd=context.cost_usd, is_private=ask.is_private)
    if fix and delivery:
        summons = "" if ask.is_private else context.summons
        where, _, evidence = wording.delivered(fix, delivery, summons=summons, starts_no_ci=False)
        shown = replace(shown, markdown=f"{answer.markdown}\n\n{where}\n\n{evidence}", fix=fix.id, patch=fix.patch)
        if delivery.how == "proposed":
            shown = replace(shown, proposal=fix.packed(), round=values.dump(reply.outcome) if reply.outcome else "")
    text = f"{answer.words}\n\n[Pullwright added: {status}. {delivery.url if delivery else ''}]"
    key = f"reply:{wording.reply_key(ask)}"
    context.conversation.add(Entry(key, "reply", text, context.api.me, detail=reply.url, facts=shown))
    # A command or a failure does not answer what was asked before it.
    if context.trigger.kind in ("turn", "round", "approve", "autofix") and ask.is_writer and published.state == "done":
        context.conversation.update(is_waiting=answer.status == wording.WAITING or bool(shown.proposal))


def _note_a_fix_for_findings(context: Context, published: Progress) -> None:
    request, delivery = context.trigger.request, published.reply.delivery
    outcome = context.held_round(request.fix) if isinstance(request, ApprovalRequest) else published.reply.outcome
    if delivery and delivery.how == "pushed" and outcome and any(item.kind == FINDING for item in outcome.tried):
        note = f"The findings will be checked again on {delivery.commit[:10]}."
        context.conversation.add(Entry(findings_fix_key(delivery.commit), "note", note))
