"""Questions about the working tree, and fixes for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pullwright.app import saved_reviews
from pullwright.app.connecting import shared_reader
from pullwright.app.engine.turns import TurnOptions, TurnResult, briefing_for, fix_request, open_workbench, run_turn
from pullwright.app.jobs import Job
from pullwright.autofix.wording import as_item
from pullwright.domain.errors import UsageError
from pullwright.domain.findings import Finding
from pullwright.domain.text import encode
from pullwright.domain.turns import TranscriptEntry
from pullwright.git.checkout import Checkout
from pullwright.llm.prompts import Fence
from pullwright.threads import wording
from pullwright.threads.fixes import Fix
from pullwright.threads.transcript import InMemoryTranscript
from pullwright.threads.workbench import TurnPowers


@dataclass(frozen=True, kw_only=True)
class LocalAnswer:
    """A turn's answer, the id of the tree that it was made for, and the findings whose proofs still fail with it."""

    answer: TurnResult
    checkout: Checkout
    tree: str
    unfixed: Sequence[Finding]


def ask_checkout(job: Job, folder: Path, question: str) -> TurnResult:
    """Answer a question about the working tree."""
    return _run_local_turn(job, Checkout.find(folder), question, may_fix=False, findings=()).answer


def fix_as_told(job: Job, folder: Path, words: str) -> LocalAnswer:
    """Make a tested fix for the working tree from a request in words. Nothing is applied."""
    return _run_local_turn(job, Checkout.find(folder), fix_request(words), may_fix=True, findings=())


def fix_findings(job: Job, folder: Path, ids: Sequence[str]) -> LocalAnswer:
    """Make a fix for findings of recent reviews, which their proofs then test. Nothing is applied."""
    checkout, fence = Checkout.find(folder), Fence()
    findings = list(dict.fromkeys(saved_reviews.find_here(id, checkout.root) for id in ids))
    described = [fence(f"{finding.path}:{finding.line}\n{as_item(finding).body}") for finding in findings]
    request = "\n\n".join([fix_request("A review has found these defects. Their lines may have moved."), *described])
    return _run_local_turn(job, checkout, request, may_fix=True, findings=findings)


def apply_fix(job: Job, made: LocalAnswer, fix: Fix) -> None:
    """Apply a fix to the working tree. Raises UsageError if that is no longer the tree that it was tested on."""
    by_hand = "Read the patch above, and apply it yourself with `git apply`."
    if fix.is_guarded:
        raise UsageError("The fix was not applied, because it changes a workflow or Pullwright's config.", by_hand)
    with made.checkout.objects(job.scratch / "git-again") as objects:
        if made.checkout.working_tree(objects).id != made.tree:
            raise UsageError("The fix was not applied, because the working tree has changed meanwhile.", by_hand)
    made.checkout.git.run("apply", "--whitespace=nowarn", stdin=encode(fix.patch))


def _run_local_turn(
    job: Job, checkout: Checkout, text: str, *, may_fix: bool, findings: Sequence[Finding]
) -> LocalAnswer:
    """Have the model take one turn on the working tree, with the user's text as its only message."""
    request = TranscriptEntry(key="request", role="message", text=text, author="The user", is_writer=True)
    transcript = InMemoryTranscript()
    transcript.add(request)
    turn_options = TurnOptions(command_prefix="", follow_up="", may_fix=may_fix, checkout=checkout, findings=findings)
    powers = TurnPowers(may_deliver=may_fix, may_withdraw=False, is_tainted=False, needs_approval=False)
    with checkout.objects(job.scratch / "git") as objects:
        change = checkout.uncommitted(objects)
        workbench = open_workbench(
            job, change, change.base_commit or "", turn_options, powers, shared_reader(job, checkout)
        )
        place = "In the user's working tree. Your reply is printed in their terminal."
        briefing = briefing_for(place, request, change, workbench, is_writer=True)
        briefing = replace(briefing, paths=[*briefing.paths, *(finding.path for finding in findings)])
        reply, cost = run_turn(job, workbench, briefing, transcript, turn_options)
    status = wording.WAITING if reply.needs_decision else wording.ANSWERED
    answer = TurnResult(
        words=reply.text,
        markdown="",
        status=status,
        fix=workbench.fix,
        cost_usd=cost.usd,
        cost_note=cost.note,
        needs_approval=False,
        is_tainted=False,
    )
    return LocalAnswer(answer=answer, checkout=checkout, tree=change.head.id, unfixed=workbench.unfixed)
