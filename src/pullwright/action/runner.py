"""Talking to the workflow runner, so that no outside text can forge an output or a command."""

import re
import secrets
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pullwright.domain.text import one_line, printable
from pullwright.review.posting.bodies import fitted

# Past 1 MiB the runner drops the whole summary.
_SUMMARY_BYTES = 1_000_000
_COMMAND = re.compile(r"(?m)^(\s*:)(?=:)|(#)(?=#\[)")


@dataclass(kw_only=True)
class WorkflowRunner:
    """Writes a step's log, annotations, outputs and summary for GitHub's runner.

    On a dry run, all of it is printed and no file is written. `trace` collects the progress messages.
    """

    environ: Mapping[str, str]
    dry_run: bool = False
    trace: list[str] = field(default_factory=list)

    def log(self, text: str) -> None:
        """Print text with any workflow command defused. The runner looks for `::` at a line's start, and `##[`
        anywhere.
        """
        _print(_COMMAND.sub(r"\g<0> ", printable(text)))

    def progress(self, message: str) -> None:
        self.trace.append(one_line(message))
        self.log(self.trace[-1])

    def annotate(self, level: str, text: str) -> None:
        """Show a notice, a warning or an error on the run's page."""
        escaped = _COMMAND.sub(r"\g<0> ", printable(text)).replace("%", "%25").replace("\n", "%0A")
        _print(f"::{level} title=Pullwright::{escaped}")

    def outputs(self, **values: str) -> None:
        """Set the step's outputs. A value of several lines gets a random delimiter, which it cannot forge."""
        lines = []
        for name, value in values.items():
            value, end = printable(value), secrets.token_hex(16)
            lines.append(f"{name}<<{end}\n{value}\n{end}" if "\n" in value else f"{name}={value}")
        self._append("GITHUB_OUTPUT", "\n".join(lines))

    def summary(self, *blocks: str) -> None:
        """Add blocks of Markdown to the run's summary, cut to the size that the runner accepts."""
        self._append("GITHUB_STEP_SUMMARY", fitted(blocks, _SUMMARY_BYTES))

    def _append(self, variable: str, text: str) -> None:
        """Append text to the file that an environment variable names. Log it on a dry run, or if there is no file."""
        if self.dry_run or not self.environ.get(variable):
            self.log(text)
        else:
            with Path(self.environ[variable]).open("a", encoding="utf-8") as file:
                file.write(f"{text}\n")


def _print(line: str) -> None:
    sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.flush()
