"""Which failures are worth a turn."""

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
    to_fix: list[ActivityItem] = field(default_factory=list)
    on_base_too: list[ActivityItem] = field(default_factory=list)
    rerun: list[ActivityItem] = field(default_factory=list)


def triage(round: Round, on_base: Sequence[ActivityItem], run_again: Callable[[ActivityItem], bool]) -> Triaged:
    """`run_again` says whether it could. Comments are always to be fixed."""
    there = {(each.kind, each.facts.name): each for each in on_base if each.kind}
    sorted_out = Triaged()
    for item in round.items:
        if item.kind not in CHECKS:
            sorted_out.to_fix.append(item)
        elif _fails_alike(item, there.get((item.kind, item.facts.name))):
            sorted_out.on_base_too.append(item)
        elif looks_like_an_outage(item) and check_id(item) not in round.rerun and run_again(item):
            sorted_out.rerun.append(item)
        else:
            sorted_out.to_fix.append(item)
    return sorted_out


def _fails_alike(check: ActivityItem, on_base: ActivityItem | None) -> bool:
    """In no job but those that fail on the base, as far as they are known."""
    if on_base is None or not is_failure(on_base.facts.result):
        return False
    here, there = (set(each.facts.jobs) for each in (check, on_base))
    return not there or here <= there


def looks_like_an_outage(check: ActivityItem) -> bool:
    is_cut_off = check.facts.result in ("timed_out", "startup_failure")
    return check.kind == "workflow_run" and (is_cut_off or bool(_OUTAGE.search(check.body)))
