"""The commands that only the server has: turning auto-fix on or off, and managing a repository's rules."""

from dataclasses import dataclass

from pullwright.app.engine import autofix
from pullwright.app.engine.context import JobContext
from pullwright.app.engine.progress import ReplyProgress
from pullwright.app.engine.reply_steps import need_a_writer
from pullwright.app.engine.requests import CommandRequest, Trigger
from pullwright.app.engine.turns import TurnResult, plain_answer
from pullwright.autofix import wording as autofix_wording
from pullwright.autofix.switch import after_event, open_comments
from pullwright.domain.activity import FeedEvent
from pullwright.domain.pulls import Pull
from pullwright.memory.rules import Rulebook, Ruling
from pullwright.server.config import Account
from pullwright.server.jobs.switches import changing_switch
from pullwright.store.database import Database
from pullwright.store.rules import RuleStore
from pullwright.threads import wording

STRANGERS_TURNS = 5


@dataclass(frozen=True, kw_only=True)
class ServerCommands:
    """Carries out the command that started a job. `thread` is the id under which the job's thread is stored."""

    context: JobContext
    trigger: Trigger
    account: Account
    database: Database
    thread: str
    rules: RuleStore

    def carry_out(self, request: CommandRequest, subject: Pull) -> ReplyProgress | None:
        """Return the command's reply. None means that the words were no command after all, and are for the agent."""
        if request.verb == "refuse":
            words = f"I answer someone who is not a writer {STRANGERS_TURNS} times a day. Ask again tomorrow."
            return ReplyProgress(answer=plain_answer(words, "limit reached"))
        if request.verb == "autofix":
            return ReplyProgress(answer=self._confirm_autofix(subject, request.argument))
        if request.verb in ("remember", "accept", "forget", "rules"):
            ruling = self._run_rule_command(request, subject)
            return ReplyProgress(answer=plain_answer(ruling.words, ruling.status), ruling=ruling) if ruling else None
        return ReplyProgress(answer=plain_answer(wording.help(self.context.command_prefix)))

    def _confirm_autofix(self, subject: Pull, how: str) -> TurnResult:
        """Return the reply to an `autofix` command, whose switch has been turned already.

        A switch hears events only once it exists, so it is told here of earlier comments that have no answer.
        """
        if how == "off":
            return plain_answer(autofix_wording.switched(how, (), ""), "auto-fix off")
        api, command_prefix = self.context.api, self.context.command_prefix
        earlier = [
            FeedEvent(ref=subject.ref, url=subject.url, item=comment, by_writer=api.is_writer(comment.actor))
            for comment in autofix.unanswered_comments(api, subject)
            if command_prefix.lower() not in comment.body.lower()
        ]
        with changing_switch(self.database, self.thread) as held:
            for event in earlier:
                held.switch = after_event(held.switch, event, api.me, self.account.allowed_bots)
        failing = autofix.failing_checks(api) if how == "on" else ()
        fix_now = "press Fix now" if self.trigger.origin.is_private else f"write `{command_prefix} autofix now`"
        return plain_answer(autofix_wording.switched(how, failing, fix_now, open_comments(held.switch)), "auto-fix on")

    def _run_rule_command(self, request: CommandRequest, subject: Pull) -> Ruling | None:
        """Work out what a command does to the rules, without storing it. Return None if "forget" meant no rule."""
        book = Rulebook(self.rules.all(), self.context.command_prefix)
        origin = self.trigger.origin
        if request.verb == "rules":
            return book.listed()
        need_a_writer(self.trigger, self.context)
        if request.verb == "forget":
            otherwise = None if self.account.auto_respond else book.listed()
            return book.forget(request.argument, origin.thread) or otherwise
        links = (
            comment.link for comment in self.context.api.conversation_items(subject) if comment.key == origin.source
        )
        url = next(links, None) or subject.url
        if request.verb == "accept":
            return book.accept(request.argument, origin.thread, origin.author, url)
        return book.remember(request.argument, origin.author, url)
