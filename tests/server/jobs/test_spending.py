"""What jobs reserve of the daily budget, and what they are charged."""

import pytest

from support.model_server import Say, reply, report
from support.web import Gate, answered, once_idle, thread_path

pytestmark = pytest.mark.usefixtures("without_auto_issues")


def test_calls_wait_for_other_jobs_reservations(github, open_pull, model, site):
    pulls = [open_pull(), *(github.open_pull(branch=f"topic-{n}") for n in range(3))]
    model.reviews(Say(calls=report().calls, delay_s=1))
    site.configure(daily_budget_usd=0.3)
    site.start()

    asks = [github.say(pull, "writer", "@helper review") for pull in pulls]

    assert all(map(answered, asks)) and model.bill() < 0.1
    assert [check["conclusion"] for check in github.checks] == ["success"] * 4


def test_reserved_is_not_spent_and_a_stopped_stream_costs_what_it_can_have(github, open_pull, model, site):
    pull = open_pull()
    model.script("reply", gate := Gate(reply()))
    site.start()
    path = thread_path(site, pull)
    site.api("POST", f"{path}/messages", text="Why?")
    assert gate.reached.wait(60)

    running = site.api("GET", path).json()
    site.api("POST", f"{path}/stop")
    stopped = once_idle(site, path)
    gate.opened.set()

    assert running["cost_usd"] == stopped["reserved_usd"] == 0
    assert 0 < stopped["cost_usd"] < running["reserved_usd"] / 2
