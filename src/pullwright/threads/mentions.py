"""Whether a text summons us, and for what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from markdown_it import MarkdownIt

from pullwright.domain.markup.commonmark import bounded
from pullwright.domain.markup.markdown import HTML_COMMENT
from pullwright.domain.text import valid

Verb = Literal[
    "turn",
    "ask",
    "fix",
    "review",
    "describe",
    "stop",
    "help",
    "approve",
    "override",
    "autofix",
    "remember",
    "accept",
    "forget",
    "rules",
]

SLASH = "/pullwright"
_SLASH = re.compile(rf"\A\s*{SLASH}(?=[ \t])", re.IGNORECASE)
_MARKDOWN = bounded(MarkdownIt("commonmark"))
_UNSPOKEN_TAG = re.compile(r"<(/?)(?:code|pre|blockquote|tt|samp|kbd)\b[^<>]{0,200}>", re.IGNORECASE)
_CODE = re.compile(r"\x02((?:[0-9a-f]{2})*)\x02")
# Only we may write the characters that mark code.
_UNMARKED = str.maketrans("\x01\x02", "\ufffd\ufffd")
_END = r"(?:[ ,.!]+(?:please|now|it|this|that|thanks|thank you))*[ .!]*$"
# A question is for the agent: "remember why we did this?"
_NO_QUESTION = r"(?![\w-])(?!(?:[^.!?\n]|[.!?]\S)*+\?)"
_QUOTED_LINE = re.compile(r"^ {0,3}>.*\n?", re.MULTILINE)
_AFTER_VERB: dict[Verb, str] = {
    "review": r"(?![\w-])[ \t]*(full\b)?",
    "describe": rf"(?: (?:this|the) (?:pr|pull request|change))?{_END}",
    "stop": _END,
    "help": _END,
    "approve": rf"[ \t]+\x01?([0-9a-f]{{6,40}})\x01?{_END}",
    "autofix": rf"[ \t]+(on|off|now){_END}",
    "override": rf"(?::|{_NO_QUESTION}[ \t])[ \t]*(\S.*)",
    "ask": r"(?![\w-])",
    "fix": r"(?![\w-])",
    "remember": _NO_QUESTION,
    "accept": rf"(?:[ \t]+(?:rule )?\x01?([0-9a-f]{{8}})\x01?)?{_END}",
    "forget": _NO_QUESTION,
    "rules": _END,
}
_COMMANDS = {
    verb: re.compile(rf"[ \t,:]*(?:please )?{verb}{rest}", re.IGNORECASE | re.MULTILINE)
    for verb, rest in _AFTER_VERB.items()
}


@dataclass(frozen=True)
class ParsedMention:
    verb: Verb
    argument: str = ""


def parse_mention(text: str, name: str) -> ParsedMention | None:
    """By the first mention outside code, quotes and hidden comments. A command follows it on its line.

    `/pullwright` at the very start of the text counts as a mention.
    """
    text = _SLASH.sub(f"@{name}", text)
    if f"@{name}".lower() not in text.lower():
        return None
    spoken = "".join(_spoken(text))
    mention = re.compile(rf"(?<![\w@/.+`-])@{re.escape(name)}(?:\[bot\])?(?![\w-]|[/.@]\w)", re.IGNORECASE | re.ASCII)
    if not (found := mention.search(spoken)):
        return None
    for verb, pattern in _COMMANDS.items():
        if command := pattern.match(spoken, found.end()):
            if verb in ("remember", "forget", "ask", "fix"):
                return _as_written(text, mention, verb)
            return ParsedMention(verb, _with_code(command[1] or "").strip() if pattern.groups else "")
    return ParsedMention("turn")


def starts_with_slash(text: str) -> bool:
    return bool(_SLASH.match(text))


def _as_written(text: str, mention: re.Pattern[str], verb: Verb) -> ParsedMention:
    """With the rest of the comment's source: Markdown would make `init` of `__init__`, and drop `<T>`."""
    text = _QUOTED_LINE.sub("", HTML_COMMENT.sub("", text.replace("\r\n", "\n")))
    filler = "(?:that )?" if verb in ("remember", "forget") else ""
    command = re.compile(rf"[*_ \t,:]*(?:please )?{verb}(?:[*_]+(?=[\s:]))?[\s:,]*{filler}", re.IGNORECASE)
    for found in islice(mention.finditer(text), 10):
        start = command.match(text, found.end())
        if (
            start
            and text.count("`", 0, found.start()) % 2 == 0
            and mention.search("".join(_spoken(text[: found.end()])))
        ):
            return ParsedMention(verb, text[start.end() :].strip())
    return ParsedMention("turn")


def _with_code(spoken: str) -> str:
    return _CODE.sub(lambda code: f"`{bytes.fromhex(code[1]).decode(errors='replace')}`", spoken.replace("\x01", ""))


def _spoken(text: str) -> Iterator[str]:
    """Inline code stays between two control characters: an id as it is, since people copy one with its ticks, and any
    other in hex, where it mentions nobody.
    """
    quoted = unspoken = 0
    for block in _MARKDOWN.parse(text):
        quoted += block.nesting if block.tag == "blockquote" else 0
        for token in () if quoted else (block.children or [block]):
            if token.type in ("html_block", "html_inline"):
                pieces = _UNSPOKEN_TAG.split(HTML_COMMENT.sub(" ", token.content))
                for words, slash in zip(pieces[::2], [*pieces[1::2], None], strict=True):
                    yield " " if unspoken or token.type == "html_inline" else words.translate(_UNMARKED)
                    unspoken = max(0, unspoken + {"": 1, "/": -1, None: 0}[slash])
            elif token.type == "text" and not unspoken:
                yield token.content.translate(_UNMARKED)
            elif token.type == "code_inline":
                is_id = re.fullmatch(r"[0-9a-f]+", token.content)
                yield f"\x01{token.content}\x01" if is_id else f"\x02{valid(token.content).encode().hex()}\x02"
            elif token.type.endswith("break"):
                yield "\n"
        yield "\n"
