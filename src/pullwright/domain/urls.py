"""Validating the addresses that the operator gives."""

from urllib.parse import urlsplit


def full_address(url: str) -> str:
    """Return an HTTP address without its closing slash. Raises ValueError for anything else."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not url.isprintable():
        raise ValueError("it must be a full address, such as http://127.0.0.1:11434/v1")
    return url.rstrip("/")
