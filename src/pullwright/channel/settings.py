"""The channel's settings, which come from the environment."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from pullwright.domain.errors import ConfigError
from pullwright.domain.text import one_line

# The second prefix is accepted because users of an existing plugin have set it.
PREFIXES = ("PULLWRIGHT_CHANNEL_", "GH_PR_EVENTS_")
_LARGEST = 1_000_000
_TRUE = ("1", "true", "yes", "on")
_FALSE = ("", "0", "false", "no", "off")


@dataclass(frozen=True, kw_only=True)
class ChannelSettings:
    """The channel's settings. Each comes from a variable with its name in capitals, after one of the `PREFIXES`."""

    state_dir: Path
    session_ttl_hours: float = 72
    reopen_hours: float = 24
    merged_grace_minutes: float = 60
    poll_reserve: float = 500
    poll_seconds: float = 15
    beat_dir: Path | None = None
    withhold_strangers: bool = False


def load_settings(environ: Mapping[str, str]) -> ChannelSettings:
    """Read the settings from the environment. Raises ConfigError for a value that is not allowed."""

    def given(name: str) -> tuple[str, str]:
        """Return the variable that sets a setting and its text, or two empty strings."""
        for prefix in PREFIXES:
            variable = prefix + name.upper()
            if text := environ.get(variable, "").strip():
                return variable, text
        return "", ""

    def number(name: str, least: float = 0) -> float:
        variable, text = given(name)
        try:
            value = float(text or getattr(ChannelSettings, name))
        except ValueError:
            value = math.nan
        if not least <= value <= _LARGEST:
            raise ConfigError(
                f'{variable} cannot be "{one_line(text, 40)}".', f"Give a number from {least} to {_LARGEST:,}."
            )
        return value

    def folder(name: str) -> Path | None:
        text = given(name)[1]
        return Path(text).expanduser().absolute() if text else None

    variable, withhold = given("withhold_strangers")
    if withhold.lower() not in _TRUE + _FALSE:
        raise ConfigError(f'{variable} cannot be "{one_line(withhold, 40)}".', "Give true or false.")
    return ChannelSettings(
        state_dir=folder("state_dir") or platformdirs.user_state_path("pullwright") / "channel",
        session_ttl_hours=number("session_ttl_hours"),
        reopen_hours=number("reopen_hours"),
        merged_grace_minutes=number("merged_grace_minutes"),
        poll_reserve=number("poll_reserve"),
        poll_seconds=number("poll_seconds", 0.05),
        beat_dir=folder("beat_dir"),
        withhold_strangers=withhold.lower() in _TRUE,
    )
