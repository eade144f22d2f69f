"""One round of auto-fix: what to leave, what to run again, one turn for the rest, and a reply to each comment."""

import time
from collections.abc import Mapping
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
from pullwright.autofix.test_tampering import fakes_green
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
    """Stored as JSON between steps. `tried` is what the turn was about. `answers` go by comment id."""

    tried: tuple[ActivityItem, ...] = ()
    rerun: tuple[str, ...] = ()
    answers: Mapping[str, tuple[bool, str]] = field(default_factory=dict)


def failing_checks(api: ThreadForge) -> list[str]:
    results = latest(api.activity().checks(api.pull().head_sha))
    return [name for name, result in results.items() if is_failure(result) and not is_our_check(name, api.me)]


def unanswered_comments(api: ThreadForge, pull: Pull) -> list[ActivityItem]:
    """In threads that are not resolved, and since our last word there."""
    details, threads = api.activity().details(pull.ref.number), dict[str, list[ActivityItem]]()
    for comment in (each for each in api.talk(pull) if each.kind == "review_comment"):
        thread = comment.thread
        threads[thread] = [] if comment.is_marked_by(api.me) else [*threads.get(thread, ()), comment]
    return [each for id, rest in threads.items() if not details or id not in details.resolved for each in rest]


def giving_up(round: Round, command_prefix: str) -> TurnResult:
    return plain_answer(wording.halted(wording.TOO_MANY, round.items, command_prefix), "auto-fix stopped")


def decide_round(
    job: Job, api: ThreadForge, round: Round, origin: RequestOrigin, turn_options: TurnOptions, transcript: Transcript
) -> tuple[TurnResult | None, RoundResult]:
    """Its only writes are re-runs, which it looks for first."""
    pull, activity = api.pull(), api.activity()
    current = tuple(each for each in round.items if each.kind not in CHECKS or each.facts.commit == pull.head_sha)
    base = activity.tip(pull.base_branch) if any(each.kind in CHECKS for each in current) else ""
    names = {each.facts.name for each in current if each.kind in CHECKS}
    on_base = [
        _with_jobs(activity, each) for each in (activity.checks(base) if base else ()) if each.facts.name in names
    ]
    triaged = triage(replace(round, items=current if pull.is_open else ()), on_base, api.run_again)
    notes, rerun = wording.set_aside(triaged.on_base_too, triaged.rerun), tuple(map(check_id, triaged.rerun))
    findings = _open_findings(job, api, pull) if round.takes_findings and pull.is_open else []
    triaged.to_fix += map(wording.as_item, findings)
    if not triaged.to_fix:
        return plain_answer("\n\n".join(notes), "nothing to fix yet") if notes else None, RoundResult(rerun=rerun)
    answers: dict[str, tuple[bool, str]] = {}
    asked = [each.facts.id for each in triaged.to_fix if each.kind not in (*CHECKS, wording.FINDING)]

    def answer_comment(said: AnswerComment) -> str:
        if str(said.id) not in asked:
            return f"There is no such comment. The ids are: {', '.join(asked)}."
        answers[str(said.id)] = said.is_done, said.text
        return "Noted."

    origin = replace(origin, text=wording.request(triaged.to_fix), time=time.time())
    transcript.add(
        TranscriptEntry(key=origin.source, role="message", text=origin.text, author="Auto-fix", is_writer=True)
    )
    tools = (Tool(name="answer_comment", arguments=AnswerComment, run=answer_comment),) if asked else ()
    answer = turns.decide_turn(
        job, api, pull, origin, replace(turn_options, vet=fakes_green, tools=tools, findings=findings), transcript
    )
    answer = replace(answer, markdown="\n\n".join([answer.markdown, *notes]))
    return answer, RoundResult(tried=tuple(triaged.to_fix), rerun=rerun, answers=answers)


def halts(answer: TurnResult | None, outcome: RoundResult, delivery: Delivery | None) -> bool:
    """After a turn that changed nothing. One that waits for a person goes on when they have answered."""
    is_waiting = answer is not None and (answer.status == replies.WAITING or (delivery and delivery.how == "proposed"))
    return bool(outcome.tried) and not is_waiting and not (delivery and delivery.how == "pushed")


def why_halted(delivery: Delivery | None) -> str:
    return wording.NOT_PUSHED if delivery else wording.NO_CHANGE


def with_halt(answer: TurnResult, items: tuple[ActivityItem, ...], why: str, command_prefix: str) -> TurnResult:
    return replace(answer, markdown=f"{answer.markdown}\n\n{wording.halted(why, items, command_prefix)}")


def answer_comments(
    api: ThreadForge, origin: RequestOrigin, answer: TurnResult, outcome: RoundResult, delivery: Delivery | None
) -> None:
    """Each gets the commit, or why not. A review's own text has no thread: the turn's reply answers it."""
    for comment in (each for each in outcome.tried if each.kind == "review_comment"):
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
        there = replace(origin, key=f"{origin.key}:{comment.key}", thread=int(comment.thread))
        with suppress(Forbidden, Rejected):
            api.answer(
                there, replies.comment(there, [lead, replies.prose(text)], "answered", is_tainted=answer.is_tainted)
            )


def _with_jobs(activity: FeedForge, check: ActivityItem) -> ActivityItem:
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
