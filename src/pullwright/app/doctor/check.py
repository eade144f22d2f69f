"""One line of the doctor's report."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pullwright.domain.errors import PullwrightError
from pullwright.domain.secrets import REDACTED, redact
from pullwright.domain.text import unquoted

DoctorState = Literal["ok", "warning", "problem"]

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_PASSWORD_IN_AN_ADDRESS = re.compile(r"(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 8


@dataclass(frozen=True, kw_only=True)
class DoctorCheck:
    """The result of one check: what was checked, how it stands, and how to mend it."""

    name: str
    state: DoctorState
    detail: str
    remedy: str = ""


def problem(name: str, error: PullwrightError) -> DoctorCheck:
    """Return a failed check that shows an error's cause and remedy."""
    return DoctorCheck(name=name, state="problem", detail=error.cause, remedy=error.remedy)


def without_secrets(check: DoctorCheck, environ: Mapping[str, str]) -> DoctorCheck:
    """Make a line safe to paste into a bug report."""
    secrets = [unquoted(value) for name, value in environ.items() if _SECRET_NAME.search(name)]

    def cleaned(text: str) -> str:
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, REDACTED)
        return redact(_PASSWORD_IN_AN_ADDRESS.sub(REDACTED, text))

    return replace(check, detail=cleaned(check.detail), remedy=cleaned(check.remedy))
