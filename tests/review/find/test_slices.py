"""Cutting a change into slices that fit a model's window."""

from hypothesis import given
from hypothesis import strategies as st

from pullwright.review.find.listing import DiffSection
from pullwright.review.find.slices import cut_into_slices


@given(st.lists(st.lists(st.text("aé", max_size=30), max_size=30), max_size=8), st.integers(100, 600))
def test_slicing_loses_no_line_and_keeps_to_the_capacity(files, capacity):
    sections = [
        DiffSection(path=str(number), title=f"### {number}", lines=tuple(lines)) for number, lines in enumerate(files)
    ]

    slices = cut_into_slices(sections, capacity)

    sliced = [(part.path, line) for parts in slices for part in parts for line in part.lines]
    assert sliced == [(section.path, line) for section in sections for line in section.lines]
    assert all(0 < sum(part.size for part in parts) <= capacity for parts in slices)
