"""Turning whatever went wrong into a message and an exit code."""

import os
import sys
import traceback

from pullwright.domain.errors import PullwrightError, first_error
from pullwright.domain.text import printable


def report(error: BaseException) -> int:
    """Print an error on standard error, and return the exit code: 130 for Ctrl-C, or else 2."""
    error = first_error(error)
    if isinstance(error, KeyboardInterrupt):
        print("pullwright: stopped.", file=sys.stderr)
        return 130
    if isinstance(error, PullwrightError):
        message = str(error)
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    elif os.environ.get("PULLWRIGHT_DEBUG"):
        message = "".join(traceback.format_exception(error))
    else:
        message = (
            f"internal error: {type(error).__name__}: {error}\n"
            "This is a bug in Pullwright. Run it again with PULLWRIGHT_DEBUG=1, and report what that prints."
        )
    print(f"pullwright: {printable(message)}", file=sys.stderr)
    return 2
