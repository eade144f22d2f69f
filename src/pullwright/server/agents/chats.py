"""The chat messages that still wait for their replies, kept in memory so that a reloaded page can show them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from pullwright.domain.turns import TranscriptEntry


class RunningChats:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._running: dict[tuple[str, str], tuple[TranscriptEntry, Future[list[TranscriptEntry]]]] = {}

    def waiting(self, agent: str) -> list[TranscriptEntry]:
        return [asked for (id, _), (asked, _) in list(self._running.items()) if id == agent]

    def run(
        self,
        agent: str,
        asked: TranscriptEntry,
        answer: Callable[[], TranscriptEntry],
        store: Callable[[TranscriptEntry], None],
    ) -> list[TranscriptEntry]:
        """Return the message and its reply. The same words, sent again meanwhile, share that reply.

        Nothing is stored if the chat is cleared in the meantime.
        """
        key, ours = (agent, asked.text), (asked, Future[list[TranscriptEntry]]())
        with self._lock:
            first = self._running.setdefault(key, ours)
        if first is ours:
            try:
                reply = answer()
                with self._lock:
                    if self._running.get(key) is ours:
                        store(reply)
                ours[1].set_result([asked, reply])
            except Exception as error:  # noqa: BLE001
                ours[1].set_exception(error)
            with self._lock:
                if self._running.get(key) is ours:
                    del self._running[key]
        return first[1].result()

    def forget(self, agent: str) -> None:
        with self._lock:
            self._running = {key: running for key, running in self._running.items() if key[0] != agent}
