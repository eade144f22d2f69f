"""Carrying out what a turn decided: its fix, its reply and its reactions."""

from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from pullwright.app.engine.turns import Answer, Terms, decide_approval, decide_turn, is_foreign
from pullwright.app.jobs import Job
from pullwright.domain.errors import Forbidden, ForgeError
from pullwright.domain.turns import Ask, Reaction
from pullwright.git.mirror import Remote
from pullwright.github.checks import WORKFLOW_BOT
from pullwright.github.people import is_writer
from pullwright.github.threads import ThreadApi
from pullwright.threads import wording
from pullwright.threads.delivery import Courier, Delivery
from pullwright.threads.transcript import Unstored

# Whoever runs a command, with their own token. No account has this name.
OPERATOR = "The operator"


def deliver(job: Job, api: ThreadApi, answer: Answer, asker: str) -> Delivery | None:
    """Safe to run again."""
    if answer.fix is None:
        return None
    if answer.needs_approval and not answer.fix.is_guarded:
        return Delivery("proposed")
    subject, server = api.subject(), api.client.host.server_url

    def remote_of(repository: str) -> Remote | None:
        """Our token may reach repositories that the asker cannot."""
        token = job.git_token(repository) if job.git_token else None
        there = api.client.with_token(lambda: token or api.client.token())
        is_open_to_us = not subject.is_fork or subject.maintainer_can_modify or asker == OPERATOR
        return (
            Remote(f"{server}/{repository}.git", there.token)
            if is_open_to_us or is_writer(there.get, repository, asker)
            else None
        )

    job.progress("Delivering the fix")
    email = f"{api.me}@users.noreply.{urlsplit(server).hostname}"
    mirror = job.mirror(api.client, subject.ref.repository)
    return Courier(api, mirror, remote_of, subject, is_foreign(api, subject), email).deliver(answer.fix)


def reply_body(api: ThreadApi, ask: Ask, answer: Answer, delivery: Delivery | None, summons: str) -> str:
    comment = partial(wording.comment, ask, withdraws=answer.withdraws, is_tainted=answer.is_tainted)
    if answer.fix is None or delivery is None:
        return comment([answer.markdown], answer.status)
    blocks = wording.delivered(answer.fix, delivery, summons=summons, starts_no_ci=api.me == WORKFLOW_BOT)
    proposal = answer.fix.packed() if delivery.how == "proposed" else ""
    return comment([answer.markdown, *blocks], wording.status(delivery), proposal=proposal)


def run_alone(
    job: Job, api: ThreadApi, ask: Ask, terms: Terms, *, post: bool, approves: str | None = None
) -> tuple[Answer, Delivery | None, str]:
    """A whole turn with no server. With `post`, also its delivery and the reply's URL."""
    if post:
        api.client.need_token("Posting")
    subject, is_summoned = api.subject(), post and ask.comment is not None
    try:
        if is_summoned:
            react(api, ask, "eyes")
        answer = (
            decide_approval(api, subject, approves)
            if approves
            else decide_turn(job, api, subject, ask, terms, Unstored())
        )
        if not post:
            return answer, None, ""
        delivery = deliver(job, api, answer, ask.author)
        url = api.answer(ask, reply_body(api, ask, answer, delivery, terms.summons))
    except Exception as error:
        if is_summoned:
            with suppress(ForgeError):
                api.answer(ask, wording.comment(ask, [wording.failure(error)], wording.FAILED))
            react(api, ask, "confused")
        raise
    if is_summoned:
        react(api, ask, "rocket")
    return answer, delivery, url


def react(api: ThreadApi, ask: Ask, reaction: Reaction) -> None:
    """As far as it can be done."""
    with suppress(ForgeError):
        api.react(ask, reaction)


def resolve_withdrawn(api: ThreadApi, ask: Ask) -> None:
    with suppress(Forbidden):
        for thread in api.timeline().threads:
            if thread.first_comment == ask.thread and thread.resolved_by is None:
                api.resolve(thread.node_id)
