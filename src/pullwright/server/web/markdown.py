"""Renders untrusted Markdown and patches as safe HTML."""

import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from pullwright.domain.markup.commonmark import bounded
from pullwright.domain.text import keep_ends, printable

_LINE_KINDS = (("+++", "meta"), ("---", "meta"), ("+", "add"), ("-", "del"), ("@@", "hunk"), (" ", "same"))
# These tags are kept, without attributes. A browser ends each of them with the element around the text.
_KEPT_TAGS = ("details", "summary", "sub", "sup", "kbd", "br")
# These would run on into the next entry if they were left open, so only their text is kept.
_DROPPED_TAGS = ("b", "i", "strong", "em", "code", "p")
_HIDDEN_OR_TAG = re.compile(
    rf"<!--.*?(?:-->|\Z)|<(/?)({'|'.join(_KEPT_TAGS + _DROPPED_TAGS)})(?: open)? ?/?>", re.IGNORECASE | re.DOTALL
)


def diff(patch: str) -> Markup:
    """Render a patch as HTML, with a CSS class for each kind of line."""
    lines = printable(keep_ends(patch, 100_000)).removesuffix("\n").split("\n")
    kinds = (next((kind for start, kind in _LINE_KINDS if line.startswith(start)), "meta") for line in lines)
    rows = "".join(f'<span class="{kind}">{escape(line)}\n</span>' for kind, line in zip(kinds, lines, strict=True))
    return Markup(f'<pre class="diff" tabindex="0"><code>{rows}</code></pre>')


def markdown(text: str) -> Markup:
    """Render Markdown as safe HTML: its own tags are escaped, it shows no images, and it links only to the web."""
    return Markup(_PLAIN.render(printable(keep_ends(text, 20_000))))


def comment(text: str) -> Markup:
    """Render a comment much as GitHub does. It must not be put inside a `details` element, which it could end."""
    return Markup(_WITH_TAGS.render(printable(keep_ends(text, 20_000))))


class _Markdown(MarkdownIt):
    """A Markdown parser that accepts only http and https links."""

    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://", url, re.IGNORECASE))


def _code(code: str, language: str, _: str) -> str:
    """Render a fenced code block, coloured if it is a diff."""
    return str(diff(code)) if language == "diff" else f'<pre tabindex="0"><code>{escape(code)}</code></pre>'


def _html(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Render raw HTML: keep the harmless tags, leave out HTML comments, and show everything else as text."""
    source, parts, position = tokens[index].content, [], 0
    for match in _HIDDEN_OR_TAG.finditer(source):
        name = (match[2] or "").lower()
        parts += [str(escape(source[position : match.start()])), f"<{match[1]}{name}>" if name in _KEPT_TAGS else ""]
        position = match.end()
    return "".join(parts) + str(escape(source[position:]))


def _parser(*, html: bool) -> MarkdownIt:
    parser = bounded(_Markdown("commonmark", {"html": html, "breaks": True, "linkify": True, "highlight": _code}))
    parser.enable(["table", "strikethrough", "linkify"]).disable("image")
    assert parser.linkify
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})
    # Someone's headings are not part of the page's own outline.
    parser.add_render_rule("heading_open", lambda *_: '<p class="headline">')
    parser.add_render_rule("heading_close", lambda *_: "</p>\n")
    parser.add_render_rule("html_block", _html)
    parser.add_render_rule("html_inline", _html)
    return parser


_PLAIN, _WITH_TAGS = _parser(html=False), _parser(html=True)
