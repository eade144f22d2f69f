"""The chat messages that still wait for their replies, kept in memory so that a reloaded page can show them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from pullwright.domain.turns import TranscriptEntry


class RunningChats:
    """Tracks the messages that agents are answering, by agent and text."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._running: dict[tuple[str, str], tuple[TranscriptEntry, Future[list[TranscriptEntry]]]] = {}

    def waiting(self, agent: str) -> list[TranscriptEntry]:
        """Return the agent's messages that have no reply yet."""
        return [asked for (id, _), (asked, _) in list(self._running.items()) if id == agent]

    def run(
        self,
        agent: str,
        asked: TranscriptEntry,
        answer: Callable[[], TranscriptEntry],
        store: Callable[[TranscriptEntry], None],
    ) -> list[TranscriptEntry]:
        """Call `answer`, store its reply, and return the message and that reply.

        The same words, sent again meanwhile, share the reply. Nothing is stored if the chat is cleared in the meantime.
        """
        key = (agent, asked.text)
        result = Future[list[TranscriptEntry]]()
        ours = (asked, result)
        with self._lock:
            _, first_result = self._running.setdefault(key, ours)
        if first_result is result:
            try:
                reply = answer()
                with self._lock:
                    if self._running.get(key) is ours:
                        store(reply)
                result.set_result([asked, reply])
            except Exception as error:  # noqa: BLE001
                result.set_exception(error)
            with self._lock:
                if self._running.get(key) is ours:
                    del self._running[key]
        return first_result.result()

    def forget(self, agent: str) -> None:
        """Drop the agent's waiting messages, so that their replies are not stored."""
        with self._lock:
            self._running = {key: running for key, running in self._running.items() if key[0] != agent}
