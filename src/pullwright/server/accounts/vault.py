"""Encrypts the credentials that the database stores. The key, from the server's secret, is never in the database."""

import base64
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pullwright.store.options import OptionStore

_NONCE_BYTES = 12


class Vault:
    """Seals (encrypts) and unseals texts with AES-GCM, under a key that HKDF derives from the server's secret."""

    def __init__(self, options: OptionStore, environ: Mapping[str, str], home: Path) -> None:
        self._options = options
        secret = os.fsencode(environ.get("PULLWRIGHT_SECRET", "").strip()) or _secret_from_file(home / "secret")
        self._cipher = AESGCM(HKDF(SHA256(), 32, None, b"pullwright stored credentials").derive(secret))

    def put(self, name: str, text: str) -> None:
        """Seal a text and store it under a name."""
        self._options.set(f"sealed {name}", self.seal(name, text))

    def get(self, name: str) -> str | None:
        """Return the text stored under a name: empty if there is none, None if it was sealed under another secret."""
        sealed = self._options.get(f"sealed {name}")
        return sealed and self.unseal(name, sealed)

    def seal(self, name: str, text: str) -> str:
        """Encrypt a text so that it can be unsealed only under the same name."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return base64.b64encode(nonce + self._cipher.encrypt(nonce, text.encode(), name.encode())).decode()

    def unseal(self, name: str, sealed: str) -> str | None:
        """Decrypt a sealed text, or return None if it is damaged or was sealed under another secret or name."""
        try:
            data = base64.b64decode(sealed)
            return self._cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], name.encode()).decode()
        except (InvalidTag, ValueError):
            return None


def _secret_from_file(path: Path) -> bytes:
    """Return the secret in a file, first writing a random one if the file is missing or empty."""
    if not path.exists() or not path.read_bytes().strip():
        path.unlink(missing_ok=True)
        with (
            suppress(FileExistsError),
            os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file,
        ):
            file.write(f"{secrets.token_urlsafe(32)}\n")
    return path.read_bytes().strip()
