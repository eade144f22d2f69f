"""Turning other people's words into inert Markdown, which cannot mention, link, embed or command.

Code is cut out and fenced anew, and all the rest is escaped. So it does not matter whether GitHub would have parsed the
original as we do: nothing of its markup is left to parse.
"""

import html
import re
from collections.abc import Callable

from pullwright.domain.text import printable

LinkFor = Callable[[str], str | None]

_BOLD = re.compile(r"(?<!\\)\\\*\\\*([^\\]{1,200})\\\*\\\*")
_JOINER = "\u2060"
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})\s*([\w+-]*)")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)([^\n]{1,500}?)(?<!`)\1(?!`)")
HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_IMAGE = re.compile(r"!\[([^\]\n]{0,200})\]\([^)\n]{0,2000}\)")
# A line such as `:-` would make a table, whose cells cut through inline code.
_MARKUP = re.compile(r"[\\`\[\]<>&|~$*]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[#=-](?!\s)|^#|^:(?=-)", re.MULTILINE)
# A word joiner breaks mentions, references (and so closing keywords), bare links and our commands.
_LIVE = re.compile(r"@(?=\w)|#(?=\d)|\bGH(?=-\d)|:(?=//)|\bwww(?=\.)|/(?=pullwright)", re.IGNORECASE)


def fenced(code: str, language: str = "") -> str:
    """Return a code block that parses back to exactly `code`, secrets and control characters aside."""
    code = printable(code)
    fence = "`" * max(3, _longest_backticks(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}" if code else f"{fence}{language}\n{fence}"


def folded(title: str, markdown: str) -> str:
    """Return a collapsed `<details>` section with this title and content.

    `title` is plain text: it stands in HTML, where neither backticks nor backslashes shield anything.
    """
    title = html.escape(defanged(" ".join(printable(title).split())), quote=False)
    return f"<details><summary>{title}</summary>\n\n{markdown}\n\n</details>"


def span(code: str) -> str:
    """Return `code` as inline code, on one line."""
    code = printable(code).replace("\n", " ") or " "
    ticks = "`" * (_longest_backticks(code) + 1)
    pad = " " if "`" in code else ""
    return f"{ticks}{pad}{code}{pad}{ticks}"


def inert(text: str, link: LinkFor | None = None) -> str:
    """Return text as Markdown that keeps its paragraphs, lists and code, and can do nothing else.

    With `link`, it keeps its bold too, and each piece of inline code for which `link` gives an address leads there.
    """
    blocks: list[str] = []
    lines: list[str] = []
    opening: re.Match[str] | None = None
    for line in [*printable(text).split("\n"), None]:
        # The None at the end closes whichever block is open.
        if opening is None and (line is None or _FENCE.fullmatch(line)):
            blocks.append(_prose("\n".join(lines), link))
            lines, opening = [], _FENCE.fullmatch(line or "")
        elif opening and (line is None or (line.strip().startswith(opening[1]) and not line.strip("`~ "))):
            # GitHub acts on some languages: it offers a `suggestion` for commit and draws the others.
            acted_on = re.match(r"(?i)suggestion|mermaid|math|geojson|topojson|stl", opening[2])
            blocks.append(fenced("\n".join(lines), "" if acted_on else opening[2]))
            lines, opening = [], None
        elif line is not None:
            lines.append(line)
    return "\n\n".join(filter(None, blocks))


def inert_line(text: str) -> str:
    """Return text as one line of inert Markdown."""
    return _prose(" ".join(printable(text).split()))


def defanged(text: str) -> str:
    """Break the mentions, issue references, links and commands in text with an invisible character.

    That alone is enough where no Markdown is read, such as in a title.
    """
    return _LIVE.sub(rf"\g<0>{_JOINER}", text)


def _prose(text: str, link: LinkFor | None = None) -> str:
    """Make text that has no code blocks inert, dropping its HTML comments and images."""
    # Removing markup can join the halves of a secret, so look for secrets again.
    text = printable(_IMAGE.sub(r"\1", HTML_COMMENT.sub("", text)))
    return "\n".join(_line(line.strip(), link) for line in text.strip().split("\n"))


def _line(line: str, link: LinkFor | None) -> str:
    """Escape one line of prose, and quote its inline code anew."""
    parts, done = [], 0
    for match in _CODE_SPAN.finditer(line):
        before = _escaped(line[done : match.start()], link)
        if done and not before:
            # The backticks of two spans in a row would run together.
            before = _JOINER
        code = span(match[2])
        if address := (link(match[2]) if link else None):
            code = f"[{code}]({address})"
            # After an exclamation mark, a link would be an image.
            if before.endswith("!"):
                before += _JOINER
        parts += [before, code]
        done = match.end()
    return "".join([*parts, _escaped(line[done:], link)])


def _escaped(text: str, link: LinkFor | None) -> str:
    """Escape all markup in text. With `link`, bold is kept."""
    text = _MARKUP.sub(r"\\\g<0>", defanged(text))
    return _BOLD.sub(r"**\1**", text) if link else text


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
