"""Text from files, programs and models: decoding it, shortening it, and making it safe to print."""

import codecs
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from pullwright.domain.secrets import redact

T = TypeVar("T")

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_MOST_NUL_SHARE = 0.2
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[@-Z\\-_])")
# Control characters but tab and newline, and those that reorder or hide text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]")
_CUT_MARK = re.compile(r"\[… this line has [\d,]+ more characters\]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNENCODABLE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def decode(data: bytes) -> str:
    """Decode any bytes as UTF-8, in such a way that `encode` gives back even the invalid ones."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    """Encode text as UTF-8, restoring the invalid bytes that `decode` kept."""
    return text.encode("utf-8", "surrogateescape")


def without_bom(data: bytes) -> bytes:
    """Convert a file as Windows tools save it (UTF-16, or UTF-8 with a byte-order mark) to plain UTF-8."""
    if data.startswith(UTF16_MARKS):
        return data.decode("utf-16", "replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def is_utf16(data: bytes) -> bool:
    """Say whether a file, or its start, is UTF-16 text with a byte-order mark."""
    # Every line end in UTF-16 has a zero byte. UTF-32 has the same mark, and zeros that outlast decoding.
    return data.startswith(UTF16_MARKS) and b"\0" in data and b"\0" not in without_bom(data)


def as_utf8(data: bytes) -> bytes:
    """Convert a UTF-16 file to UTF-8. Any other keeps every byte."""
    return without_bom(data) if is_utf16(data) else data


def is_garbled(data: bytes) -> bool:
    """Say whether bytes have too many NULs to be shown as text, as UTF-32 has, or UTF-16 without its mark."""
    return data.count(b"\0") > len(data) * _MOST_NUL_SHARE


def encoded_like(original: bytes, utf8: bytes) -> bytes:
    """Undo `as_utf8` for an edited copy of `original`."""
    if not is_utf16(original):
        return utf8
    codec = "utf-16-le" if original.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
    return ("\ufeff" + valid(decode(without_bom(utf8)))).encode(codec)


def split_lines(text: str) -> list[str]:
    """Split text into lines as git counts them: only a line feed ends one, and a carriage return stays."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def valid(text: str) -> str:
    """Replace every lone surrogate, so that the text can be written as strict UTF-8."""
    return _SURROGATE.sub("\ufffd", text)


def encodable(text: str) -> str:
    """Replace the lone surrogates that `encode` would refuse, such as half of an emoji, which JSON can spell."""
    return _UNENCODABLE_SURROGATE.sub("\ufffd", text)


def without_escapes(text: str) -> str:
    """Remove a terminal's escape sequences, such as those for colours."""
    return _ESCAPE_SEQUENCE.sub("", text)


def printable(text: str) -> str:
    """Remove escape sequences and control characters, and redact secrets, so that the text is safe to show."""
    return redact(_CONTROL.sub("", without_escapes(valid(text))))


def has_hidden_characters(text: str) -> bool:
    """Whether text has control characters that `printable` would drop, apart from Windows line endings."""
    return bool(_CONTROL.search(text.replace("\r\n", "\n").removesuffix("\r")))


def one_line(text: str, limit: int = 200) -> str:
    """Return text as one printable line of at most `limit` characters."""
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else redact(line[: limit - 1]) + "…"


def keep_ends(text: str, limit: int) -> str:
    """Shorten text to about `limit` characters by replacing its middle with a line that says how much was cut."""
    if len(text) <= limit:
        return text
    # A cut through a secret would leave a part that no longer looks like one.
    text = redact(text)
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    head = head[: head.rfind("\n")] if "\n" in head[len(head) // 2 :] else head
    tail = tail[tail.find("\n") + 1 :] if "\n" in tail[: len(tail) // 2] else tail
    cut = len(text) - len(head) - len(tail)
    return f"{head}\n[… {cut:,} characters cut …]\n{tail}" if cut > 0 else text


def whole_paragraphs(text: str, limit: int) -> str:
    """Shorten prose to about `limit` characters at the end of a paragraph or a line, and say how much is left out."""
    if len(text) <= limit:
        return text
    text = redact(text)
    start = text[: limit + 1]
    paragraph_end = start.rfind("\n\n")
    kept = start[: paragraph_end if paragraph_end > limit // 2 else max(0, start.rfind("\n"))].rstrip()
    if not kept:
        kept = cut_line(text.partition("\n")[0], limit)
    left_out = text.count("\n") - kept.count("\n")
    return f"{kept}\n[{count(left_out, 'more line')} left out]" if left_out else kept


def cut_line(line: str, limit: int) -> str:
    """Shorten a line to `limit` characters, and mark how much of it is missing."""
    if len(line) <= limit:
        return line
    return f"{line[:limit]}[… this line has {len(line) - limit:,} more characters]"


def without_cut_marks(text: str) -> str:
    """Remove the marks of `cut_line` from a text."""
    return _CUT_MARK.sub("", text)


def count_cut_marks(text: str) -> int:
    """Count the marks of `cut_line` in a text."""
    return len(_CUT_MARK.findall(text))


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 file" or "2 files"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def first_few(items: Sequence[T], most: int, show: Callable[[T], str]) -> str:
    """List at most `most` items and count the rest, such as "a, b and 3 more"."""
    return ", ".join(map(show, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def unquoted(value: str) -> str:
    """Strip the spaces and quotes around a pasted credential. An env file keeps quotes that a shell would remove."""
    return value.strip().strip("\"'")


def safe_link(link: str) -> bool:
    """Whether `link` is an HTTP address that cannot break out of quotes or angle brackets."""
    return bool(re.fullmatch(r"https?://[!#-;=?-~]{1,500}", link))


def timestamp(time: float) -> str:
    """Format a Unix time as ISO 8601, in UTC."""
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def without_paths(text: str) -> str:
    """Replace each absolute file path by an ellipsis, so that an error can be posted without the machine's layout."""
    return re.sub(r"(?<![\w:/.~*-])(?:/[\w.@+-]+){2,}/?", "…", text)
