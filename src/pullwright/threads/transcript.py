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
    """The stored conversation of one thread, oldest entry first."""

    def entries(self) -> list[TranscriptEntry]: ...

    def add(self, entry: TranscriptEntry) -> None:
        """Append an entry, unless one with its key is there already."""


class InMemoryTranscript:
    """A transcript that lasts for one turn, where there is no server. GitHub's comments are then the only memory."""

    def __init__(self) -> None:
        self._entries: dict[str, TranscriptEntry] = {}

    def entries(self) -> list[TranscriptEntry]:
        return list(self._entries.values())

    def add(self, entry: TranscriptEntry) -> None:
        self._entries.setdefault(entry.key, entry)


class PublicPart:
    """The view of a transcript that a stranger's turn gets.

    It leaves out what was said in the web app, and any summary that may hold some of that.
    """

    def __init__(self, whole: Transcript) -> None:
        self._whole = whole
        self._has_private = any(entry.facts.is_private for entry in whole.entries())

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
    """Yield entries for the thread's opening post and for the comments that came before the request.

    The comments of bots that are not listed in `bots` are left out.
    """
    sources = [item.key for item in talk]
    if origin.source in sources:
        earlier = talk[: sources.index(origin.source)]
    else:
        earlier = [item for item in talk if origin.source != "opened" and not item.time > origin.time > 0]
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
    """Add new entries to a transcript. A message that has been edited since it was stored is added again."""
    known = {stored.key: stored for stored in transcript.entries()}
    for entry in entries:
        old = known.get(entry.key)
        if old is None:
            transcript.add(entry)
        elif (entry.role == "message" or entry.key == "opened") and old.text != entry.text:
            version = hashlib.sha256(entry.text.encode(errors="replace")).hexdigest()[:12]
            transcript.add(replace(entry, key=f"{entry.key}:{version}", text=f"(Edited to:)\n{entry.text}", time=0))


def has_strangers_text(entries: Sequence[TranscriptEntry], bots: Collection[str]) -> bool:
    """Whether any entry holds a stranger's text. The operator vouches for the listed bots.

    Even a summarised entry counts, since the summary and our own replies may carry its words on.
    """
    return any(
        not entry.is_writer and (entry.role != "message" or not is_listed(entry.author, bots)) for entry in entries
    )


def is_listed(login: str, bots: Collection[str]) -> bool:
    """Whether `login` is one of these bots, which may be listed with or without `[bot]`."""
    return login.lower() in {f"{bot.lower().removesuffix('[bot]')}[bot]" for bot in bots}


def unsummarised(entries: Sequence[TranscriptEntry]) -> tuple[TranscriptEntry | None, list[TranscriptEntry]]:
    """Return the last summary, and the messages, replies and notes that it does not cover."""
    summary = next((entry for entry in reversed(entries) if entry.role == "summary"), None)
    start = [entry.key for entry in entries].index(summary.detail) + 1 if summary else 0
    return summary, [entry for entry in entries[start:] if entry.role in ("message", "reply", "note")]


def shown(entry: TranscriptEntry, fence: Fence) -> str:
    """Format an entry for a prompt: who said it, and then its text inside the fence."""
    standing = "a writer" if entry.is_writer else "NOT a writer"
    who = {"reply": "You", "note": "Pullwright's code", "summary": "A summary of what came before"}
    heading = who.get(entry.role) or f"{one_line(entry.author, 50) or 'A deleted account'} ({standing})"
    return f"{heading}:\n{fence(keep_ends(entry.text, _LONGEST_ENTRY))}"
