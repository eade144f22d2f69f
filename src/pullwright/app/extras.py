"""Optional extras: checking that their packages are installed, and installing them where that is allowed."""

import importlib
import subprocess
import sys
from collections.abc import Mapping
from importlib.util import find_spec

from pullwright.domain.errors import UsageError
from pullwright.domain.text import keep_ends, one_line

_MODULES = {
    "azure": ("azure.identity",),
    "bedrock": ("boto3",),
    "vertex": ("google.auth", "requests"),
    "channel": ("alembic", "mcp", "sqlalchemy", "websockets"),
    "server": (
        "alembic",
        "cryptography",
        "psycopg",
        "fastapi",
        "jinja2",
        "linkify_it",
        "numpy",
        "py_rust_stemmers",
        "jwt",
        "prometheus_client",
        "sqlalchemy",
        "uvicorn",
    ),
}


def need(extra: str, *, who: str = "This command") -> None:
    """Raise UsageError unless an extra is installed."""
    if not _is_installed(extra):
        raise UsageError(
            f"{who} needs Pullwright's [{extra}] extra.",
            f"In Pullwright's folder, run: pipx install --force '.[{extra}]'  (or use script/run).",
        )


def install_for_model(extra: str, model: str, environ: Mapping[str, str]) -> None:
    """Install the extra that a model's provider needs, if it is missing. Raises UsageError if it stays missing.

    PULLWRIGHT_INSTALLER names the script that installs it. `script/run` and the Action set that variable.
    """
    installer = environ.get("PULLWRIGHT_INSTALLER")
    if installer and not _is_installed(extra):
        try:
            command = [installer, extra, sys.executable]
            subprocess.run(command, env=environ, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            output = one_line(keep_ends(getattr(error, "stderr", None) or str(error), 400))
            cause = f"{model} needs Pullwright's [{extra}] extra, which could not be installed ({output})."
            raise UsageError(cause, "Check that PyPI or your index can be reached, and try again.") from None
        importlib.invalidate_caches()
    need(extra, who=model)


def _is_installed(extra: str) -> bool:
    try:
        return all(map(find_spec, _MODULES[extra]))
    except ModuleNotFoundError:
        return False
