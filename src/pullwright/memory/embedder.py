"""Turns texts into vectors. The model is large, so it runs in its own process, started late and ended when idle."""

import base64
import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pullwright.domain.text import valid
from pullwright.memory import embedding_process
from pullwright.memory.embedding_process import DIMENSIONS, MODEL

VARIABLE = "PULLWRIGHT_EMBEDDINGS"
IDLE_S, RETRY_S = 300, 600
_START_S, _ANSWER_S = 20, 60
_SECRET_PREFIXES = ("PULLWRIGHT_", "GITHUB_", "GH_", "ANTHROPIC_", "OPENAI_")


class Embedder:
    """Starts, queries and ends the embedding model's process.

    `trouble` says why the model is unavailable, as far as is known. Recall then goes by words alone.
    """

    def __init__(self, environ: Mapping[str, str], cache: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._folder = environ.get(VARIABLE, "").strip()
        self._environ = {name: value for name, value in environ.items() if not name.startswith(_SECRET_PREFIXES)}
        self._cache, self._clock = cache, clock
        self._lock, self._has_loaded = threading.Lock(), threading.Event()
        self._process: subprocess.Popen[str] | None = None
        self._started_at = self._used_at = self._retry_at = 0.0
        self.trouble = f"{VARIABLE} is `off`" if self._folder == "off" else ""

    def embed(self, texts: Sequence[str]) -> list[bytes] | None:
        """Return a vector for each text, or None if the model is unavailable now. A download goes on meanwhile."""
        with self._lock:
            if not self._is_ready():
                return None
            process = self._process
            assert process and process.stdin and process.stdout
            watchdog = threading.Timer(_ANSWER_S, process.kill)
            watchdog.start()
            try:
                print(json.dumps([valid(text[:2000]) for text in texts]), file=process.stdin, flush=True)
                data = base64.b64decode(process.stdout.readline())
            except (OSError, ValueError):
                data = b""
            finally:
                watchdog.cancel()
            size = 4 * DIMENSIONS
            if len(data) != size * len(texts):
                self._fail()
                return None
            self.trouble, self._used_at = "", self._clock()
            return [data[start : start + size] for start in range(0, len(data), size)]

    def rest(self) -> None:
        """End the model's process if it has been idle."""
        with self._lock:
            if self._has_loaded.is_set() and self._clock() - self._used_at > IDLE_S:
                self._end()

    def close(self) -> None:
        with self._lock:
            self._end()

    def _is_ready(self) -> bool:
        """Whether the model can be asked now. This starts its process if need be, and waits a while for it to load."""
        if self._folder == "off" or self._clock() < self._retry_at:
            return False
        if not self._process:
            self._start()
        if not self._has_loaded.wait(max(0, self._started_at + _START_S - self._clock())):
            self.trouble = f"{MODEL} is still being fetched"
        return self._has_loaded.is_set()

    def _start(self) -> None:
        self._process = process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                embedding_process.__file__,
                self._cache,
                Path(self._folder).expanduser() if self._folder else "",
            ],
            env=self._environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self._started_at = self._used_at = self._clock()
        self._has_loaded = has_loaded = threading.Event()

        def wait() -> None:
            with suppress(ValueError):
                assert process.stdout
                process.stdout.readline()
            has_loaded.set()

        threading.Thread(target=wait, daemon=True).start()

    def _fail(self) -> None:
        """End the process, note the trouble, and leave the model alone for a while."""
        self._end()
        self._retry_at = self._clock() + RETRY_S
        source = f"read from the folder that {VARIABLE} names" if self._folder else "fetched from Hugging Face, or run"
        self.trouble = f"{MODEL} could not be {source}"

    def _end(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()
