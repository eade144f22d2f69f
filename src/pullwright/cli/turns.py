"""`ask` and `fix`: a turn with no server."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pullwright.app.connecting import connect
from pullwright.app.engine import publishing, pulls, turns
from pullwright.app.engine.requests import (
    ApprovalRequest,
    Request,
    Trigger,
    TurnRequest,
)
from pullwright.app.engine.steps import run_inline
from pullwright.app.engine.surroundings import Inline, Options
from pullwright.app.jobs import Job
from pullwright.cli import terminal
from pullwright.cli.commands import job_for
from pullwright.domain.errors import UsageError
from pullwright.domain.pulls import names_a_pull, parse_pull
from pullwright.domain.text import encode, printable
from pullwright.github.hosts import find_host
from pullwright.threads import wording
from pullwright.threads.delivery import Delivery


def ask(folder: Path, words: Sequence[str], **flags: Any) -> int:
    target = words[0] if names_a_pull(words[0]) and " " not in words[0] else None
    question = " ".join(words[1:] if target else words).strip()
    if not question:
        raise UsageError("There is no question.", 'Write: pullwright ask [PR or ISSUE] "QUESTION"')
    with job_for(format="text", **flags) as job:
        if target:
            answer = _turn(job, folder, target, question, TurnRequest(may_fix=False))[0]
        else:
            answer = turns.ask_checkout(job, folder, question)
    terminal.write(f"{printable(answer.words)}\n")
    _tell_cost(answer)
    return 0


def fix(folder: Path, issue: str, *, post: bool, approve: str | None, **flags: Any) -> int:
    with job_for(format="text", **flags) as job:
        request = ApprovalRequest(fix=approve) if approve else TurnRequest()
        answer, delivery, url = _turn(job, folder, issue, turns.fix_request(""), request, post=post or bool(approve))
    print(printable(answer.words), file=sys.stderr)
    if answer.fix:
        print(f"\n{printable(wording.evidence(answer.fix))}", file=sys.stderr)
    if answer.fix and not url:
        # Exact for `git apply`, which a terminal is not.
        sys.stdout.buffer.write(encode(printable(answer.fix.patch) if sys.stdout.isatty() else answer.fix.patch))
    if url:
        terminal.write(f"{wording.status(delivery).capitalize() if delivery else 'No fix was made'}: {url}\n")
    if answer.fix and delivery and delivery.how == "proposed":
        terminal.tell(f"To push it: pullwright fix {issue} --approve {answer.fix.id}")
    _tell_cost(answer)
    return 0 if answer.fix else 1


def _turn(
    job: Job, folder: Path, target: str, text: str, request: Request, *, post: bool = False
) -> tuple[turns.Answer, Delivery | None, str]:
    ref = parse_pull(target, find_host(os.environ).server_url)
    with connect(ref, os.environ) as api:
        around = Inline(job, api, Options(post=post, checkout=pulls.checkout_of(ref, folder)))
        reply = run_inline(Trigger(request, publishing.operators_ask(text)), around).progress.reply
    assert reply.answer
    return reply.answer, reply.delivery, reply.url


def _tell_cost(answer: turns.Answer) -> None:
    if answer.cost_usd is not None:
        terminal.tell(f"Cost: ${answer.cost_usd:.2f}")
    elif answer.cost_note:
        terminal.tell(answer.cost_note)
