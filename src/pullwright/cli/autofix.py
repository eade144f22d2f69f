"""`autofix`: the server's auto-fix for one pull request, in the foreground."""

import os
import time
from pathlib import Path
from typing import Any

from pullwright.app.connecting import connect
from pullwright.app.engine import autofix, publishing, pulls
from pullwright.app.engine.context import InlineContext, JobOptions
from pullwright.app.engine.requests import (
    RoundRequest,
    Trigger,
)
from pullwright.app.engine.steps import run_inline
from pullwright.autofix import wording
from pullwright.autofix.switch import Round, Switch, heard, next_round, settled, turned
from pullwright.cli import terminal
from pullwright.cli.commands import job_for
from pullwright.domain.errors import Forbidden, ForgeError, Unauthorized, UsageError
from pullwright.domain.pulls import parse_pull
from pullwright.domain.text import printable
from pullwright.feed.in_memory import InMemoryFeed
from pullwright.feed.sync import sync
from pullwright.github.hosts import find_host
from pullwright.github.threads import ThreadApi
from pullwright.threads import wording as replies


def autofix_pull(folder: Path, target: str, *, now: bool, poll_s: float, **flags: Any) -> int:
    if not 0 < poll_s <= 3600:
        raise UsageError("--poll-seconds must be above 0, and at most 3600.")
    ref = parse_pull(target, find_host(os.environ).server_url)
    with connect(ref, os.environ) as api, terminal.signals_as_interrupts():
        api.client.need_token("Auto-fix")
        ref, store = api.pull().ref, InMemoryFeed()
        forge = api.activity()
        options = JobOptions(checkout=pulls.checkout_of(ref, folder))
        how = "now" if now else "on"
        switch = turned(Switch(), how, publishing.OPERATOR, forge.server_time() or time.time())
        terminal.tell(wording.switched(how, autofix.failing_checks(api), "run this with --now"))
        while switch.is_on:
            try:
                # From the very start, so that `--now` knows of what is open already.
                state = sync(forge, store, ref, time.time(), floor=0).state
            except ForgeError as error:
                if isinstance(error, Forbidden | Unauthorized):
                    raise
                terminal.tell(f"{error.cause} Still trying.")
            else:
                if not state.pull.is_open:
                    terminal.tell(f"{ref} is {'merged' if state.pull.is_merged else 'closed'}.")
                    return 0
                for event in store.take():
                    switch = heard(switch, event, api.me, ())
                switch, round = next_round(switch, state, api.me, time.time())
                switch = _run(api, round, switch, options, flags) if round else switch
            time.sleep(poll_s if switch.is_on else 0)
    return 1


def _run(api: ThreadApi, round: Round, switch: Switch, options: JobOptions, flags: dict[str, Any]) -> Switch:
    """With nobody here to answer it, a turn that waits for a person ends the command."""
    trigger = Trigger(request=RoundRequest(round=round), origin=publishing.operators_origin())
    with job_for(format="text", **flags) as job:
        reply = run_inline(trigger, InlineContext(job, api, options)).progress.reply
    answer, delivery, outcome = reply.answer, reply.delivery, reply.outcome or autofix.RoundResult()
    if answer:
        status = replies.status(delivery) if delivery else answer.status
        terminal.write(f"{printable(answer.words)}\n{status.capitalize()}: {reply.url}\n\n")
        if answer.fix and delivery and delivery.how == "proposed":
            terminal.tell(f"To push it: pullwright fix {api.ref} --approve {answer.fix.id}")
    ends = bool(outcome.tried) and not (delivery and delivery.how == "pushed")
    return settled(switch, round, took_turn=bool(outcome.tried), rerun=outcome.rerun, halts=ends)
