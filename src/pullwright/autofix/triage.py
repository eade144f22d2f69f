"""Deciding which failing checks are worth a model's turn."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pullwright.autofix.switch import CHECKS, Round, check_id, is_failure
from pullwright.domain.activity import ActivityItem

_OUTAGE = re.compile(
    r"ECONNRESET|ETIMEDOUT|EAI_AGAIN|Connection (?:reset|timed out|aborted)|Read timed out|TLS handshake timeout"
    r"|Could not resolve host|Temporary failure in name resolution|Service Unavailable|Bad Gateway|Gateway Time-?out"
    r"|Too Many Requests|rate limit exceeded|No space left on device|runner has received a shutdown signal"
    r"|lost communication with the server|Failed to download action|\bflaky\b",
    re.IGNORECASE,
)


@dataclass(kw_only=True)
class Triaged:
    """A round's items, sorted into those to fix, those that fail on the base branch too, and those run again."""

    to_fix: list[ActivityItem] = field(default_factory=list)
    on_base_too: list[ActivityItem] = field(default_factory=list)
    rerun: list[ActivityItem] = field(default_factory=list)


def triage(round: Round, on_base: Sequence[ActivityItem], run_again: Callable[[ActivityItem], bool]) -> Triaged:
    """Sort a round's items, and run the checks that look like an outage again. Comments are always to be fixed.

    `on_base` are the base branch's checks. `run_again` restarts a check, and returns whether it could.
    """
    base_checks = {(check.kind, check.facts.name): check for check in on_base if check.kind}
    triaged = Triaged()
    for item in round.items:
        if item.kind not in CHECKS:
            triaged.to_fix.append(item)
        elif _fails_alike(item, base_checks.get((item.kind, item.facts.name))):
            triaged.on_base_too.append(item)
        elif looks_like_an_outage(item) and check_id(item) not in round.rerun and run_again(item):
            triaged.rerun.append(item)
        else:
            triaged.to_fix.append(item)
    return triaged


def _fails_alike(check: ActivityItem, on_base: ActivityItem | None) -> bool:
    """Whether the check fails on the base too, and here in no other jobs than there, as far as those are known."""
    if on_base is None or not is_failure(on_base.facts.result):
        return False
    failed_on_base = set(on_base.facts.jobs)
    return not failed_on_base or set(check.facts.jobs) <= failed_on_base


def looks_like_an_outage(check: ActivityItem) -> bool:
    """Whether a workflow run seems to have failed because of the network, the runner or a flaky test."""
    is_cut_off = check.facts.result in ("timed_out", "startup_failure")
    return check.kind == "workflow_run" and (is_cut_off or bool(_OUTAGE.search(check.body)))
