"""Checking a webhook's signature, and reading from it where to look."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from pullwright.domain.activity import Hint
from pullwright.github.events.webhooks import EVENTS, is_signed, read_hint
from support import github_specs
from support.strategies import damaged


def test_only_the_exact_signature_is_accepted():
    digest = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

    assert is_signed("It's a Secret to Everybody", b"Hello, World!", digest)
    assert not any(
        is_signed("It's a Secret to Everybody", b"Hello, World!", signature) for signature in ("", digest[7:], "é")
    )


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


RUN = {"id": 1, "head_sha": "a" * 40, "app": {"slug": "ci"}, "pull_requests": [{"number": 1}]}
# Every field that is read of any event.
PAYLOAD = {
    "repository": {"full_name": "a/b"},
    "ref": "refs/heads/main",
    "state": "success",
    "id": 1,
    "sha": "a" * 40,
    **{name: {"id": 1, "number": 1} for name in ("pull_request", "issue", "comment", "review")},
    **dict.fromkeys(("workflow_run", "check_suite", "check_run"), RUN),
}


@settings(max_examples=300)
@given(st.sampled_from(EVENTS), st.sampled_from(["created", "submitted", "completed"]), damaged(PAYLOAD, JSON))
def test_a_payload_of_any_shape_is_a_hint_or_nothing(name, action, payload):
    hint = read_hint(name, json.dumps(payload | {"action": action}).encode())

    assert hint is None or (isinstance(hint, Hint) and all(type(number) is int for number in hint.numbers))
