"""Packing a fix as text, and unpacking it."""

import pytest

from pullwright.threads.fixes import Fix

FIX = Fix(
    title="Title",
    body="",
    base="a" * 40,
    patch="+caf\udce9\n",
    time=1,
    mended=("a",),
    is_guarded=False,
    is_tainted=False,
)


@pytest.mark.parametrize(
    "text", ["1", "{}", "[" * 5000, FIX.packed().replace('"Title"', "null")], ids=["number", "empty", "deep", "null"]
)
def test_what_is_no_fix_raises_value_error(text):
    with pytest.raises(ValueError):
        Fix.unpacked(text)


def test_fix_keeps_odd_bytes_and_ignores_later_fields():
    assert Fix.unpacked(FIX.packed().replace("{", '{"later": 1, ', 1)) == FIX
