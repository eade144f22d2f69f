"""The protocol between a client and the daemon: one JSON object a line.

A request has `id`, `op` and `args`. Its answer has the `id`, and `result` or `error`. Clients of one release talk to
daemons of later ones, so operations and their keys may only be added.
"""

import json
from typing import Any

Json = Any

LONGEST_LINE = 16 * 1024 * 1024


def line(message: Json) -> bytes:
    """Encode a message as one line of JSON."""
    return json.dumps(message).encode() + b"\n"
