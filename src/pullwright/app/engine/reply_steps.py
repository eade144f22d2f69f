"""The steps of a job that ends in a reply: a turn, an approval, an auto-fix round or a command."""

from dataclasses import replace

from pullwright.app.engine import autofix, publishing, turns
from pullwright.app.engine.context import JobContext
from pullwright.app.engine.progress import JobProgress, ReplyProgress
from pullwright.app.engine.requests import ApprovalRequest, CommandRequest, RoundRequest, Trigger, TurnRequest
from pullwright.app.engine.turns import TurnResult
from pullwright.domain.errors import PullwrightError
from pullwright.threads.delivery import Delivery


def is_by_a_writer(trigger: Trigger, around: JobContext) -> bool:
    """Ask again, since access can be taken away while a job waits."""
    return trigger.ask.is_writer and (trigger.ask.is_local or around.api.is_writer(trigger.ask.author))


def need_a_writer(trigger: Trigger, around: JobContext) -> None:
    if not is_by_a_writer(trigger, around):
        raise PullwrightError("only a writer may ask for that")


def decide(trigger: Trigger, around: JobContext) -> ReplyProgress:
    request, api, subject = trigger.request, around.api, around.subject()
    if isinstance(request, CommandRequest) and (done := around.command(request, subject)):
        return done
    if isinstance(request, ApprovalRequest):
        need_a_writer(trigger, around)
        if around.is_rejected(request.fix):
            return ReplyProgress(answer=turns.plain_answer("That fix has been rejected, so I did not push it."))
        fix = around.held_fix(request.fix) or turns.shown_fix(api, subject, request.fix)
        return ReplyProgress(answer=TurnResult("", "", fix=fix))
    if isinstance(request, RoundRequest) and request.round.gives_up:
        return ReplyProgress(
            answer=autofix.giving_up(request.round, around.switch_summons), outcome=autofix.RoundResult()
        )
    if isinstance(request, RoundRequest) and around.is_round_called_off():
        return ReplyProgress()
    ask = replace(trigger.ask, is_writer=is_by_a_writer(trigger, around))
    transcript = around.transcript(for_writer=ask.is_writer)
    with around.job("turn", for_writer=ask.is_writer) as job:
        terms = around.terms(trigger, subject, for_writer=ask.is_writer)
        if isinstance(request, RoundRequest):
            answer, outcome = autofix.decide_round(job, api, request.round, ask, terms, transcript)
            return ReplyProgress(answer=answer, outcome=outcome)
        terms = replace(terms, may_fix=not isinstance(request, TurnRequest) or request.may_fix)
        return ReplyProgress(answer=turns.decide_turn(job, api, subject, ask, terms, transcript))


def deliver(trigger: Trigger, around: JobContext, decided: ReplyProgress) -> ReplyProgress:
    if not decided.answer or not decided.answer.fix:
        return decided
    if isinstance(trigger.request, RoundRequest) and around.is_round_called_off():
        why = "auto-fix was switched off, or the thread archived, meanwhile"
        return replace(decided, delivery=Delivery("shown", why=why))
    with around.job("delivery", for_writer=True) as job:
        return with_delivery(trigger, decided, publishing.deliver(job, around.api, decided.answer, trigger.ask.author))


def with_delivery(trigger: Trigger, decided: ReplyProgress, delivery: Delivery | None) -> ReplyProgress:
    """An approved fix that could not be pushed is held again, since a later push may well succeed."""
    if isinstance(trigger.request, ApprovalRequest) and delivery and delivery.was_refused:
        delivery = Delivery("proposed", why=delivery.why)
    return replace(decided, delivery=delivery)


def publish(trigger: Trigger, around: JobContext, progress: JobProgress) -> ReplyProgress:
    """Post the reply, and one under each review comment that it deals with. Each is looked for first."""
    decided, api, ask = progress.reply, around.api, trigger.ask
    if not (answer := decided.answer):
        return decided
    if isinstance(trigger.request, RoundRequest) and halts(progress):
        why = autofix.why_halted(decided.delivery) if progress.state == "done" else "its turn did not finish"
        items = decided.outcome.tried if decided.outcome else trigger.request.round.items
        answer = autofix.with_halt(answer, items, why, around.switch_summons)
    body = publishing.reply_body(api, ask, answer, decided.delivery, around.summons)
    url = "" if ask.is_private else api.answer(ask, body)
    if outcome := _round_to_answer(trigger, around, decided):
        autofix.answer_comments(api, ask, answer, outcome, decided.delivery)
    if answer.withdraws:
        publishing.resolve_withdrawn(api, ask)
    return replace(decided, answer=answer, url=url)


def halts(progress: JobProgress) -> bool:
    """Whether auto-fix stops after this round."""
    reply = progress.reply
    return progress.state != "done" or bool(
        reply.outcome and autofix.halts(reply.answer, reply.outcome, reply.delivery)
    )


def _round_to_answer(trigger: Trigger, around: JobContext, decided: ReplyProgress) -> autofix.RoundResult | None:
    """Return the round whose comments get a reply now: this one, even if it failed, or the one that was approved."""
    request = trigger.request
    if isinstance(request, RoundRequest):
        return decided.outcome or autofix.RoundResult(() if request.round.gives_up else request.round.items)
    is_settled = decided.delivery and decided.delivery.how != "proposed"
    if isinstance(request, ApprovalRequest) and is_settled and (held := around.held_round(request.fix)):
        unrefused = (item for item in held.tried if held.answers.get(item.facts.id, (True,))[0])
        return replace(held, tried=tuple(unrefused))
    return None
