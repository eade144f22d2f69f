"""The `autofix` command: the server's auto-fix for one pull request, in the foreground."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from pullwright.app.autofix_polling import AutofixPoller
from pullwright.app.connecting import connect
from pullwright.app.engine.progress import ReplyProgress
from pullwright.cli import terminal
from pullwright.cli.commands import job_for
from pullwright.domain.errors import UsageError
from pullwright.domain.pulls import parse_pull
from pullwright.domain.text import printable
from pullwright.github.hosts import find_host
from pullwright.github.threads import ThreadApi
from pullwright.threads import wording

_LONGEST_POLL_S = 3600


def autofix_pull(folder: Path, target: str, *, now: bool, poll_s: float, **flags: Any) -> int:
    """Run auto-fix on a pull request. Return 0 once it is merged or closed, or 1 if auto-fix needs a person."""
    if not 0 < poll_s <= _LONGEST_POLL_S:
        raise UsageError("--poll-seconds must be above 0, and at most 3600.")
    ref = parse_pull(target, find_host(os.environ).server_url)
    with connect(ref, os.environ) as api, terminal.signals_as_interrupts():
        api.client.need_token("Auto-fix")
        poller = AutofixPoller(
            api=api,
            open_job=partial(job_for, format="text", **flags),
            tell=terminal.tell,
            show_reply=partial(_show_reply, api),
        )
        is_closed = poller.run(folder, now=now, poll_s=poll_s)
    return 0 if is_closed else 1


def _show_reply(api: ThreadApi, reply: ReplyProgress) -> None:
    """Print a round's answer, if it has one, and how to approve a fix that is held."""
    answer, delivery = reply.answer, reply.delivery
    if not answer:
        return
    status = wording.status(delivery) if delivery else answer.status
    terminal.write(f"{printable(answer.words)}\n{status.capitalize()}: {reply.url}\n\n")
    if answer.fix and delivery and delivery.how == "proposed":
        terminal.tell(f"To push it: pullwright fix {api.ref} --approve {answer.fix.id}")
