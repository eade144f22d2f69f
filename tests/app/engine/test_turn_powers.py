"""What a turn may do, by who asked for it and what it has read."""

from dataclasses import asdict

import pytest

from pullwright.app.engine.turns import turn_powers

USUAL = {"by_writer": True, "may_fix": True, "is_on_our_finding": False, "is_tainted": False, "approves_fixes": True}


@pytest.mark.parametrize(
    ("facts", "powers"),
    [
        ({}, {"may_deliver"}),
        ({"may_fix": False}, set()),
        ({"by_writer": False, "is_on_our_finding": True}, set()),
        ({"is_on_our_finding": True}, {"may_deliver", "may_withdraw"}),
        ({"is_on_our_finding": True, "is_tainted": True}, {"may_deliver", "is_tainted", "needs_approval"}),
        ({"is_tainted": True, "approves_fixes": False}, {"may_deliver", "is_tainted"}),
    ],
)
def test_only_a_writer_gives_power_and_a_strangers_text_limits_it(facts, powers):
    granted = asdict(turn_powers(**USUAL | facts))

    assert {name for name, is_granted in granted.items() if is_granted} == powers
