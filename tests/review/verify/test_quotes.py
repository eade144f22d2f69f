"""Finding a model's quote in a file."""

from hypothesis import given
from hypothesis import strategies as st

from pullwright.review.verify.quotes import locate


@given(st.lists(st.sampled_from(["x = 1", "  y(x)", "", "\treturn z\r", "if x:"]), min_size=1), st.data())
def test_real_quote_is_found_where_it_is_and_an_invented_one_is_not(lines, data):
    first = data.draw(st.integers(1, len(lines)))
    quoted = lines[first - 1 : data.draw(st.integers(first, len(lines)))]
    respaced = "\n".join(data.draw(st.sampled_from(["", "    "])) + line.strip() for line in quoted)

    if quoted[0]:
        found = locate(respaced, lines, near=first, changed=())
        assert found.line <= first <= found.end_line
        assert "".join(lines[found.line - 1 : found.end_line]).split() == "".join(quoted).split()
    assert locate(f"{respaced}\ninvented()", lines, near=first, changed=()) is None
