"""The check of a GitHub token: each permission that Pullwright relies on, and what is lost without it."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from pullwright.app.doctor.check import DoctorCheck, DoctorState, problem
from pullwright.domain.errors import PullwrightError
from pullwright.github.auth.permissions import Permissions, permissions_in
from pullwright.github.client import Client
from pullwright.github.hosts import find_host, find_token


def check_token(repository: str, environ: Mapping[str, str]) -> Iterator[DoctorCheck]:
    """Yield a check for each permission that the GitHub token needs in a repository."""
    try:
        host = find_host(environ)
        token = find_token(environ, host)
        with closing(Client(host, lambda: token, patient=False)) as client:
            client.need_token("Checking permissions")
            permissions = permissions_in(client, repository)
    except PullwrightError as error:
        yield problem("github", error)
    else:
        yield from _permission_checks(permissions)


def _permission_checks(has: Permissions) -> Iterator[DoctorCheck]:
    """Yield a check for each permission.

    A missing one is a problem if a posted review needs it, and otherwise only a warning.
    """

    def need(is_met: bool, permission: str, purpose: str, otherwise: DoctorState = "problem") -> DoctorCheck:
        if is_met:
            return DoctorCheck(name="github", state="ok", detail=f"{permission}, to {purpose}")
        return DoctorCheck(
            name="github",
            state=otherwise,
            detail=f"the token lacks {permission}, to {purpose}",
            remedy=f"Give it {permission}.",
        )

    # Only an App can write a check. A personal token sets a commit status in its place.
    has_only_statuses = has.statuses == "write" and has.checks != "write"
    verdict = "`statuses: write`" if has_only_statuses else "`checks: write`"
    yield need(has.contents != "none", "`contents: read`", "fetch the code")
    yield need(has.pull_requests == "write", "`pull-requests: write`", "post reviews")
    yield need("write" in (has.checks, has.statuses), verdict, "set the gate's check")
    yield need(has.issues != "none", "`issues: read`", "read comments and reactions")
    yield need(has.sees_writers, "access to collaborators' permissions", "tell a writer from a stranger")
    yield need(has.contents == "write", "`contents: write`", "push fixes and resolve fixed threads", "warning")
    yield need(has.issues == "write", "`issues: write`", "answer issues", "warning")
    yield need("none" not in (has.checks, has.statuses), "`checks: read` and `statuses: read`", "follow CI", "warning")
    yield need(has.actions != "none", "`actions: read`", "read failed jobs' logs", "warning")
    yield need(has.actions == "write", "`actions: write`", "run flaky jobs again", "warning")
