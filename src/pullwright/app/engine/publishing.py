"""Carrying out what a turn decided: its fix, its reply and its reactions."""

import secrets
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from pullwright.app.engine.forge import ThreadForge
from pullwright.app.engine.turns import TurnResult, is_foreign
from pullwright.app.jobs import Job
from pullwright.domain.errors import Forbidden, ForgeError
from pullwright.domain.turns import Reaction, RequestOrigin
from pullwright.git.mirror import Remote
from pullwright.threads import wording
from pullwright.threads.delivery import Delivery
from pullwright.threads.pushing import FixPusher

# Whoever runs a command, with their own token. No account has this name.
OPERATOR = "The operator"


def operators_origin(text: str = "") -> RequestOrigin:
    """Return the origin of a request by whoever runs the command, who needs no permission but their token's."""
    key = f"cli:{secrets.token_hex(8)}"
    return RequestOrigin(key=key, author=OPERATOR, is_writer=True, text=text, source=key, is_local=True)


def deliver(job: Job, api: ThreadForge, answer: TurnResult, asker: str) -> Delivery | None:
    """Deliver a turn's fix, or hold it for approval. Return None if there is no fix. It is safe to run again."""
    if answer.fix is None:
        return None
    if answer.needs_approval and not answer.fix.is_guarded:
        return Delivery(how="proposed")
    subject, server = api.subject(), api.server_url

    def remote_of(repository: str) -> Remote | None:
        """Return the remote to push to, or None if the asker may not push there. Our token may reach more."""
        repository_api = api.with_token(job.git_token(repository) if job.git_token else None)
        is_open_to_us = not subject.is_fork or subject.maintainer_can_modify or asker == OPERATOR
        may_push = is_open_to_us or repository_api.is_writer_in(repository, asker)
        return Remote(f"{server}/{repository}.git", repository_api.token) if may_push else None

    job.progress("Delivering the fix")
    email = f"{api.me}@users.noreply.{urlsplit(server).hostname}"
    mirror = job.mirror(api, subject.ref.repository)
    return FixPusher(
        forge=api,
        mirror=mirror,
        remote_of=remote_of,
        subject=subject,
        is_foreign=is_foreign(api, subject),
        email=email,
        before_push=job.before_push,
    ).deliver(answer.fix)


def reply_body(
    api: ThreadForge, origin: RequestOrigin, answer: TurnResult, delivery: Delivery | None, command_prefix: str
) -> str:
    """Return the Markdown of a turn's reply, with its fix and how that was delivered."""
    comment = partial(wording.comment, origin, withdraws=answer.withdraws, is_tainted=answer.is_tainted)
    if answer.fix is None or delivery is None:
        return comment([answer.markdown], answer.status)
    blocks = wording.delivered(answer.fix, delivery, command_prefix=command_prefix, starts_no_ci=api.starts_no_ci)
    proposal = answer.fix.packed() if delivery.how == "proposed" else ""
    return comment([answer.markdown, *blocks], wording.status(delivery), proposal=proposal)


def react(api: ThreadForge, origin: RequestOrigin, reaction: Reaction) -> None:
    """Put a reaction on the post that made the request, and ignore a failure to do so."""
    with suppress(ForgeError):
        api.react(origin, reaction)


def resolve_withdrawn(api: ThreadForge, origin: RequestOrigin) -> None:
    """Resolve the review thread of a finding that a turn has withdrawn, if the token may."""
    with suppress(Forbidden):
        for thread in api.timeline().threads:
            if thread.first_comment == origin.thread and thread.resolved_by is None:
                api.resolve(thread.node_id)
