"""Writes that get a 502 and land all the same, and limits that GitHub reports under a status of 200."""

import os
import re

import pytest

from pullwright.app.connecting import connect
from pullwright.domain.pulls import PullRef
from pullwright.domain.turns import RequestOrigin
from support.github import BOT
from support.model_server import claim, report

# Whether the first copy lands while we look for it, or only after we have sent a second.
WHEN = pytest.mark.parametrize("is_very_late", [False, True])


def delay_first(github, pattern, is_very_late):
    """Hold back the first POST to such a path. Return the list that gains each POST to it."""
    posts, looks = [], []

    def holds_back(method, path):
        if method == "POST" and re.search(pattern, path):
            posts.append(path)
            return len(posts) == 1
        looks.extend([path] * len(posts))
        if len(posts) > 1 or (len(looks) > 1 and not is_very_late):
            github.land()
        return False

    github.holds_back = holds_back
    return posts


@WHEN
def test_one_review_stands(github, open_pull, post, model, is_very_late):
    model.reviews(report(claim()))
    pull, posts = open_pull(), delay_first(github, "/reviews$", is_very_late)

    post(pull)

    assert len(posts) == len(pull.reviews) == 1 + is_very_late
    assert [review["_folded"] for review in pull.reviews] == [False, True][: len(posts)]
    assert [comment["pull_request_review_id"] for comment in pull.comments] == [pull.reviews[0]["id"]]


@WHEN
@pytest.mark.parametrize("is_reply", [False, True])
def test_one_comment_stands(github, open_pull, is_very_late, is_reply):
    pull = open_pull()
    thread = github.remark(pull, "writer", "Why?")["id"] if is_reply else None
    posts = delay_first(github, "/(comments|replies)$", is_very_late)

    with connect(PullRef("octo/shop", 1), os.environ) as api:
        api.answer(
            RequestOrigin(key="key", author="writer", is_writer=True, text="", thread=thread),
            "<!-- pullwright:1 key -->\nBecause.",
        )

    assert len(posts) == 1 + is_very_late and not github.held_back
    assert len(pull.comments[1:] if is_reply else github.said(pull, BOT)) == 1


def test_copies_that_an_earlier_try_left_are_removed(github, open_pull):
    pull, body = open_pull(), "<!-- pullwright:1 key -->\nBecause."
    first, _ = (github.say(pull, BOT, body) for _ in range(2))

    with connect(PullRef("octo/shop", 1), os.environ) as api:
        api.answer(RequestOrigin(key="key", author="writer", is_writer=True, text=""), body)

    assert github.said(pull, BOT) == [first]


@WHEN
def test_no_check_stays_pending(github, open_pull, post, is_very_late):
    posts = delay_first(github, "/check-runs$", is_very_late)

    post(open_pull(), "--no-model")

    assert len(posts) == 1 + is_very_late
    assert [check["status"] for check in github.checks] == ["completed"] * len(posts)


@pytest.mark.parametrize("kind", ["RATE_LIMIT", "RATE_LIMITED"])
def test_graphqls_rate_limit_is_waited_out(github, open_pull, kind):
    open_pull()
    github.graphql_error, github.headers = {"type": kind, "message": "API rate limit exceeded"}, {"Retry-After": 0}
    github.after_request = lambda _, path: path == "/api/graphql" and setattr(github, "graphql_error", None)

    with connect(PullRef("octo/shop", 1), os.environ) as api:
        assert not api.timeline().threads

    assert github.graphql_calls == 2
