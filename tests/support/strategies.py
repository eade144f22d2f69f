"""Generated input for the property tests."""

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
