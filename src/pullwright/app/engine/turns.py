"""Deciding a turn on an issue or a pull request. Nothing here writes to GitHub."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.pulls import holds_our_commits, is_by_writer
from pullwright.app.jobs import Job
from pullwright.app.models import Cost, run_with_model
from pullwright.app.repo_config import ReadShared, load_layers
from pullwright.domain.configuration.layers import merged
from pullwright.domain.configuration.schema import CONFIG_NAME
from pullwright.domain.errors import GitError, UsageError
from pullwright.domain.findings import Finding
from pullwright.domain.memories import NOBODY, Persona
from pullwright.domain.pulls import Pull
from pullwright.domain.text import decode
from pullwright.domain.turns import RequestOrigin, TranscriptEntry
from pullwright.git.change import Change, compare
from pullwright.git.checkout import Checkout
from pullwright.git.objects import Objects, borrow
from pullwright.llm.model import Model
from pullwright.llm.tool_use.tools import Tool
from pullwright.review.posting.markers import read_marker
from pullwright.threads import wording
from pullwright.threads.delivery import branch_prefix
from pullwright.threads.fixes import Fix
from pullwright.threads.transcript import Transcript, has_strangers_text, said_before, take_in
from pullwright.threads.turn import Briefing, TurnReply, take_turn
from pullwright.threads.workbench import TurnPowers, Workbench, once


@dataclass(frozen=True, kw_only=True)
class TurnOptions:
    """What a turn may do, and how people talk to it.

    `command_prefix` is how people call us here, and `follow_up` is how they go on with a turn. The dependencies
    installed in `checkout` are used. An automatic turn has a `vet`, which says why a change needs a person's approval.
    A fix should make the proofs of `findings` pass.
    """

    command_prefix: str
    follow_up: str
    may_fix: bool
    bots: Collection[str] = ()
    config_name: str = CONFIG_NAME
    checkout: Checkout | None = None
    vet: Callable[[Change], str] | None = None
    tools: Sequence[Tool[Any]] = ()
    findings: Sequence[Finding] = ()
    persona: Persona = NOBODY


@dataclass(frozen=True, kw_only=True)
class TurnResult:
    """What a turn decided. The server stores it as JSON between steps.

    `words` is the model's own text, and `markdown` is that text made safe to post. `head_sha` is the pull request's
    head when the turn began.
    """

    words: str
    markdown: str
    status: str = wording.ANSWERED
    fix: Fix | None = None
    needs_approval: bool
    withdraws: bool = False
    cost_usd: float | None = None
    is_tainted: bool
    cost_note: str = ""
    head_sha: str = ""


def plain_answer(markdown: str, status: str = wording.ANSWERED) -> TurnResult:
    """Return an answer whose text our code wrote, and no model."""
    return TurnResult(words=markdown, markdown=markdown, status=status, needs_approval=False, is_tainted=False)


def turn_powers(
    *, by_writer: bool, may_fix: bool, is_on_our_finding: bool, is_tainted: bool, approves_fixes: bool
) -> TurnPowers:
    """Decide what a turn may do, from who asked for it and whether it has read a stranger's text."""
    return TurnPowers(
        may_deliver=by_writer and may_fix,
        may_withdraw=by_writer and is_on_our_finding and not is_tainted,
        is_tainted=is_tainted,
        needs_approval=approves_fixes and is_tainted,
    )


def decide_turn(
    job: Job, api: ThreadForge, subject: Pull, origin: RequestOrigin, turn_options: TurnOptions, transcript: Transcript
) -> TurnResult:
    """Read the conversation, fetch the code, and have the model take its turn. Return its reply and any fix."""
    job.progress("Reading the conversation")
    talk = api.conversation_items(subject)
    take_in(transcript, said_before(origin, subject, talk, me=api.me, bots=turn_options.bots, is_writer=api.is_writer))
    asking = next((item for item in talk if item.key == origin.source), None)
    place = f"(On {asking.place})\n" if asking and asking.place else ""
    request = TranscriptEntry(
        key=origin.source or origin.key,
        role="message",
        text=place + origin.text,
        author=origin.author,
        is_writer=origin.is_writer,
        time=origin.time,
    )
    transcript.add(request)
    is_a_strangers = is_foreign(api, subject)

    job.progress("Fetching the code")
    mirror = job.mirror(api, subject.ref.repository)
    tip = mirror.tip(api.default_branch) if subject.is_issue else mirror.fetch(subject)[1]
    if tip is None:
        raise GitError("The repository has no commits.")
    may_continue = origin.is_writer and turn_options.may_fix and not is_a_strangers and not turn_options.vet
    start, continues = _starting_point(job, api, subject, tip, may_fix=may_continue)
    with borrow(mirror.git, job.scratch / "git") as objects:
        base = mirror.git.line_or_none("merge-base", tip, start) or tip
        by_writer = (
            not subject.is_issue and is_by_writer(api, subject) and not holds_our_commits(mirror.git, base, start)
        )
        change = _build_change(
            objects, base, start, tip, by_stranger=is_a_strangers or not origin.is_writer, by_writer=by_writer
        )
        is_our_finding = asking is not None and asking.is_in_thread_of(api.me)
        is_tainted = is_a_strangers or has_strangers_text(transcript.entries(), turn_options.bots)
        powers = turn_powers(
            by_writer=origin.is_writer,
            may_fix=turn_options.may_fix,
            is_on_our_finding=is_our_finding,
            is_tainted=is_tainted,
            approves_fixes=job.settings.approve_fixes,
        )
        workbench = open_workbench(job, change, start, turn_options, powers, api.read_shared)
        briefing = briefing_for(
            _describe_place(subject, start, continues), request, change, workbench, is_writer=origin.is_writer
        )
        reply, cost = run_turn(job, workbench, briefing, transcript, turn_options)
        markdown = wording.prose(
            reply.text, f"{api.server_url}/{subject.ref.repository}", start, workbench.start.entries
        )
    is_waiting = reply.needs_decision and not workbench.fix
    if is_waiting and turn_options.follow_up:
        markdown += f"\n\nTo go on, start your answer with `{turn_options.follow_up}`."
    if is_waiting:
        status = wording.WAITING
    elif workbench.withdraws:
        status = "finding withdrawn"
    else:
        status = wording.ANSWERED
    return TurnResult(
        words=reply.text,
        markdown=markdown,
        status=status,
        fix=workbench.fix,
        needs_approval=workbench.powers.needs_approval or bool(workbench.fix and workbench.fix.held),
        withdraws=workbench.withdraws,
        cost_usd=cost.usd,
        is_tainted=workbench.powers.is_tainted,
        cost_note=cost.note,
        head_sha=subject.head_sha,
    )


def shown_fix(api: ThreadForge, subject: Pull, id: str) -> Fix:
    """Find a held fix in the comment that showed it. Its id is its hash, so an edit cannot change it.

    A writer's comment counts too, since `pullwright fix --post` shows a fix under the writer's own name.
    """
    for author, fix in comments_showing_fix(api, subject, id):
        if author.lower() == api.me.lower() or api.is_writer(author):
            return fix
    raise UsageError(
        "I have shown no fix with that id here.", "Copy the whole id from the comment that shows the patch."
    )


def comments_showing_fix(api: ThreadForge, subject: Pull, id: str) -> list[tuple[str, Fix]]:
    """Return the author and the fix of each comment that holds a fix with this id, the latest first."""
    shown = []
    for item in reversed(api.conversation_items(subject)):
        marker = read_marker(item.body)
        with suppress(ValueError, TypeError, AttributeError):
            if marker and marker.proposal and (fix := Fix.unpacked(marker.proposal)).id == id.lower():
                shown.append((item.actor, fix))
    return shown


def fix_request(words: str) -> str:
    """Return the message that asks a turn for a fix."""
    return f"Make a fix for this. {words}".strip()


def is_foreign(api: ThreadForge, subject: Pull) -> bool:
    """Whether the subject is a pull request from a fork that is not a writer's own."""
    return not subject.is_issue and subject.is_fork and not is_by_writer(api, subject)


def _starting_point(job: Job, api: ThreadForge, subject: Pull, tip: str, *, may_fix: bool) -> tuple[str, bool]:
    """Return the commit that a turn starts from, and whether it continues an earlier fix.

    That is the thread's own commit, or the head of our open pull request for it, which a follow-up builds on.
    """
    start = subject.head_sha or tip
    mirror = job.mirror(api, subject.ref.repository)
    our_pull = api.own_pull(branch_prefix(subject)) if may_fix and api.me else None
    our_head = mirror.tip(our_pull.branch) if our_pull else None
    if our_head and (subject.is_issue or mirror.git.line_or_none("merge-base", start, our_head) == start):
        return our_head, True
    return start, False


def _build_change(objects: Objects, base: str, start: str, tip: str, *, by_stranger: bool, by_writer: bool) -> Change:
    """Build the change from `base` to `start`, under the rules at `tip`."""
    before, now = objects.tree(base), objects.tree(start)
    files = compare(before, now) if base != start else ()
    return Change(
        base=before,
        head=now,
        base_commit=base,
        head_commit=start,
        files=files,
        label="",
        description="",
        by_stranger=by_stranger,
        head_by_writer=by_writer,
        rules=objects.tree(tip),
    )


def _describe_place(subject: Pull, start: str, continues: bool) -> str:
    """Tell the model which thread it is in, and which commit it has."""
    kind = "issue" if subject.is_issue else "pull request"
    if continues:
        commit = "the head of the pull request that you opened for it, where a new fix is added"
    else:
        commit = "the default branch's tip" if subject.is_issue else "its head"
    state = "open" if subject.is_open else "closed"
    earlier = "" if continues else " A fix that you delivered elsewhere is not in it."
    return f"In the {state} {kind} {subject.ref}. Your copy is at {start[:10]}, {commit}.{earlier}"


def briefing_for(
    place: str, request: TranscriptEntry, change: Change, workbench: Workbench, *, is_writer: bool
) -> Briefing:
    """Return what the model is told before its turn: where it is, the diff, and why it may not fix, if so."""
    git, trees = change.head.objects.git, (change.base.id, change.head.id)
    diff = decode(git.run("diff-tree", "-r", "-M", "--stat", "--patch", *trees)) if change.files else ""
    why = "it was asked as a question" if is_writer else "only a writer's request can lead to one"
    return Briefing(
        place=place,
        request=request.key,
        change=diff,
        paths=[file.path for file in change.files],
        why_no_fix="" if workbench.powers.may_deliver else why,
    )


def open_workbench(
    job: Job, change: Change, commit: str, turn_options: TurnOptions, powers: TurnPowers, read_shared: ReadShared
) -> Workbench:
    """Return the tools for a turn that starts from the change's head. Its sandbox is prepared at first use."""
    layers = load_layers(change.trusted, job.settings, read_shared, turn_options.config_name)
    config = merged(layers)
    return Workbench(
        start=change.head,
        commit=commit,
        rules=change.trusted,
        config=config,
        config_paths=[turn_options.config_name, *(layer.own_path for layer in layers if layer.own_path)],
        testbed=once(lambda: job.open_testbed(change, config, turn_options.checkout)),
        now=int(time.time()),
        powers=powers,
        vet=turn_options.vet,
        more_tools=turn_options.tools,
        findings=turn_options.findings,
    )


def run_turn(
    job: Job, workbench: Workbench, briefing: Briefing, transcript: Transcript, turn_options: TurnOptions
) -> tuple[TurnReply, Cost]:
    """Have the model take its turn. Return its reply and what that cost."""

    async def think(model: Model) -> TurnReply:
        try:
            full_briefing = replace(briefing, learned=job.learned, persona=turn_options.persona)
            return await take_turn(model, workbench, full_briefing, transcript, job.progress)
        finally:
            job.cancelled.set()

    return run_with_model(workbench.config, job.settings, job.environ, job.ledger, think)
