"""Which events start a review or a turn."""

from importlib.resources import files

import pytest

from pullwright.app.engine.triggers import TriggerRules, trigger_of
from pullwright.domain.activity import ActivityItem, FeedEvent
from pullwright.domain.item_facts import ItemFacts
from pullwright.domain.pulls import PullRef, Skip
from pullwright.server.jobs.action_overlap import is_started_by

OURS = "<!-- pullwright:1 e30= -->\n\nAsk @bot again."


def triggered(kind, body="", *, by="writer", on="pull", facts=None, **rules):
    item = ActivityItem(
        key="key", kind=kind, time=0, actor=by, body=body, facts=ItemFacts(**{"id": "5", **(facts or {})})
    )
    event = FeedEvent(
        ref=PullRef("octo/shop", 1),
        url=f"https://github.com/octo/shop/{on}/1",
        item=item,
        by_writer=by in ("writer", "owner"),
    )
    return trigger_of(event, TriggerRules(**{"me": "bot[bot]", "mention": "bot", "ignores_strangers": False} | rules))


def started(*args, **kwargs):
    trigger = triggered(*args, **kwargs)
    return None if isinstance(trigger, Skip) else trigger.kind


def test_a_ready_pull_request_or_an_explicit_request_starts_a_review():
    label, us = {"label": "Pullwright:Review"}, {"reviewer": "owner"}

    assert started("opened") == started("opened", by="visitor") == started("ready") == "review"
    assert started("opened", facts={"draft": True}) is started("opened", auto_review=False) is None
    assert started("labeled", facts=label, auto_review=False) == started("rerun", auto_review=False) == "review"
    assert started("review_requested", facts=us, me="owner", auto_review=False) == "review"
    assert started("comment", "@bot review", auto_review=False, auto_respond=False) == "review"
    assert started("labeled", facts={"label": "bug"}) is started("review_requested", facts=us) is None
    assert (
        started("opened", by="dependabot[bot]", allowed_bots=["dependabot"]) is started("opened", by="bot[bot]") is None
    )


def test_only_the_label_itself_asks_for_its_removal():
    assert triggered("labeled", facts={"label": "pullwright:review"}).is_by_label
    assert not triggered("comment", "@bot override: label").is_by_label


def test_a_new_issue_a_mention_or_a_reply_to_us_starts_a_turn():
    assert started("opened", on="issues") == started("comment", "@bot review", on="issues") == "turn"
    assert (
        started("opened", on="issues", auto_issues=False) is started("opened", on="issues", auto_respond=False) is None
    )
    assert {started(kind, "@bot why?", by="visitor") for kind in ("comment", "review", "review_comment")} == {"turn"}
    assert started("comment", "@bot why?", auto_respond=False) is started("comment", "Nice") is None
    assert started("review_comment", "Why?", facts={"marked_by": "bot[bot]", "reply_to": "4"}) == "turn"
    assert started("review_comment", "Why?", facts={"marked_by": "visitor", "reply_to": "4"}) is None


def test_strangers_and_bots_start_only_what_they_are_allowed_to():
    ours = {"marked_by": "bot[bot]"}

    assert started("comment", "@bot why?", by="visitor", ignores_strangers=True) is None
    assert (
        started("comment", "@bot approve 0123456789ab", by="visitor")
        is started("comment", "@bot override: x", by="visitor")
        is None
    )
    assert started("comment", "@bot why?", by="lint[bot]") is started("comment", "@bot why?", by="") is None
    assert started("comment", "@bot why?", by="lint[bot]", allowed_bots=["Lint"]) == "turn"
    assert started("comment", "@bot approve 0123456789ab", by="lint[bot]", allowed_bots=["lint"]) is None
    assert (started("thread_resolved", facts=ours), started("thread_resolved", facts=ours, by="visitor")) == (
        "rework",
        None,
    )


def test_our_own_posts_start_nothing_but_the_owners_mention_does():
    assert started("comment", OURS, by="bot[bot]", allowed_bots=["bot"]) is None
    assert started("comment", OURS, by="owner", me="owner") is started("opened", OURS, by="owner", me="owner") is None
    assert (
        started("comment", "@bot why?", by="owner", me="owner")
        == started("comment", OURS, by="visitor", me="owner")
        == "turn"
    )


@pytest.mark.parametrize(
    ("comment", "template", "starts"),
    [
        ("/Pullwright review", "workflow.yml", True),
        ("Thanks. @pullwright review", "workflow.yml", True),
        ("@pullwright, review", "workflow.yml", False),
        ("/pullwright fix it", "workflow-fix.yml", True),
        ("/pullwright please fix it", "workflow-fix.yml", False),
    ],
)
def test_only_comments_that_start_its_workflow_are_left_to_the_action(comment, template, starts):
    assert is_started_by(files("pullwright.app").joinpath("templates", template).read_text(), comment) == starts
