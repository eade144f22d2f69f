"""Deciding a turn on an issue or a pull request. Nothing here writes to GitHub."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.pulls import holds_our_commits, is_a_writers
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
    """`summons` is how people call us here, and `follow_up` how they go on with a turn.

    `checkout` lends its installed dependencies. `vet` makes the turn an automatic one. A fix should make the
    proofs of `findings` pass.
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
    """What a turn decided. The server stores it as JSON between steps. `words` are the model's, `markdown` inert.

    `head_sha` is the pull request's head when the turn began.
    """

    words: str
    markdown: str
    status: str = wording.ANSWERED
    fix: Fix | None = None
    needs_approval: bool = False
    withdraws: bool = False
    cost_usd: float | None = None
    is_tainted: bool = False
    cost_note: str = ""
    head_sha: str = ""


def plain_answer(markdown: str, status: str = wording.ANSWERED) -> TurnResult:
    """In our code's own words."""
    return TurnResult(words=markdown, markdown=markdown, status=status)


def decide_turn(
    job: Job, api: ThreadForge, subject: Pull, origin: RequestOrigin, turn_options: TurnOptions, transcript: Transcript
) -> TurnResult:
    job.progress("Reading the conversation")
    talk = api.talk(subject)
    take_in(transcript, said_before(origin, subject, talk, me=api.me, bots=turn_options.bots, is_writer=api.is_writer))
    asking = next((each for each in talk if each.key == origin.source), None)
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
    start, continues = _starting_point(
        job,
        api,
        subject,
        tip,
        may_fix=origin.is_writer and turn_options.may_fix and not is_a_strangers and not turn_options.vet,
    )
    with borrow(mirror.git, job.scratch / "git") as objects:
        base = mirror.git.ask("merge-base", tip, start) or tip
        by_writer = (
            not subject.is_issue and is_a_writers(api, subject) and not holds_our_commits(mirror.git, base, start)
        )
        change = _change(
            objects, base, start, tip, by_stranger=is_a_strangers or not origin.is_writer, by_writer=by_writer
        )
        is_our_finding = asking is not None and asking.is_in_thread_of(api.me)
        is_tainted = is_a_strangers or has_strangers_text(transcript.entries(), turn_options.bots)
        powers = TurnPowers(
            may_deliver=origin.is_writer and turn_options.may_fix,
            may_withdraw=origin.is_writer and is_our_finding and not is_tainted,
            is_tainted=is_tainted,
            needs_approval=job.settings.approve_fixes and is_tainted,
        )
        bench = open_workbench(job, change, start, turn_options, powers, api.read_shared)
        briefing = briefing_for(_place(subject, start, continues), request, change, bench, is_writer=origin.is_writer)
        reply, cost = run_turn(job, bench, briefing, transcript, turn_options)
        markdown = wording.prose(reply.text, f"{api.server_url}/{subject.ref.repository}", start, bench.start.entries)
    is_waiting = reply.needs_decision and not bench.fix
    if is_waiting and turn_options.follow_up:
        markdown += f"\n\nTo go on, start your answer with `{turn_options.follow_up}`."
    status = wording.WAITING if is_waiting else "finding withdrawn" if bench.withdraws else wording.ANSWERED
    return TurnResult(
        words=reply.text,
        markdown=markdown,
        status=status,
        fix=bench.fix,
        needs_approval=bench.powers.needs_approval or bool(bench.fix and bench.fix.held),
        withdraws=bench.withdraws,
        cost_usd=cost.usd,
        is_tainted=bench.powers.is_tainted,
        cost_note=cost.note,
        head_sha=subject.head_sha,
    )


def shown_fix(api: ThreadForge, subject: Pull, id: str) -> Fix:
    """Find a held fix in the comment that showed it. Its id is its hash, so an edit cannot change it.

    A writer's comment counts too, since `pullwright fix --post` shows a fix under the writer's own name.
    """
    for author, fix in showings(api, subject, id):
        if author.lower() == api.me.lower() or api.is_writer(author):
            return fix
    raise UsageError(
        "I have shown no fix with that id here.", "Copy the whole id from the comment that shows the patch."
    )


def showings(api: ThreadForge, subject: Pull, id: str) -> list[tuple[str, Fix]]:
    """Return the author and the fix of each comment that holds a fix with this id, the latest first."""
    found = []
    for item in reversed(api.talk(subject)):
        marker = read_marker(item.body)
        with suppress(ValueError, TypeError, AttributeError):
            if marker and marker.proposal and (fix := Fix.unpacked(marker.proposal)).id == id.lower():
                found.append((item.actor, fix))
    return found


def fix_request(words: str) -> str:
    return f"Make a fix for this. {words}".strip()


def is_foreign(api: ThreadForge, subject: Pull) -> bool:
    return not subject.is_issue and subject.is_fork and not is_a_writers(api, subject)


def _starting_point(job: Job, api: ThreadForge, subject: Pull, tip: str, *, may_fix: bool) -> tuple[str, bool]:
    """The thread's own commit; or the head of our open pull request for it, which a follow-up builds on."""
    start, mirror = subject.head_sha or tip, job.mirror(api, subject.ref.repository)
    own = api.own_pull(branch_prefix(subject)) if may_fix and api.me else None
    ours = mirror.tip(own.branch) if own else None
    if ours and (subject.is_issue or mirror.git.ask("merge-base", start, ours) == start):
        return ours, True
    return start, False


def _change(objects: Objects, base: str, start: str, tip: str, *, by_stranger: bool, by_writer: bool) -> Change:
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


def _place(subject: Pull, start: str, continues: bool) -> str:
    kind = "issue" if subject.is_issue else "pull request"
    commit = "the default branch's tip" if subject.is_issue else "its head"
    commit = "the head of the pull request that you opened for it, where a new fix is added" if continues else commit
    state = "open" if subject.is_open else "closed"
    earlier = "" if continues else " A fix that you delivered elsewhere is not in it."
    return f"In the {state} {kind} {subject.ref}. Your copy is at {start[:10]}, {commit}.{earlier}"


def briefing_for(
    place: str, request: TranscriptEntry, change: Change, bench: Workbench, *, is_writer: bool
) -> Briefing:
    git, trees = change.head.objects.git, (change.base.id, change.head.id)
    diff = decode(git.run("diff-tree", "-r", "-M", "--stat", "--patch", *trees)) if change.files else ""
    why = "it was asked as a question" if is_writer else "only a writer's request can lead to one"
    return Briefing(
        place=place,
        request=request.key,
        change=diff,
        paths=[file.path for file in change.files],
        why_no_fix="" if bench.powers.may_deliver else why,
    )


def open_workbench(
    job: Job, change: Change, commit: str, turn_options: TurnOptions, powers: TurnPowers, read_shared: ReadShared
) -> Workbench:
    """Return the tools for a turn that starts from the change's head. Its sandbox is readied at first need."""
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
    job: Job, bench: Workbench, briefing: Briefing, transcript: Transcript, turn_options: TurnOptions
) -> tuple[TurnReply, Cost]:
    """Have the model take its turn. Return its reply and what that cost."""

    async def think(model: Model) -> TurnReply:
        try:
            told = replace(briefing, learned=job.learned, persona=turn_options.persona)
            return await take_turn(model, bench, told, transcript, job.progress)
        finally:
            job.cancelled.set()

    return run_with_model(bench.config, job.settings, job.environ, job.ledger, think)
