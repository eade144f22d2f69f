"""Other people's words as inert Markdown.

Code is cut out and fenced anew, and all the rest is escaped. So it does not matter whether GitHub
would have parsed the original as we do: nothing of its markup is left to parse.
"""

import re

from pullwright.domain.text import printable

_JOINER = "\u2060"
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})\s*([\w+-]*)")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)([^\n]{1,500}?)(?<!`)\1(?!`)")
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_IMAGE = re.compile(r"!\[([^\]\n]{0,200})\]\([^)\n]{0,2000}\)")
_MARKUP = re.compile(r"[\\`\[\]<>&|~$*]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[#=-](?!\s)|^#", re.MULTILINE)
# A word joiner breaks mentions, references (and so closing keywords), bare links and our commands.
_LIVE = re.compile(r"@(?=\w)|#(?=\d)|\bGH(?=-\d)|:(?=//)|\bwww(?=\.)|/(?=pullwright)", re.IGNORECASE)


def fenced(code: str, language: str = "") -> str:
    """A code block that parses back to exactly `code`, secrets and control characters aside."""
    code = printable(code)
    fence = "`" * max(3, _longest_backticks(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}" if code else f"{fence}{language}\n{fence}"


def folded(title: str, markdown: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{markdown}\n\n</details>"


def span(code: str) -> str:
    code = printable(code).replace("\n", " ") or " "
    ticks = "`" * (_longest_backticks(code) + 1)
    pad = " " if "`" in code else ""
    return f"{ticks}{pad}{code}{pad}{ticks}"


def inert(text: str) -> str:
    """Prose that keeps its paragraphs, lists and code, and can do nothing else."""
    blocks: list[str] = []
    lines: list[str] = []
    opening: re.Match[str] | None = None
    for line in [*printable(text).split("\n"), None]:
        if opening is None and (line is None or _FENCE.fullmatch(line)):
            blocks.append(_prose("\n".join(lines)))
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
    return _prose(" ".join(printable(text).split()))


def _prose(text: str) -> str:
    # Removing markup can join the halves of a secret, so look for secrets again.
    text = printable(_IMAGE.sub(r"\1", _HIDDEN.sub("", text)))
    return "\n".join(_line(line.strip()) for line in text.strip().split("\n"))


def _line(line: str) -> str:
    parts, done = [], 0
    for match in _CODE_SPAN.finditer(line):
        parts += [_escaped(line[done : match.start()]) or (_JOINER if done else ""), span(match[2])]
        done = match.end()
    return "".join([*parts, _escaped(line[done:])])


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _LIVE.sub(rf"\g<0>{_JOINER}", text))


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
