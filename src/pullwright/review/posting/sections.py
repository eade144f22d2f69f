"""Maintains the one section of a pull request's body that `describe` writes. The rest is the author's."""

import hashlib
import re

from pullwright.domain.errors import LimitError, PullwrightError
from pullwright.domain.markup.markdown import inert, inert_line
from pullwright.review.describing import Description
from pullwright.review.posting.bodies import BODY_BYTES

_START, _END = "<!-- pullwright-description:start {} -->", "<!-- pullwright-description:end -->"
_SECTION = re.compile(
    rf"^{_START.format('(?P<digest>[0-9a-f]{12})')}(?P<text>(?:(?!<!-- pullwright-description:).)*){_END}",
    re.MULTILINE | re.DOTALL,
)


class SectionWasEdited(PullwrightError):
    """Raised when a person has edited our section, which must then not be overwritten."""

    def __init__(self) -> None:
        super().__init__(
            "Someone has edited Pullwright's section of the description, so it stays as it is. "
            "Delete its two hidden marker lines to get a new one."
        )


def section_for(description: Description, commit: str) -> str:
    """Lay out a description between markers. The first holds a digest, by which a person's edit is noticed."""
    blocks = [
        f"### {inert_line(description.title)}",
        inert(description.body),
        inert_line(description.tests),
        f"<sub>Written by a model for Pullwright, at {commit[:10]}.</sub>",
    ]
    text = "\n\n".join(blocks)
    return f"{_START.format(_digest(text))}\n\n{text}\n\n{_END}"


def authors_words(body: str) -> str:
    """Return a body without our section. Raises SectionWasEdited."""
    ours = _our_section(body)
    return body[: ours.start()] + body[ours.end() :] if ours else body


def with_section(body: str, section: str) -> str:
    """Put a section in the place of our earlier one, or else at the end. Raises SectionWasEdited or LimitError."""
    if ours := _our_section(body):
        new = body[: ours.start()] + section + body[ours.end() :]
    else:
        new = f"{body}\n\n{section}" if body else section
    if len(new.encode()) > BODY_BYTES:
        raise LimitError("The pull request's description has no room for another section.", "Shorten it.")
    return new


def _our_section(body: str) -> re.Match[str] | None:
    """Find our last unedited section, or return None if there is none. Raises SectionWasEdited if all were edited."""
    sections = list(_SECTION.finditer(body))
    intact = [section for section in sections if _digest(section["text"]) == section["digest"]]
    if sections and not intact:
        raise SectionWasEdited
    return intact[-1] if intact else None


def _digest(text: str) -> str:
    """Hash a section's text without its spacing, since GitHub's editor changes the line ends of the whole body."""
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:12]
