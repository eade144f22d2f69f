"""Credentials of well-known shapes: finding them, and hiding them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

REDACTED = "[redacted]"
GOOGLE_KEY = "Google API key"

# A new shape must begin with a letter of _FIRST_LETTERS, and hold no capturing group. Add its prefix to _SHORTENED too.
_SHAPES = {
    "GitHub token": r"ghs_[A-Za-z0-9._-]{36,}|gh[pour]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{60,}",
    "GitLab token": r"glpat-[A-Za-z0-9_-]{20,}",
    "AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    "Anthropic API key": r"sk-ant-[a-z]+\d\d-[A-Za-z0-9_-]{32,}",
    "OpenRouter API key": r"sk-or-v1-[0-9a-f]{64}",
    "OpenAI API key": r"sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,}|sk-[A-Za-z0-9]{48}(?![A-Za-z0-9])",
    GOOGLE_KEY: r"AIza[A-Za-z0-9_-]{35}(?![A-Za-z0-9_-])",
    "Slack token": r"xox[abprs]-\d{6,}-[A-Za-z0-9-]{16,}",
    "Slack webhook": r"hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,}",
    "Stripe live key": r"[sr]k_live_[A-Za-z0-9]{20,}",
    "npm token": r"npm_[A-Za-z0-9]{36}(?![A-Za-z0-9])",
    "PyPI token": r"pypi-AgE[A-Za-z0-9_-]{50,}",
    "Hugging Face token": r"hf_[A-Za-z]{34}(?![A-Za-z0-9])",
}
_KINDS = list(_SHAPES)
_ANY_SHAPE = "|".join(f"({shape})" for shape in _SHAPES.values())
# Looking at the first letter spares the engine from trying every shape at every character.
_FIRST_LETTERS = "gAsxhrnp"
_TOKEN = re.compile(rf"(?=[{_FIRST_LETTERS}])(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}}))(?:{_ANY_SHAPE})")

# Test runners shorten a long value to its two ends.
_SHORTENED = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abprs]-|AKIA|AIza|npm_|hf_|pypi-)[\w-]{4,60}\.\.\.[\w-]+"
)

_KEY_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# What follows the header of a real key, whether it is a file, a string literal or numbered lines.
_KEY_OPENING = re.compile(r"(?s)(?:Proc-Type|Version:|Comment:|[^A-Za-z]|(?<=\\)[nr]){0,60}?[A-Za-z0-9+/]{16}")
_KEY_HEADERS = re.compile(r"\W{0,20}n?(?:Proc-Type|Version|Comment):")
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{12,}={0,2}")
_LONGEST_KEY = 16_000

_PLACEHOLDER = re.compile(r"EXAMPLE|(?i:x{12}|your[_-]|placeholder|redacted)|0{16}")


@dataclass(frozen=True, kw_only=True)
class Secret:
    """A credential found in a text: its kind, and the offsets at which it starts and ends."""

    kind: str
    start: int
    end: int


def find_secrets(text: str) -> Iterator[Secret]:
    """Yield the credentials in `text`, leaving out the placeholders that documentation uses."""
    for match in _TOKEN.finditer(text):
        if match.lastindex and not _PLACEHOLDER.search(match[0]):
            yield Secret(kind=_KINDS[match.lastindex - 1], start=match.start(), end=match.end())
    for start, _, end in _private_keys(text):
        yield Secret(kind="private key", start=start, end=end)


def redact(text: str) -> str:
    """Replace every credential in `text` by a placeholder, keeping the number of lines."""
    parts, done = [], 0
    for _, body, end in _private_keys(text):
        parts += [text[done:body], _KEY_MATERIAL.sub(REDACTED, text[body:end])]
        done = end
    text = _TOKEN.sub(REDACTED, "".join([*parts, text[done:]]))
    return _SHORTENED.sub(REDACTED, text) if "..." in text else text


def _private_keys(text: str) -> Iterator[tuple[int, int, int]]:
    """Yield three offsets for each private key: the start of its header, and the start and the end of its body."""
    position = 0
    while header := _KEY_BEGIN.search(text, position):
        position = body = header.end()
        if _KEY_OPENING.match(text, body) or _KEY_HEADERS.match(text, body):
            footer = text.find("-----END", body, body + _LONGEST_KEY)
            position = footer if footer >= 0 else min(len(text), body + _LONGEST_KEY)
            yield header.start(), body, position
