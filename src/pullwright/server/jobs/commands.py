"""The commands that only the server has: auto-fix's switch, and a repository's rules."""

from typing import TYPE_CHECKING

from pullwright.app.engine import autofix
from pullwright.app.engine.progress import ReplyProgress
from pullwright.app.engine.reply_steps import need_a_writer
from pullwright.app.engine.requests import CommandRequest
from pullwright.app.engine.turns import TurnResult, plain_answer
from pullwright.autofix import wording as autofix_wording
from pullwright.autofix.switch import heard, open_comments
from pullwright.domain.activity import FeedEvent
from pullwright.domain.pulls import Pull
from pullwright.memory.rules import Rulebook, Ruling
from pullwright.server.jobs.switches import changing_switch
from pullwright.threads import wording

if TYPE_CHECKING:
    from pullwright.server.jobs.context import ServerContext

STRANGERS_TURNS = 5


def carry_out(context: "ServerContext", request: CommandRequest, subject: Pull) -> ReplyProgress | None:
    """Return the command's reply. None means that the words were no command after all, and are for the agent."""
    if request.verb == "refuse":
        words = f"I answer someone who is not a writer {STRANGERS_TURNS} times a day. Ask again tomorrow."
        return ReplyProgress(answer=plain_answer(words, "limit reached"))
    if request.verb == "autofix":
        return ReplyProgress(answer=_switched(context, subject, request.argument))
    if request.verb in ("remember", "accept", "forget", "rules"):
        ruling = _ruling(context, request, subject)
        return ReplyProgress(answer=plain_answer(ruling.words, ruling.status), ruling=ruling) if ruling else None
    return ReplyProgress(answer=plain_answer(wording.help(context.command_prefix)))


def _switched(context: "ServerContext", subject: Pull, how: str) -> TurnResult:
    """Say how the switch stands. It hears events only once it exists, so earlier comments are read here."""
    if how == "off":
        return plain_answer(autofix_wording.switched(how, (), ""), "auto-fix off")
    api = context.api
    earlier = [
        FeedEvent(ref=subject.ref, url=subject.url, item=comment, by_writer=api.is_writer(comment.actor))
        for comment in autofix.unanswered_comments(api, subject)
        if context.command_prefix.lower() not in comment.body.lower()
    ]
    with changing_switch(context.database, context.record.thread) as held:
        for event in earlier:
            held.switch = heard(held.switch, event, api.me, context.served.account.allowed_bots)
    failing = autofix.failing_checks(api) if how == "on" else ()
    fix_now = "press Fix now" if context.origin.is_private else f"write `{context.command_prefix} autofix now`"
    return plain_answer(autofix_wording.switched(how, failing, fix_now, open_comments(held.switch)), "auto-fix on")


def _ruling(context: "ServerContext", request: CommandRequest, subject: Pull) -> Ruling | None:
    book, origin = Rulebook(context.rules.all(), context.command_prefix), context.origin
    if request.verb == "rules":
        return book.listed()
    need_a_writer(context.trigger, context)
    if request.verb == "forget":
        otherwise = None if context.served.account.auto_respond else book.listed()
        return book.forget(request.argument, origin.thread) or otherwise
    url = next((said.link for said in context.api.talk(subject) if said.key == origin.source), None) or subject.url
    if request.verb == "accept":
        return book.accept(request.argument, origin.thread, origin.author, url)
    return book.remember(request.argument, origin.author, url)
