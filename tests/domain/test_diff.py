"""Parsing hunks, reversing them and replacing lines."""

import re
import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pullwright.domain.diff import parse_patch, replace_lines, reverse_hunks
from pullwright.domain.text import decode, encode, split_lines
from support.strategies import made_of

FILES = made_of(
    "a\n", "b\n", "c\r\n", "\n", "\r", "x", "\udcff", "@@ -1 +1 @@\n", "\\ No newline\n", "-- a\n", "k\n" * 8
)


@settings(max_examples=150)
@given(FILES, FILES, st.randoms())
def test_hunks_number_their_lines_and_reverse_exactly(old, new, chance):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (("old", old), ("new", new)):
            Path(folder, name).write_bytes(encode(text))
        command = ["git", "diff", "--no-index", "--text", "--full-index", "old", "new"]
        patch = subprocess.run(command, cwd=folder, capture_output=True).stdout
    hunks = next(iter(parse_patch(split_lines(decode(patch))).values()), ())

    for row in (row for hunk in hunks for row in hunk.rows()):
        assert row.sign == "+" or split_lines(old)[row.old - 1] == row.text
        assert row.sign == "-" or split_lines(new)[row.new - 1] == row.text
    assert all(1 <= hunk.changed_span()[0] <= hunk.changed_span()[1] <= max(1, len(split_lines(new))) for hunk in hunks)
    assert reverse_hunks(encode(old), encode(new), chance.sample(hunks, len(hunks))) == encode(old)


@given(FILES.filter(bool), st.data())
def test_fix_to_one_line_leaves_every_other_byte(text, data):
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    index = data.draw(st.integers(0, len(lines) - 1))
    ending = re.search(r"(\r?\n)?\Z", lines[index])[0]

    fixed = replace_lines(encode(text), index + 1, index + 1, ["fixed"])

    assert fixed == encode("".join([*lines[:index], f"fixed{ending}", *lines[index + 1 :]]))
