"""Picking the lines of a CI log that tell why it failed."""

from hypothesis import given
from hypothesis import strategies as st

from pullwright.feed.logs import failure_lines
from support.github import WRITER_TOKEN
from support.scenes import LOG


@given(
    st.lists(
        st.sampled_from([*LOG.splitlines(), "", "x" * 900, "FAILED a", "a\rb\r", "##[error]", WRITER_TOKEN]),
        max_size=80,
    )
)
def test_the_failure_lines_of_any_log_are_few_and_clean(lines):
    told = failure_lines("\n".join(lines))

    assert len(told) < 5200 and not any(
        fragment in told for fragment in ("\x1b", "\r", "##[group]", WRITER_TOKEN, "2026-01-05")
    )


def test_a_long_log_is_cut_to_its_error_and_its_last_lines():
    noise = [f"tests/test_{n}.py::test_no_error PASSED" for n in range(5000)]
    log = [
        "##[group]Run make",
        "##[endgroup]",
        *noise,
        "a.c:3: error: no x",
        "  x = 1;",
        *noise,
        "##[error]Exit 2",
        "Bye",
    ]

    assert failure_lines("\r\n".join(log)).split("\n") == ["a.c:3: error: no x", "  x = 1;", "…", *noise[-9:], "Exit 2"]
