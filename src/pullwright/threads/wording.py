"""The text of what we post in a thread. A model's words are made inert, and our code says what happened."""

import hashlib
import re
from collections.abc import Collection, Iterable
from urllib.parse import quote

from pullwright.domain.errors import ForgeError, PullwrightError, first_error
from pullwright.domain.markup.markdown import defanged, fenced, folded, inert, inert_line, span
from pullwright.domain.pulls import Pull
from pullwright.domain.text import count, keep_ends, one_line, without_paths
from pullwright.domain.turns import RequestOrigin
from pullwright.review.posting.bodies import fitted
from pullwright.review.posting.markers import Marker, read_marker
from pullwright.threads.delivery import Delivery
from pullwright.threads.fixes import LONGEST_SHOWN_PATCH, Fix

_CITATION = re.compile(r"(.+?):(\d{1,7})(?:-(\d{1,7}))?")
_LONGEST_TEXT = 6500
_STATUSES = {
    "pushed": "fix pushed",
    "opened": "pull request opened",
    "updated": "pull request updated",
    "branch": "branch pushed",
    "shown": "patch shown, not pushed",
    "proposed": "waiting for approval",
}
ANSWERED, WAITING, FAILED, STOPPED = "answered", "waiting for a decision", "failed", "stopped"


def reply_key(origin: RequestOrigin) -> str:
    """Return the key that marks our reply to this request, by which a reply that is already posted is found."""
    return hashlib.sha256(origin.key.encode()).hexdigest()[:16]


def comment(
    origin: RequestOrigin,
    blocks: Iterable[str],
    status: str,
    *,
    withdraws: bool = False,
    proposal: str = "",
    is_tainted: bool,
) -> str:
    """Return a whole reply: our hidden marker, the blocks of Markdown, and a line with the status."""
    marker = Marker(kind="turn", key=reply_key(origin), withdraws=withdraws, proposal=proposal, is_tainted=is_tainted)
    return "\n\n".join([marker.line(), *filter(None, blocks), f"**Pullwright**: {status}"])


def prose(text: str, repository_url: str = "", commit: str = "", paths: Collection[str] = ()) -> str:
    """Return a model's text as inert Markdown that is short enough to post.

    In inline code, the `path:line` of a file that exists becomes a link, and so does a thread's `#number`.
    """

    def link(code: str) -> str | None:
        if repository_url and re.fullmatch(r"#[0-9]{1,9}", code):
            return f"{repository_url}/issues/{code[1:]}"
        if not (cited := _CITATION.fullmatch(code)) or cited[1] not in paths:
            return None
        lines = f"#L{cited[2]}" + (f"-L{cited[3]}" if cited[3] else "")
        return f"{repository_url}/blob/{commit}/{quote(cited[1], errors='replace')}{lines}"

    limit = len(text)
    while len(safe := inert(keep_ends(text, limit), link)) > _LONGEST_TEXT:
        limit = limit * 4 // 5
    return safe


def status(delivery: Delivery) -> str:
    return _STATUSES[delivery.how]


def delivered(fix: Fix, delivery: Delivery, *, command_prefix: str, starts_no_ci: bool) -> list[str]:
    """Return the blocks of a reply: where the fix went, its patch if it was not pushed, and its test results."""
    commit, branch, why = delivery.commit[:10], span(delivery.branch), inert_line(delivery.why)
    why_held = why or inert_line(fix.held) or "I have read text from someone who is not a writer"
    approval = f"A writer's {span(f'{command_prefix} approve {fix.id}')}" if command_prefix else "Approving it"
    where = {
        "pushed": f"I pushed {commit} to {branch}.",
        "opened": f"I opened {delivery.url}" + (" as a draft." if fix.untested else "."),
        "updated": f"I added {commit} to {delivery.url}.",
        "branch": f"I pushed {commit} to {branch}, but could not open a pull request for it. {why}",
        "shown": f"I did not push this fix, because {why}. Apply it with `git apply`.",
        "proposed": f"This is not pushed yet, because {why_held}. Read the patch. {approval} pushes exactly that.",
    }[delivery.how]
    if delivery.why and delivery.how in ("opened", "updated"):
        where += f" Note that {why}."
    if starts_no_ci and delivery.commit:
        where += " A push with the workflow's own token starts no CI by itself, so no check has run on it."
    patch = _patch(fix) if delivery.how in ("shown", "proposed") else ""
    return [where, patch, evidence(fix, most=5)]


def evidence(fix: Fix, most: int = 20) -> str:
    """Describe what the tests said of a fix, naming at most `most` tests in each list."""
    if fix.untested:
        return f"**Not tested**: {inert_line(fix.untested)}."
    ran = f"{count(fix.tests_ran, 'test')} ran" if fix.tests_ran else "The tests ran"
    lines = [f"{ran} in Pullwright's sandbox, and the change breaks none."]
    if not fix.mended:
        lines.append("No test fails without it.")
    for words, tests in (
        ("Failed before, and passes now:", fix.mended),
        ("Fails with and without it:", fix.still_failing),
    ):
        if tests:
            lines += ["", words, *(f"- {span(one_line(test, 110))}" for test in tests[:most])]
            if len(tests) > most:
                lines.append(f"- and {len(tests) - most} more")
    return "\n".join(lines)


def title(fix: Fix) -> str:
    """Return a fix's title, made safe for a pull request and for a commit, where some words in brackets turn CI off."""
    return defanged(one_line(fix.title, 100)).replace("[", "(").replace("]", ")").replace("skip-checks", "skip checks")


def heading(fix: Fix) -> str:
    """Return the words that identify a fix in the body of our pull request."""
    return f"Pullwright's fix id {fix.id}"


def pull_body(fix: Fix, subject: Pull) -> str:
    """Return the body of the pull request that we open for a fix."""
    link = f"{'Fixes' if subject.is_issue else 'Builds on'} #{subject.ref.number}."
    blocks = [prose(fix.body), evidence(fix), link, f"<sub>Written by a model. {heading(fix)}.</sub>"]
    return "\n\n".join(filter(None, [Marker(kind="turn", key=fix.id, is_tainted=fix.is_tainted).line(), *blocks]))


def updated_pull_body(body: str, fix: Fix) -> str:
    """Return the body of our pull request with a section added for a later fix."""
    if fix.is_tainted and (marker := read_marker(body)):
        body = "\n".join([marker.model_copy(update={"is_tainted": True}).line(), *body.split("\n")[1:]])
    return fitted([body, folded(f"A later commit ({heading(fix)})", f"{prose(fix.body)}\n\n{evidence(fix)}")])


def failure(error: BaseException) -> str:
    """Say in plain words why a turn failed. A remedy is left for the operator, and an internal error for the log."""
    error = first_error(error)
    if not isinstance(error, PullwrightError):
        return f"I could not finish, because of a fault of my own ({type(error).__name__}). The log has more."
    cause = one_line(error.cause if isinstance(error, ForgeError) else without_paths(error.cause), 600).rstrip(".")
    return inert_line(f"I could not finish: {cause}.")


def help(command_prefix: str) -> str:
    """Return the table of our commands."""
    commands = {
        "…": "Ask me anything. For a writer I also make fixes",
        "review": "Review this pull request; `review full` reads all of it again",
        "describe": "Keep a description of this pull request in one section of its body (writers)",
        "approve ID": "Push a fix that I have shown (writers)",
        "override: REASON": "Pass my check on this commit (writers)",
        "autofix on": "Mend failing checks and review comments here; also `off`, and `now` (writers)",
        "remember RULE": "Follow that rule in this repository's reviews (writers)",
        "accept ID": "Keep a rule that I have proposed (writers)",
        "forget ID": "Drop a rule (writers)",
        "rules": "List the rules",
        "stop": "Cancel what I am doing here",
        "help": "Show this",
    }
    rows = (f"| {span(f'{command_prefix} {command}')} | {meaning} |" for command, meaning in commands.items())
    return "\n".join(["| Write | And I will |", "|---|---|", *rows])


def _patch(fix: Fix) -> str:
    if len(fix.patch) > LONGEST_SHOWN_PATCH * 2:
        return "The patch is too long to show here."
    return f"{inert_line(fix.title)}\n\n{fenced(fix.patch.removesuffix(chr(10)), 'diff')}"
