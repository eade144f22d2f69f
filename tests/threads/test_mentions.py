"""Reading a mention and its argument from a comment."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it.rules_block import StateBlock

from pullwright.threads.mentions import ParsedMention, parse_mention


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("`@bot` why?", None),
        ("``a ` @bot``", None),
        ("```\n@bot why?\n```", None),
        ("- ~~~\n  @bot why?", None),
        ("    @bot why?", None),
        ("> @bot why?\nand @bot lazily", None),
        ("<!-- @bot --> <code>@bot</code>", None),
        ("<blockquote>\n\n@bot why?\n\n</blockquote>", None),
        ("@bot-two @botany me@bot.com @bot/team https://example.invalid/@bot", None),
        ("@Bot why?", ("turn",)),
        ("これ@botお願いします", ("turn",)),
        ("> @bot stop\n\n**@bot**, is `x` right?", ("turn",)),
        ("<details>@bot look</details>", ("turn",)),
        ("@bot help me with this", ("turn",)),
        ("@bot stop using tabs", ("turn",)),
        ("@bot reviewers disagree", ("turn",)),
        ("@bot\nreview", ("turn",)),
        ("@bot[bot]: Review this, please", ("review",)),
        ("Thanks!\r\n@bot please review full\r\n", ("review", "full")),
        ("@bot stop!", ("stop",)),
        ("@bot help", ("help",)),
        ("@bot approve `0123456789ab`.", ("approve", "0123456789ab")),
        ("@bot approve 0123456789ab if it is safe", ("turn",)),
        ("@bot override the method instead?", ("turn",)),
        ("@bot override it is a false alarm", ("override", "it is a false alarm")),
        ("/pullwright override: it is a false alarm", ("override", "it is a false alarm")),
        ("/Pullwright review full", ("review", "full")),
        ("/pullwright stop", ("stop",)),
        ("Try /pullwright review", None),
        ("@bot fix `a < b`", ("fix", "`a < b`")),
        ("@bot stop it now, thanks", ("stop",)),
        ("@bot override: it is a false alarm", ("override", "it is a false alarm")),
    ],
)
def test_only_a_mention_in_prose_counts_and_its_words_pick_the_command(text, parsed):
    assert parse_mention(text, "bot") == (parsed and ParsedMention(*parsed))


@given(
    st.lists(
        st.sampled_from(["@bot", " stop", "`", "> ", "\n", "\n\n", "```", "<code>", "</pre>", "<!--", "[", "*", "x"])
    ).map("".join)
)
def test_a_fenced_or_quoted_text_is_never_a_mention(text):
    fence = "`" * (len(text) + 3)
    quoted = "\n".join(f"> {line}" for line in text.split("\n"))

    assert parse_mention(f"{fence}\n{text}\n{fence}", "bot") is parse_mention(quoted, "bot") is None
    assert parse_mention(f"@bot help\n\n{text}", "bot") == ParsedMention("help")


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
