"""Templates, and other people's Markdown as HTML that can do nothing."""

import json
import re
import time
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from pullwright.domain.commonmark import bounded
from pullwright.domain.text import keep_ends, one_line, printable, safe_link, timestamp

_LINE_KINDS = (("+++", "meta"), ("---", "meta"), ("+", "add"), ("-", "del"), ("@@", "hunk"), (" ", "same"))


def diff(patch: str) -> Markup:
    lines = printable(keep_ends(patch, 100_000)).removesuffix("\n").split("\n")
    kinds = (next((kind for start, kind in _LINE_KINDS if line.startswith(start)), "meta") for line in lines)
    rows = "".join(f'<span class="{kind}">{escape(line)}\n</span>' for kind, line in zip(kinds, lines, strict=True))
    return Markup(f'<pre class="diff" tabindex="0"><code>{rows}</code></pre>')


def _code(code: str, language: str, _: str) -> str:
    return str(diff(code)) if language == "diff" else f'<pre tabindex="0"><code>{escape(code)}</code></pre>'


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://", url, re.IGNORECASE))


_MARKDOWN = bounded(_Markdown("commonmark", {"html": False, "breaks": True, "highlight": _code}))
_MARKDOWN.enable(["table", "strikethrough"]).disable(["image", "heading", "lheading"])


def markdown(text: str) -> Markup:
    """No HTML and no images, and links only to the web."""
    return Markup(_MARKDOWN.render(printable(keep_ends(text, 20_000))))


def _gist(call: str) -> str:
    """A tool call's first argument."""
    try:
        return one_line(str(next(iter(json.loads(call.partition(" ")[2]).values()))), 90)
    except (ValueError, AttributeError, StopIteration):
        return ""


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(markdown=markdown, diff=diff, printable=printable, timestamp=timestamp, gist=_gist)
templates.filters["usd"] = lambda usd: "under $0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"
templates.globals["now"] = time.time
templates.tests["link"] = safe_link


def render(name: str, /, **values: Any) -> str:
    return templates.get_template(f"{name}.html").render(values)
