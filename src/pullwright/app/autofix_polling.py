"""Running auto-fix for one pull request in this process, by polling the forge. It needs no server or database."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pullwright.app.engine import autofix, publishing, pulls
from pullwright.app.engine.context import InlineContext, JobOptions
from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.progress import ReplyProgress
from pullwright.app.engine.requests import RoundRequest, Trigger
from pullwright.app.engine.steps import run_inline
from pullwright.app.jobs import Job
from pullwright.autofix import wording
from pullwright.autofix.switch import Round, Switch, after_command, after_event, after_round, next_round
from pullwright.domain.errors import Forbidden, ForgeError, Unauthorized
from pullwright.feed.in_memory import InMemoryFeed
from pullwright.feed.sync import sync


@dataclass(frozen=True, kw_only=True)
class AutofixPoller:
    """Watches one pull request, and runs a round of auto-fix whenever one is due.

    `open_job` starts a new job for each round. `tell` gets status messages, and `show_reply` each round's reply.
    """

    api: ThreadForge
    open_job: Callable[[], AbstractContextManager[Job]]
    tell: Callable[[str], None]
    show_reply: Callable[[ReplyProgress], None]

    def run(self, folder: Path, *, now: bool, poll_s: float) -> bool:
        """Poll until the pull request is merged or closed (True), or auto-fix stops and needs a person (False).

        With `now`, it also acts on the failures and comments that are there already. If `folder` is a clone of the
        repository, its installed dependencies are used.
        """
        api = self.api
        ref = api.pull().ref
        feed = InMemoryFeed()
        forge = api.activity()
        options = JobOptions(checkout=pulls.checkout_of(ref, folder))
        how = "now" if now else "on"
        switch = after_command(Switch(), how, publishing.OPERATOR, forge.server_time() or time.time())
        self.tell(wording.switched(how, autofix.failing_checks(api), "run this with --now"))
        while switch.is_on:
            try:
                # From the very start, so that `--now` knows of what is open already.
                state = sync(forge, feed, ref, time.time(), floor=0).state
            except (Forbidden, Unauthorized):
                raise
            except ForgeError as error:
                self.tell(f"{error.cause} Still trying.")
            else:
                if not state.pull.is_open:
                    self.tell(f"{ref} is {'merged' if state.pull.is_merged else 'closed'}.")
                    return True
                for event in feed.take():
                    switch = after_event(switch, event, api.me, ())
                switch, round = next_round(switch, state, api.me, time.time())
                if round:
                    switch = self._run_round(round, switch, options)
            time.sleep(poll_s if switch.is_on else 0)
        return False

    def _run_round(self, round: Round, switch: Switch, options: JobOptions) -> Switch:
        """Run one round, and return the switch as it is afterwards.

        A turn that pushes no fix switches auto-fix off, even one that waits for a person: nobody can answer it here.
        """
        trigger = Trigger(request=RoundRequest(round=round), origin=publishing.operators_origin())
        with self.open_job() as job:
            reply = run_inline(trigger, InlineContext(job, self.api, options)).progress.reply
        self.show_reply(reply)
        outcome = reply.outcome or autofix.RoundResult()
        took_turn = bool(outcome.tried)
        was_pushed = reply.delivery is not None and reply.delivery.how == "pushed"
        return after_round(switch, round, took_turn=took_turn, rerun=outcome.rerun, halts=took_turn and not was_pushed)
