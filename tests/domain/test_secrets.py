"""Finding and redacting credentials."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.domain.secrets import find_secrets, redact
from pullwright.domain.text import keep_ends, one_line
from support.strategies import made_of

SECRETS = [
    "ghp_" + "aB3dE5gH7j" * 4,
    "ghs_12345_" + "eyJhbGciOi.J9-_" * 30,
    "AKIA" + "Q7ZT3MNB2XCV5KLP",
    "sk-ant-api03-" + "aB3_E5-H7j" * 9,
    "sk-proj-" + "aB3_E5-H7j" * 9,
    "xoxb-" + "1234567890-" * 2 + "aB3dE5gH7j" * 2,
    "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA7bq98+/x" * 2 + "\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:8])
@given(made_of(" ", "\n", "=", '"', "key: ", "\\n", "x.", max_size=60), st.integers(10, 200))
def test_secret_is_found_and_no_cut_leaves_a_part_of_it(secret, around, limit):
    text = f"{around}{secret} {around}"
    telling = max(secret.split("\n"), key=len)[-14:]

    assert len(list(find_secrets(text))) == 1
    assert redact(text).count("\n") == text.count("\n")
    assert telling not in redact(keep_ends(text, limit))


@pytest.mark.parametrize(
    "text",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "task-" + "a1" * 24,
        'startswith("-----BEGIN ' + 'PRIVATE KEY-----"): pass',
    ],
)
def test_placeholders_are_no_secrets(text):
    assert list(find_secrets(text)) == []


def test_cut_leaves_nothing_that_looks_like_a_secret():
    assert not list(find_secrets(one_line(f"AKIA{'Q7ZT3MNB2XCV5KLP'}and more", 21)))
