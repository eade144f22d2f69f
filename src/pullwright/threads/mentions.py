"""Finding a mention of us in a comment, and the command that follows it."""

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
_CODE_OR_QUOTE_TAG = re.compile(r"<(/?)(?:code|pre|blockquote|tt|samp|kbd)\b[^<>]{0,200}>", re.IGNORECASE)
_ENCODED_CODE = re.compile(r"\x02((?:[0-9a-f]{2})*)\x02")
# Only we may write the characters that mark code.
_REPLACE_CODE_MARKS = str.maketrans("\x01\x02", "\ufffd\ufffd")
_POLITE_END = r"(?:[ ,.!]+(?:please|now|it|this|that|thanks|thank you))*[ .!]*$"
# A question is for the agent: "remember why we did this?"
_NO_QUESTION = r"(?![\w-])(?!(?:[^.!?\n]|[.!?]\S)*+\?)"
_QUOTED_LINE = re.compile(r"^ {0,3}>.*\n?", re.MULTILINE)
_AFTER_VERB: dict[Verb, str] = {
    "review": r"(?![\w-])[ \t]*(full\b)?",
    "describe": rf"(?: (?:this|the) (?:pr|pull request|change))?{_POLITE_END}",
    "stop": _POLITE_END,
    "help": _POLITE_END,
    "approve": rf"[ \t]+\x01?([0-9a-f]{{6,40}})\x01?{_POLITE_END}",
    "autofix": rf"[ \t]+(on|off|now){_POLITE_END}",
    "override": rf"(?::|{_NO_QUESTION}[ \t])[ \t]*(\S.*)",
    "ask": r"(?![\w-])",
    "fix": r"(?![\w-])",
    "remember": _NO_QUESTION,
    "accept": rf"(?:[ \t]+(?:rule )?\x01?([0-9a-f]{{8}})\x01?)?{_POLITE_END}",
    "forget": _NO_QUESTION,
    "rules": _POLITE_END,
}
_COMMANDS = {
    verb: re.compile(rf"[ \t,:]*(?:please )?{verb}{rest}", re.IGNORECASE | re.MULTILINE)
    for verb, rest in _AFTER_VERB.items()
}


@dataclass(frozen=True)
class ParsedMention:
    """The command that a comment gives us. Its `verb` is "turn" if the mention is followed by no known command."""

    verb: Verb
    argument: str = ""


def parse_mention(text: str, name: str) -> ParsedMention | None:
    """Return the command that `text` gives to the account `name`, or None if it does not mention that account.

    Only the first mention outside code, quotes and hidden comments counts, and a command must follow it on its line.
    `/pullwright` at the very start of the text counts as a mention.
    """
    text = _SLASH.sub(f"@{name}", text)
    if f"@{name}".lower() not in text.lower():
        return None
    words_said = "".join(_own_words(text))
    mention = re.compile(rf"(?<![\w@/.+`-])@{re.escape(name)}(?:\[bot\])?(?![\w-]|[/.@]\w)", re.IGNORECASE | re.ASCII)
    if not (first_mention := mention.search(words_said)):
        return None
    for verb, pattern in _COMMANDS.items():
        if command := pattern.match(words_said, first_mention.end()):
            if verb in ("remember", "forget", "ask", "fix"):
                return _as_written(text, mention, verb)
            return ParsedMention(verb, _with_code(command[1] or "").strip() if pattern.groups else "")
    return ParsedMention("turn")


def starts_with_slash(text: str) -> bool:
    """Whether the text starts with the command `/pullwright`."""
    return bool(_SLASH.match(text))


def _as_written(text: str, mention: re.Pattern[str], verb: Verb) -> ParsedMention:
    """Return the command with the rest of the comment's source as its argument.

    The parsed text would not do: Markdown would make `init` of `__init__`, and drop `<T>`.
    """
    text = _QUOTED_LINE.sub("", HTML_COMMENT.sub("", text.replace("\r\n", "\n")))
    filler = "(?:that )?" if verb in ("remember", "forget") else ""
    command = re.compile(rf"[*_ \t,:]*(?:please )?{verb}(?:[*_]+(?=[\s:]))?[\s:,]*{filler}", re.IGNORECASE)
    for candidate in islice(mention.finditer(text), 10):
        start = command.match(text, candidate.end())
        if (
            start
            and text.count("`", 0, candidate.start()) % 2 == 0
            and mention.search("".join(_own_words(text[: candidate.end()])))
        ):
            return ParsedMention(verb, text[start.end() :].strip())
    return ParsedMention("turn")


def _with_code(words_said: str) -> str:
    """Restore the inline code that `_own_words` has marked and encoded."""
    return _ENCODED_CODE.sub(
        lambda code: f"`{bytes.fromhex(code[1]).decode(errors='replace')}`", words_said.replace("\x01", "")
    )


def _own_words(text: str) -> Iterator[str]:
    """Yield the pieces of a comment that its author says directly: no quotes, code blocks or hidden comments.

    Inline code stays, between two control characters. An id stays as it is, since people copy one with its backticks.
    Any other code is written in hex, so that it mentions nobody.
    """
    quote_depth = tag_depth = 0
    for block in _MARKDOWN.parse(text):
        quote_depth += block.nesting if block.tag == "blockquote" else 0
        for token in () if quote_depth else (block.children or [block]):
            if token.type in ("html_block", "html_inline"):
                pieces = _CODE_OR_QUOTE_TAG.split(HTML_COMMENT.sub(" ", token.content))
                for words, slash in zip(pieces[::2], [*pieces[1::2], None], strict=True):
                    yield " " if tag_depth or token.type == "html_inline" else words.translate(_REPLACE_CODE_MARKS)
                    if slash == "":  # An opening tag follows these words.
                        tag_depth += 1
                    elif slash == "/":
                        tag_depth = max(0, tag_depth - 1)
            elif token.type == "text" and not tag_depth:
                yield token.content.translate(_REPLACE_CODE_MARKS)
            elif token.type == "code_inline":
                is_id = re.fullmatch(r"[0-9a-f]+", token.content)
                yield f"\x01{token.content}\x01" if is_id else f"\x02{valid(token.content).encode().hex()}\x02"
            elif token.type.endswith("break"):
                yield "\n"
        yield "\n"
