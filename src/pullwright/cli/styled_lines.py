"""Replays and the doctor's checks as styled lines. No outside text is read as markup."""

from rich.text import Text

from pullwright.app.doctor.check import DoctorCheck
from pullwright.review.report.text import Lines, code_block, prose
from pullwright.review.verify.replay import Replayed

_CHECKS = {"ok": "green", "warning": "yellow", "problem": "red"}
_REPLAYS = {"fails": ("Still fails", "red"), "passes": ("Passes now", "green"), "not_run": ("Could not run", "yellow")}


def replay(title: str, replayed: Replayed) -> Lines:
    words, colour = _REPLAYS[replayed.result]
    yield 0, Text.assemble((f"{words}: ", f"bold {colour}"), prose(title))
    yield from code_block(replayed.output, 2)


def check(result: DoctorCheck) -> Lines:
    first, *rest = result.detail.split("\n")
    yield (
        0,
        Text.assemble(
            (f"{result.state:8}", _CHECKS[result.state]), (f"{result.name:9}", "bold"), prose(first), no_wrap=True
        ),
    )
    for line in filter(None, (*rest, result.remedy)):
        yield 17, prose(line)
