"""Commands that need more than the base install say so."""

from importlib.util import find_spec

from pullwright.domain.errors import UsageError

_MODULES = {
    "channel": ("alembic", "mcp", "sqlalchemy", "websockets"),
    "server": (
        "alembic",
        "cryptography",
        "dbos",
        "fastapi",
        "jinja2",
        "numpy",
        "py_rust_stemmers",
        "jwt",
        "prometheus_client",
        "sqlalchemy",
        "uvicorn",
    ),
}


def need(extra: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise UsageError(
            f"This command needs Pullwright's [{extra}] extra.",
            f"In Pullwright's folder, run: pipx install --force '.[{extra}]'  (or use script/run).",
        )
