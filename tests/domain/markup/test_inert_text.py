"""Text from a model or a stranger can do nothing once it is rendered as Markdown."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pullwright.domain.markup.markdown import fenced, folded, inert, inert_line
from pullwright.domain.text import printable
from support.strategies import made_of

MARKUP = made_of(
    *(
        "`",
        "``",
        "```",
        "~~~",
        "\n",
        "\n\n",
        "    ",
        "\\",
        "<",
        ">",
        "<!--",
        "-->",
        "<img src=x>",
        "![a](b)",
        "[a](b)",
        "[a]: b",
    ),
    *(
        "@octo",
        "&#64;",
        "octo",
        "fixes #1",
        "/pullwright",
        "http://x",
        "suggestion",
        "- ",
        "> ",
        "|",
        "\r",
        "\x1b[1m",
        "\t",
        "1. ",
    ),
)


@settings(max_examples=1000)
@given(MARKUP, st.sampled_from([inert, inert_line]))
def test_inert_text_can_do_nothing(text, clean):
    tokens = MarkdownIt().enable("table").parse(f"{clean(text)}\n\nEND")
    inline = [child for token in tokens for child in token.children or ()]

    assert not {"html_block", "html_inline", "image", "link_open"} & {token.type for token in tokens + inline}
    assert not re.search(
        r"@\w|#\d|/pullwright|://", " ".join(token.content for token in inline if token.type == "text")
    )
    assert not any(token.type == "fence" and "suggestion" in token.info for token in tokens)
    assert inline[-1].content == "END"


@given(MARKUP)
def test_fenced_code_parses_back_exactly(code):
    (token,) = MarkdownIt().parse(fenced(code))

    assert token.content.removesuffix("\n") == printable(code)


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_printable_text_holds_no_control_character(text):
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", printable(text))


def test_title_of_a_fold_is_inert():
    assert "<summary>`&lt;img src=x&gt; @\u2060octo`</summary>" in folded("`<img src=x>\n\n@octo`", "")


@pytest.mark.parametrize("rule", [":-", ":-:"])
def test_no_table_cuts_inline_code_open(rule):
    assert "<img" not in MarkdownIt().enable("table").render(inert(f"a|\n{rule}\n`<img src=x>|`"))
