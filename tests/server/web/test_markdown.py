"""Rendering a comment as HTML."""

import re

from hypothesis import given
from hypothesis import strategies as st

from pullwright.server.web.markdown import comment

PIECES = [
    *("<details>", "</details>", "<summary", " open", ">", "<", "<!--", "-->", "<b>", "<script>", "</div>"),
    *(" onclick=x", "\n", "\n\n", "# ", "`", "[a](", "javascript:x", ")", "https://a.invalid/", '"', "![", "]", "&lt;"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_comment_yields_only_harmless_tags(text):
    with_attributes = r'p class="headline"|pre tabindex="0"|a href="https://[^"]*"( title="[^"]*")?'
    harmless = f"/?(p|br|br /|details|summary|code|pre|blockquote|a)|{with_attributes}"

    assert [tag for tag in re.findall("<([^>]*)>?", comment(text)) if not re.fullmatch(harmless, tag)] == []
