"""The version of Python, Node or Go that a project asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

_NPM_TERM = re.compile(r"(>=|<=|>|<|\^|~|=)?\s*v?(\d{1,4}(?:\.\d{1,4}){0,2})(?:\.[x*]){0,2}", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Pin:
    """A project's requirement on the version of a program, such as Python or Node.

    `source` says where the version `wanted` is asked for, and any of the `ranges` satisfies it. `ask` is a command that
    prints the version in use. `fetch` is one that installs a fitting version into ~/tools, if set-up can do that.
    """

    program: str
    title: str
    wanted: str
    source: str
    ranges: tuple[SpecifierSet, ...]
    ask: str
    fetch: str = ""

    def accepts(self, version: str) -> bool:
        try:
            return any(allowed.contains(version, prereleases=True) for allowed in self.ranges)
        except InvalidVersion:
            return False


def python_ranges(text: str) -> tuple[SpecifierSet, ...]:
    """Read a requirement such as `>=3.10,<4`. One that cannot be read gives no range."""
    try:
        return (SpecifierSet(text),) if text.strip() else ()
    except InvalidSpecifier:
        return ()


def npm_ranges(text: str) -> tuple[SpecifierSet, ...]:
    """Read a range such as `^22.11 || >=24`, or a plain version. One that cannot be read gives no range."""
    choices = [re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", choice.strip()) for choice in text[:200].split("||")]
    if not all(choice and not _NPM_TERM.sub("", choice).strip(" ,") for choice in choices):
        return ()
    return tuple(SpecifierSet(",".join(_specifiers(choice))) for choice in choices)


def _specifiers(choice: str) -> Iterator[str]:
    """Translate one alternative of an npm range into Python's version specifiers."""
    for operator, version in _NPM_TERM.findall(choice):
        parts = [int(part) for part in version.split(".")]
        # `^` holds the major version fixed, `~` the minor one too, and any other term all the parts that it gives.
        fixed = parts[: {"^": 1, "~": 2}.get(operator, 3)]
        next_version = ".".join(map(str, [*fixed[:-1], fixed[-1] + 1]))
        bounds = {">=": [f">={version}"], "<": [f"<{version}"], ">": [f">={next_version}"], "<=": [f"<{next_version}"]}
        yield from bounds.get(operator, [f">={version}", f"<{next_version}"])
