"""The process that parses files, so that a grammar that crashes or hangs takes nothing else with it.

A request is a line with a file's suffix and size, then the file's bytes. The answer is one line of JSON.
"""

import json
import resource
import signal
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module

from tree_sitter import Language, Parser

from pullwright.code.languages import GRAMMARS
from pullwright.code.syntax import read_outline
from pullwright.domain.limits import MIB

_MAX_CPU_SECONDS_PER_FILE = 3
_MAX_MEMORY_BYTES = 1024 * MIB


def serve() -> None:
    """Answer requests until the input ends."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS refuses this limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    while header := sys.stdin.buffer.readline():
        suffix, size = header.decode().split()
        source = sys.stdin.buffer.read(int(size))
        parser = _parser(suffix)
        # The timer's signal has no handler, so it ends the process even inside a grammar's C code.
        signal.setitimer(signal.ITIMER_PROF, _MAX_CPU_SECONDS_PER_FILE)
        outline = read_outline(parser.parse(source).root_node, GRAMMARS[suffix])
        signal.setitimer(signal.ITIMER_PROF, 0)
        answer = [outline.entries, outline.references, list(outline.import_lines)]
        print(json.dumps(answer, default=vars), flush=True)


@cache
def _parser(suffix: str) -> Parser:
    grammar = GRAMMARS[suffix]
    return Parser(Language(getattr(import_module(grammar.module), grammar.entry_point)()))


if __name__ == "__main__":
    serve()
