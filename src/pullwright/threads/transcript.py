"""A thread's conversation: taking in what was said on GitHub, and what of it a model is shown."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from pullwright.domain.activity import ActivityItem
from pullwright.domain.pulls import Pull
from pullwright.domain.text import keep_ends, one_line
from pullwright.domain.turns import RequestOrigin, TranscriptEntry
from pullwright.llm.prompts import Fence
from pullwright.review.posting.markers import read_marker

_LONGEST_ENTRY = 12_000


class Transcript(Protocol):
    def entries(self) -> list[TranscriptEntry]: ...

    def add(self, entry: TranscriptEntry) -> None:
        """Nothing happens if its key is there already."""


class InMemoryTranscript:
    """For a turn with no server. GitHub's comments are then the only memory."""

    def __init__(self) -> None:
        self._entries: dict[str, TranscriptEntry] = {}

    def entries(self) -> list[TranscriptEntry]:
        return list(self._entries.values())

    def add(self, entry: TranscriptEntry) -> None:
        self._entries.setdefault(entry.key, entry)


class PublicPart:
    """For a stranger's turn: without what was said in the web app, or any summary that may hold some of it."""

    def __init__(self, whole: Transcript) -> None:
        self._whole = whole
        self._has_private = any(each.facts.is_private for each in whole.entries())

    def entries(self) -> list[TranscriptEntry]:
        return list(filter(self._is_public, self._whole.entries()))

    def add(self, entry: TranscriptEntry) -> None:
        if self._is_public(entry):
            self._whole.add(entry)

    def _is_public(self, entry: TranscriptEntry) -> bool:
        return not (entry.facts.is_private or (entry.role == "summary" and self._has_private))


def said_before(
    origin: RequestOrigin,
    subject: Pull,
    talk: Sequence[ActivityItem],
    *,
    me: str,
    bots: Collection[str],
    is_writer: Callable[[str], bool],
) -> Iterator[TranscriptEntry]:
    """The opening, and the talk up to the ask. Bots that are not listed are left out."""
    sources = [each.key for each in talk]
    if origin.source in sources:
        earlier = talk[: sources.index(origin.source)]
    else:
        earlier = [each for each in talk if origin.source != "opened" and not each.time > origin.time > 0]
    opening = ActivityItem(
        key="opened", kind="opened", time=subject.created_at, actor=subject.author, body=subject.body
    )
    for item in (opening, *earlier):
        marker = read_marker(item.body) if me and item.actor.lower() == me.lower() else None
        text = item.body.partition("\n")[2].strip() if marker else item.body
        if item is opening:
            text = f"Title: {subject.title}\n\n{text}"
        elif item.place:
            text = f"(On {item.place})\n{text}"
        if marker:
            key = f"reply:{marker.key}" if marker.kind == "turn" and item is not opening else item.key
            yield TranscriptEntry(
                key=key,
                role="reply",
                text=text,
                author=item.actor,
                is_writer=not marker.is_tainted,
                detail=item.link,
                time=item.time,
            )
        elif item is opening or (text.strip() and (not item.actor.endswith("[bot]") or is_listed(item.actor, bots))):
            yield TranscriptEntry(
                key=item.key,
                role="message",
                text=text,
                author=item.actor,
                is_writer=is_writer(item.actor),
                detail=item.link,
                time=item.time,
            )


def take_in(transcript: Transcript, entries: Iterable[TranscriptEntry]) -> None:
    """A text that has been edited since it was stored is added again."""
    known = {each.key: each for each in transcript.entries()}
    for entry in entries:
        old = known.get(entry.key)
        if old is None:
            transcript.add(entry)
        elif (entry.role == "message" or entry.key == "opened") and old.text != entry.text:
            version = hashlib.sha256(entry.text.encode(errors="replace")).hexdigest()[:12]
            transcript.add(replace(entry, key=f"{entry.key}:{version}", text=f"(Edited to:)\n{entry.text}", time=0))


def has_strangers_text(entries: Sequence[TranscriptEntry], bots: Collection[str]) -> bool:
    """For good: a summary, and our own replies, may carry it on. The operator vouches for the listed bots."""
    return any(not each.is_writer and (each.role != "message" or not is_listed(each.author, bots)) for each in entries)


def is_listed(login: str, bots: Collection[str]) -> bool:
    return login.lower() in {f"{each.lower().removesuffix('[bot]')}[bot]" for each in bots}


def unsummarised(entries: Sequence[TranscriptEntry]) -> tuple[TranscriptEntry | None, list[TranscriptEntry]]:
    """The last summary, and the words that it does not cover."""
    summary = next((each for each in reversed(entries) if each.role == "summary"), None)
    start = [each.key for each in entries].index(summary.detail) + 1 if summary else 0
    return summary, [each for each in entries[start:] if each.role in ("message", "reply", "note")]


def shown(entry: TranscriptEntry, fence: Fence) -> str:
    standing = "a writer" if entry.is_writer else "NOT a writer"
    who = {"reply": "You", "note": "Pullwright's code", "summary": "A summary of what came before"}
    heading = who.get(entry.role) or f"{one_line(entry.author, 50) or 'A deleted account'} ({standing})"
    return f"{heading}:\n{fence(keep_ends(entry.text, _LONGEST_ENTRY))}"
