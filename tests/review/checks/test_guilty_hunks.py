"""Narrowing a failure down to the hunks that cause it."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from pullwright.review.checks.guilty_hunks import Piece, minimise, single_cause


@given(st.integers(1, 40), st.data())
def test_minimise_finds_exactly_the_needed_items(size, data):
    needed = data.draw(st.sets(st.integers(0, size - 1), min_size=1, max_size=4))

    assert set(minimise(list(range(size)), needed.issubset, lambda: False)) == needed
    ticks = iter(range(1000))
    assert needed <= set(minimise(list(range(size)), needed.issubset, lambda: next(ticks) > 3))


@given(st.lists(st.sampled_from("abcde"), min_size=1, max_size=30), st.integers(1, 4), st.data())
def test_single_cause_is_found_and_nothing_is_returned_unseen(files, width, data):
    pieces = [Piece(SimpleNamespace(path=path), None) for path in sorted(files)]
    needed = data.draw(st.sets(st.sampled_from(pieces), min_size=1, max_size=3))
    rounds = []

    def try_all(candidates):
        rounds.append(len(candidates))
        return [needed.issubset(candidate) for candidate in candidates]

    found = single_cause(pieces, try_all, width)

    assert (found is None or needed.issubset(found), max(rounds) <= width) == (True, True)
    assert len(needed) > 1 or set(found) == needed
