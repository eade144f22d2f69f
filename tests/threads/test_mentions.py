"""Reading a mention and its argument from a comment."""

import pytest
from markdown_it.rules_block import StateBlock

from pullwright.threads.mentions import ParsedMention, parse_mention


@pytest.mark.parametrize(
    ("said", "heard"),
    [("\x0241\x02", "\ufffd41\ufffd"), ("<ab:%0241%02>", "ab:\ufffd41\ufffd"), ("`a\udcff`", "`a\ufffd`")],
)
def test_argument_holds_only_what_was_written(said, heard):
    assert parse_mention(f"@bot override: {said}", "bot") == ParsedMention("override", heard)


def test_a_quote_looks_only_a_few_lines_ahead(monkeypatch):
    looks, is_code = [], StateBlock.is_code_block
    monkeypatch.setattr(StateBlock, "is_code_block", lambda *args: looks.append(1) or is_code(*args))

    assert parse_mention(">>\na\n" * 500 + "\n@bot stop", "bot") == ParsedMention("stop")
    assert 1000 < len(looks) < 50_000
