"""The log: one JSON object a line, or plain lines on a terminal. Add fields to a line with `extra=facts(...)`."""

import json
import logging
import sys

from pullwright.domain.text import one_line, printable, timestamp


def facts(**values: object) -> dict[str, object]:
    """Return the `extra` argument that adds these fields to a log line."""
    return {"facts": values}


class _Formatter(logging.Formatter):
    """Formats a record as plain text on a terminal, and otherwise as JSON."""

    def format(self, record: logging.LogRecord) -> str:
        more = {name: one_line(str(value), 1000) for name, value in getattr(record, "facts", {}).items()}
        message, time = printable(record.getMessage()), timestamp(record.created)
        trace = {"traceback": printable(self.formatException(record.exc_info))} if record.exc_info else {}
        if sys.stderr.isatty():
            return "  ".join([time, message, *(f"{name}={value}" for name, value in (more | trace).items())])
        return json.dumps({"time": time, "level": record.levelname.lower(), "message": message, **more, **trace})


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("pullwright").setLevel(logging.INFO)
