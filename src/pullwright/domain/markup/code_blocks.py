"""Finding the fenced blocks of a document, where it shows text as an example."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt

from pullwright.domain.markup.commonmark import bounded
from pullwright.domain.text import split_lines

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".mkd", ".qmd", ".rmd")
_ASCIIDOC_SUFFIXES = (".adoc", ".asciidoc")
_ASCIIDOC_FENCE = re.compile(r"-{4,}$|\.{4,}$|```")
_ORG_FENCE = re.compile(r"#\+begin_(?:src|example)\b")
_FENCE_LINES = 2


def code_blocks(path: str, text: str) -> list[range]:
    """List the line numbers inside each closed block of a Markdown, AsciiDoc or Org file. Other files have none."""
    # The parser would count a lone carriage return as a line, which git does not.
    name, text = path.lower(), text.removeprefix("\ufeff").replace("\r", "")
    if name.endswith(_MARKDOWN_SUFFIXES):
        return list(_markdown_blocks(text))
    if name.endswith(_ASCIIDOC_SUFFIXES):
        return list(_delimited_blocks(split_lines(text), _ASCIIDOC_FENCE))
    return list(_delimited_blocks(split_lines(text.lower()), _ORG_FENCE)) if name.endswith(".org") else []


def _markdown_blocks(text: str) -> Iterator[range]:
    """Yield the line numbers inside each fenced block that has a closing fence."""
    parser = bounded(MarkdownIt("commonmark", {"html": False})).disable("inline")
    for token in parser.parse(text):
        if token.type == "fence" and token.map:
            start, end = token.map
            if end - start == len(split_lines(token.content)) + _FENCE_LINES:
                yield range(start + _FENCE_LINES, end)


def _delimited_blocks(lines: Sequence[str], opening: re.Pattern[str]) -> Iterator[range]:
    """Yield the line numbers inside each block that starts with `opening` and ends with its counterpart."""
    closing, start = None, 0
    for number, line in enumerate(map(str.rstrip, lines), 1):
        if line == closing:
            yield range(start, number)
            closing = None
        elif closing is None and (fence := opening.match(line)):
            closing, start = fence[0].replace("begin", "end"), number + 1
