"""Bounding how far the Markdown parser looks ahead does not change what it reads."""

import pytest
from markdown_it import MarkdownIt

from pullwright.domain.markup.commonmark import bounded


@pytest.mark.parametrize(
    "text", ["> a\n" + "lazy\n" * 9 + "@bot\n\nb", "> ```\n" + "> a\n" * 50 + "> ```\nb", "- > a\n>b"]
)
def test_a_bounded_quote_holds_the_same_lines(text):
    assert bounded(MarkdownIt()).render(text) == MarkdownIt().render(text)
