"""Reads jobs from before database revision 0005: their requests, and the steps that their queue, DBOS, recorded."""

import base64
import json
import pickletools
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa

from pullwright.app.engine.autofix import RoundResult
from pullwright.app.engine.progress import DURABLE_STEPS, STEPS, JobProgress, ReplyProgress, ReviewProgress
from pullwright.app.engine.requests import JobRequest, ReviewRequest, RoundRequest, Trigger, request_for
from pullwright.app.engine.turns import TurnResult
from pullwright.autofix.switch import Round
from pullwright.domain.pulls import CheckResult, Pull
from pullwright.domain.turns import RequestOrigin
from pullwright.memory.rules import Ruling
from pullwright.review.posting.plan import PostingPlan
from pullwright.store import values
from pullwright.store.database import Database
from pullwright.store.jobs import UNFINISHED, WorkerStore
from pullwright.store.tables import jobs
from pullwright.threads.delivery import Delivery

_OUTPUTS_QUERY = (
    "SELECT output FROM {}operation_outputs WHERE workflow_uuid = :id AND output IS NOT NULL ORDER BY function_id"
)


@dataclass(frozen=True, kw_only=True)
class _OldTrigger:
    """A job's request, as those releases stored it."""

    kind: str
    ask: RequestOrigin
    argument: str = ""
    is_asked_for: bool = True


@dataclass(frozen=True, kw_only=True)
class _OldDecision:
    """A step's output, as those releases stored it."""

    is_over: bool = False
    pull: Pull | None = None
    checks_only: bool = False
    plan: PostingPlan | None = None
    findings: tuple[dict[str, str], ...] = ()
    verdict: CheckResult | None = None
    answer: TurnResult | None = None
    delivery: Delivery | None = None
    round: RoundResult | None = None
    ruling: Ruling | None = None


def read_trigger(text: str) -> Trigger:
    """Read a job's request, whichever release stored it."""
    if "request" in json.loads(text):
        return values.load(Trigger, text)
    old = values.load(_OldTrigger, text)
    return Trigger(request=_request_of(old), origin=old.ask)


def adopt_earlier_jobs(database: Database, home: Path) -> None:
    """Queue each unfinished old job at the step that it had reached, once no worker of its own release is left."""
    is_earlier = UNFINISHED & jobs.c.step.is_(None)
    ids = [row.id for row in database.rows(sa.select(jobs.c.id).where(is_earlier))]
    if not ids or None in WorkerStore(database).living().values():
        return
    for id in ids:
        outputs = _recorded_outputs(database, home, id)[: len(STEPS)]
        progress = values.dump(_progress_in(outputs[-1])) if outputs else None
        step = DURABLE_STEPS[len(outputs)]
        database.run(sa.update(jobs).filter_by(id=id).where(is_earlier).values(step=step, progress=progress))


def _request_of(old: _OldTrigger) -> JobRequest:
    match old.kind:
        case "round":
            return RoundRequest(round=values.load(Round, old.argument))
        case "push" | "rework" as cause:
            return ReviewRequest(cause=cause)
        case "review" if not old.is_asked_for:
            return ReviewRequest(cause="opened")
        case "review" if old.argument == "label":
            return ReviewRequest(by_label=True)
    return request_for(old.kind, old.argument)


def _recorded_outputs(database: Database, home: Path, id: str) -> list[str]:
    """Return the outputs that DBOS recorded for a job's steps, in order."""
    if not database.is_sqlite:
        has_queue = database.rows(sa.select(sa.func.to_regclass("dbos.operation_outputs")))[0][0]
        if not has_queue:
            return []
        return [row[0] for row in database.rows(sa.text(_OUTPUTS_QUERY.format("dbos.")).bindparams(id=id))]
    if not (home / "queue.db").exists():
        return []
    with closing(sqlite3.connect(home / "queue.db")) as queue:
        return [row[0] for row in queue.execute(_OUTPUTS_QUERY.format(""), {"id": id})]


def _progress_in(output: str) -> JobProgress:
    """Read a step's output, which is a pickled string of JSON. The pickle is only parsed, and never run."""
    text = next(value for _, value, _ in pickletools.genops(base64.b64decode(output)) if isinstance(value, str))
    old, progress = values.load(_OldDecision, text), values.load(JobProgress, text)
    review = None
    if old.pull is not None:
        review = ReviewProgress(
            pull=old.pull,
            checks_only=old.checks_only,
            plan=old.plan,
            closed_findings=tuple((finding["id"], finding["state"]) for finding in old.findings),
            verdict=old.verdict,
        )
    reply = ReplyProgress(answer=old.answer, delivery=old.delivery, outcome=old.round, ruling=old.ruling)
    return replace(progress, review=review, reply=reply)
