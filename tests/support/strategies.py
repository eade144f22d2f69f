"""Generated input for the property tests."""

import json

from hypothesis import strategies as st


def made_of(*pieces, **more):
    return st.lists(st.sampled_from(pieces), **more).map("".join)


KEYS = """event test message testResults name assertionResults status fullName Action Test Package Output
runs results locations physicalLocation artifactLocation uri region text"""


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["failed", "started", "total", "fail", "run", "a.py", "1"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(KEYS.split()),
            inner,
            max_size=5,
        )
    ),
)


OUTPUT = made_of(
    *(
        "ok 1 - a",
        "not ok 2",
        " # SKIP",
        "# Subtest: b",
        "    ",
        "\n",
        "\n",
        "test a::b ... ",
        "FAILED",
        "---- a stdout ----",
    ),
    *("test_x (m.C) ... ", "FAIL: ", "=== RUN", "--- FAIL: T", "PASSED a.py::t", "a.py:3: x", "a.js", "{", "\udcff"),
)


@st.composite
def damaged(draw, document, junk):
    """A valid JSON document with one part, at any depth, removed or replaced by `junk`."""
    document = json.loads(json.dumps(document))
    parent, key = draw(st.sampled_from(list(_places(document))))
    if draw(st.booleans()):
        parent[key] = draw(junk)
    else:
        del parent[key]
    return document


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def edited(draw, text, pieces, most=3):
    """A valid text with a few short stretches replaced by one of `pieces`."""
    for _ in range(draw(st.integers(1, most))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(pieces)) + text[start + draw(st.integers(0, 2)) :]
    return text
