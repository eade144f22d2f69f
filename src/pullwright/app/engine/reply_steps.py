"""The steps of a job that ends in a reply: a turn, an approval, an auto-fix round or a command."""

from dataclasses import replace

from pullwright.app.engine import autofix, publishing, turns
from pullwright.app.engine.context import JobContext
from pullwright.app.engine.progress import JobProgress, ReplyProgress
from pullwright.app.engine.requests import ApprovalRequest, CommandRequest, RoundRequest, Trigger, TurnRequest
from pullwright.app.engine.turns import TurnResult
from pullwright.domain.errors import PullwrightError
from pullwright.threads.delivery import Delivery


def is_by_a_writer(trigger: Trigger, context: JobContext) -> bool:
    """Whether the asker is still a writer. The forge is asked again, since access can end while a job waits."""
    return trigger.origin.is_writer and (trigger.origin.is_local or context.api.is_writer(trigger.origin.author))


def need_a_writer(trigger: Trigger, context: JobContext) -> None:
    """Raise PullwrightError unless the asker is still a writer."""
    if not is_by_a_writer(trigger, context):
        raise PullwrightError("only a writer may ask for that")


def decide(trigger: Trigger, context: JobContext) -> ReplyProgress:
    """Work out the reply: carry out a command, find an approved fix, run an auto-fix round, or take a turn."""
    request, api, subject = trigger.request, context.api, context.subject()
    if isinstance(request, CommandRequest) and (done := context.command(request, subject)):
        return done
    if isinstance(request, ApprovalRequest):
        need_a_writer(trigger, context)
        if context.is_rejected(request.fix):
            return ReplyProgress(answer=turns.plain_answer("That fix has been rejected, so I did not push it."))
        fix = context.held_fix(request.fix) or turns.shown_fix(api, subject, request.fix)
        approved = TurnResult(words="", markdown="", fix=fix, needs_approval=False, is_tainted=False)
        return ReplyProgress(answer=approved)
    if isinstance(request, RoundRequest) and request.round.gives_up:
        return ReplyProgress(
            answer=autofix.giving_up(request.round, context.autofix_command_prefix), outcome=autofix.RoundResult()
        )
    if isinstance(request, RoundRequest) and context.is_round_called_off():
        return ReplyProgress()
    origin = replace(trigger.origin, is_writer=is_by_a_writer(trigger, context))
    transcript = context.transcript(for_writer=origin.is_writer)
    with context.job("turn", for_writer=origin.is_writer) as job:
        turn_options = context.turn_options(trigger, subject, for_writer=origin.is_writer)
        if isinstance(request, RoundRequest):
            answer, outcome = autofix.decide_round(job, api, request.round, origin, turn_options, transcript)
            return ReplyProgress(answer=answer, outcome=outcome)
        turn_options = replace(turn_options, may_fix=not isinstance(request, TurnRequest) or request.may_fix)
        return ReplyProgress(answer=turns.decide_turn(job, api, subject, origin, turn_options, transcript))


def deliver(trigger: Trigger, context: JobContext, decided: ReplyProgress) -> ReplyProgress:
    """Deliver the reply's fix, if it has one. The fix of a round that was called off is only shown."""
    if not decided.answer or not decided.answer.fix:
        return decided
    if isinstance(trigger.request, RoundRequest) and context.is_round_called_off():
        why = "auto-fix was switched off, or the thread archived, meanwhile"
        return replace(decided, delivery=Delivery(how="shown", why=why))
    with context.job("delivery", for_writer=True) as job:
        return with_delivery(
            trigger, decided, publishing.deliver(job, context.api, decided.answer, trigger.origin.author)
        )


def with_delivery(trigger: Trigger, decided: ReplyProgress, delivery: Delivery | None) -> ReplyProgress:
    """Add a delivery to the reply. An approved fix whose push was refused is held again, as a later push may work."""
    if isinstance(trigger.request, ApprovalRequest) and delivery and delivery.was_refused:
        delivery = Delivery(how="proposed", why=delivery.why)
    return replace(decided, delivery=delivery)


def publish(trigger: Trigger, context: JobContext, progress: JobProgress) -> ReplyProgress:
    """Post the reply, and one under each review comment that it deals with. None is posted twice."""
    decided, api, origin = progress.reply, context.api, trigger.origin
    if not (answer := decided.answer):
        return decided
    if isinstance(trigger.request, RoundRequest) and halts(progress):
        why = autofix.why_halted(decided.delivery) if progress.state == "done" else "its turn did not finish"
        items = decided.outcome.tried if decided.outcome else trigger.request.round.items
        answer = autofix.with_halt(answer, items, why, context.autofix_command_prefix)
    body = publishing.reply_body(api, origin, answer, decided.delivery, context.command_prefix)
    url = "" if origin.is_private else api.answer(origin, body)
    if outcome := _round_to_answer(trigger, context, decided):
        autofix.answer_comments(api, origin, answer, outcome, decided.delivery)
    if answer.withdraws:
        publishing.resolve_withdrawn(api, origin)
    return replace(decided, answer=answer, url=url)


def halts(progress: JobProgress) -> bool:
    """Whether auto-fix stops after this round."""
    reply = progress.reply
    return progress.state != "done" or bool(
        reply.outcome and autofix.halts(reply.answer, reply.outcome, reply.delivery)
    )


def _round_to_answer(trigger: Trigger, context: JobContext, decided: ReplyProgress) -> autofix.RoundResult | None:
    """Return the round whose comments get a reply now: this one, even if it failed, or the one that was approved."""
    request = trigger.request
    if isinstance(request, RoundRequest):
        return decided.outcome or autofix.RoundResult(tried=() if request.round.gives_up else request.round.items)
    is_settled = decided.delivery and decided.delivery.how != "proposed"
    if isinstance(request, ApprovalRequest) and is_settled and (held := context.held_round(request.fix)):
        # A comment that the turn declined got its final reply when the fix was held.
        declined = {id for id, (is_done, _) in held.answers.items() if not is_done}
        return replace(held, tried=tuple(item for item in held.tried if item.facts.id not in declined))
    return None
