"""Parses untrusted files in a worker process.

Grammars are C code, and not all of it is safe: Python's overruns a buffer on a deeply indented file.
"""

import json
import os
import subprocess
import sys
import time
import weakref
from contextlib import suppress

from pullwright.code.outline import Outline, OutlineEntry, SymbolDefinition

_MAX_TOTAL_SECONDS = 60
# The worker gets what an interpreter may need to start, and none of our secrets.
_INHERITED_VARIABLES = ("DYLD_LIBRARY_PATH", "HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")


class Parser:
    """Turns source files into outlines, with the help of a worker process.

    It starts the worker when it first needs one, and ends it when the parser is closed or garbage collected. Only one
    thread may use it at a time.
    """

    def __init__(self) -> None:
        self._worker: _Worker | None = None
        self._seconds_spent = 0.0

    def close(self) -> None:
        """End the worker, if one is running."""
        self._worker = None

    def parse(self, suffix: str, source: bytes) -> Outline | None:
        """Outline a file. Return None if that kills the worker, or if this parser has used up its time."""
        if self._seconds_spent > _MAX_TOTAL_SECONDS:
            return None
        started = time.monotonic()
        try:
            self._worker = self._worker or _Worker()
            return _decode_outline(self._worker.ask(f"{suffix} {len(source)}\n".encode() + source))
        except (OSError, json.JSONDecodeError):
            self._worker = None
            return None
        finally:
            self._seconds_spent += time.monotonic() - started


class _Worker:
    """A running `pullwright.code.worker` process, which is killed when this object is garbage collected."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            # -P keeps the current folder, which may be the reviewed repository, off the import path.
            [sys.executable, "-P", "-m", "pullwright.code.worker"],
            env={name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        weakref.finalize(self, _kill, self._process)

    def ask(self, request: bytes) -> bytes:
        """Send a request and return the answer, which is empty if the process has died."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        requests.write(request)
        requests.flush()
        return answers.readline()


def _kill(process: subprocess.Popen[bytes]) -> None:
    # Leaving the block closes the pipes and waits.
    with suppress(BrokenPipeError), process:
        process.kill()


def _decode_outline(answer: bytes) -> Outline:
    """Rebuild an outline from the worker's line of JSON."""
    entries, references, import_lines = json.loads(answer)
    return Outline(
        entries=[OutlineEntry(**entry | {"definition": SymbolDefinition(**entry["definition"])}) for entry in entries],
        references=references,
        import_lines=frozenset(import_lines),
    )
