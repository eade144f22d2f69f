"""Decides the gate (pass, tripped or incomplete) from the findings and from how the planned work ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from pullwright.domain.configuration.schema import Config
from pullwright.domain.findings import Finding
from pullwright.review.result import Gate
from pullwright.review.work import Reason, Shortfall, WorkKind


@dataclass(frozen=True, kw_only=True)
class GateDecision:
    """The gate, with the findings that trip it and the shortfalls that keep it from passing."""

    gate: Gate
    tripping: tuple[Finding, ...]
    required: tuple[Shortfall, ...]
    is_unsure: bool


def decide_gate(
    config: Config,
    *,
    findings: Sequence[Finding],
    shortfalls: Sequence[Shortfall],
    score: float | None,
    has_model: bool,
) -> GateDecision:
    """Decide the gate: tripped by a finding or a low score, else incomplete if a required shortfall remains."""
    rules = config.gate
    counted = [finding for finding in findings if not (rules.proven_only and finding.evidence == "quoted")]
    tripping = tuple(finding for finding in counted if finding.severity in rules.fail_on)
    is_unsure = score is not None and score < rules.threshold
    required = tuple(shortfall for shortfall in shortfalls if is_required(shortfall, config, has_model=has_model))
    gate: Gate = "pass"
    if tripping or is_unsure:
        gate = "tripped"
    elif required:
        gate = "incomplete"
    return GateDecision(gate=gate, tripping=tripping, required=required, is_unsure=is_unsure)


def is_required(shortfall: Shortfall, config: Config, *, has_model: bool) -> bool:
    """Whether a shortfall makes the review incomplete. Any other is only named in the title, and withholds the 👍."""
    if shortfall.work.kind is WorkKind.LINTER or shortfall.reason in (Reason.NO_MODEL, Reason.UNRELATED_NOT_LOADED):
        return False
    if shortfall.work.kind is not WorkKind.TESTS or config.tests.is_configured:
        return True
    if shortfall.reason is Reason.UNKNOWN_ECOSYSTEM:
        return False
    if shortfall.reason is Reason.CUT_SHORT_AFTER_RELATED:
        return config.gate.required
    return config.gate.required or not has_model
