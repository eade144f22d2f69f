"""One round of auto-fix: what to leave, what to run again, one turn for the rest, and a reply to each comment."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import BaseModel, Field

from pullwright.app.engine import turns
from pullwright.app.engine.automatic_reviews import config_on
from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.pulls import record_of
from pullwright.app.engine.turns import TurnOptions, TurnResult, plain_answer
from pullwright.app.jobs import Job
from pullwright.autofix import wording
from pullwright.autofix.switch import CHECKS, Round, check_id, is_failure, is_our_check
from pullwright.autofix.test_tampering import describe_tampering
from pullwright.autofix.triage import triage
from pullwright.domain.activity import ActivityItem
from pullwright.domain.configuration.schema import CONFIG_NAME
from pullwright.domain.errors import Forbidden, Rejected
from pullwright.domain.findings import Finding
from pullwright.domain.pulls import Pull
from pullwright.domain.text import one_line
from pullwright.domain.turns import RequestOrigin, TranscriptEntry
from pullwright.feed.changes import latest
from pullwright.feed.ports import FeedForge
from pullwright.llm.tool_use.tools import Tool
from pullwright.threads import wording as replies
from pullwright.threads.delivery import Delivery
from pullwright.threads.transcript import Transcript


class AnswerComment(BaseModel):
    """Say what you did about one review comment. It is posted under that comment, with the commit if there is one."""

    id: int
    is_done: bool = Field(description="Whether your fix does what it asks.")
    text: str = Field(max_length=1500, description="One or two sentences: what you changed, or why not.")


@dataclass(frozen=True, kw_only=True)
class RoundResult:
    """What one round of auto-fix did. The server stores it as JSON between steps.

    `tried` is what the turn was about, and `rerun` names the checks that were run again. `answers` holds, by comment
    id, whether the fix does what the comment asks, and what the model said about it.
    """

    tried: tuple[ActivityItem, ...] = ()
    rerun: tuple[str, ...] = ()
    answers: Mapping[str, tuple[bool, str]] = field(default_factory=dict)


def failing_checks(api: ThreadForge) -> list[str]:
    """Return the names of the checks that fail on the pull request's head, apart from our own."""
    results = latest(api.activity().checks(api.pull().head_sha))
    return [name for name, result in results.items() if is_failure(result) and not is_our_check(name, api.me)]


def unanswered_comments(api: ThreadForge, pull: Pull) -> list[ActivityItem]:
    """Return the review comments in unresolved threads that came after our last reply there."""
    details = api.activity().details(pull.ref.number)
    unanswered: dict[str, list[ActivityItem]] = {}
    for item in api.conversation_items(pull):
        if item.kind != "review_comment":
            continue
        if item.is_marked_by(api.me):
            unanswered[item.thread] = []
        else:
            unanswered.setdefault(item.thread, []).append(item)
    resolved = details.resolved if details else ()
    return [comment for thread, comments in unanswered.items() if thread not in resolved for comment in comments]


def giving_up(round: Round, command_prefix: str) -> TurnResult:
    """Return the reply which says that auto-fix has used up its turns, and what is left."""
    return plain_answer(wording.halted(wording.TOO_MANY, round.items, command_prefix), "auto-fix stopped")


def decide_round(
    job: Job, api: ThreadForge, round: Round, origin: RequestOrigin, turn_options: TurnOptions, transcript: Transcript
) -> tuple[TurnResult | None, RoundResult]:
    """Sort out a round's failures and comments, and take one turn to fix those that need it.

    Return the reply, if there is one, and what the round did. Its only writes to the forge are re-runs of failed jobs,
    and none is started twice.
    """
    pull, activity = api.pull(), api.activity()
    current = tuple(item for item in round.items if item.kind not in CHECKS or item.facts.commit == pull.head_sha)
    on_base = _same_checks_on_base(activity, pull, current)
    triaged = triage(replace(round, items=current if pull.is_open else ()), on_base, api.run_again)
    notes = wording.set_aside(triaged.on_base_too, triaged.rerun)
    rerun = tuple(map(check_id, triaged.rerun))
    findings = _open_findings(job, api, pull) if round.takes_findings and pull.is_open else []
    triaged.to_fix += map(wording.as_item, findings)
    if not triaged.to_fix:
        notice = plain_answer("\n\n".join(notes), "nothing to fix yet") if notes else None
        return notice, RoundResult(rerun=rerun)
    answers: dict[str, tuple[bool, str]] = {}
    comment_ids = [item.facts.id for item in triaged.to_fix if item.kind not in (*CHECKS, wording.FINDING)]

    def answer_comment(call: AnswerComment) -> str:
        if str(call.id) not in comment_ids:
            return f"There is no such comment. The ids are: {', '.join(comment_ids)}."
        answers[str(call.id)] = call.is_done, call.text
        return "Noted."

    origin = replace(origin, text=wording.request(triaged.to_fix), time=time.time())
    transcript.add(
        TranscriptEntry(key=origin.source, role="message", text=origin.text, author="Auto-fix", is_writer=True)
    )
    tools = (Tool(name="answer_comment", arguments=AnswerComment, run=answer_comment),) if comment_ids else ()
    answer = turns.decide_turn(
        job,
        api,
        pull,
        origin,
        replace(turn_options, vet=describe_tampering, tools=tools, findings=findings),
        transcript,
    )
    answer = replace(answer, markdown="\n\n".join([answer.markdown, *notes]))
    return answer, RoundResult(tried=tuple(triaged.to_fix), rerun=rerun, answers=answers)


def halts(answer: TurnResult | None, outcome: RoundResult, delivery: Delivery | None) -> bool:
    """Whether auto-fix stops because a turn pushed nothing.

    A turn that waits for a person does not stop it: auto-fix goes on when they have answered.
    """
    is_held = delivery is not None and delivery.how == "proposed"
    was_pushed = delivery is not None and delivery.how == "pushed"
    is_waiting = answer is not None and (answer.status == replies.WAITING or is_held)
    return bool(outcome.tried) and not is_waiting and not was_pushed


def why_halted(delivery: Delivery | None) -> str:
    """Return why auto-fix stopped: the fix was not pushed, or there was none."""
    return wording.NOT_PUSHED if delivery else wording.NO_CHANGE


def with_halt(answer: TurnResult, items: tuple[ActivityItem, ...], why: str, command_prefix: str) -> TurnResult:
    """Add to an answer that auto-fix has stopped, why, and what is left."""
    return replace(answer, markdown=f"{answer.markdown}\n\n{wording.halted(why, items, command_prefix)}")


def answer_comments(
    api: ThreadForge, origin: RequestOrigin, answer: TurnResult, outcome: RoundResult, delivery: Delivery | None
) -> None:
    """Reply to each review comment of a round with the commit that deals with it, or with why there is none.

    A review's own text has no thread, so the turn's reply answers it.
    """
    for comment in (item for item in outcome.tried if item.kind == "review_comment"):
        is_done, text = outcome.answers.get(comment.facts.id, (None, ""))
        if is_done is False:
            lead = "Not changed."
        elif delivery and delivery.commit:
            commit = delivery.commit[:10]
            lead = f"Done in {commit}." if is_done else f"I pushed {commit}, but did not say whether it covers this."
        elif delivery and delivery.how == "proposed":
            lead = "A fix waits for a writer's approval: see my reply in the conversation."
        else:
            lead = "Nothing is pushed for this: see my reply in the conversation."
        comment_origin = replace(origin, key=f"{origin.key}:{comment.key}", thread=int(comment.thread))
        with suppress(Forbidden, Rejected):
            api.answer(
                comment_origin,
                replies.comment(comment_origin, [lead, replies.prose(text)], "answered", is_tainted=answer.is_tainted),
            )


def _same_checks_on_base(activity: FeedForge, pull: Pull, items: Sequence[ActivityItem]) -> list[ActivityItem]:
    """Return how the checks among `items` stand at the tip of the base branch."""
    names = {item.facts.name for item in items if item.kind in CHECKS}
    base = activity.tip(pull.base_branch) if names else ""
    if not base:
        return []
    return [_with_failed_jobs(activity, check) for check in activity.checks(base) if check.facts.name in names]


def _with_failed_jobs(activity: FeedForge, check: ActivityItem) -> ActivityItem:
    """Add the names of its failed jobs to a failed workflow run. Return any other check as it is."""
    if check.kind != "workflow_run" or not is_failure(check.facts.result):
        return check
    jobs = tuple(one_line(job.name, 100) for job in activity.failed_jobs(check))
    return replace(check, facts=replace(check.facts, jobs=jobs))


def _open_findings(job: Job, api: ThreadForge, pull: Pull) -> list[Finding]:
    """Return our open findings. Minor ones count only where they trip the gate."""
    findings = record_of(job.settings, api, pull, api.me).that_are("open")
    config = config_on(api, pull.base_branch, CONFIG_NAME)
    takes_minor = config is not None and "low" in config.gate.fail_on
    return [finding for finding in findings if finding.severity != "low" or takes_minor]
