"""The `ask` and `fix` commands, which each run one turn with no server."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pullwright.app.connecting import connect
from pullwright.app.engine import publishing, pulls, turns
from pullwright.app.engine.context import InlineContext, JobOptions
from pullwright.app.engine.requests import (
    ApprovalRequest,
    JobRequest,
    Trigger,
    TurnRequest,
)
from pullwright.app.engine.steps import run_inline
from pullwright.app.jobs import Job
from pullwright.app.local.turns import apply_fix, ask_checkout, fix_as_told, fix_findings
from pullwright.app.models import Cost
from pullwright.cli import terminal
from pullwright.cli.commands import job_for
from pullwright.domain.errors import PullwrightError, UsageError
from pullwright.domain.pulls import names_a_pull, parse_pull
from pullwright.domain.text import encode, one_line, printable
from pullwright.github.hosts import find_host
from pullwright.threads import wording
from pullwright.threads.delivery import Delivery

_FIX_USAGE = 'Write: pullwright fix FINDING_ID…, or pullwright fix "what to do", or pullwright fix owner/repo#N.'


def ask(folder: Path, words: Sequence[str], **flags: Any) -> int:
    """Print the answer to a question. It is about the working tree, unless the first word names a thread."""
    target = words[0] if _names_a_thread(words[0]) else None
    question = " ".join(words[1:] if target else words).strip()
    if not question:
        raise UsageError("There is no question.", 'Write: pullwright ask [PR or ISSUE] "QUESTION"')
    with job_for(format="text", **flags) as job:
        if target:
            answer = _turn_on_thread(job, folder, target, question, TurnRequest(may_fix=False))[0]
        else:
            answer = ask_checkout(job, folder, question)
    terminal.write(f"{printable(answer.words)}\n")
    tell_cost(Cost(answer.cost_usd, answer.cost_note))
    return 0


def fix(folder: Path, words: Sequence[str], *, post: bool, approve: str | None, apply: bool, **flags: Any) -> int:
    """Make a fix for an issue, a pull request or the working tree. Return 0 if there is one, or else 1."""
    if not _names_a_thread(words[0]):
        if post or approve:
            raise UsageError("--post and --approve are for an issue or a pull request.", _FIX_USAGE)
        return _fix_working_tree(folder, words, apply=apply, **flags)
    if apply or words[1:]:
        raise UsageError("An issue or a pull request takes neither more words nor --apply.", _FIX_USAGE)
    with job_for(format="text", **flags) as job:
        request = ApprovalRequest(fix=approve) if approve else TurnRequest(may_fix=True)
        text = turns.fix_request("")
        answer, delivery, url = _turn_on_thread(job, folder, words[0], text, request, post=post or bool(approve))
    _show_fix(answer, with_patch=not url)
    if url:
        terminal.write(f"{wording.status(delivery).capitalize() if delivery else 'No fix was made'}: {url}\n")
    if answer.fix and delivery and delivery.how == "proposed":
        terminal.tell(f"To push it: pullwright fix {words[0]} --approve {answer.fix.id}")
    tell_cost(Cost(answer.cost_usd, answer.cost_note))
    return 0 if answer.fix else 1


def _names_a_thread(word: str) -> bool:
    """Whether an argument is an issue or a pull request, and not a sentence that happens to hold one."""
    return names_a_pull(word) and " " not in word


def _fix_working_tree(folder: Path, words: Sequence[str], *, apply: bool, **flags: Any) -> int:
    """Fix findings by their ids, or do what the words say. Print the patch, and with `apply` apply it."""
    request = " ".join(words).split()
    are_ids = bool(request) and all(re.fullmatch(r"[0-9a-fA-F]{4,10}", word) for word in request)
    # A single word is far more often a mistyped id or issue than a request, and a turn costs money.
    if not are_ids and len(request) < 2:
        raise UsageError(f'"{one_line(" ".join(words), 120)}" is no finding, issue or pull request.', _FIX_USAGE)
    with job_for(format="text", **flags) as job:
        made = fix_findings(job, folder, request) if are_ids else fix_as_told(job, folder, " ".join(words))
        refusal = None
        try:
            if apply and made.answer.fix and not made.unfixed:
                apply_fix(job, made, made.answer.fix)
        except PullwrightError as error:
            refusal = error
    _show_fix(made.answer, with_patch=True)
    tell_cost(Cost(made.answer.cost_usd, made.answer.cost_note))
    if refusal:
        raise refusal
    if made.answer.fix and made.unfixed:
        terminal.tell(f"Not applied: with this patch, the proof of {made.unfixed[0].id} still fails.")
        return 1
    if made.answer.fix:
        terminal.tell("Applied to the working tree." if apply else "Not applied. Use `git apply`, or pass --apply.")
    return 0 if made.answer.fix else 1


def _show_fix(answer: turns.TurnResult, *, with_patch: bool) -> None:
    """Print a turn's reply and its fix. Only the patch goes to standard output, so that it can be piped."""
    print(printable(answer.words), file=sys.stderr)
    if answer.fix:
        print(f"\n{printable(wording.evidence(answer.fix))}", file=sys.stderr)
    if answer.fix and with_patch:
        # A pipe gets the exact bytes, for `git apply`. A terminal gets no control characters.
        sys.stdout.buffer.write(encode(printable(answer.fix.patch) if sys.stdout.isatty() else answer.fix.patch))
        sys.stdout.flush()


def _turn_on_thread(
    job: Job, folder: Path, target: str, text: str, request: JobRequest, *, post: bool = False
) -> tuple[turns.TurnResult, Delivery | None, str]:
    """Run a request on an issue or a pull request. Return the answer, the fix's delivery and the reply's URL."""
    ref = parse_pull(target, find_host(os.environ).server_url)
    with connect(ref, os.environ) as api:
        context = InlineContext(job, api, JobOptions(post=post, checkout=pulls.checkout_of(ref, folder)))
        reply = run_inline(Trigger(request=request, origin=publishing.operators_origin(text)), context).progress.reply
    assert reply.answer
    return reply.answer, reply.delivery, reply.url


def tell_cost(cost: Cost) -> None:
    """Print what a turn cost, or its upper bound if the price is not known."""
    if cost.usd is not None:
        terminal.tell(f"Cost: ${cost.usd:.2f}")
    elif cost.note:
        terminal.tell(cost.note)
