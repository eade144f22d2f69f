"""Checking a webhook's signature, and reading from it where to look."""

import json

from hypothesis import given
from hypothesis import strategies as st

from pullwright.domain.activity import Hint
from pullwright.github.events.webhooks import EVENTS, is_signed, read_hint
from support import github_specs


def test_signatures():
    digest = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

    assert is_signed("It's a Secret to Everybody", b"Hello, World!", digest)
    assert not any(is_signed("It's a Secret to Everybody", b"Hello, World!", each) for each in ("", digest[7:], "é"))


def test_githubs_own_payloads_say_where_to_look():
    hints = [
        (name, payload, read_hint(name, json.dumps(payload).encode()))
        for name, payload in github_specs.webhook_examples()
    ]

    for name, payload, hint in hints:
        is_edit = name not in ("pull_request", "issues") and payload.get("action") in ("edited", "deleted")
        is_actions = name.startswith("check_") and payload[name]["app"].get("slug") == "github-actions"
        assert bool(hint) == (name in (*EVENTS, "issues") and not is_edit and not is_actions), (
            name,
            payload.get("action"),
        )
        assert not hint or hint.numbers or hint.commit or hint.branch
    assert {name for name, _, hint in hints if hint} == {*EVENTS, "issues"}


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["number", "id", "head_sha", "app", "pull_requests"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(st.sampled_from(EVENTS), JSON, JSON)
def test_a_payload_of_any_shape_is_a_hint_or_nothing(name, subject, other):
    fields = dict.fromkeys((name, "issue", "comment", "review", "sha", "ref", "state"), subject)
    payload = {"repository": {"full_name": "a/b"}, "action": "completed", "pull_request": other, **fields}

    assert isinstance(read_hint(name, json.dumps(payload).encode()), Hint | None)
