"""The versions of Python and Node that the operator's version managers have installed."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from pullwright.sandbox.dependencies import Dependencies
from pullwright.sandbox.toolchains import Toolchains

# For each program: the variable that moves a version manager's folder, its default, and the prefixes below it.
_MANAGERS = {
    "python3": (
        ("PYENV_ROOT", "~/.pyenv", "versions/*"),
        ("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", "cpython-*"),
        ("MISE_DATA_DIR", "~/.local/share/mise", "installs/python/*"),
        ("ASDF_DATA_DIR", "~/.asdf", "installs/python/*"),
        ("RUNNER_TOOL_CACHE", "/opt/hostedtoolcache", "Python/*/*"),
    ),
    "node": (
        ("NVM_DIR", "~/.nvm", "versions/node/*"),
        ("FNM_DIR", "~/.local/share/fnm", "node-versions/*/installation"),
        ("VOLTA_HOME", "~/.volta", "tools/image/node/*"),
        ("MISE_DATA_DIR", "~/.local/share/mise", "installs/node/*"),
        ("ASDF_DATA_DIR", "~/.asdf", "installs/nodejs/*"),
        ("RUNNER_TOOL_CACHE", "/opt/hostedtoolcache", "node/*/*"),
    ),
}
_VERSION = re.compile(r"(?:^|/)(?:v|cpython-)?(\d+\.\d+\.\d+)(?:-linux|-macos|/|$)")


def find_interpreter(program: str, accepts: Callable[[str], bool], environ: Mapping[str, str]) -> Dependencies | None:
    """Return what puts the oldest acceptable version first on the PATH, or None if none is installed."""
    fitting = [(version, prefix) for version, prefix in _installed(program, environ) if accepts(version)]
    if not fitting:
        return None
    _, prefix = min(fitting, key=lambda candidate: [int(part) for part in candidate[0].split(".")])
    tools = Toolchains()
    tools.show_prefix(prefix)
    return Dependencies(path=(prefix / "bin",), mounts=tuple(tools.mounts))


def _installed(program: str, environ: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    """Yield the version and the installation folder of every copy of `program` that a version manager has."""
    for variable, default, pattern in _MANAGERS.get(program, ()):
        root = Path(environ.get(variable) or default).expanduser()
        for prefix in root.glob(pattern):
            version = _VERSION.search(str(prefix.relative_to(root)))
            if version and os.access(prefix / "bin" / program, os.X_OK):
                yield version[1], prefix
