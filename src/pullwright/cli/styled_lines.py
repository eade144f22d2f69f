"""Replays and the doctor's checks as styled lines. No outside text is read as markup."""

from rich.text import Text

from pullwright.app.doctor.check import DoctorCheck
from pullwright.review.report.text import Lines, code_block, prose
from pullwright.review.verify.replay import Replayed

_STATE_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_REPLAY_LABELS = {
    "fails": ("The proof still fails", "red"),
    "passes": ("The proof passes", "green"),
    "not_run": ("The proof could not run", "yellow"),
}
_STATE_WIDTH = 8
_NAME_WIDTH = 9


def replay(title: str, replayed: Replayed) -> Lines:
    """Yield the lines that show a replayed proof's result and its output."""
    words, colour = _REPLAY_LABELS[replayed.result]
    yield 0, Text.assemble((f"{words} in your working tree. ", f"bold {colour}"), "The finding was: ", prose(title))
    yield from code_block(replayed.output, 2)


def check(result: DoctorCheck) -> Lines:
    """Yield the lines that show one of the doctor's checks: its state, name and detail, and then its remedy."""
    first, *rest = result.detail.split("\n")
    state = f"{result.state:{_STATE_WIDTH}}", _STATE_COLOURS[result.state]
    name = f"{result.name:{_NAME_WIDTH}}", "bold"
    yield 0, Text.assemble(state, name, prose(first), no_wrap=True)
    for line in filter(None, (*rest, result.remedy)):
        yield _STATE_WIDTH + _NAME_WIDTH, prose(line)
