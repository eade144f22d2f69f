"""The jobs that are about one commit: reviews and overrides."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import replace

from pullwright.app.engine import pulls
from pullwright.app.engine.pushes import after_push, config_on
from pullwright.app.engine.turns import plain_answer
from pullwright.domain.errors import Forbidden
from pullwright.domain.findings import Finding
from pullwright.domain.pulls import Pull, Skip
from pullwright.domain.text import keep_ends, printable
from pullwright.domain.turns import Entry
from pullwright.github.checks import Check
from pullwright.review.posting import verdicts
from pullwright.server.jobs.context import Context, Decision
from pullwright.server.logs import facts
from pullwright.store.overview import note_findings

log = logging.getLogger(__name__)

KINDS = ("review", "push", "rework", "override")


def gather(context: Context) -> Decision:
    """Pins the commit, so that a restart finds the check that it began."""
    pull, trigger, why_not = context.subject(), context.trigger, ""
    checks_only = trigger.kind == "rework"
    if trigger.is_asked_for and not context.ask.is_writer and _has_verdict(context, pull):
        # Else a stranger could replace it, with a review that they then stop.
        return Decision(is_over=True, answer=plain_answer("This commit has been reviewed. A writer can ask again."))
    if not pull.is_open and not trigger.is_asked_for:
        why_not = "the pull request is closed"
    elif trigger.kind == "review" and pull.is_draft and not trigger.is_asked_for:
        why_not = "it has become a draft"
    elif trigger.kind == "push":
        why_not, checks_only = _on_push(context, pull)
    elif trigger.kind == "rework" and not _has_verdict(context, pull):
        why_not = "its head has no check of ours"
    if why_not:
        log.info("skipped", extra=facts(event=context.record.id, reason=why_not))
    return Decision(is_over=bool(why_not), pull=pull, checks_only=checks_only)


def decide(context: Context, before: Decision, pull: Pull) -> Decision:
    trigger = context.trigger
    if trigger.kind == "override":
        context.need_a_writer()
        return replace(before, verdict=verdicts.of_override(context.ask.author, trigger.argument))
    ledger = context.ledger(is_turn=False, is_strangers=not context.ask.is_writer)
    if not before.checks_only:
        ledger.check()
    order = pulls.Order(post=True, full=trigger.argument.lower() == "full", checks_only=before.checks_only)
    with context.job(throwaway=True, ledger=ledger) as job:
        record, reviewed = pulls.decide_review(job, context.api, pull, order, _check(context, pull))
    states = {id: posted.state for id, posted in record.findings.items()} | dict.fromkeys(
        reviewed.review.fixed, "fixed"
    )
    earlier = ({"id": id, "state": state} for id, state in states.items() if state != "open")
    return replace(before, plan=reviewed.plan, findings=(*earlier, *map(_shown, reviewed.review.findings)))


def publish(context: Context, decided: Decision, pull: Pull) -> None:
    api, check = context.api, _check(context, pull)
    if decided.plan:
        url = pulls.publish_once(context.settings, api, pull, decided.plan, check, api.me)
        note_findings(context.database, context.record.thread, {each["id"]: each["state"] for each in decided.findings})
        shown = {
            "findings": [each for each in decided.findings if each["state"] == "open"],
            "cost_usd": context.cost_usd,
        }
        text = f"Reviewed {pull.head_sha[:10]}: {decided.plan.check.title}"
        context.conversation.add(Entry(f"review:{context.record.id}", "note", text, detail=url or "", facts=shown))
    elif decided.verdict:
        with suppress(Forbidden):
            check.finish(decided.verdict)
        context.conversation.add(Entry(f"review:{context.record.id}", "note", decided.verdict.title))


def _shown(finding: Finding) -> dict[str, str]:
    proof = finding.proof
    texts = {
        **{name: getattr(finding, name) for name in ("id", "severity", "title", "body", "evidence", "code")},
        "state": "open",
        "place": f"{finding.path}:{finding.line}",
        "proof": "\n\n".join(filter(None, (proof.code, proof.output))) if proof else "",
    }
    return {name: keep_ends(printable(text), 4000) for name, text in texts.items()}


def _has_verdict(context: Context, pull: Pull) -> bool:
    return bool(pulls.record_of(context.settings, context.api, pull, context.api.me).verdict)


def _on_push(context: Context, pull: Pull) -> tuple[str, bool]:
    """Why it starts nothing, if so; and whether it asks for the checks alone."""
    config = config_on(context.api, pull.base_branch)
    if config is None:
        return "", False
    if context.served.account.strangers == "ignore" and not context.ask.is_writer:
        return "it is a stranger's, and `strangers` is `ignore`", False
    kind = after_push(config, pull)
    if isinstance(kind, Skip):
        return kind.reason, False
    is_a_bots = context.ask.author.endswith("[bot]") and not config.gate.required
    return "it is a bot's" if is_a_bots else "", kind == "recheck"


def _check(context: Context, pull: Pull) -> Check:
    return Check(context.api, pull.head_sha, hashlib.sha256(context.record.id.encode()).hexdigest()[:16])
