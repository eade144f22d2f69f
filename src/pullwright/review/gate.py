"""The gate: pass, tripped or incomplete, from the findings and from how the planned work ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from pullwright.domain.configuration.schema import Config
from pullwright.domain.findings import Finding
from pullwright.review.result import Gate
from pullwright.review.work import Kind, Reason, Shortfall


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
    rules = config.gate
    counted = [finding for finding in findings if not (rules.proven_only and finding.evidence == "quoted")]
    tripping = tuple(finding for finding in counted if finding.severity in rules.fail_on)
    is_unsure = score is not None and score < rules.threshold
    required = tuple(shortfall for shortfall in shortfalls if is_required(shortfall, config, has_model=has_model))
    gate: Gate = "tripped" if tripping or is_unsure else "incomplete" if required else "pass"
    return GateDecision(gate=gate, tripping=tripping, required=required, is_unsure=is_unsure)


def is_required(shortfall: Shortfall, config: Config, *, has_model: bool) -> bool:
    """Whether a shortfall makes the review incomplete. Any other stands in the title, and costs the 👍."""
    if shortfall.work.kind is Kind.LINTER or shortfall.reason in (Reason.NO_MODEL, Reason.UNRELATED_NOT_LOADED):
        return False
    if shortfall.work.kind is not Kind.TESTS or config.tests.is_configured:
        return True
    if shortfall.reason is Reason.UNKNOWN_ECOSYSTEM:
        return False
    if shortfall.reason is Reason.CUT_SHORT_AFTER_RELATED:
        return config.gate.required
    return config.gate.required or not has_model
