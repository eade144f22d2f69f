"""The jobs that end in a reply: turns, approvals, commands and auto-fix's rounds."""

import time
from dataclasses import replace

from pullwright.app.engine import autofix, publishing, turns
from pullwright.app.engine.turns import Answer, plain_answer
from pullwright.autofix import wording as autofix_wording
from pullwright.autofix.switch import Round, Switch, heard, open_comments, put_back, settled
from pullwright.domain.activity import FeedEvent, Item
from pullwright.domain.pulls import Pull
from pullwright.domain.turns import Entry
from pullwright.llm.errors import OverBudget
from pullwright.server.jobs import learning
from pullwright.server.jobs.context import Context, Decision
from pullwright.server.jobs.dispatch import STRANGERS_TURNS
from pullwright.server.jobs.switches import changing_switch, switch_of
from pullwright.store import values
from pullwright.store.feed import FeedStore
from pullwright.store.overview import thread_row
from pullwright.threads import wording
from pullwright.threads.delivery import Delivery
from pullwright.threads.fixes import Fix
from pullwright.threads.transcript import PublicPart


def decide(context: Context) -> Decision:
    kind, argument = context.trigger.kind, context.trigger.argument
    if kind == "help":
        return Decision(answer=plain_answer(wording.help(context.summons)))
    if kind == "refuse":
        words = f"I answer someone who is not a writer {STRANGERS_TURNS} times a day. Ask again tomorrow."
        return Decision(answer=plain_answer(words, "limit reached"))
    subject = context.subject()
    if kind == "autofix":
        return Decision(answer=_switched(context, subject, argument))
    if kind in learning.KINDS and (ruling := learning.decide(context, subject)):
        return Decision(answer=plain_answer(ruling.words, ruling.status), ruling=ruling)
    if kind == "approve":
        context.need_a_writer()
        if shown := context.conversation.proposals(argument):
            return Decision(answer=Answer("", "", fix=Fix.unpacked(shown[0].facts["proposal"])))
        return Decision(answer=turns.decide_approval(context.api, subject, argument))
    ask, account = replace(context.ask, is_writer=context.is_by_a_writer()), context.served.account
    ledger = context.ledger(is_turn=True, is_strangers=not ask.is_writer)
    terms = turns.Terms(context.summons, "" if ask.is_private else context.summons, bots=account.allowed_bots)
    transcript = context.conversation if ask.is_writer else PublicPart(context.conversation)
    round = _round(context)
    if round and not round.gives_up and _is_called_off(context):
        with changing_switch(context.database, context.record.thread) as held:
            held.switch = put_back(held.switch, round)
        return Decision()
    if not (round and round.gives_up):
        ledger.check()
        terms = replace(terms, persona=context.persona(f"{ask.text}\n{subject.title}", for_writer=ask.is_writer))
    try:
        with context.job(throwaway=not ask.is_writer, ledger=ledger) as job:
            if round:
                answer, outcome = autofix.decide_round(job, context.api, round, ask, terms, context.conversation)
                return Decision(answer=answer, round=outcome)
            return Decision(answer=turns.decide_turn(job, context.api, subject, ask, terms, transcript))
    except OverBudget as error:
        raise ledger.spent_by(error, account.turn_budget_usd) from None
    finally:
        context.honour_revocation()


def deliver(context: Context, answer: Answer) -> Delivery | None:
    if _round(context) and _is_called_off(context):
        return Delivery("shown", why="auto-fix was switched off, or the thread archived, meanwhile")
    with context.job(throwaway=True) as job:
        return publishing.deliver(job, context.api, answer, context.ask.author)


def publish(context: Context, decided: Decision, answer: Answer) -> None:
    api, ask, delivery = context.api, context.ask, decided.delivery
    if decided.ruling:
        learning.apply(context, decided.ruling)
    if (round := _round(context)) and _halts(decided):
        why = autofix.why_halted(delivery) if decided.state == "done" else "its turn did not finish"
        answer = autofix.with_halt(answer, decided.round.tried if decided.round else round.items, why, context.summons)
    body = publishing.reply_body(api, ask, answer, delivery, context.summons)
    url = "" if ask.is_private else api.answer(ask, body)
    if outcome := _outcome(context, decided):
        autofix.answer_comments(api, ask, answer, outcome, delivery)
    _record(context, decided, answer, url)
    if answer.withdraws:
        # The check is worked out again, as after a dismissal.
        publishing.resolve_withdrawn(api, ask)
        ref, host = context.record.ref, context.setup.host.server_url
        item = Item(f"withdrawn:{ask.source}", "withdrawn", time.time(), ask.author)
        FeedStore(context.database, host).append(FeedEvent(ref, ref.url(host), item, True))


def finish(context: Context, decided: Decision) -> None:
    if round := _round(context):
        outcome = decided.round or autofix.Outcome(round.items)
        with changing_switch(context.database, context.record.thread) as held:
            held.switch = settled(
                held.switch, round, took_turn=bool(outcome.tried), rerun=outcome.rerun, halts=_halts(decided)
            )


def _switched(context: Context, subject: Pull, how: str) -> Answer:
    """The feed's events are kept only once there is a switch, so earlier comments are read here."""
    if how == "off":
        return plain_answer(autofix_wording.switched(how, (), ""), "auto-fix off")
    api = context.api
    earlier = [
        FeedEvent(subject.ref, subject.url, each, api.is_writer(each.actor))
        for each in autofix.unanswered_comments(api, subject)
        if context.summons.lower() not in each.body.lower()
    ]
    with changing_switch(context.database, context.record.thread) as held:
        for event in earlier:
            held.switch = heard(held.switch, event, api.me, context.served.account.allowed_bots)
    failing = autofix.failing_checks(api) if how == "on" else ()
    fix_now = "press Fix now" if context.ask.is_private else f"write `{context.summons} autofix now`"
    return plain_answer(autofix_wording.switched(how, failing, fix_now, open_comments(held.switch)), "auto-fix on")


def _is_called_off(context: Context) -> bool:
    row = thread_row(context.database, context.record.thread)
    return not (switch_of(context.database, context.record.thread) or Switch()).is_on or bool(row and row.is_archived)


def _outcome(context: Context, decided: Decision) -> autofix.Outcome | None:
    """The round whose comments get a reply now: this one, even if it failed, or the one whose fix was approved."""
    if round := _round(context):
        return decided.round or autofix.Outcome(() if round.gives_up else round.items)
    if context.trigger.kind == "approve" and decided.answer and decided.answer.fix and decided.delivery:
        for entry in context.conversation.entries():
            if entry.facts.get("fix") == decided.answer.fix.id and "round" in entry.facts:
                outcome = values.load(autofix.Outcome, entry.facts["round"])
                unrefused = (
                    each for each in outcome.tried if outcome.answers.get(each.facts.get("id", ""), (True,))[0]
                )
                return replace(outcome, tried=tuple(unrefused))
    return None


def _round(context: Context) -> Round | None:
    return values.load(Round, context.trigger.argument) if context.trigger.kind == "round" else None


def _halts(decided: Decision) -> bool:
    return decided.state != "done" or bool(
        decided.round and autofix.halts(decided.answer, decided.round, decided.delivery)
    )


def _record(context: Context, decided: Decision, answer: Answer, url: str) -> None:
    """Later prompts get the model's own words, and the web app the rest."""
    delivery, fix = decided.delivery, answer.fix
    status = wording.status(delivery) if delivery else answer.status
    shown: dict[str, object] = {"markdown": answer.markdown, "status": status, "cost_usd": context.cost_usd}
    shown |= {"is_private": True} if context.ask.is_private else {}
    if fix and delivery:
        summons = "" if context.ask.is_private else context.summons
        where, _, evidence = wording.delivered(fix, delivery, summons=summons, starts_no_ci=False)
        shown |= {"markdown": f"{answer.markdown}\n\n{where}\n\n{evidence}", "fix": fix.id, "patch": fix.patch}
        shown |= {"proposal": fix.packed()} if delivery.how == "proposed" else {}
        shown |= {"round": values.dump(decided.round)} if delivery.how == "proposed" and decided.round else {}
    text = f"{answer.words}\n\n[Pullwright added: {status}. {delivery.url if delivery else ''}]"
    context.conversation.add(
        Entry(f"reply:{wording.reply_key(context.ask)}", "reply", text, context.api.me, detail=url, facts=shown)
    )
    # A command or a failure does not answer what was asked before it.
    if (
        context.trigger.kind in ("turn", "round", "approve", "autofix")
        and context.ask.is_writer
        and decided.state == "done"
    ):
        context.conversation.update(is_waiting=answer.status == wording.WAITING or "proposal" in shown)
